"""Stage 3: M(dt), mu and the other label-free measures of a set. It needs no transcripts."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import override

import numpy as np

from kaldi_mtd.corpus.protocol import UTTERANCE_TABLE_NAMES, Shard
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import read_utterance_ids
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.curves import read_curves
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.measures.table import find_first_value, join_measures
from kaldi_mtd.mtd.curve import Curve, degradation, mu, pool
from kaldi_mtd.mtd.shape import curve_shape
from kaldi_mtd.pipeline.inference import POOLED_CURVES_NAME, read_shard_curves, run_inference
from kaldi_mtd.pipeline.lattices import run_lattice_measures
from kaldi_mtd.pipeline.measurement import get_curve_archive, get_measure_table
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.shard_task import merge_tables, open_indexed_table
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import MeasureSummary, SourceMetrics, write_exclusions

_MISSING_REASONS = {MeasureSource.FEATURES: "no features", MeasureSource.POSTERIORS: "no posteriors"}


class MeasureTask(Task, frozen=True, kw_only=True):
    """Gathers the shards of a pass into feats/, post/ and measures.tsv."""

    name = Stage.MEASURE.task_name

    data_directory: Path
    shards: tuple[Shard, ...]
    origins: dict[MeasureSource, str]  # for each source that was measured, its name in messages
    lattice_tables: tuple[Path, ...]
    training_curves: Path | None

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.data_directory / name for name in UTTERANCE_TABLE_NAMES)
        for source in self.origins:
            yield from (get_curve_archive(shard.directory, source) for shard in self.shards)
            yield from self._list_measure_tables(source)
        yield from self.lattice_tables
        if self.training_curves is not None:
            yield self.training_curves

    @override
    def run(self, context: TaskContext) -> None:
        utterance_ids = sorted(read_utterance_ids(self.data_directory), key=encode_text)
        training_curves = dict(read_curves(f"ark:{self.training_curves}")) if self.training_curves else {}
        lines = []
        warnings = []
        metrics = {}
        for source, origin in self.origins.items():
            directory = context.staging_directory / source
            pooled_curve, mu_by_id = _write_curves(read_shard_curves(self.shards, source), directory, context)
            if not mu_by_id:
                raise InputError(
                    f"{origin}: none of its keys is in {self.data_directory} (which has {utterance_ids[0]})"
                )
            _write_mu(mu_by_id, directory, context)
            _write_pooled_curves({"test": pooled_curve, "train": training_curves.get(source)}, directory)
            reasons = _find_exclusion_reasons(utterance_ids, mu_by_id, source)
            warnings += write_exclusions(context.staging_directory, f"mu_{source}", reasons)
            metrics[source] = _compute_metrics(pooled_curve, training_curves.get(source))
            lines += _format_lines(source, metrics[source], pooled_curve, len(utterance_ids) - len(reasons))

        tables = {source: self._list_measure_tables(source) for source in self.origins}
        tables[MeasureSource.LATTICES] = list(self.lattice_tables)
        join_measures(context.staging_directory / "measures.tsv", utterance_ids, tables.values())
        settings = {source: find_first_value(paths, f"settings_{source}") for source, paths in tables.items()}
        summary = MeasureSummary(
            lines=tuple(lines),
            warnings=tuple(warnings),
            utterance_count=len(utterance_ids),
            metrics=metrics,
            settings={source: value for source, value in settings.items() if value is not None},
        )
        summary.write(context.staging_directory)

    def _list_measure_tables(self, source: MeasureSource) -> list[Path]:
        return [get_measure_table(shard.directory, source) for shard in self.shards]


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner, *, aligns: bool = False) -> None:
    """With `aligns`, the forward pass also aligns the transcripts, which saves stage 4 a second one."""
    plan = evaluation_set.inference
    needs_own_alignment = evaluation_set.scoring is not None and evaluation_set.original_inference is None
    shards = run_inference(plan, evaluation_set.config.shard_size, runner, aligns=aligns and needs_own_alignment)
    origins = {}
    if plan.has_features:
        origins[MeasureSource.FEATURES] = f"the features of {plan.corpus.name}"
    if plan.recognizer is not None:
        origins[MeasureSource.POSTERIORS] = "the table of posteriors"
    task = MeasureTask(
        output_directory=evaluation_set.output_directory,
        data_directory=evaluation_set.data_directory,
        shards=tuple(shards),
        origins=origins,
        lattice_tables=run_lattice_measures(evaluation_set, runner),
        training_curves=plan.training_reference.directory / POOLED_CURVES_NAME if plan.training_reference else None,
    )
    runner.run(task)


def _write_curves(
    curves: Iterable[tuple[str, Curve]], directory: Path, context: TaskContext
) -> tuple[Curve, dict[str, float]]:
    """Write mtd.ark and a sorted mtd.scp, and return the pooled curve and each utterance's mu."""
    mu_by_id = {}
    with open_indexed_table(directory / "mtd.ark", context) as table:

        def copy_curves() -> Iterator[Curve]:
            for key, curve in curves:
                table.write(key, curve.to_matrix())
                mu_by_id[key] = mu(curve)
                yield curve

        pooled_curve = pool(copy_curves())
    merge_tables([directory / "mtd.scp"], directory / "mtd.scp")
    return pooled_curve, mu_by_id


def _write_mu(mu_by_id: Mapping[str, float], directory: Path, context: TaskContext) -> None:
    with open_indexed_table(directory / "mu.ark", context) as vectors, TableWriter(f"ark,t:{directory}/utt2mu") as text:
        for key in sorted(mu_by_id, key=encode_text):
            if not math.isnan(mu_by_id[key]):
                vectors.write(key, np.array([mu_by_id[key]], np.float32))
                text.write(key, mu_by_id[key])


def _write_pooled_curves(curves: Mapping[str, Curve | None], directory: Path) -> None:
    with TableWriter(f"ark:{directory / POOLED_CURVES_NAME}") as table:
        for key, curve in curves.items():
            if curve is not None and len(curve.lags):
                table.write(key, curve.to_matrix(np.float64))


def _find_exclusion_reasons(
    utterance_ids: Iterable[str], mu_by_id: Mapping[str, float], source: MeasureSource
) -> dict[str, str]:
    reasons = {}
    for key in utterance_ids:
        if key not in mu_by_id:
            reasons[key] = _MISSING_REASONS[source]
        elif math.isnan(mu_by_id[key]):
            reasons[key] = "too short for mu"
    return reasons


def _compute_metrics(pooled_curve: Curve, training_curve: Curve | None) -> SourceMetrics:
    mu_test = mu(pooled_curve)
    mu_train = math.nan if training_curve is None else mu(training_curve)
    values = (mu_test, mu_train, degradation(mu_train, mu_test))
    return SourceMetrics(*(None if math.isnan(value) else float(value) for value in values))


def _format_lines(source: MeasureSource, metrics: SourceMetrics, pooled_curve: Curve, count: int) -> list[str]:
    suffix = source.upper()
    lines = [f"%MU_{suffix} {mu(pooled_curve):.1f} [ {count} utterances, {curve_shape(pooled_curve)} ]"]
    if metrics.degradation is not None:
        lines.append(f"%DEGRADATION_{suffix} {100 * metrics.degradation:.2f} [ mu_train {metrics.mu_train:.1f} ]")
    return lines
