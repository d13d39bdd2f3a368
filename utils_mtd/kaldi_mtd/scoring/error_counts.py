"""Insertions, deletions and substitutions per utterance, equal to those of Kaldi's compute-wer."""

from collections.abc import Iterable, Mapping

import kaldialign
import msgspec

from kaldi_mtd.exceptions import InputError

MAX_TOKENS = 20_000  # per utterance, because alignment takes quadratic time


class ErrorCounts(msgspec.Struct, frozen=True, gc=False):
    """The errors of one or more utterances. Adding counts with `+` pools them.

    Attributes:
        reference_length: The number of reference tokens.
        insertions: Hypothesis tokens that are aligned with no reference token.
        deletions: Reference tokens that are aligned with no hypothesis token.
        substitutions: Reference tokens that are aligned with a different token.
    """

    reference_length: int = 0
    insertions: int = 0
    deletions: int = 0
    substitutions: int = 0

    @property
    def errors(self) -> int:
        """The sum of insertions, deletions and substitutions."""
        return self.insertions + self.deletions + self.substitutions

    @property
    def error_rate(self) -> float | None:
        """Errors per reference token, or None if reference_length is 0."""
        if self.reference_length == 0:
            return None
        return self.errors / self.reference_length

    def __add__(self, other: ErrorCounts) -> ErrorCounts:
        if not isinstance(other, ErrorCounts):
            return NotImplemented
        return sum_error_counts((self, other))

    def format_line(self, label: str) -> str:
        """Format the counts as compute-wer does, for example `%WER 25.00 [ 1 / 4, 0 ins, 1 del, 0 sub ]`."""
        percentage = f"{100 * self.errors / self.reference_length:.2f}" if self.reference_length else "undefined"
        breakdown = f"{self.insertions} ins, {self.deletions} del, {self.substitutions} sub"
        return f"%{label} {percentage} [ {self.errors} / {self.reference_length}, {breakdown} ]"


def sum_error_counts(counts: Iterable[ErrorCounts]) -> ErrorCounts:
    """Pool the counts of any number of utterances."""
    fields = zip(*map(msgspec.structs.astuple, counts), strict=True)
    return ErrorCounts(*map(sum, fields))


def count_errors(references: Mapping[str, list[str]], hypotheses: Mapping[str, list[str]]) -> dict[str, ErrorCounts]:
    """Count the errors of each utterance that is in both mappings, in the order of `references`."""
    counts = {}
    for utterance_id, reference in references.items():
        hypothesis = hypotheses.get(utterance_id)
        if hypothesis is None:
            continue
        if len(reference) > MAX_TOKENS or len(hypothesis) > MAX_TOKENS:
            raise InputError(
                f"key {utterance_id}: over {MAX_TOKENS} tokens in one utterance; split the recording into segments"
            )
        counts[utterance_id] = _count_utterance_errors(reference, hypothesis)
    return counts


def _count_utterance_errors(reference: list[str], hypothesis: list[str]) -> ErrorCounts:
    if reference == hypothesis:
        return ErrorCounts(len(reference))
    if not reference or not hypothesis:
        return ErrorCounts(len(reference), insertions=len(hypothesis), deletions=len(reference))
    edits = kaldialign.edit_distance(reference, hypothesis)  # breaks ties between error types as compute-wer does
    return ErrorCounts(len(reference), insertions=edits["ins"], deletions=edits["del"], substitutions=edits["sub"])
