"""`compare_decodes`: where one decode of a set makes fewer errors than another."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from kaldi_mtd.diagnosis.comparison import compare_scored_sets
from kaldi_mtd.diagnosis.records import View
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.results.scored import read_scored_sets
from kaldi_mtd.results.set_result import SetResult, find_results_directory
from kaldi_mtd.trees.records import Diagnosis, Finding

_FALLBACK_NAMES = ("first", "second")


class DecodeComparison(msgspec.Struct, frozen=True, kw_only=True):
    """The errors that only one of two decodes makes.

    Attributes:
        names: The names of the two systems, which are the classes of the trees.
        utterance_count: The number of utterances compared.
        phones: The diagnosis of phone errors. None if phones were not scored, or both make the same phone errors.
        words: The same for word or character errors.
        notes: What was excluded or sampled.
    """

    names: tuple[str, str]
    utterance_count: int
    phones: Diagnosis | None
    words: Diagnosis | None
    notes: list[str]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Those of `phones` and `words` that are not None."""
        return [diagnosis for diagnosis in (self.phones, self.words) if diagnosis is not None]

    @property
    def findings(self) -> list[Finding]:
        """The findings for words, then those for phones. A finding's `class_name` is the system with more errors."""
        return [finding for diagnosis in reversed(self.diagnoses) for finding in diagnosis.findings]

    def __repr__(self) -> str:
        first_name, second_name = self.names
        lines = [f"DecodeComparison of {first_name} and {second_name} on {self.utterance_count:,} utterances"]
        lines += [f"  {diagnosis.view}: {diagnosis.summary}" for diagnosis in self.diagnoses]
        if not self.diagnoses:
            lines.append("  The two make the same errors everywhere.")
        return "\n".join(lines)


def compare_decodes(
    first: str | os.PathLike[str] | SetResult,
    second: str | os.PathLike[str] | SetResult,
    *,
    names: Sequence[str] | None = None,
    phone_classes: str | os.PathLike[str] | None = None,
) -> DecodeComparison:
    """Find where one decode of a set makes fewer errors than another, as `mtd-compare` does. No file is written.

    Args:
        first: A decode directory or its scoring_mtd directory, analysed through stage 5, or its `SetResult`.
            Attributes such as mu are those of this decode.
        second: Another decode of the same set.
        names: A name for each of the two systems. Default: the components in which their paths differ.
        phone_classes: A file of "phone class" lines, or a CSV or TSV with those columns. Default: the built-in
            classes of ARPAbet, TIMIT and IPA.
    """
    first_directory = _resolve_directory(first)
    second_directory = _resolve_directory(second)
    system_names = _derive_names(first_directory, second_directory) if names is None else _validate_names(names)
    classes_path = None if phone_classes is None else Path(phone_classes)
    first_set, second_set = read_scored_sets([first_directory, second_directory], classes_path)
    diagnoses = compare_scored_sets(first_set, second_set, system_names)

    notes = list(first_set.notes)
    for diagnosis in diagnoses:
        notes += [note for note in diagnosis.notes if note not in notes]
    diagnosis_by_view = {diagnosis.view: diagnosis for diagnosis in diagnoses}
    return DecodeComparison(
        names=system_names,
        utterance_count=len(first_set.utterances),
        phones=diagnosis_by_view.get(View.PHONES),
        words=diagnosis_by_view.get(View.WORDS),
        notes=notes,
    )


def _resolve_directory(decode: str | os.PathLike[str] | SetResult) -> Path:
    return decode.directory if isinstance(decode, SetResult) else find_results_directory(Path(decode))


def _validate_names(names: Sequence[str]) -> tuple[str, str]:
    if isinstance(names, str) or len(names) != 2:
        raise InputError(f"names must be two names, such as gmm and tdnn, got {names!r}")
    first_name, second_name = names
    if first_name == second_name:
        raise InputError(f"names must be two different names, got {first_name!r} twice")
    return first_name, second_name


def _derive_names(first_directory: Path, second_directory: Path) -> tuple[str, str]:
    """Name each system by the components of its path that the other's path lacks."""
    first_parts = Path(os.path.abspath(first_directory)).parts
    second_parts = Path(os.path.abspath(second_directory)).parts
    first_name = "/".join(part for part in first_parts if part not in second_parts)
    second_name = "/".join(part for part in second_parts if part not in first_parts)
    return (first_name, second_name) if first_name and second_name else _FALLBACK_NAMES
