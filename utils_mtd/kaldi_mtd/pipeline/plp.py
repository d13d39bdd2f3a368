"""Tasks that compute the paper's PLP features for a sweep, with their curves and mu."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import override

from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.protocol import FrameSequence
from kaldi_mtd.mtd.curve import mu
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.shard_task import ShardTask, merge_tables, open_indexed_table
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.features import compute_features, get_audio_specifier

_TABLE_NAMES = ("plp.scp", "mtd_plp.scp", "utt2mu_plp")


class PlpTask(ShardTask, frozen=True, kw_only=True):
    name_prefix = "plp"

    config_file: Path

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield self.config_file
        yield from list_script_dependencies(self.shard.get_path("wav.scp"), shell)

    @override
    def run(self, context: TaskContext) -> None:
        directory = self.create_staged_directory(context)
        command = f'compute-plp-feats {quote_path(self.config_file, context.shell, "--config=")} "$audio" ark:-'
        audio_specifier = get_audio_specifier(self.shard.directory, context.shell)
        with (
            open_indexed_table(directory / "plp.ark", context) as feature_table,
            open_indexed_table(directory / "mtd_plp.ark", context) as curve_table,
            TableWriter(f"ark,t:{directory}/utt2mu_plp") as mu_table,
        ):
            for key, features in compute_features(command, audio_specifier, context.shell):
                curve = FrameSequence.from_features(features).curve
                feature_table.write(key, features)
                curve_table.write(key, curve.to_matrix())
                if not math.isnan(mu(curve)):
                    mu_table.write(key, mu(curve))


class PlpMergeTask(Task, frozen=True, kw_only=True):
    name = "merge_plp"

    shards: tuple[Shard, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return [shard.get_path(name) for shard in self.shards for name in _TABLE_NAMES]

    @override
    def run(self, context: TaskContext) -> None:
        for name in _TABLE_NAMES:
            merge_tables([shard.get_path(name) for shard in self.shards], context.staging_directory / "data" / name)


def run_plp(directory: Path, shards: Sequence[Shard], config_file: Path, runner: TaskRunner) -> None:
    """Add the PLP tables to `directory`/data, from the shards of its audio."""
    tasks = [PlpTask(output_directory=directory, shard=shard, config_file=config_file) for shard in shards]
    runner.run_jobs(tasks, directory / "log/plp", "computing PLP features")
    runner.run(PlpMergeTask(output_directory=directory, shards=tuple(shards)))
