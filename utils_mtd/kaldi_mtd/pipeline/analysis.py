"""One run of the pipeline: plan the sets, then take them through the stages."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kaldi_mtd.config.files import load_recipe_environment
from kaldi_mtd.config.layers import ConfigLayers
from kaldi_mtd.discovery.candidates import NotFoundError
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.discovery.planning import plan_set
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.discovery.targets import get_output_path
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.executors import create_executor
from kaldi_mtd.pipeline.locks import lock_directories
from kaldi_mtd.pipeline.model_calibrations import ModelCalibrations
from kaldi_mtd.pipeline.protection import list_named_inputs
from kaldi_mtd.pipeline.requests import SetRequest, claim_directory, find_requests
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.set_runner import SetRunner, StageFunction
from kaldi_mtd.pipeline.set_stages import create_stage_functions
from kaldi_mtd.pipeline.stages.decoding import create_sweep_request
from kaldi_mtd.pipeline.stages.report import run_overview, run_report
from kaldi_mtd.report.plan import format_plan
from kaldi_mtd.results.search import find_set_results
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage

logger = logging.getLogger(__name__)

_STAGE_TITLES = {
    Stage.CHECK_INPUTS: "checking the inputs",
    Stage.AUGMENT: "noisy copies",
    Stage.DECODE_AUGMENTED: "decoding the copies",
    Stage.MEASURE: "M(dt) and mu",
    Stage.COUNT_ERRORS: "phone and word errors",
    Stage.CORRELATE: "metadata and correlations",
    Stage.DIAGNOSE: "diagnosis trees",
    Stage.PREDICT: "predicted error",
    Stage.REPORT: "the report",
}
_AUGMENTATION_STAGES = (Stage.AUGMENT, Stage.DECODE_AUGMENTED)


@dataclass
class RunOutcome:
    results: list[SetResult] = field(default_factory=list)  # of the sets that did not fail
    errors: dict[str, str] = field(default_factory=dict)  # by the name of each set that failed
    alarms: list[str] = field(default_factory=list)  # the names of the sets that --alarm flags
    overview: Path | None = None


class Analysis:
    """Runs stages `stage` to `stop_stage` of the configuration, and any earlier stage that is out of date."""

    def __init__(self, layers: ConfigLayers) -> None:
        self.layers = layers
        self.config = layers.resolve_config()
        root = layers.locator.recipe_root
        self.shell = ShellContext(root, load_recipe_environment(root))
        self.recipe = Recipe(root, self.shell)
        self.runner = TaskRunner(TaskCache(self.shell), create_executor(self.shell, self.config.cmd, self.config.nj))
        self.sets: list[SetRunner] = []

    @contextmanager
    def open_sets(self, requests: Sequence[SetRequest], *, skips_incomplete: bool = False) -> Iterator[None]:
        """Lock the models' directories and plan `sets`. With `skips_incomplete`, skip a set whose data is gone."""
        directories = [request.target.get_model_output_directory(request.resolve_config()) for request in requests]
        with lock_directories(directories):
            self._add_sets([claim_directory(request) for request in requests], skips_incomplete=skips_incomplete)
            if not self.sets:
                raise InputError("no set is left to analyse; see the lines above")
            yield

    def run_stages(self, *, aligns: bool = False, baselines: Sequence[SetResult] | None = None) -> RunOutcome:
        """Run the stages on the open sets.

        Args:
            aligns: Align transcripts in stage 3 even if stage 4 does not follow.
            baselines: The sets that reports compare with. The default is all of the recipe's, with an overview page.
        """
        outcome = RunOutcome()
        functions = create_stage_functions(aligns=aligns or self.config.stop_stage >= Stage.COUNT_ERRORS)
        stages = self._list_needed_stages()
        for stage in Stage:
            if stage == Stage.MEASURE and {Stage.DECODE_AUGMENTED, stage} <= stages:
                self._add_sweeps()
            elif stage == Stage.PREDICT:
                refresh_runner = self.runner if stage in stages else None
                functions[stage] = ModelCalibrations(self.recipe, self.sets, refresh_runner).run_stage
            elif stage == Stage.REPORT and stage in stages:
                functions[stage] = _bind_baselines(self._find_known_results() if baselines is None else baselines)
            if stage in stages:
                self._run_stage(stage, functions[stage])
            elif stage in functions and stage >= Stage.MEASURE:
                for set_runner in self._list_active_sets():
                    set_runner.verify_stage(stage, functions[stage])

        outcome.results = [SetResult(set_runner.directory) for set_runner in self._list_active_sets()]
        outcome.errors = {item.evaluation_set.name: item.error for item in self.sets if item.error is not None}
        if Stage.PREDICT in stages and self.config.alarm is not None:
            outcome.alarms = [result.name for result in outcome.results if _exceeds_alarm(result, self.config.alarm)]
        if Stage.REPORT in stages and baselines is None and outcome.results:
            outcome.overview = self._write_overview()
        return outcome

    def _list_needed_stages(self) -> set[Stage]:
        stages = {Stage(number) for number in range(self.config.stage, self.config.stop_stage + 1)}
        stages |= {Stage.CHECK_INPUTS, *(earlier for stage in stages for earlier in stage.prerequisites)}
        stages |= {stage for stage in _AUGMENTATION_STAGES if stage <= self.config.stop_stage}
        has_noises = any(item.request.includes_sweep and item.evaluation_set.config.noises for item in self.sets)
        return stages if has_noises else stages.difference(_AUGMENTATION_STAGES)

    def _list_active_sets(self) -> list[SetRunner]:
        return [set_runner for set_runner in self.sets if set_runner.error is None]

    def _add_sets(self, requests: Sequence[SetRequest], *, skips_incomplete: bool = False) -> None:
        new_sets = []
        for request in requests:
            try:
                evaluation_set = plan_set(self.recipe, request.target, request.resolve_config())
            except InputError as error:
                if not skips_incomplete or not isinstance(error, NotFoundError):
                    raise InputError(f"{request.target.directory}: {error}") from error
                logger.info("skipping %s: %s", request.target.directory, error)
                continue
            logger.info("%s", format_plan(evaluation_set))
            self.runner.cache.protected_files.update(list_named_inputs(evaluation_set, self.shell))
            new_sets.append(SetRunner(request, evaluation_set, self.runner))
        for set_runner in new_sets:
            set_runner.record_request()
        self.sets.extend(new_sets)

    def _add_sweeps(self) -> None:
        """Add the decoded copies of each set. One that discovery had found is planned again, since it may be new."""
        requests = [create_sweep_request(item.request, item.evaluation_set) for item in self._list_active_sets()]
        sweep_requests = {request.target.directory.resolve(): request for request in requests if request is not None}
        self.sets[:] = [item for item in self.sets if item.request.target.directory.resolve() not in sweep_requests]
        self.recipe = Recipe(self.recipe.root, self.shell)
        self._add_sets(list(sweep_requests.values()))

    def _run_stage(self, stage: Stage, function: StageFunction) -> None:
        is_requested = stage >= self.config.stage
        if is_requested and self._list_active_sets():
            logger.info("=== Stage %d: %s", stage, _STAGE_TITLES[stage])
        for set_runner in self._list_active_sets():
            set_runner.run_stage(stage, function, is_requested=is_requested)

    def _find_known_results(self) -> list[SetResult]:
        """Return this run's results, and those that earlier runs left in the recipe or under --out-dir."""
        top = self.config.out_dir or self.recipe.root
        experiment_directories = sorted(top.glob("exp*/"))
        if not (self.recipe.root / "exp").is_dir():
            experiment_directories += sorted(top.glob("*/exp*/"))
        return find_set_results(*(set_runner.directory for set_runner in self.sets), *experiment_directories)

    def _write_overview(self) -> Path:
        """Write one page for all known sets. A recipe with no exp/ keeps it with its first model."""
        directory = self.sets[0].evaluation_set.model_output_directory
        if (self.recipe.root / "exp").is_dir():
            directory = get_output_path(self.recipe.root / "exp/mtd", self.config)
        page = directory / "report.html"
        with lock_directories([directory], "report.lock"):
            results = [result for result in self._find_known_results() if result.has_stage(Stage.CORRELATE)]
            run_overview(page, results, self.runner)
        return page


def run_analysis(layers: ConfigLayers) -> RunOutcome:
    """Analyse the sets that the options select."""
    analysis = Analysis(layers)
    requests = find_requests(analysis.recipe, layers)
    with analysis.open_sets(requests, skips_incomplete=len(requests) > 1 and not analysis.config.decode_dir):
        return analysis.run_stages()


def _bind_baselines(baselines: Sequence[SetResult]) -> StageFunction:
    def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
        run_report(SetResult(evaluation_set.output_directory), baselines, evaluation_set.config.phone_classes, runner)

    return run_stage


def _exceeds_alarm(result: SetResult, alarm: float) -> bool:
    """A set with no prediction, or one that is out of range, also raises the alarm."""
    pooled = result.pooled_prediction
    return pooled is None or pooled.triggers_alarm(alarm)
