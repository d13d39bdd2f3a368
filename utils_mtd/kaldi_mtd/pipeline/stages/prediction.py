"""The second half of stage 7: predict a set's error rates.

Every stage module is imported on a run with nothing to do, so pandas is imported only when a task runs.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, override

from kaldi_mtd.exceptions import add_error_context
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import write_lines
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.stages.calibration import CalibrationStatus, SetTables
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.prediction.provenance import get_held_out_path, get_provenance_path, read_set_digests
from kaldi_mtd.prediction.records import PredictionReport, TargetPrediction, write_prediction_report
from kaldi_mtd.report.prediction import build_target_prediction, format_prediction_lines
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import PredictionSummary

if TYPE_CHECKING:
    from kaldi_mtd.discovery.evaluation_set import EvaluationSet
    from kaldi_mtd.prediction.set_prediction import SetPrediction

_TRIAGE_FRACTION = 0.1  # of the utterances, in each of best.list and worst.list
_NO_CALIBRATION_REASON = "too few of this model's utterances are scored; score more, or name a --calibration"
_CHANGED_SET_WARNING = (
    "the calibration was fitted on an earlier version of this set, so its predictions are not held out and may be "
    "too accurate; calibrate again"
)


class PredictionTask(Task, frozen=True, kw_only=True):
    """Writes prediction.json and the summary; with a calibration, also predictions*.tsv, best.list and worst.list."""

    name = Stage.PREDICT.task_name

    tables: SetTables
    calibration_path: Path | None  # None if no prediction can be made; `warnings` then has the reason
    warnings: tuple[str, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        if self.calibration_path is None:
            return
        yield from self.tables.paths
        yield self.calibration_path
        yield get_provenance_path(self.calibration_path)
        yield get_held_out_path(self.calibration_path)

    @override
    def run(self, context: TaskContext) -> None:
        directory = context.staging_directory
        warnings = [context.shorten_paths(warning) for warning in self.warnings]
        if self.calibration_path is None:
            report = PredictionReport(note="; ".join(warnings), targets={})
        else:
            set_digests = read_set_digests(self.calibration_path)
            training_digest = set_digests.get(self.tables.name)
            is_held_out = training_digest is not None and training_digest == self.tables.compute_digest()
            if training_digest is not None and not is_held_out:
                warnings.append(_CHANGED_SET_WARNING)
            targets = self._write_predictions(self.calibration_path, directory, is_held_out=is_held_out)
            report = PredictionReport(
                note="; ".join(warnings),
                targets=targets,
                calibration=context.shorten_paths(str(self.calibration_path)),
                fitted_on=list(set_digests),
            )
        write_prediction_report(report, directory / "prediction.json")
        lines = format_prediction_lines(report.targets.values())
        PredictionSummary(lines=tuple(lines), warnings=tuple(warnings)).write(directory)

    @use_python_strings()
    def _write_predictions(
        self, calibration_path: Path, directory: Path, *, is_held_out: bool
    ) -> dict[str, TargetPrediction]:
        """Write the tables and lists of utterances, and return the records of prediction.json."""
        from kaldi_mtd.io.tables import read_result_table, write_table
        from kaldi_mtd.prediction.calibration import RATE_DECIMALS
        from kaldi_mtd.prediction.set_prediction import predict_set
        from kaldi_mtd.prediction.storage import load_calibration

        held_out_predictions = None
        if is_held_out:
            held_out_predictions = read_result_table(get_held_out_path(calibration_path), text_columns=["utt"])
        with add_error_context(self.tables.name):
            predictions = predict_set(self.tables.load(), load_calibration(calibration_path), held_out_predictions)

        _write_triage_lists(predictions[0], directory)
        targets = {}
        for index, prediction in enumerate(predictions):
            target = prediction.primary_predictor.target
            file_name = "predictions.tsv" if index == 0 else f"predictions_{target}.tsv"
            write_table(prediction.utterances.round(RATE_DECIMALS), directory / file_name)
            targets[target] = build_target_prediction(prediction, file_name)
        return targets


def run_stage(evaluation_set: EvaluationSet, calibration: CalibrationStatus, runner: TaskRunner) -> None:
    """Predict the set's error rates. For --calibration FILE, `calibration` is CalibrationStatus(path=FILE)."""
    directory = evaluation_set.output_directory
    tables = SetTables(name=evaluation_set.name, directory=directory, token_type=evaluation_set.token_type)
    runner.run(create_prediction_task(tables, calibration))


def create_prediction_task(tables: SetTables, calibration: CalibrationStatus) -> PredictionTask:
    """Return the task for one set. If `calibration` does not apply to it, the task records only the reason."""
    if calibration.path.is_file():
        failure_reason = calibration.settings_mismatches.get(tables.name)
    else:
        failure_reason = _NO_CALIBRATION_REASON
    calibration_path: Path | None = calibration.path
    warnings = calibration.warnings
    if failure_reason is not None:
        calibration_path = None
        warnings = (*warnings, f"no prediction: {failure_reason}")
    return PredictionTask(
        output_directory=tables.directory, tables=tables, calibration_path=calibration_path, warnings=warnings
    )


def _write_triage_lists(prediction: SetPrediction, directory: Path) -> None:
    from kaldi_mtd.prediction.triage import select_by_predicted_error

    count = math.ceil(_TRIAGE_FRACTION * len(prediction.utterances))
    write_lines(directory / "best.list", select_by_predicted_error(prediction.utterances, count, worst=False))
    write_lines(directory / "worst.list", select_by_predicted_error(prediction.utterances, count, worst=True))
