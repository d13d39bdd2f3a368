"""Runs one set's stages, and keeps its scoring_mtd consistent: no result outlives one that it was derived from."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import encode_record, format_path
from kaldi_mtd.pipeline.file_task import WriteFileTask
from kaldi_mtd.pipeline.requests import SAVED_REQUEST_NAME, SetRequest, encode_request
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.upgrade import back_up_old_results
from kaldi_mtd.recognizers.kaldi.lattices import LatticeRecognizer
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import DESCRIPTION_NAME, SetDescription

logger = logging.getLogger(__name__)

SUMMARY_NAME = "summary"
FAILURE_MARKER_NAME = "FAILED"

type StageFunction = Callable[[EvaluationSet, TaskRunner], None]


class _OutdatedError(Exception):
    """Ends a stage that is only being verified, at its first outdated task."""


class SetRunner:
    def __init__(self, request: SetRequest, evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
        self.request = request
        self.evaluation_set = evaluation_set
        self.directory = evaluation_set.output_directory
        self.error: str | None = None  # why the set failed in this run
        self._runner = runner

    def record_request(self) -> None:
        """Record what is analysed, and with which options."""
        self._runner.cache.check_protected_files(self.directory)
        back_up_old_results(self.directory, self._runner.cache)
        self._write_file(SAVED_REQUEST_NAME, encode_request(self.request, self.evaluation_set))
        self._write_file(DESCRIPTION_NAME, encode_record(self._build_description()))
        self._runner.discard_task(self.directory, FAILURE_MARKER_NAME)

    def run_stage(self, stage: Stage, function: StageFunction, *, is_requested: bool = True) -> None:
        """Bring a stage up to date. A failure is logged and kept in `error`."""

        @cache  # once per stage
        def announce_stage() -> None:
            if not is_requested and stage != Stage.CHECK_INPUTS:
                logger.info(
                    "%s: stage %d has not run or is out of date, so it runs now", self.evaluation_set.name, stage
                )

        def prepare_change(task_name: str) -> None:
            announce_stage()
            if task_name == stage.task_name:
                self._discard_stages(stage.dependents)

        try:
            function(self.evaluation_set, replace(self._runner, before_change=prepare_change))
        except (InputError, OSError) as error:
            self.error = (
                f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
            )
            logger.error("%s: %s", self.evaluation_set.name, self.error)
            self._discard_stages([stage, *stage.dependents])
            self._write_file(FAILURE_MARKER_NAME, f"stage {stage} failed in the last run: {self.error}\n")
        self._update_summary()

    def verify_stage(self, stage: Stage, function: StageFunction) -> None:
        """Remove the results of a stage that this run does not include, if they are out of date."""

        def stop_stage(_task_name: str) -> None:
            raise _OutdatedError

        if stage.task_name not in self._runner.cache.list_task_names(self.directory):
            return
        try:
            function(self.evaluation_set, replace(self._runner, before_change=stop_stage, trust_untracked=True))
        except _OutdatedError, InputError, OSError:
            logger.info("%s: removing the results of stage %d, which are out of date", self.evaluation_set.name, stage)
            self._discard_stages([stage, *stage.dependents])
            self._update_summary()

    def _discard_stages(self, stages: list[Stage]) -> None:
        if stages and min(stages) < Stage.REPORT:
            self._runner.cache.discard_task(self.directory, SUMMARY_NAME)
        for stage in reversed(stages):
            self._runner.cache.discard_task(self.directory, stage.task_name)

    def _update_summary(self) -> None:
        result = SetResult(self.directory)
        if not result.summaries:
            return
        # The measured error rate comes first, as in best_wer.
        summaries = sorted(result.summaries, key=lambda summary: summary.stage != Stage.COUNT_ERRORS)
        lines = [line for summary in summaries for line in summary.lines]
        lines += [f"note: {warning}" for warning in result.warnings]
        self._write_file(SUMMARY_NAME, "".join(f"{line}\n" for line in lines))

    def _write_file(self, name: str, content: str) -> None:
        self._runner.run(WriteFileTask(output_directory=self.directory, file_name=name, content=content))

    def _build_description(self) -> SetDescription:
        evaluation_set = self.evaluation_set
        root = self.request.layers.locator.recipe_root
        real_directory = self.directory.resolve()
        return SetDescription(
            name=evaluation_set.name,
            recipe_root=os.path.relpath(root, real_directory) if real_directory.is_relative_to(root) else str(root),
            data_directory=format_path(evaluation_set.data_directory, root),
            model_directory=format_path(evaluation_set.model_directory, root),
            model_output_directory=format_path(evaluation_set.model_output_directory, root),
            token_type=evaluation_set.token_type,
            is_scored=evaluation_set.scoring is not None,
            has_lattice_posteriors=isinstance(evaluation_set.inference.recognizer, LatticeRecognizer),
            warnings=evaluation_set.warnings,
        )
