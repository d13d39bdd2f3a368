"""Stage 5: per_utt.tsv, and the correlation of each measure with the error rates."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, override

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.io.data_directory import DATA_ROOT, list_table_files
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.dependencies import Dependency, list_source_dependencies
from kaldi_mtd.io.records import read_record
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.stages.errors import COUNT_TABLE_NAME
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import CorrelationSummary, MeasureSummary

if TYPE_CHECKING:
    from kaldi_mtd.results.utterance_table import UtteranceTable

_MEASURE_TABLE_NAME = "measures.tsv"


class CorrelationTask(Task, frozen=True, kw_only=True):
    """Writes per_utt.tsv, a CorrelationSummary and, for a scored set, correlation.{txt,json}.

    Its methods import pandas and SciPy locally, because a run with nothing to do imports this module too.
    """

    data_directory: Path
    is_scored: bool
    metadata: tuple[str, ...]  # --metadata: paths or rspecifiers
    condition_by: tuple[str, ...]

    @property
    @override
    def name(self) -> str:
        return Stage.CORRELATE.task_name

    @override
    def list_inputs(self, shell: ShellContext) -> Iterator[Dependency]:
        for name in (_MEASURE_TABLE_NAME, Stage.MEASURE.summary_name, COUNT_TABLE_NAME):
            yield self.output_directory / name
        yield from list_table_files(self.data_directory, [shell.resolve_path(DATA_ROOT)])
        for source in self.metadata:
            yield from list_source_dependencies(source, shell)

    @override
    @use_python_strings()
    def run(self, context: TaskContext) -> None:
        from kaldi_mtd.io.tables import write_table

        utterances, warnings = self._build_table(context.shell)
        write_table(utterances.table.reset_index(), context.staging_directory / "per_utt.tsv")
        lines = _write_correlations(utterances, context.staging_directory) if self.is_scored else []
        summary = CorrelationSummary(
            lines=tuple(lines),
            warnings=tuple(map(context.shorten_paths, warnings)),
            measure_columns=utterances.measure_columns,
            metadata_columns=utterances.metadata_columns,
        )
        summary.write(context.staging_directory)

    def _build_table(self, shell: ShellContext) -> tuple[UtteranceTable, list[str]]:
        """Return the joined table, and warnings about metadata that matches no utterance."""
        from kaldi_mtd.corpus.metadata import build_metadata_table
        from kaldi_mtd.io.tables import read_result_table
        from kaldi_mtd.results.utterance_table import build_utterance_table

        measure_summary = read_record(self.output_directory / Stage.MEASURE.summary_name, MeasureSummary)
        measures = read_result_table(self.output_directory / _MEASURE_TABLE_NAME, text_columns=["utt"]).set_index("utt")
        utterance_ids = measures.index
        counts = None
        if self.is_scored:
            counts = read_result_table(self.output_directory / COUNT_TABLE_NAME, text_columns=["utt"]).set_index("utt")
            utterance_ids = utterance_ids.union(counts.index)
        metadata = build_metadata_table(
            utterance_ids.tolist(),
            self.data_directory,
            extra_tables=self.metadata,
            condition_columns=self.condition_by,
            search_directories=[shell.resolve_path(DATA_ROOT)],
            context=shell,
        )
        utterances = build_utterance_table(
            metadata=metadata.table, measures=measures, counts=counts, metrics=measure_summary.metrics
        )
        return utterances, metadata.format_warnings()


def _write_correlations(utterances: UtteranceTable, directory: Path) -> list[str]:
    """Write correlation.{txt,json}, and return the summary's lines."""
    from kaldi_mtd.report.correlation import format_headline_correlations, write_correlation
    from kaldi_mtd.statistics.correlation import compute_correlations

    correlations = compute_correlations(utterances.table, utterances.measure_columns, ["per", "wer"])
    write_correlation(correlations, directory)
    return format_headline_correlations(correlations, has_conditions=utterances.table["condition"].nunique() > 1)


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
    task = CorrelationTask(
        output_directory=evaluation_set.output_directory,
        data_directory=evaluation_set.data_directory,
        is_scored=evaluation_set.scoring is not None,
        metadata=evaluation_set.config.metadata,
        condition_by=evaluation_set.config.condition_by,
    )
    runner.run(task)
