"""Stage 7 across sets: each model is calibrated once per run, on this run's sets and on those of earlier runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.discovery.planning import plan_set
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.discovery.targets import RESULTS_DIRECTORY_NAME, get_output_path
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import format_path, shorten_paths
from kaldi_mtd.pipeline.requests import SavedRequest, list_available_inputs
from kaldi_mtd.pipeline.runner import InputsDeletedError, TaskRunner
from kaldi_mtd.pipeline.set_runner import SetRunner
from kaldi_mtd.pipeline.set_stages import create_stage_functions
from kaldi_mtd.pipeline.stages import prediction
from kaldi_mtd.pipeline.stages.calibration import CALIBRATION_NAME, CalibrationStatus, update_calibration
from kaldi_mtd.prediction.provenance import read_set_digests
from kaldi_mtd.results.search import find_results_directories
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage


class ModelCalibrations:
    """With `refresh_runner`, the sets of earlier runs are brought up to date before they are calibrated on."""

    def __init__(self, recipe: Recipe, sets: Sequence[SetRunner], refresh_runner: TaskRunner | None) -> None:
        self._recipe = recipe
        self._sets = sets
        self._refresh_runner = refresh_runner
        self._status_by_model: dict[Path, CalibrationStatus] = {}

    def run_stage(self, evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
        """Predict a set's error rates, first fitting its model's calibration if that is out of date."""
        model_key = evaluation_set.model_output_directory.resolve()
        if named_calibration := _get_named_calibration(evaluation_set):
            status = CalibrationStatus(path=named_calibration)
        elif model_key in self._status_by_model:
            status = self._status_by_model[model_key]
        else:
            status = self._status_by_model[model_key] = self._calibrate(evaluation_set.model_output_directory, runner)
        prediction.run_stage(evaluation_set, status, runner)

    def _calibrate(self, model_output_directory: Path, runner: TaskRunner) -> CalibrationStatus:
        results = [
            SetResult(set_runner.directory)
            for set_runner in self._sets
            if set_runner.evaluation_set.model_output_directory.samefile(model_output_directory)
            and _get_named_calibration(set_runner.evaluation_set) is None
        ]
        results = [result for result in results if result.has_stage(Stage.CORRELATE)]
        earlier_results, warnings = self._load_earlier_results(model_output_directory, results)
        # A set whose results are missing for now, as after a failure or an upgrade, must not weaken the calibration.
        usable_directories = {result.directory.resolve() for result in (*results, *earlier_results)}
        pending_names = [
            name
            for name in read_set_digests(model_output_directory / CALIBRATION_NAME)
            if self._get_results_directory(name) not in usable_directories and self._is_pending(name)
        ]
        warnings += [
            f"the calibration is not refitted, because {name}, which it was fitted on, has no current results; "
            "run run.sh on that set, or remove its scoring_mtd"
            for name in pending_names
        ]
        status = update_calibration(model_output_directory, results, earlier_results, runner, refits=not pending_names)
        return msgspec.structs.replace(status, warnings=(*warnings, *status.warnings))

    def _load_earlier_results(
        self, model_output_directory: Path, results: Sequence[SetResult]
    ) -> tuple[list[SetResult], list[str]]:
        """Return the model's scored sets apart from `results`, and a warning for each one that cannot be used."""
        root = self._recipe.root
        current_directories = {result.directory.resolve() for result in results}
        earlier_results = []
        warnings = []
        for directory in find_results_directories(model_output_directory.parent):
            if directory.resolve() in current_directories or not (directory / "per_utt.tsv").is_file():
                continue
            try:
                if result := self._load_earlier_result(directory, model_output_directory):
                    earlier_results.append(result)
            except InputError as error:
                name = format_path(directory.parent, root)
                warnings.append(f"{name} is left out of the calibration: {shorten_paths(str(error), root)}")
        return earlier_results, warnings

    def _load_earlier_result(self, directory: Path, model_output_directory: Path) -> SetResult | None:
        """Return a scored set of this model; None for any other set, and for a copy of a set's results."""
        description = SetResult(directory).description
        owner = self._recipe.root / description.model_output_directory
        if not description.is_scored or owner.resolve() != model_output_directory.resolve():
            return None
        if self._get_results_directory(description.name) != directory.resolve():
            return None
        is_in_this_run = any(set_runner.directory.samefile(directory) for set_runner in self._sets)
        if self._refresh_runner is not None and not is_in_this_run:
            with suppress(InputsDeletedError):
                self._refresh_set(directory, self._refresh_runner)
        result = SetResult(directory)
        result.require_stage(Stage.CORRELATE)
        return result

    def _get_results_directory(self, set_name: str) -> Path:
        config = self._sets[0].evaluation_set.config
        return get_output_path(self._recipe.root / set_name / RESULTS_DIRECTORY_NAME, config).resolve()

    def _is_pending(self, set_name: str) -> bool:
        """Return whether the set has a results directory, but has not been through stage 5 of this version."""
        directory = self._get_results_directory(set_name)
        try:
            return not SetResult(directory).has_stage(Stage.CORRELATE)
        except InputError:
            return directory.is_dir()

    def _refresh_set(self, directory: Path, runner: TaskRunner) -> None:
        """Repeat a set's saved request. If inputs have since been deleted, its results are kept as they are."""
        saved = SavedRequest.load(directory, self._recipe.root)
        if saved is None:
            return
        request = saved.restore_request(self._sets[0].request.layers, {})
        try:
            evaluation_set = plan_set(self._recipe, request.target, request.resolve_config())
        except InputError, OSError:
            return
        has_all_inputs = list_available_inputs(evaluation_set).issuperset(saved.available_inputs)
        if not has_all_inputs or evaluation_set.output_directory.resolve() != directory.resolve():
            return
        # The user did not name this set, so its hook and commands are not run again merely because they are untracked.
        set_runner = SetRunner(request, evaluation_set, replace(runner, trust_untracked=True, requires_all_inputs=True))
        set_runner.record_request()
        functions = create_stage_functions(aligns=True)
        for stage in Stage.PREDICT.prerequisites:
            set_runner.run_stage(stage, functions[stage], is_requested=False)
            if set_runner.error is not None:
                raise InputError(set_runner.error)


def _get_named_calibration(evaluation_set: EvaluationSet) -> Path | None:
    """Return --calibration, unless it is just the model's own."""
    path = evaluation_set.config.calibration
    own_path = evaluation_set.model_output_directory / CALIBRATION_NAME
    return None if path is None or path.resolve() == own_path.resolve() else path
