"""The table of results that ends a run, as text and for notebooks. This module does not import pandas."""

import html
import shutil
from collections.abc import Sequence

from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.report.headline import find_measured_rate, format_top_finding, get_primary_prediction
from kaldi_mtd.report.sanitize import replace_unprintable
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.scoring.token_type import TokenType

_HEADINGS = ("decode", "%WER", "%PER", "mu", "%degr", "%predicted", "top finding")
_MISSING_VALUE = "-"
_COLUMN_SEPARATOR = "  "
_ELLIPSIS = "..."
_MIN_FINDING_WIDTH = 64


def format_results_table(results: Sequence[SetResult]) -> str:
    """Return a line per set, between a header and a legend. Only the last column contains spaces."""
    rows = [_HEADINGS, *map(_format_cells, results)]
    *widths, _ = [max(map(len, column)) for column in zip(*rows, strict=True)]
    reserved_width = sum(widths) + len(_COLUMN_SEPARATOR) * len(widths) + len(_ELLIPSIS)
    finding_width = max(_MIN_FINDING_WIDTH, shutil.get_terminal_size().columns - reserved_width)

    lines = []
    for name, *values, finding in rows:
        aligned_values = map(str.rjust, values, widths[1:], strict=True)
        cells = [name.ljust(widths[0]), *aligned_values, _truncate_text(finding, finding_width)]
        lines.append(_COLUMN_SEPARATOR.join(cells))
    legend = _format_legend(results)
    if legend:
        lines.append(legend)
    return "\n".join(lines)


def format_results_html(results: Sequence[SetResult]) -> str:
    """Return the content of `format_results_table` as an HTML table, with all text escaped."""
    header = _format_html_row(_HEADINGS, "th")
    body = "".join(_format_html_row(_format_cells(result), "td") for result in results)
    table = f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"
    legend = _format_legend(results)
    return f"{table}<p><small>{html.escape(legend)}</small></p>" if legend else table


def _format_html_row(cells: Sequence[str], tag: str) -> str:
    elements = [f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells]
    return f"<tr>{''.join(elements)}</tr>"


def _format_cells(result: SetResult) -> tuple[str, ...]:
    cells = (
        result.name,
        _format_word_error_rate(result),
        _format_percentage(result.per),
        _format_mu(result),
        _format_percentage(result.degradation),
        _format_prediction(result),
        format_top_finding(result),
    )
    return tuple(map(replace_unprintable, cells))


def _format_percentage(fraction: float | None) -> str:
    return _MISSING_VALUE if fraction is None else f"{100 * fraction:.2f}"


def _format_word_error_rate(result: SetResult) -> str:
    text = _format_percentage(result.wer)
    rate = find_measured_rate(result, TokenLevel.WORDS)
    if rate is not None and rate.label == TokenType.CHARACTER.rate_label:
        return f"{text}({rate.label})"
    return text


def _format_mu(result: SetResult) -> str:
    if result.mu is None:
        return _MISSING_VALUE
    return f"{result.mu:.1f}*" if _has_feature_mu(result) else f"{result.mu:.1f}"


def _has_feature_mu(result: SetResult) -> bool:
    return result.mu is not None and result.primary_source is MeasureSource.FEATURES


def _format_prediction(result: SetResult) -> str:
    prediction = get_primary_prediction(result)
    if prediction is None:
        return _MISSING_VALUE
    pooled = prediction.set
    if not pooled.in_range:
        return "out-of-range"
    text = f"{100 * pooled.predicted:.1f}[{100 * pooled.low:.1f},{100 * pooled.high:.1f}]"
    label = prediction.title.split()[-1]  # "phone-loop PER" would put a space into the column
    return text if label == TokenType.WORD.rate_label else f"{text}({label})"


def _format_legend(results: Sequence[SetResult]) -> str:
    """Explain the notation that the table uses."""
    entries = []
    if any(result.degradation is not None for result in results):
        entries.append("degr: the fall of mu from training")
    if any(result.pooled_prediction is not None and result.pooled_prediction.in_range for result in results):
        entries.append("[90% interval]")
    if any(map(_has_feature_mu, results)):
        entries.append("* from features, not posteriors")
    return "; ".join(entries)


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[:max_length] + _ELLIPSIS
