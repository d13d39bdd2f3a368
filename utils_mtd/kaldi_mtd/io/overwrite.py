"""The check that an output does not replace an input."""

import os
import stat
from collections.abc import Iterable
from contextvars import ContextVar
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dependencies import list_source_dependencies, split_command
from kaldi_mtd.io.files import PathLike
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.specifiers import STANDARD_STREAM_NAMES, is_specifier, match_specifier

_OUTPUT_REDIRECTIONS = (">", ">>", ">|", "&>")

_implicit_inputs: ContextVar[tuple[PathLike, ...]] = ContextVar("implicit_inputs", default=())


class _FileIdentity(NamedTuple):
    """Equal for all symbolic and hard links to a file."""

    device: int
    inode: int


def register_implicit_inputs(paths: Iterable[PathLike]) -> None:
    """Treat `paths`, such as a tool's --config files, as inputs in all later checks of this `contextvars` context."""
    _implicit_inputs.set((*_implicit_inputs.get(), *paths))


def require_distinct_output(
    output: PathLike | None, inputs: Iterable[PathLike | None], context: ShellContext = PROCESS_CONTEXT
) -> None:
    """Raise InputError if writing `output` would replace a file that one of `inputs` reads.

    No command is run and no pipe is read. If the output does not exist, the inputs are not opened at all.

    Args:
        output: A path or a wspecifier. None is ignored.
        inputs: Paths, extended filenames, rspecifiers or cut specifiers. None is ignored. An input includes the files
            that its commands name, that its scp entries point to, and that its cut manifest stores data in.
        context: Where relative paths are resolved.
    """
    if output is None:
        return
    output_paths = {_get_identity(path, context): path for path in _list_output_paths(output)}
    output_paths.pop(None, None)
    if not output_paths:
        return
    for input_name in (*inputs, *_implicit_inputs.get()):
        if not input_name:
            continue
        for path in list_source_dependencies(os.fspath(input_name), context):
            output_path = output_paths.get(_get_identity(path, context)) if isinstance(path, Path) else None
            if output_path is not None:
                raise InputError(
                    f"{output_path}: the output is also an input ({input_name}) and would overwrite it; "
                    "choose another output path"
                )


def _get_identity(path: str | Path, context: ShellContext) -> _FileIdentity | None:
    """Return None unless `path` is a regular file or a directory: devices and pipes cannot be overwritten."""
    try:
        status = os.stat(context.resolve_path(path))
    except OSError, ValueError:
        return None
    if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
        return _FileIdentity(status.st_dev, status.st_ino)
    return None


def _list_output_paths(output: PathLike) -> list[str]:
    specifier = match_specifier(output) if isinstance(output, str) else None
    if specifier is None:
        return [os.fspath(output)]
    filenames = [specifier.filename]
    if "ark" in specifier.options and "scp" in specifier.options:
        filenames = specifier.filename.split(",", maxsplit=1)

    paths = []
    for filename in filenames:
        if filename in STANDARD_STREAM_NAMES:
            paths.append("/dev/stdout")  # the shell may have redirected it to a file
        elif filename.startswith("|"):
            paths.extend(_list_command_outputs(filename.removeprefix("|")))
        else:
            paths.append(filename)
    return paths


def _list_command_outputs(command: str) -> list[str]:
    """Return the redirection targets, and the files of a final wspecifier: Kaldi programs take their output last."""
    words = split_command(command)
    paths = [word for previous_word, word in pairwise(words) if previous_word in _OUTPUT_REDIRECTIONS]
    if words and is_specifier(words[-1]):
        paths.extend(_list_output_paths(words[-1]))
    return paths
