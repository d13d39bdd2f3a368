"""The files that an input reads: through a specifier, an scp file, a shell command or a cut manifest.

They are the inputs of cached tasks, and the files that an output must not replace. No command is run, and a file that
cannot be read is passed over, since its reader reports that with more context. A listed file need not exist.
"""

import glob
import gzip
import json
import os
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import groupby, pairwise
from pathlib import Path

from kaldi_mtd.io.cut_specifiers import parse_cut_specifier
from kaldi_mtd.io.files import decode_text, is_stream
from kaldi_mtd.io.matrix_ranges import split_range
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.specifiers import STANDARD_STREAM_NAMES, match_specifier, split_offset


class Untracked(Enum):
    """An input that can change without any known file changing, such as the output of a user's script."""

    INPUT = "untracked"


type Dependency = Path | Untracked

# Programs whose output depends only on their arguments and on the files that those name.
_DECODER_PROGRAMS = frozenset(
    {"cat", "ffmpeg", "flac", "gunzip", "gzip", "head", "lame", "mpg123", "oggdec", "opusdec", "sox", "sph2pipe"}
    | {"tail", "wav-copy", "wav-reverberate", "zcat", "copy-feats", "copy-matrix"}
)
# Globs, variables, lists of commands, URLs and lists of files read something that the command does not name.
_INDIRECT_SYNTAX = re.compile(r"[$`*?\[{;&~]|://|scp[a-z,]*:|concat|\.m3u|\.pls")
_PLAIN_COMMAND = re.compile(r"[\w\s./+=,@:|-]*")
_READ_ERRORS = (OSError, EOFError, ValueError, zlib.error)


def list_source_dependencies(source: str | None, context: ShellContext) -> Iterator[Dependency]:
    """Yield what a user's path, rspecifier or cut specifier reads. A command given here is always untracked."""
    if source is None:
        return
    if cuts := parse_cut_specifier(source, context=context):
        yield from list_manifest_dependencies(context.resolve_path(cuts.path), context)
        return
    specifier = match_specifier(source)
    filename = specifier.filename if specifier else source
    if filename in STANDARD_STREAM_NAMES:
        yield from (Untracked.INPUT, Path("/dev/stdin"))  # the shell may have redirected it from a file
    elif filename.endswith("|"):
        yield from (Untracked.INPUT, *_list_command_dependencies(filename, context))
        yield from _list_named_tables(filename, context)
    elif is_stream(path := context.resolve_path(filename)) and not path.is_dir():
        yield from (Untracked.INPUT, path)
    elif filename.endswith(".scp") or (specifier and "scp" in specifier.options):
        yield from list_script_dependencies(path, context)
    else:
        yield from (path, context.resolve_path(split_offset(filename)[0]))


def list_script_dependencies(script: Path, context: ShellContext) -> Iterator[Dependency]:
    """Yield an scp file and what its entries read."""
    yield script
    with suppress(*_READ_ERRORS), script.open("rb") as lines:
        fields = (line.split(maxsplit=1) for line in lines)
        yield from list_entry_dependencies((decode_text(pair[1].strip()) for pair in fields if len(pair) == 2), context)


def list_entry_dependencies(entries: Iterable[str], context: ShellContext) -> Iterator[Dependency]:
    """Yield what scp entries read: archives, audio files and the files that commands name."""
    filenames = (split_offset(split_range(entry)[0])[0] for entry in entries)
    for filename, _ in groupby(filenames):  # consecutive entries usually share an archive
        if filename.endswith("|"):
            yield from _list_command_dependencies(filename, context)
        else:
            yield context.resolve_path(filename)


def list_manifest_dependencies(manifest: Path, context: ShellContext) -> Iterator[Dependency]:
    """Yield a cut manifest and every file in which its features, arrays and audio are stored."""
    yield manifest
    if manifest.is_dir():  # Shar keeps everything in the directory
        yield from manifest.iterdir()
        return
    try:
        for entry, _ in groupby(entry for cut in read_json_lines(manifest) for entry in _find_storage_entries(cut)):
            if "://" in entry:
                yield Untracked.INPUT
            elif entry.endswith(".scp"):
                yield from list_script_dependencies(context.resolve_path(entry), context)
            else:
                yield from list_entry_dependencies([entry], context)
    except _READ_ERRORS:  # YAML, or damaged
        yield Untracked.INPUT


def read_json_lines(path: Path) -> Iterator[object]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        for line in lines:
            if line.strip():
                yield json.loads(line)


def split_command(command: str) -> list[str]:
    """Return a shell command's words and operators."""
    if _PLAIN_COMMAND.fullmatch(command):  # shlex is too slow for every line of a large wav.scp
        return command.replace("|", " | ").split()
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # unbalanced quotes, which the shell reports when the command runs
        return command.split()


def _list_command_dependencies(command: str, context: ShellContext) -> list[Dependency]:
    dependencies: list[Dependency] = []
    is_transparent = not _INDIRECT_SYNTAX.search(command)
    for previous_word, word in pairwise(["|", *split_command(command)]):
        if word == "|":
            continue
        if previous_word == "|" and os.path.basename(word) in _DECODER_PROGRAMS:
            continue
        is_transparent = is_transparent and previous_word != "|"
        dependencies += _list_argument_dependencies(word, context)
    if not is_transparent or not dependencies:
        dependencies.append(Untracked.INPUT)
    return dependencies


def _list_argument_dependencies(argument: str, context: ShellContext) -> list[Dependency]:
    value = argument.partition("=")[2] if argument.startswith("--") else argument
    specifier = match_specifier(value)
    filename = specifier.filename if specifier else value.removeprefix("file:")
    if filename.startswith("-") or not filename:
        return []
    if "|" in filename:  # a nested command, as in wav-reverberate's --additive-signals
        return _list_command_dependencies(filename.replace("|,", "| "), context)
    names = {split_offset(name)[0] for name in (filename, *filename.split(","))}
    if not set(filename).isdisjoint("*?["):
        names.update(glob.iglob(filename, root_dir=context.directory))
    return [path for path in map(context.resolve_path, sorted(names)) if os.path.isfile(path)]


def _list_named_tables(command: str, context: ShellContext) -> Iterator[Dependency]:
    """Yield what the scp files among a command's arguments point to."""
    for word in split_command(command):
        argument = word.partition("=")[2] if word.startswith("--") else word
        specifier = match_specifier(argument)
        filename = specifier.filename if specifier else argument
        is_script = filename.endswith(".scp") or (specifier is not None and "scp" in specifier.options)
        if is_script and os.path.isfile(context.resolve_path(filename)):
            yield from list_script_dependencies(context.resolve_path(filename), context)


def _find_storage_entries(node: object) -> Iterator[str]:
    """Yield the storage of every array and audio source below a cut's JSON `node`, in the form of scp entries."""
    if isinstance(node, list):
        for element in node:
            yield from _find_storage_entries(element)
    elif isinstance(node, dict):
        if node.get("storage_path"):
            has_file_per_key = str(node.get("storage_type")).endswith("_files")
            yield f"{node['storage_path']}/{node.get('storage_key')}" if has_file_per_key else node["storage_path"]
        elif node.get("type") in ("file", "url", "command") and "source" in node:
            yield f"{node['source']} |" if node["type"] == "command" else node["source"]
        else:
            yield from _find_storage_entries([value for name, value in node.items() if name != "supervisions"])
