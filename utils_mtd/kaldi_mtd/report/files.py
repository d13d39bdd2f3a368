"""The files that pages read and write. This module does not import pandas, matplotlib or Jinja2."""

from collections.abc import Iterable
from pathlib import Path

from kaldi_mtd.diagnosis.records import View
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.report.headline import get_primary_prediction
from kaldi_mtd.results.scored_files import list_scored_files
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
PAGE_NAME = "report.html"
PLOT_DIRECTORY_NAME = "plots"
SPREADSHEET_NAME = "per_utt.csv"
CORRELATION_NAME = "correlation.json"
CURVE_SOURCES = (MeasureSource.POSTERIORS, MeasureSource.FEATURES)

_CURVE_FILE_NAMES = ("mtd.ark", "mtd.scp", "pooled.ark")


def get_overview_plot_directory(page: Path) -> Path:
    return page.with_name(f"{page.stem}_plots")


def get_tree_path(result: SetResult, view: View) -> Path:
    return result.directory / f"tree_{view}.json"


def list_result_files(result: SetResult) -> list[Path]:
    """Return every file of `result` that its page or the overview reads. Some may not exist."""
    directory = result.directory
    paths = [*list_scored_files(directory), directory / CORRELATION_NAME, directory / "prediction.json"]
    paths += [directory / stage.summary_name for stage in Stage if Stage.MEASURE <= stage < Stage.REPORT]
    paths += [get_tree_path(result, view) for view in View]
    for source in CURVE_SOURCES:
        paths += [directory / source / name for name in _CURVE_FILE_NAMES]
    prediction = get_primary_prediction(result)
    if prediction is not None:
        paths.append(directory / prediction.file)
    return paths


def select_overview_results(results: Iterable[SetResult]) -> list[SetResult]:
    """Return the sets that have a per_utt.tsv, without duplicates, in order of name."""
    result_by_directory: dict[Path, SetResult] = {}
    for result in results:
        if result.has_stage(Stage.CORRELATE):
            result_by_directory.setdefault(result.directory.resolve(), result)
    return sorted(result_by_directory.values(), key=lambda result: result.name)
