"""A set's error rates, primary prediction and top finding. This module does not import pandas."""

from dataclasses import dataclass

from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.prediction.records import TargetPrediction
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.scoring.error_counts import ErrorCounts


@dataclass(frozen=True)
class RateColumns:
    """The names of the per_utt.tsv columns of one error rate."""

    rate: str
    errors: str
    length: str


COLUMNS_BY_LEVEL = {
    TokenLevel.WORDS: RateColumns(rate="wer", errors="word_errors", length="words"),
    TokenLevel.PHONES: RateColumns(rate="per", errors="phone_errors", length="phones"),
}


@dataclass(frozen=True)
class MeasuredRate:
    """A set's errors at one level."""

    level: TokenLevel
    label: str  # WER, CER or PER
    counts: ErrorCounts

    @property
    def columns(self) -> RateColumns:
        return COLUMNS_BY_LEVEL[self.level]


def list_measured_rates(result: SetResult) -> list[MeasuredRate]:
    """Return a rate for each level that was scored. The first is the set's primary rate."""
    summary = result.error_summary
    if summary is None:
        return []
    totals_by_level = {TokenLevel.WORDS: summary.words, TokenLevel.PHONES: summary.phones}
    return [
        MeasuredRate(level, totals.label, totals.counts)
        for level, totals in totals_by_level.items()
        if totals is not None
    ]


def find_measured_rate(result: SetResult, level: TokenLevel) -> MeasuredRate | None:
    """Return the set's rate at `level`, or None if that level was not scored."""
    return next((rate for rate in list_measured_rates(result) if rate.level is level), None)


def get_primary_prediction(result: SetResult) -> TargetPrediction | None:
    """Return the first predicted rate, or None if no prediction was made."""
    return None if result.prediction is None else result.prediction.primary


def format_top_finding(result: SetResult) -> str:
    """Return the first finding of a tree that beats its baseline on held-out data, or "-" if there are no trees."""
    if not result.cause_diagnoses:
        return "-"
    for diagnosis in result.cause_diagnoses:
        if diagnosis.findings and diagnosis.reliability.beats_baseline:
            finding = diagnosis.findings[0]
            return f"{finding.rate:.0%} of {diagnosis.unit} wrong (vs {finding.sibling_rate:.0%}) where {finding.rule}"
    return "no cause found"
