"""Read the outputs of stages 4 and 5 from scoring_mtd directories, for diagnosis. A large set is sampled."""

import tempfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kaldi_mtd.diagnosis.metadata import select_utterance_attributes
from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.diagnosis.scored_set import ScoredSet
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.tables import read_result_table, read_table
from kaldi_mtd.io.text import read_map
from kaldi_mtd.results.scored_files import PHONE_TIMINGS_NAME, VOCABULARY_NAME, get_transcript_paths
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.summaries import DESCRIPTION_NAME
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import TranscriptPair

MAX_TOKENS = 200_000


@dataclass(frozen=True)
class _TranscriptLines:
    """One level of one decode. Lines are split into tokens only after sampling, which bounds the memory used."""

    references: Mapping[str, str]
    hypotheses: Mapping[str, str]

    @property
    def utterance_ids(self) -> set[str]:
        """The utterances that have both a reference and a hypothesis."""
        return self.references.keys() & self.hypotheses.keys()

    def split_lines(self, utterance_ids: Sequence[str]) -> TranscriptPair:
        return TranscriptPair(
            references={utterance_id: _split_line(self.references[utterance_id]) for utterance_id in utterance_ids},
            hypotheses={utterance_id: _split_line(self.hypotheses[utterance_id]) for utterance_id in utterance_ids},
        )


type _DecodeLines = Mapping[TokenLevel, _TranscriptLines]


@dataclass(frozen=True)
class _Selection:
    """The utterances to diagnose at each level, and notes on those that were excluded."""

    ids_by_level: Mapping[TokenLevel, set[str]]
    notes: Sequence[str] = ()

    @property
    def utterance_ids(self) -> set[str]:
        return set[str]().union(*self.ids_by_level.values())

    def restrict_to(self, utterance_ids: set[str], *notes: str) -> _Selection:
        ids_by_level = {level: level_ids & utterance_ids for level, level_ids in self.ids_by_level.items()}
        return _Selection(ids_by_level, [*self.notes, *notes])


@use_python_strings()
def read_scored_sets(directories: Sequence[Path], phone_classes: Path | None = None) -> list[ScoredSet]:
    """Return a set for each scoring_mtd directory, restricted to the utterances and levels that all of them scored.

    The attributes of the utterances, phones and words come from the first directory.
    """
    results = [_open_scored_result(directory) for directory in directories]
    levels = [level for level in TokenLevel if all(_has_level(directory, level) for directory in directories)]
    decodes = [_read_decode_lines(directory, levels) for directory in directories]
    utterances, metadata_notes = _read_utterance_attributes(results[0])

    selection = _select_common_utterances(decodes, set(utterances["utt"]))
    if not selection.utterance_ids:
        raise InputError(
            f"{' and '.join(map(str, directories))}: no utterance was scored against the same reference in all of "
            "them; give decodes of one set"
        )
    selection = _sample_utterances(selection, decodes[0])
    utterance_ids = selection.utterance_ids

    selected_utterances = utterances[utterances["utt"].isin(utterance_ids)]
    phone_timings = _read_phone_timings(directories[0] / PHONE_TIMINGS_NAME, utterance_ids)
    vocabulary = _read_vocabulary(directories[0] / VOCABULARY_NAME)
    class_by_phone = None if phone_classes is None else _read_phone_classes(phone_classes)
    return [
        ScoredSet(
            utterances=selected_utterances,
            transcripts=_split_selected_lines(decode, selection),
            phone_timings=phone_timings,
            vocabulary=vocabulary,
            phone_classes=class_by_phone,
            is_scored_by_character=_is_scored_by_character(results[0]),
            notes=[*metadata_notes, *selection.notes],
        )
        for decode in decodes
    ]


def _open_scored_result(directory: Path) -> SetResult:
    has_references = any(_has_level(directory, level) for level in TokenLevel)
    if has_references and (directory / DESCRIPTION_NAME).is_file():
        result = SetResult(directory)
        if result.correlation_summary is not None:
            return result
    raise InputError(f"{directory}: no scored errors here; run run.sh through stage 5 on a set with transcripts")


def _has_level(directory: Path, level: TokenLevel) -> bool:
    reference_path, _ = get_transcript_paths(directory, level)
    return reference_path.is_file()


def _is_scored_by_character(result: SetResult) -> bool:
    totals = None if result.error_summary is None else result.error_summary.words
    return totals is not None and totals.label == TokenType.CHARACTER.rate_label


def _read_utterance_attributes(result: SetResult) -> tuple[pd.DataFrame, list[str]]:
    summary = result.correlation_summary
    return select_utterance_attributes(result.utterances, () if summary is None else summary.metadata_columns)


def _read_decode_lines(directory: Path, levels: Sequence[TokenLevel]) -> _DecodeLines:
    lines_by_level = {}
    for level in levels:
        reference_path, hypothesis_path = get_transcript_paths(directory, level)
        lines_by_level[level] = _TranscriptLines(read_map(reference_path), read_map(hypothesis_path))
    return lines_by_level


def _select_common_utterances(decodes: Sequence[_DecodeLines], listed_ids: set[str]) -> _Selection:
    """Select the `listed_ids` that every decode scored, against the same reference words."""
    ids_by_level = {}
    for level in decodes[0]:
        ids_by_level[level] = listed_ids.intersection(*(decode[level].utterance_ids for decode in decodes))
    selection = _Selection(ids_by_level)
    if len(decodes) == 1 or not ids_by_level:
        return selection

    # Reference phones are not compared: each decode is scored against its own choice of pronunciations.
    level = TokenLevel.WORDS if TokenLevel.WORDS in ids_by_level else TokenLevel.PHONES
    level_lines = [decode[level] for decode in decodes]
    common_ids = ids_by_level[level]
    if level is TokenLevel.WORDS:
        common_ids = {utterance_id for utterance_id in common_ids if _has_same_reference(level_lines, utterance_id)}
    scored_ids = set[str]().union(*(lines.utterance_ids for lines in level_lines))
    excluded_count = len(scored_ids - common_ids)
    if excluded_count == 0:
        return selection.restrict_to(common_ids)
    note = f"{excluded_count:,} utterances lack the same reference in both decodes, and are left out."
    return selection.restrict_to(common_ids, note)


def _has_same_reference(level_lines: Sequence[_TranscriptLines], utterance_id: str) -> bool:
    return len({lines.references[utterance_id] for lines in level_lines}) == 1


def _sample_utterances(selection: _Selection, decode: _DecodeLines) -> _Selection:
    """Select utterances up to `MAX_TOKENS`, in the order of a hash of their ids, so that every run takes the same."""
    token_counts: dict[str, int] = {}
    for level, level_ids in selection.ids_by_level.items():  # phones come first, so they are counted if present
        for utterance_id in level_ids:
            token_counts.setdefault(utterance_id, decode[level].references[utterance_id].count(" ") + 1)

    sampled_ids: set[str] = set()
    sampled_token_count = 0
    for utterance_id in sorted(token_counts, key=_compute_sampling_key):
        if sampled_token_count >= MAX_TOKENS:
            counts = f"{len(sampled_ids):,} of the {len(token_counts):,}"
            return selection.restrict_to(sampled_ids, f"The trees take a random sample of {counts} scored utterances.")
        sampled_ids.add(utterance_id)
        sampled_token_count += token_counts[utterance_id]
    return selection


def _compute_sampling_key(utterance_id: str) -> tuple[int, str]:
    return zlib.crc32(encode_text(utterance_id)), utterance_id


def _split_selected_lines(decode: _DecodeLines, selection: _Selection) -> dict[TokenLevel, TranscriptPair]:
    return {
        level: decode[level].split_lines(sorted(level_ids))
        for level, level_ids in selection.ids_by_level.items()
        if level_ids
    }


def _split_line(line: str) -> list[str]:
    """Split at ASCII spaces only: as in Kaldi, other Unicode whitespace is part of a token."""
    return [token for token in line.split(" ") if token]


def _read_phone_timings(path: Path, utterance_ids: Collection[str]) -> pd.DataFrame | None:
    """Return the rows of these utterances, or None if there are none. The other rows are never held in memory."""
    if not path.is_file():
        return None
    keys = {encode_text(utterance_id) for utterance_id in utterance_ids}
    keys |= {b'"' + key.replace(b'"', b'""') + b'"' for key in keys if b'"' in key}  # as a TSV quotes them
    with path.open("rb") as lines, tempfile.NamedTemporaryFile(suffix=f"-{path.name}") as selected_lines:
        selected_lines.write(lines.readline())
        selected_lines.writelines(line for line in lines if line[: line.find(b"\t")] in keys)
        selected_lines.flush()
        timings = read_result_table(selected_lines.name, text_columns=["utt", "phone"])
    return None if timings.empty else timings


def _read_vocabulary(path: Path) -> pd.DataFrame | None:
    if not path.is_file():
        return None
    vocabulary = read_result_table(path, text_columns=["word"])
    return None if vocabulary.empty else vocabulary


def _read_phone_classes(path: Path) -> dict[str, str]:
    """Read the user's "phone class" lines, or a CSV or TSV with those two columns."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return read_map(path)
    table = read_table(path, text_columns=["phone", "class"], required=["phone", "class"])
    return dict(zip(table["phone"], table["class"], strict=True))
