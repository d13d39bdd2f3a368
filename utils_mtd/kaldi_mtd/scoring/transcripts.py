"""Reading references and hypotheses: Kaldi text files and tables, icefall's recogs files and Kaldi's per_utt."""

import ast
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Literal

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io import kaldi_objects
from kaldi_mtd.io.data_directory import read_utterance_ids
from kaldi_mtd.io.files import read_text
from kaldi_mtd.io.kaldi_tables import read_records
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.specifiers import is_specifier
from kaldi_mtd.io.text import read_lines, read_optional_map, read_tokens, require_overlap
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.normalization import Transcripts

_FORMAT_DETECTION_BYTES = 1 << 16
_RECOGS_MARKER = re.compile(rb"\bref=\[", re.IGNORECASE)
_PER_UTT_MARKER = b" #csid "
_PER_UTT_GAPS = ("***", "'***'")  # some recipes quote the gap symbol
_RECOGS_LINE = re.compile(r"(?:(?P<id>\S+):[\s,;]+)?(?P<timestamp>timestamp_)?(?P<side>ref|hyp)=(?P<tokens>.*)")
_WHITESPACE = re.compile(r"\s", re.ASCII)


class Side(StrEnum):
    """One side of a comparison. The values are the labels in recogs and per_utt files."""

    REFERENCE = "ref"
    HYPOTHESIS = "hyp"


class TranscriptPair(msgspec.Struct, frozen=True):
    """References and hypotheses by utterance id."""

    references: Transcripts
    hypotheses: Transcripts
    counts: dict[str, ErrorCounts] | None = None  # a recipe's own counts, which take precedence over a new alignment
    missing_hypothesis_ids: frozenset[str] = frozenset()  # utterances that the recipe scored as empty hypotheses


type _TranscriptsBySide = dict[str, Transcripts]


def contains_references(source: str | Path, *, context: ShellContext = PROCESS_CONTEXT) -> bool:
    """Whether `source` is a file with both references and hypotheses."""
    return not is_specifier(str(source)) and _detect_two_sided_reader(context.resolve_path(source)) is not None


def read_transcripts(
    source: str | Path,
    side: Side | Literal["ref", "hyp"] = Side.HYPOTHESIS,
    *,
    context: ShellContext = PROCESS_CONTEXT,
) -> Transcripts:
    """Read a file like `text`, an rspecifier of words or integers, or one `side` of a recogs or per_utt file."""
    if is_specifier(str(source)):
        return dict(read_records(str(source), kaldi_objects.read_tokens, context=context))
    path = context.resolve_path(source)
    read_both_sides = _detect_two_sided_reader(path)
    if read_both_sides is None:
        return read_tokens(path)
    return read_both_sides(path)[side]


def key_by_utterance(transcripts: Transcripts, source: str | Path, data_directory: Path) -> Transcripts:
    """Rekey transcripts from Lhotse supervision ids to cut ids, using the data directory's supervision2cut.

    Other keys are unchanged. `source` names the transcripts in the error raised if no key is an utterance id.
    """
    utterance_ids = read_utterance_ids(data_directory)
    cut_ids = {
        supervision_id: cut_id
        for supervision_id, cut_id in read_optional_map(data_directory / "supervision2cut").items()
        if supervision_id not in utterance_ids
    }
    rekeyed = {key: tokens for key, tokens in transcripts.items() if key not in cut_ids}
    for supervision_id, cut_id in cut_ids.items():  # the file lists a cut's supervisions in time order
        if supervision_id in transcripts and cut_id not in transcripts:
            rekeyed.setdefault(cut_id, []).extend(transcripts[supervision_id])
    require_overlap(rekeyed, source, utterance_ids, data_directory)
    return rekeyed


def _detect_two_sided_reader(path: Path) -> Callable[[Path], _TranscriptsBySide] | None:
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as stream:
        prefix = stream.read(_FORMAT_DETECTION_BYTES)
    if _RECOGS_MARKER.search(prefix):
        return _read_recogs
    if _PER_UTT_MARKER in prefix:
        return _read_per_utt
    return None


def _read_per_utt(path: Path) -> _TranscriptsBySide:
    """Read Kaldi's wer_details/per_utt, which has `ref`, `hyp`, `op` and `#csid` lines for each utterance."""
    sides: _TranscriptsBySide = {side: {} for side in Side}
    for _, (utterance_id, *fields) in read_lines(path):
        if fields and fields[0] in sides:
            sides[fields[0]][utterance_id] = [token for token in fields[1:] if token not in _PER_UTT_GAPS]
    return sides


def _read_recogs(path: Path) -> _TranscriptsBySide:
    """Read an icefall recogs file, whose lines are `ID: ref=['A', 'B']` and `ID: hyp=[...]`."""
    sides: _TranscriptsBySide = {side: {} for side in Side}
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        match = _RECOGS_LINE.fullmatch(line.strip())
        if not line.strip() or (match and match["timestamp"]):
            continue
        location = f"{path}: line {line_number}"
        if match and not match["id"]:
            raise InputError(
                f"{location}: no utterance id, as in old icefall output; decode again with a newer icefall"
            )
        tokens = _parse_token_list(match["tokens"]) if match else None
        if match is None or tokens is None:
            raise InputError(f"{location}: expected ID: ref=['A', 'B'] or ID: hyp=[...]; is the file truncated?")
        transcripts = sides[match["side"]]
        if match["id"] in transcripts:
            raise InputError(f"{location}: key {match['id']} appears twice; keep one")
        transcripts[match["id"]] = tokens
    return sides


def _parse_token_list(text: str) -> list[str] | None:
    """Parse a Python list of strings, or return None if `text` is anything else."""
    try:
        tokens = ast.literal_eval(text)
    except ValueError, SyntaxError, RecursionError, TypeError:
        return None
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        return None
    # Each element must remain one token when it is written to a Kaldi text file.
    return [_WHITESPACE.sub("_", token) or "_" for token in tokens]
