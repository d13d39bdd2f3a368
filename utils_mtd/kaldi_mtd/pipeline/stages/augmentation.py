"""Stage 1: seeded noisy copies of a set, with the model's features and the paper's PLP features."""

import logging
from dataclasses import replace
from pathlib import Path

from kaldi_mtd.config.recipe import get_plugin_path
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.discovery.sweeps import get_sweep_directory, plan_sweep
from kaldi_mtd.discovery.targets import RESULTS_DIRECTORY_NAME
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.features import run_feature_extraction
from kaldi_mtd.pipeline.ivectors import run_ivector_extraction
from kaldi_mtd.pipeline.plp import run_plp
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.set_runner import SUMMARY_NAME
from kaldi_mtd.pipeline.stages.decoding import DECODE_TASK_NAME
from kaldi_mtd.pipeline.upgrade import back_up_old_sweep
from kaldi_mtd.results.stages import Stage

logger = logging.getLogger(__name__)


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
    sweep = plan_sweep(evaluation_set, runner.shell)
    if sweep is None:
        if get_sweep_directory(evaluation_set) is not None:
            logger.info("no noisy copies of %s: that takes a wav.scp, and a Kaldi model to run", evaluation_set.name)
        return
    # These load libsndfile, which a run without copies does not need.
    from kaldi_mtd.audio.noise import create_noise_grid, load_noise
    from kaldi_mtd.pipeline.copies import AugmentationTask, run_augmentation

    config = evaluation_set.config
    augmentations = create_noise_grid(config.noises, config.snrs)
    for path in {augmentation.path for augmentation in augmentations}:
        load_noise(path)  # a bad noise file must fail before the previous copies and their decode are removed

    def discard_decode(task_name: str) -> None:
        runner.notify_change(task_name)
        # Audio behind a user's script is copied in every run. If it differs, the tasks that read it run too.
        if not task_name.startswith(AugmentationTask.name_prefix):
            _discard_decode(sweep.directory, runner.cache)

    back_up_old_sweep(sweep.directory, runner.cache)
    sweep_runner = replace(runner, before_change=discard_decode)
    run_augmentation(
        evaluation_set.data_directory,
        sweep.data_directory,
        augmentations,
        sweep_runner,
        seed=config.seed,
        shard_size=config.shard_size,
    )
    shards = run_feature_extraction(sweep.features, config.shard_size, sweep_runner)
    run_plp(sweep.directory, shards, get_plugin_path(config, "conf/plp.conf"), sweep_runner)
    if sweep.ivectors is not None:
        run_ivector_extraction(sweep.ivectors, config.shard_size, sweep_runner)


def _discard_decode(sweep_directory: Path, cache: TaskCache) -> None:
    """Remove the decode of the previous copies and its results, so that nothing is calibrated on or reports them."""
    results_directory = sweep_directory / RESULTS_DIRECTORY_NAME
    cache.discard_task(results_directory, SUMMARY_NAME)
    for stage in reversed([Stage.MEASURE, *Stage.MEASURE.dependents]):
        cache.discard_task(results_directory, stage.task_name)
    cache.discard_task(sweep_directory, DECODE_TASK_NAME)
