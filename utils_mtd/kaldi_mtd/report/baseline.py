"""Select the decode that a set's page compares it with. This module does not import pandas."""

from collections.abc import Sequence
from dataclasses import dataclass

from kaldi_mtd.io.text import read_map, read_optional_map
from kaldi_mtd.report.headline import MeasuredRate, find_measured_rate, list_measured_rates
from kaldi_mtd.results.scored_files import get_transcript_paths
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.trees.records import Diagnosis

_MIN_REFERENCE_OVERLAP = 0.9  # the fraction of their references that two decodes of one set have in common


@dataclass(frozen=True)
class BaselineComparison:
    """`diagnoses` has a tree for each level at which the two decodes' errors differ, words first."""

    baseline: SetResult
    diagnoses: list[Diagnosis]


def select_baseline(result: SetResult, candidates: Sequence[SetResult]) -> SetResult | None:
    """Return the other decode of the same set with the lowest error rate, or None if `candidates` has none."""
    rates = list_measured_rates(result)
    if not rates:
        return None
    primary_rate = rates[0]
    error_rates = {}
    for candidate in candidates:
        error_rate = _get_comparable_error_rate(result, primary_rate, candidate)
        if error_rate is not None:
            error_rates[candidate] = error_rate
    if not error_rates:
        return None

    reference_path, _ = get_transcript_paths(result.directory, primary_rate.level)
    references = read_map(reference_path).items()
    for candidate in sorted(error_rates, key=lambda candidate: (error_rates[candidate], candidate.name)):
        candidate_path, _ = get_transcript_paths(candidate.directory, primary_rate.level)
        shared_references = references & read_optional_map(candidate_path).items()
        if len(shared_references) >= _MIN_REFERENCE_OVERLAP * len(references) and _has_same_audio(result, candidate):
            return candidate
    return None


def _get_comparable_error_rate(result: SetResult, rate: MeasuredRate, candidate: SetResult) -> float | None:
    """Return the candidate's error rate at the level of `rate`, or None if its summaries rule out a comparison."""
    candidate_rate = find_measured_rate(candidate, rate.level)
    if candidate_rate is None or not candidate.has_stage(Stage.CORRELATE):
        return None
    if candidate.description.token_type != result.description.token_type:
        return None
    if candidate.directory.samefile(result.directory):
        return None
    lengths = (rate.counts.reference_length, candidate_rate.counts.reference_length)
    if min(lengths) < _MIN_REFERENCE_OVERLAP * max(lengths):
        return None
    return candidate_rate.counts.error_rate


def _has_same_audio(first: SetResult, second: SetResult) -> bool:
    """Tell a set from a noisy or enhanced copy of it, which may have the same ids and transcripts."""
    if first.description.data_directory == second.description.data_directory:
        return True
    first_recordings = _read_recordings(first)
    second_recordings = _read_recordings(second)
    if first_recordings and second_recordings:
        return not first_recordings.items().isdisjoint(second_recordings.items())
    # Two models may need different features, but one model has no reason to decode the same audio from two directories.
    return first.description.model_directory != second.description.model_directory


def _read_recordings(result: SetResult) -> dict[str, str]:
    return read_optional_map(result.resolve_path(result.description.data_directory) / "wav.scp")
