"""Tasks that compute online i-vectors."""

from collections.abc import Iterable
from typing import override

from kaldi_mtd.corpus.kaldi import KaldiCorpus
from kaldi_mtd.corpus.protocol import Shard, read_utterances
from kaldi_mtd.corpus.sharding import ShardingPolicy, list_shards, map_shard_ids, split_utterances, write_shards
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies
from kaldi_mtd.io.files import write_text
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, write_lines
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.shard_task import ShardTask, merge_tables, open_indexed_table
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.ivectors import IvectorExtraction

_SCRIPT_NAME = "ivector_online.scp"
_CONFIG_NAMES = ("extractor.conf", "splice.conf")


class IvectorShardingTask(Task, frozen=True, kw_only=True):
    """Writes the extractor's configuration, and shards that keep each speaker whole."""

    name = "split_speakers"

    extraction: IvectorExtraction
    shard_size: int

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.extraction.data_directory / name for name in ("feats.scp", "utt2spk"))
        yield from (self.extraction.extractor_directory, *self.extraction.list_recorded_configs())

    @override
    def run(self, context: TaskContext) -> None:
        directory = context.staging_directory
        options = self.extraction.read_options(context.shell)
        options["splice-config"] = context.format_final_path(directory / "splice.conf")
        write_lines(directory / "extractor.conf", (f"--{name}={value}" for name, value in options.items()))
        write_lines(directory / "splice.conf", self.extraction.read_splice_options())
        write_text(directory / "ivector_period", f"{options['ivector-period']}\n")

        data_directory = self.extraction.data_directory
        features = read_map(data_directory / "feats.scp")
        utterances = [utterance for utterance in read_utterances(data_directory) if utterance.id in features]
        groups = split_utterances(utterances, ShardingPolicy(shard_size=self.shard_size, keeps_speakers_together=True))
        KaldiCorpus(data_directory).write_shard_tables(map_shard_ids(write_shards(groups, directory), groups))


class IvectorTask(ShardTask, frozen=True, kw_only=True):
    name_prefix = "ivectors"

    extraction: IvectorExtraction

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.output_directory / name for name in _CONFIG_NAMES)
        yield from (self.extraction.extractor_directory, self.shard.get_path("spk2utt"))
        yield from list_script_dependencies(self.shard.get_path("feats.scp"), shell)

    @override
    def run(self, context: TaskContext) -> None:
        config = quote_path(self.output_directory / "extractor.conf", context.shell, prefix="--config=")
        speakers = quote_path(self.shard.get_path("spk2utt"), context.shell, prefix="ark:")
        features = quote_path(self.shard.get_path("feats.scp"), context.shell, prefix="scp:")
        command = f"ivector-extract-online2 {config} {speakers} {features} ark:-"
        with open_indexed_table(self.create_staged_directory(context) / "ivector_online.ark", context) as table:
            for key, ivectors in read_matrices(f"ark:{command} |", context.shell):
                table.write(key, ivectors)


class IvectorMergeTask(Task, frozen=True, kw_only=True):
    name = "merge_ivectors"

    shards: tuple[Shard, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return [shard.get_path(_SCRIPT_NAME) for shard in self.shards]

    @override
    def run(self, context: TaskContext) -> None:
        merge_tables([shard.get_path(_SCRIPT_NAME) for shard in self.shards], context.staging_directory / _SCRIPT_NAME)


def run_ivector_extraction(extraction: IvectorExtraction, shard_size: int, runner: TaskRunner) -> None:
    directory = extraction.directory
    runner.run(IvectorShardingTask(output_directory=directory, extraction=extraction, shard_size=shard_size))
    shards = list_shards(directory)
    tasks = [IvectorTask(output_directory=directory, shard=shard, extraction=extraction) for shard in shards]
    runner.run_jobs(tasks, directory / "log/ivectors", f"computing i-vectors with {extraction.extractor_directory}")
    runner.run(IvectorMergeTask(output_directory=directory, shards=tuple(shards)))
