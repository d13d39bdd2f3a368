"""The correlation report, and the correlation lines of a set's summary."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from kaldi_mtd.io.text import write_lines
from kaldi_mtd.statistics.records import (
    CONFIDENCE_LEVEL,
    Coefficient,
    Correlation,
    GroupType,
    OverallGroup,
    find_overall_correlation,
    write_correlations,
)

TEXT_FILE_NAME = "correlation.txt"
JSON_FILE_NAME = "correlation.json"

_HEADLINE_MEASURES = ("mu_post", "mu_feats")
_HEADLINE_TARGETS = ("wer", "per")
_PREFACE = f"""\
Correlation of each measure with the error rate, per utterance. mu falls as errors rise, so its r is negative.
Pooling conditions inflates every r: "within conditions" is r after subtracting each condition's mean.
"per speaker" has one point for each speaker, the mean of their utterances.
In brackets: {CONFIDENCE_LEVEL:.0%} confidence intervals from resampling speakers."""


def write_correlation(records: Sequence[Correlation], directory: Path) -> None:
    """Write correlation.txt and correlation.json in `directory`."""
    write_lines(directory / TEXT_FILE_NAME, format_correlation_report(records))
    write_correlations(records, directory / JSON_FILE_NAME)


def format_correlation_report(records: Sequence[Correlation]) -> list[str]:
    """Return the lines of correlation.txt: a table for each target and measure."""
    if not records:
        return [_PREFACE, "", "Too few utterances, or no variance."]
    sections: dict[str, dict[str, list[Correlation]]] = {}
    for record in records:
        sections.setdefault(record.target, {}).setdefault(record.measure, []).append(record)
    group_width = max(len(record.group) for record in records) + 2
    lines = [_PREFACE]
    for records_by_measure in sections.values():
        for measure_records in sorted(records_by_measure.values(), key=_get_table_sort_key):
            lines += ["", *_format_measure_table(measure_records, group_width)]
    return lines


def format_headline_correlations(records: Sequence[Correlation], *, has_conditions: bool) -> list[str]:
    """Return the summary's `%R` lines. With `has_conditions`, each also gives r within conditions."""
    lines = []
    for measure, target in product(_HEADLINE_MEASURES, _HEADLINE_TARGETS):
        pooled = find_overall_correlation(records, measure, target)
        if pooled is None:
            continue
        line = f"%R {measure} {target} {format_coefficient(pooled.pearson)}"
        within = find_overall_correlation(records, measure, target, group=OverallGroup.WITHIN_CONDITIONS)
        if has_conditions and within is not None:
            line += f" within conditions {format_coefficient(within.pearson)}"
        lines.append(line)
    return lines


def format_coefficient(coefficient: Coefficient) -> str:
    """Return r with its interval, if it has one: "-0.834 [-0.861, -0.802]"."""
    if coefficient.r is None:
        return "undefined"
    if coefficient.low is None or coefficient.high is None:
        return f"{coefficient.r:+.3f}"
    return f"{coefficient.r:+.3f} [{coefficient.low:+.3f}, {coefficient.high:+.3f}]"


def _get_table_sort_key(measure_records: list[Correlation]) -> tuple[int, float]:
    """Sort the headline measures first, and the others by decreasing |r| over all utterances."""
    pooled = measure_records[0]
    if pooled.measure in _HEADLINE_MEASURES:
        return _HEADLINE_MEASURES.index(pooled.measure), 0.0
    return len(_HEADLINE_MEASURES), -abs(pooled.pearson.r or 0.0)


def _format_measure_table(records: list[Correlation], group_width: int) -> list[str]:
    """Format the records of one measure and one target."""

    def format_row(group: str, *cells: int | str) -> str:
        row_count, speaker_count, pearson, spearman = cells
        return f"  {group:{group_width}}{row_count:>8}{speaker_count:>10}  {pearson:<25}{spearman}"

    lines = [f"{records[0].measure} against {records[0].target}"]
    lines.append(format_row("", "rows", "speakers", "Pearson", "Spearman"))
    group_order = list(GroupType)
    for record in sorted(records, key=lambda record: group_order.index(record.group_type)):
        pearson = format_coefficient(record.pearson)
        spearman = format_coefficient(record.spearman)
        lines.append(format_row(record.group, record.row_count, record.speaker_count, pearson, spearman))
    return lines
