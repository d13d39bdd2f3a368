"""One page for all sets of a recipe, and their conditions."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from kaldi_mtd.io.files import encode_text
from kaldi_mtd.report.dataset import PREDICTED_COLUMN, ReportDataset, has_values, read_report_dataset
from kaldi_mtd.report.figure import MAX_SERIES, FigureLabels
from kaldi_mtd.report.files import PAGE_NAME, get_overview_plot_directory
from kaldi_mtd.report.headline import MeasuredRate, format_top_finding
from kaldi_mtd.report.html import write_page
from kaldi_mtd.report.page_data import ColumnSpec, ColumnType, PageData, build_table_data, get_interval_columns
from kaldi_mtd.report.plots import plot_series
from kaldi_mtd.report.pooling import POOL_MU_SPEC, POOL_TRAILING_SPECS, Grouping, pool_utterances
from kaldi_mtd.report.terminal import format_results_table
from kaldi_mtd.results.set_result import SetResult

MAX_CONDITIONS_PER_SET = 200
MAX_SNR_FIGURES = 6

_NOISE_COLUMNS = ["noise", "snr"]


@dataclass(frozen=True, kw_only=True)
class _PooledSet:
    """What the overview keeps of a set, so that only one set's utterances are in memory at a time."""

    name: str
    mu_column: str
    primary_rate: MeasuredRate | None
    set_row: pd.DataFrame
    condition_rows: pd.DataFrame


def write_overview(results: Sequence[SetResult], path: Path, *, link_base: Path) -> None:
    """Write the page `path`, and its figures into `<stem>_plots/` beside it.

    Args:
        results: At least one set. Each must have been through stage 5.
        path: The page.
        link_base: The directory from which the page will be opened. Links to the sets' pages are relative to it.
    """
    pooled_sets = [_pool_set(result, link_base) for result in results]
    set_rows = pd.concat([pooled_set.set_row for pooled_set in pooled_sets], ignore_index=True)
    value_specs = _list_value_specs(set_rows)
    link_spec = ColumnSpec("link", "set", ColumnType.LINK)
    finding_spec = ColumnSpec("finding", "top finding", ColumnType.PROSE)
    tables = {"sets": build_table_data(set_rows, [link_spec, *value_specs, finding_spec])}

    condition_frames = [pooled_set.condition_rows for pooled_set in pooled_sets if len(pooled_set.condition_rows) > 1]
    if condition_frames:
        name_specs = [ColumnSpec("set", "set", ColumnType.TEXT), ColumnSpec("name", "condition", ColumnType.TEXT)]
        condition_rows = pd.concat(condition_frames, ignore_index=True)
        tables["conditions"] = build_table_data(condition_rows, [*name_specs, *value_specs])

    plot_directory = get_overview_plot_directory(path)
    write_page(
        "overview.html",
        path,
        title="Overview of 1 set" if len(results) == 1 else f"Overview of {len(results)} sets",
        data=PageData(tables=tables),
        figures=[*_plot_degradations(pooled_sets, plot_directory), *_plot_snrs(pooled_sets, plot_directory)],
        text_table=format_results_table(results),
        has_conditions=bool(condition_frames),
        max_conditions=MAX_CONDITIONS_PER_SET,
    )


def _pool_set(result: SetResult, link_base: Path) -> _PooledSet:
    dataset = read_report_dataset(result)
    shared_columns = {
        "set": result.name,
        "wer_label": dataset.label_by_rate_column.get("wer"),
        "predicted_label": None if dataset.prediction is None else dataset.prediction.title,
        "mu_label": dataset.mu_column,
    }
    set_row = pool_utterances(dataset, Grouping.SET).assign(**shared_columns)
    set_row["link"] = pd.Series([(result.name, _build_page_url(result, link_base))], set_row.index)
    set_row["finding"] = format_top_finding(result)
    set_row["mu"] = result.mu  # of the pooled curve, as in `summary`
    set_row["degradation"] = result.degradation
    return _PooledSet(
        name=result.name,
        mu_column=dataset.mu_column,
        primary_rate=dataset.rates[0] if dataset.rates else None,
        set_row=set_row,
        condition_rows=_pool_conditions(dataset).assign(**shared_columns),
    )


def _build_page_url(result: SetResult, link_base: Path) -> str | None:
    page = result.directory / PAGE_NAME
    if not page.is_file():
        return None
    return quote(encode_text(os.path.relpath(page.resolve(), link_base.resolve())))


def _pool_conditions(dataset: ReportDataset) -> pd.DataFrame:
    """Return the largest conditions, with their noise and SNR where the metadata gives exactly one."""
    pools = pool_utterances(dataset, Grouping.CONDITION)
    largest_names = pools["utterances"].nlargest(MAX_CONDITIONS_PER_SET).index
    pools = pools[pools.index.isin(largest_names)]
    pools = pools.assign(name=pools.index)
    if not all(name in dataset.metadata for name in _NOISE_COLUMNS):
        return pools
    noise_groups = dataset.metadata[_NOISE_COLUMNS].groupby(dataset.utterances["condition"])
    return pools.join(noise_groups.first().where(noise_groups.nunique() == 1))


def _list_value_specs(set_rows: pd.DataFrame) -> list[ColumnSpec]:
    """Return the columns that both tables have. Where sets differ in what a column holds, the next column says it."""
    wer_heading = "/".join(set_rows["wer_label"].dropna().unique())
    labelled_specs = (
        ColumnSpec("wer", wer_heading, ColumnType.RATE),
        ColumnSpec("per", "PER", ColumnType.RATE),
        ColumnSpec(PREDICTED_COLUMN, "predicted", ColumnType.RATE),
        POOL_MU_SPEC,
    )
    specs = []
    for spec in labelled_specs:
        specs.append(spec)
        label_column = f"{spec.name}_label"
        if label_column in set_rows and set_rows[label_column].nunique() > 1:
            specs.append(ColumnSpec(label_column, "kind", ColumnType.TEXT))
    return [*specs, *POOL_TRAILING_SPECS]


def _build_points(condition_rows: pd.DataFrame, rate: MeasuredRate, x_values: pd.Series[float]) -> pd.DataFrame:
    """Return the columns of `plot_series`, with the rate in percent."""
    percentages = 100 * condition_rows[get_interval_columns(rate.columns.rate)]
    return percentages.set_axis(["y", "low", "high"], axis="columns").assign(x=x_values)


def _plot_degradations(pooled_sets: Sequence[_PooledSet], directory: Path) -> Iterator[Path]:
    """Plot error against degradation. Sets share a figure only if they have the same type of rate and of mu."""
    series_by_axes: dict[tuple[str, str], dict[str, pd.DataFrame]] = {}
    for pooled_set in pooled_sets:
        rate = pooled_set.primary_rate
        rows = pooled_set.condition_rows
        if rate is not None and has_values(rows, "degradation"):
            series = series_by_axes.setdefault((pooled_set.mu_column, rate.label), {})
            series[pooled_set.name] = _build_points(rows, rate, 100 * rows["degradation"])
    for (mu_column, rate_label), series in series_by_axes.items():
        stem = directory / f"degradation_{mu_column}_{rate_label}"
        labels = FigureLabels(
            title="A point for each condition of each set",
            x_axis=f"Degradation of {mu_column} from training (%)",
            y_axis=f"{rate_label} (%)",
        )
        plot_series(stem, labels, series, is_connected=False)
        yield stem


def _plot_snrs(pooled_sets: Sequence[_PooledSet], directory: Path) -> Iterator[Path]:
    """Plot error against SNR, with a figure for each scored set that has several SNRs and a line for each noise."""
    figure_count = 0
    for pooled_set in pooled_sets:
        rate = pooled_set.primary_rate
        rows = pooled_set.condition_rows
        if rate is None or "snr" not in rows:
            continue
        points = _build_points(rows, rate, pd.to_numeric(rows["snr"], errors="coerce"))
        if points["x"].nunique() < 2:
            continue
        noise_groups = points.dropna(subset="x").sort_values("x").groupby(rows["noise"])
        series = {str(noise): noise_points for noise, noise_points in islice(noise_groups, MAX_SERIES)}
        figure_count += 1
        stem = directory / f"snr_{figure_count}"
        labels = FigureLabels(pooled_set.name, "Signal-to-noise ratio (dB)", f"{rate.label} (%)")
        plot_series(stem, labels, series, is_connected=True)
        yield stem
        if figure_count == MAX_SNR_FIGURES:
            return
