"""Stage 8: a page for each set, and an overview of all sets.

A run with nothing to do imports this module, so pandas, matplotlib and Jinja2 are imported only when a task runs.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import override

from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.report.baseline import select_baseline
from kaldi_mtd.report.files import PAGE_NAME, TEMPLATE_DIRECTORY, list_result_files, select_overview_results
from kaldi_mtd.results.scored_files import list_scored_files
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage


class ReportTask(Task, frozen=True, kw_only=True):
    """Writes report.html, plots/, per_utt.csv and, if there is a baseline, compare_<view>.{txt,dot,json}."""

    name = Stage.REPORT.task_name

    baseline_directory: Path | None  # the scoring_mtd directory of the decode to compare with
    phone_classes: Path | None

    @override
    def list_inputs(self, shell: ShellContext) -> Iterator[Path]:
        yield TEMPLATE_DIRECTORY
        yield from list_result_files(SetResult(self.output_directory))
        if self.baseline_directory is not None:
            yield from list_scored_files(self.baseline_directory)
        if self.phone_classes is not None:
            yield self.phone_classes

    @override
    @use_python_strings()
    def run(self, context: TaskContext) -> None:
        from kaldi_mtd.report.page import write_report

        result = SetResult(self.output_directory)
        comparison = None
        if self.baseline_directory is not None:
            from kaldi_mtd.report.comparison import compare_with_baseline
            from kaldi_mtd.report.tree_text import write_diagnoses

            comparison = compare_with_baseline(result, SetResult(self.baseline_directory), self.phone_classes)
            write_diagnoses(comparison.diagnoses, context.staging_directory / "compare")
        write_report(result, comparison, context.staging_directory)


class OverviewTask(Task, frozen=True, kw_only=True):
    """Writes the page `page_name`, and its plots into <stem>_plots/."""

    page_name: str
    result_directories: tuple[Path, ...]

    @property
    @override
    def name(self) -> str:
        return self.page_name

    @override
    def list_inputs(self, shell: ShellContext) -> Iterator[Path]:
        yield TEMPLATE_DIRECTORY
        for directory in self.result_directories:
            yield from list_result_files(SetResult(directory))
            yield directory / PAGE_NAME  # linked only if it exists

    @override
    @use_python_strings()
    def run(self, context: TaskContext) -> None:
        from kaldi_mtd.report.overview import write_overview

        results = [SetResult(directory) for directory in self.result_directories]
        write_overview(results, context.staging_directory / self.page_name, link_base=context.output_directory)


def run_report(
    result: SetResult, other_results: Sequence[SetResult], phone_classes: Path | None, runner: TaskRunner
) -> None:
    """Write the page of `result`, with a comparison if `other_results` has another decode of the same set."""
    result.require_stage(Stage.CORRELATE)
    baseline = select_baseline(result, other_results)
    task = ReportTask(
        output_directory=result.directory,
        baseline_directory=None if baseline is None else baseline.directory,
        phone_classes=None if baseline is None else phone_classes,  # only the comparison reads them
    )
    runner.run(task)


def run_overview(page: Path, results: Sequence[SetResult], runner: TaskRunner) -> None:
    """Write one page for those of `results` that have been through stage 5. If none has, remove an earlier page."""
    directories = tuple(result.directory for result in select_overview_results(results))
    if not directories:
        runner.discard_task(page.parent, page.name)
        return
    runner.run(OverviewTask(output_directory=page.parent, page_name=page.name, result_directories=directories))
