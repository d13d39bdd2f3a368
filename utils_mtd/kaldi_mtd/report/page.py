"""One set's report.html, with its figures and its spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kaldi_mtd.diagnosis.records import View
from kaldi_mtd.measures.columns import HEADLINE_MEASURES
from kaldi_mtd.report.baseline import BaselineComparison
from kaldi_mtd.report.confusions import build_confusion_section
from kaldi_mtd.report.dataset import ReportDataset, read_report_dataset
from kaldi_mtd.report.files import CORRELATION_NAME, PAGE_NAME, PLOT_DIRECTORY_NAME, SPREADSHEET_NAME
from kaldi_mtd.report.gallery import MAX_CONDITIONS, MAX_CURVES_PER_CONDITION, GalleryWriter
from kaldi_mtd.report.html import write_page
from kaldi_mtd.report.page_data import ColumnSpec, ColumnType, PageData, TableData, build_table_data, build_tree_data
from kaldi_mtd.report.plots import MAX_POINTS
from kaldi_mtd.report.pooling import POOL_MU_SPEC, POOL_TRAILING_SPECS, Grouping, pool_utterances
from kaldi_mtd.report.spreadsheet import write_spreadsheet
from kaldi_mtd.report.utterances import WORST_ROW_COUNT, build_utterance_table, read_transcripts
from kaldi_mtd.report.verdict import build_verdict
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.statistics.records import Correlation, GroupType, OverallGroup, read_correlations
from kaldi_mtd.trees.records import Diagnosis

MAX_POOLS = 2000  # rows in the table of speakers or of conditions

_CORRELATION_HEADINGS = {
    OverallGroup.POOLED: "all utterances",
    OverallGroup.WITHIN_CONDITIONS: "within conditions",
    OverallGroup.PER_SPEAKER: "between speakers",
}


@dataclass(frozen=True, kw_only=True)
class _SetSize:
    """The size of a set, and the limits beyond which its page shows a sample."""

    utterances: int
    listed_utterances: int
    speakers: int
    conditions: int
    seconds: float
    max_pools: int
    max_plotted_conditions: int = MAX_CONDITIONS
    max_curves: int = MAX_CURVES_PER_CONDITION
    max_points: int = MAX_POINTS
    worst_utterances: int = WORST_ROW_COUNT


def write_report(result: SetResult, comparison: BaselineComparison | None, output_directory: Path) -> None:
    """Write report.html, plots/ and per_utt.csv into `output_directory`."""
    dataset = read_report_dataset(result)
    pools = {grouping: pool_utterances(dataset, grouping) for grouping in (Grouping.CONDITION, Grouping.SPEAKER)}
    condition_pools = pools[Grouping.CONDITION]
    correlations = _read_plotted_correlations(dataset)
    plot_directory = output_directory / PLOT_DIRECTORY_NAME
    gallery = GalleryWriter(
        dataset=dataset, condition_pools=condition_pools, correlations=correlations, output_directory=plot_directory
    ).write_figures()
    confusions = build_confusion_section(result, plot_directory)
    transcripts = read_transcripts(dataset)
    write_spreadsheet(dataset, transcripts, output_directory / SPREADSHEET_NAME)

    error_trees = _index_by_element_id("tree", [*result.cause_diagnoses, result.read_diagnosis(View.ERROR_TYPES)])
    comparison_trees = _index_by_element_id("compare", comparison.diagnoses if comparison else [])
    linked_trees = error_trees | comparison_trees
    tables = {f"{grouping}s": _build_pool_table(dataset, frame, grouping) for grouping, frame in pools.items()}
    tables["measures"] = _build_correlation_table(correlations, has_conditions=len(condition_pools) > 1)
    tables["utterances"] = build_utterance_table(dataset, transcripts, linked_trees.values())

    write_page(
        "report.html",
        output_directory / PAGE_NAME,
        title=result.name,
        data=_build_page_data(tables, linked_trees | (confusions.trees if confusions else {})),
        dataset=dataset,
        size=_measure_set_size(dataset, tables["utterances"]),
        verdict=build_verdict(dataset, condition_pools, comparison.baseline if comparison else None),
        gallery=gallery,
        correlated_rate=dataset.label_by_rate_column[correlations[0].target] if correlations else None,
        correlated_measures=[row[0] for row in tables["measures"].rows],
        error_trees=error_trees,
        comparison_trees=comparison_trees,
        confusions=confusions,
    )


def _read_plotted_correlations(dataset: ReportDataset) -> list[Correlation]:
    """Return the correlations with PER, which the paper plots, or else those with WER."""
    path = dataset.result.directory / CORRELATION_NAME
    if not dataset.rates or not path.is_file():
        return []
    correlations = read_correlations(path)
    target = "per" if any(correlation.target == "per" for correlation in correlations) else "wer"
    return [correlation for correlation in correlations if correlation.target == target]


def _index_by_element_id(prefix: str, diagnoses: Iterable[Diagnosis | None]) -> dict[str, Diagnosis]:
    return {f"{prefix}-{diagnosis.view}": diagnosis for diagnosis in diagnoses if diagnosis is not None}


def _build_page_data(tables: dict[str, TableData], diagnoses: Mapping[str, Diagnosis]) -> PageData:
    row_index_by_id = {str(row[0]): index for index, row in enumerate(tables["utterances"].rows)}
    trees = {element_id: build_tree_data(diagnosis, row_index_by_id) for element_id, diagnosis in diagnoses.items()}
    return PageData(tables=tables, trees=trees)


def _measure_set_size(dataset: ReportDataset, utterance_table: TableData) -> _SetSize:
    utterances = dataset.utterances
    return _SetSize(
        utterances=len(utterances),
        listed_utterances=len(utterance_table.rows),
        speakers=utterances["speaker"].nunique(),
        conditions=utterances["condition"].nunique(),
        seconds=utterances["duration"].sum(),
        max_pools=MAX_POOLS,
    )


def _build_pool_table(dataset: ReportDataset, pools: pd.DataFrame, grouping: Grouping) -> TableData:
    """Return the `MAX_POOLS` worst pools. Speakers are shown worst first, and conditions in natural order."""
    ranking = dataset.select_ranking(pools, "mu")
    if len(pools) > MAX_POOLS:
        pools = pools.loc[ranking.compute_severity(pools).nlargest(MAX_POOLS).index]
    specs = [
        ColumnSpec("name", grouping.value, ColumnType.FILTER),
        *dataset.list_rate_specs(ColumnType.RATE),
        POOL_MU_SPEC,
        *POOL_TRAILING_SPECS,
    ]
    sort_order = ranking.sort_order if grouping is Grouping.SPEAKER else None
    return build_table_data(pools.assign(name=pools.index), specs, sort_order)


def _build_correlation_table(correlations: Sequence[Correlation], *, has_conditions: bool) -> TableData:
    """Return Pearson's r of each headline measure, the strongest over all utterances first."""
    groups = [group for group in _CORRELATION_HEADINGS if has_conditions or group is not OverallGroup.WITHIN_CONDITIONS]
    rows: dict[str, dict[str, float | None]] = {}
    for correlation in correlations:
        is_listed_group = correlation.group_type is GroupType.OVERALL and correlation.group in groups
        if is_listed_group and correlation.measure in HEADLINE_MEASURES:
            rows.setdefault(correlation.measure, {})[correlation.group] = correlation.pearson.r
    measures = sorted(rows, key=lambda measure: -abs(rows[measure].get(OverallGroup.POOLED) or 0))
    frame = pd.DataFrame([{"measure": measure, **rows[measure]} for measure in measures])
    specs = [ColumnSpec("measure", "measure", ColumnType.TEXT)]
    specs += [ColumnSpec(group.value, _CORRELATION_HEADINGS[group], ColumnType.CORRELATION) for group in groups]
    return build_table_data(frame, specs)
