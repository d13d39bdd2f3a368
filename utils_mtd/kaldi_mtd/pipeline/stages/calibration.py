"""The first half of stage 7: fit a model's calibration on all of its scored sets.

Every stage module is imported on a run with nothing to do, so pandas is imported only when a task runs.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, override

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.records import read_record, write_record
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.prediction.provenance import compute_content_digest, get_held_out_path, write_set_digests
from kaldi_mtd.prediction.settings import require_matching_settings
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.scoring.token_type import TokenType

if TYPE_CHECKING:
    from kaldi_mtd.prediction.measured_set import MeasuredSet

CALIBRATION_NAME = "calibration.json"
_WARNINGS_NAME = "calibration.warnings.json"


class CalibrationStatus(msgspec.Struct, frozen=True, kw_only=True):
    """What the prediction tasks need to know about a calibration."""

    path: Path  # does not exist if too few utterances have ever been scored
    warnings: tuple[str, ...] = ()
    settings_mismatches: dict[str, str] = {}  # by set name: why the calibration does not apply to that set


class SetTables(msgspec.Struct, frozen=True, kw_only=True):
    """The tables of one set that stage 7 reads."""

    name: str
    directory: Path  # its scoring_mtd
    token_type: TokenType

    @property
    def paths(self) -> tuple[Path, Path]:
        return self.directory / "measures.tsv", self.directory / "per_utt.tsv"

    def compute_digest(self) -> str:
        return compute_content_digest(self.paths)

    def load(self) -> MeasuredSet:
        from kaldi_mtd.io.tables import read_result_table
        from kaldi_mtd.prediction.measured_set import MeasuredSet
        from kaldi_mtd.prediction.training_data import LABEL_COLUMNS

        measures_path, utterances_path = self.paths
        return MeasuredSet.from_tables(
            self.name,
            measures=read_result_table(measures_path, text_columns=["utt"]),
            utterances=read_result_table(utterances_path, text_columns=LABEL_COLUMNS),
            token_type=self.token_type,
        )


class CalibrationTask(Task, frozen=True, kw_only=True):
    """Writes calibration.json with its provenance and held-out predictions, and the warnings of the fit."""

    name = "calibration"
    keeps_previous_outputs = True  # a fit with too few utterances must not remove the stored calibration

    scored_sets: tuple[SetTables, ...]  # no other set is a field, so predicting new audio does not fit again

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        for tables in self.scored_sets:
            yield from tables.paths

    @override
    @use_python_strings()
    def run(self, context: TaskContext) -> None:
        from kaldi_mtd.io.tables import write_table
        from kaldi_mtd.prediction.set_calibration import calibrate_on_sets
        from kaldi_mtd.prediction.storage import save_calibration

        result = calibrate_on_sets([tables.load() for tables in self.scored_sets])
        warnings = [f"{target.title}: {error}" for target, error in result.skipped_targets.items()]
        write_record(context.staging_directory / _WARNINGS_NAME, warnings)
        if result.fitted is None:
            return
        calibration_path = context.staging_directory / CALIBRATION_NAME
        save_calibration(result.fitted.calibration, calibration_path)
        write_table(result.fitted.held_out_predictions, get_held_out_path(calibration_path))
        write_set_digests(calibration_path, {tables.name: tables.compute_digest() for tables in self.scored_sets})


def update_calibration(
    model_output_directory: Path,
    results: Sequence[SetResult],
    earlier_results: Sequence[SetResult],
    runner: TaskRunner,
    *,
    refits: bool = True,
) -> CalibrationStatus:
    """Fit the model's calibration, unless it is up to date or no set is scored.

    Args:
        model_output_directory: Where calibration.json is stored.
        results: This run's sets that use the model's own calibration, at least one.
        earlier_results: The model's other sets. All sets must be up to date through stage 5.
        runner: Runs the task.
        refits: If False, the stored calibration is kept as it is.
    """
    # The first set defines the settings of the calibration. Posteriors from lattices only approximate the model's,
    # so such a set is the reference only if there is no other.
    reference = min(results, key=lambda result: result.description.has_lattice_posteriors)
    results_by_name = {result.name: result for result in (*earlier_results, *results)}
    mismatches = {}
    warnings = []
    scored_sets = []
    for name, result in sorted(results_by_name.items()):
        mismatch = _describe_settings_mismatch(reference, result)
        if mismatch is not None:
            mismatches[name] = mismatch
        if not _has_error_counts(result):
            continue
        if mismatch is None:
            token_type = result.description.token_type
            scored_sets.append(SetTables(name=name, directory=result.directory, token_type=token_type))
        else:
            warnings.append(f"{name} is left out of the calibration: {mismatch}")

    if scored_sets and refits:
        runner.run(CalibrationTask(output_directory=model_output_directory, scored_sets=tuple(scored_sets)))
        warnings += read_record(model_output_directory / _WARNINGS_NAME, list[str])
    return CalibrationStatus(
        path=model_output_directory / CALIBRATION_NAME, warnings=tuple(warnings), settings_mismatches=mismatches
    )


def _has_error_counts(result: SetResult) -> bool:
    summary = result.error_summary
    return summary is not None and (summary.words is not None or summary.phones is not None)


def _describe_settings_mismatch(reference: SetResult, result: SetResult) -> str | None:
    """Return why `result` cannot share a calibration with `reference`, or None if it can."""
    if reference.measure_summary is None or result.measure_summary is None:
        return None
    actual_settings = result.measure_summary.settings
    try:
        for source, expected_text in reference.measure_summary.settings.items():
            if source in actual_settings:
                require_matching_settings(source, expected_text, actual_settings[source])
    except InputError as error:
        return str(error)
    return None
