"""Runs an InferencePlan. Posteriors are streamed and never stored; the cache keeps each shard's curves and measures."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import override

import msgspec
import numpy as np

from kaldi_mtd.config.analysis import AnalysisConfig
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.corpus.sharding import ShardingPolicy
from kaldi_mtd.discovery.evaluation_set import InferencePlan
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.files import read_json, write_json
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.curves import read_curves
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.measures.training import TrainingStatistics
from kaldi_mtd.mtd.curve import Curve, pool
from kaldi_mtd.pipeline.corpus_tasks import ShardingTask, prepare_corpus, run_sharding
from kaldi_mtd.pipeline.features import run_cmvn, run_feature_extraction
from kaldi_mtd.pipeline.ivectors import run_ivector_extraction
from kaldi_mtd.pipeline.measurement import (
    ALIGNMENT_FILE_NAME,
    STATISTICS_FILE_NAME,
    MeasurementTask,
    get_curve_archive,
)
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task, TaskContext

POOLED_CURVES_NAME = "pooled.ark"
FRAME_SOURCES = (MeasureSource.FEATURES, MeasureSource.POSTERIORS)


class ReferencePoolingTask(Task, frozen=True, kw_only=True):
    """Pools a training reference's shards into one curve per source, and one set of statistics."""

    name = "pool"

    shards: tuple[Shard, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        for shard in self.shards:
            yield shard.get_path(STATISTICS_FILE_NAME)
            yield from (get_curve_archive(shard.directory, source) for source in FRAME_SOURCES)

    @override
    def run(self, context: TaskContext) -> None:
        with TableWriter(f"ark:{context.staging_directory / POOLED_CURVES_NAME}") as table:
            for source in FRAME_SOURCES:
                pooled_curve = pool(curve for _, curve in read_shard_curves(self.shards, source))
                table.write(source, pooled_curve.to_matrix(np.float64))
        paths = [shard.get_path(STATISTICS_FILE_NAME) for shard in self.shards]
        statistics = [TrainingStatistics.from_json(read_json(path)) for path in paths if path.is_file()]
        if statistics:
            write_json(context.staging_directory / STATISTICS_FILE_NAME, reduce(operator.add, statistics).to_json())


def read_shard_curves(shards: Sequence[Shard], source: MeasureSource) -> Iterator[tuple[str, Curve]]:
    for shard in shards:
        archive = get_curve_archive(shard.directory, source)
        if archive.is_file() and archive.stat().st_size:
            yield from read_curves(f"ark:{archive}")


def prepare_shards(plan: InferencePlan, shard_size: int, runner: TaskRunner) -> list[Shard]:
    """Compute whatever the recogniser needs and the corpus lacks, and return the shards that it can run on."""
    prepare_corpus(plan.corpus, plan.directory, runner)
    corpus = plan.measured_corpus
    if plan.feature_extraction is not None:
        run_feature_extraction(plan.feature_extraction, shard_size, runner)
    if plan.cmvn_directory is not None:
        run_cmvn(corpus.table_directory, plan.cmvn_directory, plan.cmvn_directory / "log", runner)
    if plan.ivector_extraction is not None:
        run_ivector_extraction(plan.ivector_extraction, shard_size, runner)

    candidates = (plan.recognizer, plan.aligner.recognizer if plan.aligner else None)
    recognizers = [recognizer for recognizer in candidates if recognizer is not None]
    limits = [corpus.max_shard_count, *(recognizer.max_shard_count for recognizer in recognizers)]
    policy = ShardingPolicy(
        shard_size=shard_size,
        max_shard_count=min((limit for limit in limits if limit is not None), default=None),
        keeps_speakers_together=any(recognizer.keeps_speakers_together for recognizer in recognizers),
    )
    task = ShardingTask(
        output_directory=plan.directory,
        corpus=corpus,
        policy=policy,
        scripts={name: path for recognizer in recognizers for name, path in recognizer.get_scripts().items()},
        sample_size=plan.sample_size,
    )
    return run_sharding(task, runner)


def run_inference(plan: InferencePlan, shard_size: int, runner: TaskRunner, *, aligns: bool) -> list[Shard]:
    """Bring the plan's measurements up to date and, with `aligns`, its alignments too."""
    statistics_file = None
    if plan.training_reference is not None:
        _run_training_reference(plan.training_reference, shard_size, runner)
        statistics_file = plan.training_reference.directory / STATISTICS_FILE_NAME
    shards = prepare_shards(plan, shard_size, runner)
    tasks = []
    for shard in shards:
        task = MeasurementTask(
            output_directory=plan.directory,
            shard=shard,
            corpus=plan.measured_corpus,
            has_features=plan.has_features,
            feature_shift=plan.feature_shift,
            recognizer=plan.recognizer,
            aligner=plan.aligner,
            floor=plan.floor,
            is_training_reference=plan.sample_size is not None,
            training_statistics_file=statistics_file,
        )
        # A shard that is already aligned also serves a request that needs no alignment.
        if task.aligner is not None and not aligns and not runner.is_current(task):
            task = msgspec.structs.replace(task, aligner=None)
        tasks.append(task)
    runner.run_jobs(tasks, plan.directory / "log/measure", f"measuring {plan.corpus.description}")
    return shards


def run_alignment(plan: InferencePlan, config: AnalysisConfig, runner: TaskRunner) -> tuple[Path, ...]:
    """Return each shard's CTM of phone ids; none if the plan has no aligner."""
    if plan.aligner is None:
        return ()
    shards = run_inference(plan, config.shard_size, runner, aligns=True)
    return tuple(shard.get_path(ALIGNMENT_FILE_NAME) for shard in shards)


def _run_training_reference(plan: InferencePlan, shard_size: int, runner: TaskRunner) -> None:
    try:
        shards = run_inference(plan, shard_size, runner, aligns=False)
        runner.run(ReferencePoolingTask(output_directory=plan.directory, shards=tuple(shards)))
    except InputError as error:
        raise InputError(f"{error}. That was the training reference; --train-data names another, or 'none'") from error
