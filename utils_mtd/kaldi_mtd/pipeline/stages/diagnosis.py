"""Stage 6: a tree for each view of a set's errors."""

from pathlib import Path
from typing import override

from kaldi_mtd.diagnosis.records import View
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.results.scored_files import list_scored_files
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import DiagnosisSummary
from kaldi_mtd.trees.records import Diagnosis


class DiagnosisTask(Task, frozen=True, kw_only=True):
    """Writes tree_<view>.{txt,dot,json} and the stage's summary."""

    criterion: str
    phone_classes: Path | None

    @property
    @override
    def name(self) -> str:
        return Stage.DIAGNOSE.task_name

    @override
    def list_inputs(self, shell: ShellContext) -> list[Path]:
        paths = list_scored_files(self.output_directory)
        if self.phone_classes is not None:
            paths.append(self.phone_classes)
        return paths

    @override
    @use_python_strings()
    def run(self, context: TaskContext) -> None:
        # Imported here, so that a run with nothing to do does not import pandas.
        from kaldi_mtd.diagnosis.event_tables import build_event_tables
        from kaldi_mtd.diagnosis.views import build_views
        from kaldi_mtd.report.tree_text import write_diagnoses
        from kaldi_mtd.results.scored import read_scored_sets

        [scored_set] = read_scored_sets([self.output_directory], self.phone_classes)
        tables = build_event_tables(scored_set)
        views = build_views(tables, self.criterion)
        write_diagnoses(views, context.staging_directory / "tree")
        causes = [view for view in views if isinstance(view, Diagnosis) and view.view != View.ERROR_TYPES]
        summary = DiagnosisSummary(lines=tuple(map(_format_finding_line, causes)), warnings=tuple(tables.notes))
        summary.write(context.staging_directory)


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
    """Diagnose a scored set. For any other set, remove the outputs of an earlier run."""
    if evaluation_set.scoring is None:
        runner.discard_task(evaluation_set.output_directory, Stage.DIAGNOSE.task_name)
        return
    task = DiagnosisTask(
        output_directory=evaluation_set.output_directory,
        criterion=evaluation_set.config.tree_criterion,
        phone_classes=evaluation_set.config.phone_classes,
    )
    runner.run(task)


def _format_finding_line(diagnosis: Diagnosis) -> str:
    label = "without mu" if diagnosis.view == View.WITHOUT_MU else diagnosis.unit
    return f"%FINDING {label}: {diagnosis.summary}"
