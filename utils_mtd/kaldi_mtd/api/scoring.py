"""Scoring hypotheses against references."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import msgspec

from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.files import decode_text, encode_text
from kaldi_mtd.io.text import require_overlap
from kaldi_mtd.scoring.error_counts import ErrorCounts, count_errors, sum_error_counts
from kaldi_mtd.scoring.normalization import Transcripts, remove_tokens, split_characters
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import Side, read_transcripts

if TYPE_CHECKING:
    import pandas as pd

type TranscriptSource = str | os.PathLike[str] | Mapping[str, str | Sequence[str]]

ERROR_TABLE_COLUMNS = ("utt", "errors", "length", "insertions", "deletions", "substitutions")


class ScoringResult(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `score_transcripts`.

    Attributes:
        unit: The unit in which errors were counted.
        counts: The total over all scored utterances.
        utterance_counts: The counts by utterance id, in the order of the references.
        left_out: The reason by utterance id, "no hypothesis" or "no reference", for each id on only one side.
    """

    unit: TokenType
    counts: ErrorCounts
    utterance_counts: dict[str, ErrorCounts]
    left_out: dict[str, str]

    @property
    def error_rate(self) -> float | None:
        """The total errors as a fraction of the total reference length, or None if that is 0."""
        return self.counts.error_rate

    def iterate_rows(self) -> Iterator[tuple[str, int, int, int, int, int]]:
        """Yield each utterance's row of `to_frame`, without importing pandas."""
        for utterance_id, counts in self.utterance_counts.items():
            yield (
                utterance_id,
                counts.errors,
                counts.reference_length,
                counts.insertions,
                counts.deletions,
                counts.substitutions,
            )

    def to_frame(self) -> pd.DataFrame:
        """Return the table that mtd-errors writes: utt, errors, length, insertions, deletions, substitutions."""
        import pandas as pd

        from kaldi_mtd.io.dataframes import use_python_strings

        with use_python_strings():
            return pd.DataFrame(self.iterate_rows(), columns=list(ERROR_TABLE_COLUMNS))

    def format_line(self) -> str:
        """Format the total as Kaldi's compute-wer does."""
        return self.counts.format_line(self.unit.rate_label)

    def __repr__(self) -> str:
        sizes = f"{len(self.utterance_counts)} utterances, {len(self.left_out)} left out"
        return f"<ScoringResult {self.format_line()}, {sizes}>"


def score_transcripts(
    references: TranscriptSource,
    hypotheses: TranscriptSource,
    *,
    unit: TokenType | Literal["word", "char", "phone"] = "word",
    ignore: Iterable[str] = (),
) -> ScoringResult:
    """Count insertions, deletions and substitutions as Kaldi's compute-wer does.

    Args:
        references: A mapping from utterance id to a string or a list of tokens; or the path of a Kaldi text file,
            an icefall recogs file or Kaldi's wer_details/per_utt; or an rspecifier. Strings are split at ASCII
            white space, and neither case nor punctuation is normalised.
        hypotheses: The same for the hypotheses. An id that is on only one side is left out of the counts.
        unit: "word"; "char" to split words, except tags such as <unk>, into characters; or "phone", which counts
            as "word" does and labels the rate PER.
        ignore: Words to remove from both sides before counting.

    Raises:
        InputError: If an input is missing, malformed or empty, or the two sides have no id in common.
    """
    if unit not in TokenType:
        raise InputError(f"unit must be one of {', '.join(TokenType)}, got {unit!r}")
    ignored_words = set(_split_tokens(ignore))
    reference_name = _get_source_name(references, "references")
    hypothesis_name = _get_source_name(hypotheses, "hypotheses")
    reference_tokens = remove_tokens(_load_transcripts(references, Side.REFERENCE, reference_name), ignored_words)
    hypothesis_tokens = remove_tokens(_load_transcripts(hypotheses, Side.HYPOTHESIS, hypothesis_name), ignored_words)
    require_overlap(hypothesis_tokens, hypothesis_name, reference_tokens, reference_name)
    if unit == TokenType.CHARACTER:
        reference_tokens = split_characters(reference_tokens)
        hypothesis_tokens = split_characters(hypothesis_tokens)
    with add_error_context(reference_name):
        utterance_counts = count_errors(reference_tokens, hypothesis_tokens)
    left_out = {
        utterance_id: "no hypothesis" if utterance_id in reference_tokens else "no reference"
        for utterance_id in sorted(reference_tokens.keys() ^ hypothesis_tokens.keys())
    }
    return ScoringResult(
        unit=TokenType(unit),
        counts=sum_error_counts(utterance_counts.values()),
        utterance_counts=utterance_counts,
        left_out=left_out,
    )


def _get_source_name(source: TranscriptSource, parameter_name: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else parameter_name


def _load_transcripts(source: TranscriptSource, side: Side, name: str) -> Transcripts:
    if isinstance(source, str | os.PathLike):
        try:
            return read_transcripts(os.fspath(source), side)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from error
    if not isinstance(source, Mapping):
        raise InputError(f"{name} must be a path or a mapping from id to transcript, got {type(source).__name__}")
    transcripts = {}
    for utterance_id, transcript in source.items():
        if not isinstance(transcript, Iterable) or isinstance(transcript, bytes):
            raise InputError(f"{name}: key {utterance_id}: expected a string or a list of tokens, got {transcript!r}")
        transcripts[str(utterance_id)] = _split_tokens(transcript)
    return transcripts


def _split_tokens(tokens: str | Iterable[str]) -> list[str]:
    if isinstance(tokens, str):
        return [decode_text(token) for token in encode_text(tokens).split()]  # bytes split only at ASCII white space
    return [str(token) for token in tokens]
