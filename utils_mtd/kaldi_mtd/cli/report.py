"""Write report.html, plots/ and per_utt.csv into each scoring_mtd that run.sh has taken through stage 5 or further.

Decodes of one set are compared: each with the best of the others. A line for each set goes to stdout.

examples:
  mtd-report exp/tdnn/decode_test_noisy
  mtd-report --overview=systems.html exp/tri1/decode_test exp/tdnn/decode_test
"""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from kaldi_mtd.cli.common import ToolParser, define_tool, show_progress
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.executors import LocalExecutor
from kaldi_mtd.pipeline.locks import lock_directories
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.stages.report import run_report
from kaldi_mtd.report.files import PAGE_NAME, SPREADSHEET_NAME, list_result_files, select_overview_results
from kaldi_mtd.report.terminal import format_results_table
from kaldi_mtd.results.set_result import SetResult, find_results_directory
from kaldi_mtd.results.stages import Stage

logger = logging.getLogger(__name__)


def _add_arguments(parser: ToolParser) -> None:
    parser.add_argument(
        "sets", nargs="+", metavar="scoring-dir", type=Path, help="a scoring_mtd directory, or its decode directory"
    )
    parser.add_argument(
        "--overview", metavar="FILE", type=_parse_optional_path, help="also write one page for all the sets"
    )
    parser.add_argument(
        "--phone-classes", metavar="FILE", type=_parse_optional_path, help="for comparing: lines of 'phone class'"
    )


def _parse_optional_path(text: str) -> Path | None:
    return Path(text) if text else None


@define_tool("mtd-report")
def main(parser: ToolParser) -> None:
    _add_arguments(parser)
    args = parser.parse_arguments()
    phone_classes = None if args.phone_classes is None else Path(os.path.abspath(args.phone_classes))
    results = [SetResult(find_results_directory(path)) for path in args.sets]
    runners = [_create_runner(result, phone_classes) for result in results]
    for result, runner in zip(results, runners, strict=True):
        result.require_stage(Stage.CORRELATE)
        runner.cache.check_protected_files(result.directory)
        for name in (PAGE_NAME, SPREADSHEET_NAME):
            require_distinct_output(result.directory / name, [phone_classes])
    if args.overview is not None:
        _check_overview_path(args.overview, results, phone_classes)

    with lock_directories(_list_lock_directories(results)):
        for result, runner in show_progress(list(zip(results, runners, strict=True)), "set"):
            run_report(result, results, phone_classes, runner)
        if args.overview is not None:
            _write_overview(args.overview, results)

    print(format_results_table(results))
    first_page = find_results_directory(args.sets[0]) / PAGE_NAME
    logger.info("reported on %d sets: open %s", len(results), args.overview or first_page)


def _create_runner(result: SetResult, phone_classes: Path | None) -> TaskRunner:
    """Return a runner rooted at the set's recipe, so that its cache keys are those of run.sh."""
    shell = ShellContext(result.resolve_path(""))
    protected_files = [] if phone_classes is None else [phone_classes.resolve()]
    return TaskRunner(TaskCache(shell, protected_files), LocalExecutor(shell, 1))


def _list_lock_directories(results: Sequence[SetResult]) -> list[Path]:
    """Return the directories that run.sh locks for these sets. Results that were moved may have none."""
    directories = [result.resolve_path(result.description.model_output_directory) for result in results]
    return [directory for directory in directories if os.access(directory, os.W_OK)]


def _check_overview_path(path: Path, results: Sequence[SetResult], phone_classes: Path | None) -> None:
    if path.is_dir():
        raise InputError(f"{path}: --overview names a directory; give a file, such as {path / 'overview.html'}")
    inputs = [phone_classes]
    for result in results:
        # The set's page may not exist yet, in which case require_distinct_output could not detect it.
        if path.resolve() == (result.directory / PAGE_NAME).resolve():
            raise InputError(f"{path}: --overview names the page of {result.name}; choose another output path")
        inputs += list_result_files(result)
    require_distinct_output(path, inputs)


@use_python_strings()
def _write_overview(path: Path, results: Sequence[SetResult]) -> None:
    """Write the page directly: a task would leave a cache directory beside the user's file."""
    from kaldi_mtd.report.overview import write_overview  # imports pandas and matplotlib

    write_overview(select_overview_results(results), path, link_base=path.resolve().parent)
