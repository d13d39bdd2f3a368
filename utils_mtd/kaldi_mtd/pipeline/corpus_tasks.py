"""Tasks that index a corpus, check its tables, and divide it into shards."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import override

from kaldi_mtd.corpus.protocol import UTTERANCE_TABLE_NAMES, Shard, Utterance, read_utterances
from kaldi_mtd.corpus.sharding import (
    ShardingPolicy,
    list_shards,
    map_shard_ids,
    sample_utterances,
    split_utterances,
    write_shards,
)
from kaldi_mtd.corpus.types import AnyCorpus
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import find_copies, read_utterance_ids
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, read_optional_map, require_overlap, write_map
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task, TaskContext

_UTTERANCE_KEYED_TABLES = ("feats.scp", "text", "utt2dur", "segments")


class IndexTask(Task, frozen=True, kw_only=True):
    name = "index"

    corpus: AnyCorpus

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return self.corpus.list_dependencies(shell)

    @override
    def run(self, context: TaskContext) -> None:
        directory = context.staging_directory
        self.corpus.write_index(directory, context.format_final_path(directory), context.shell)


class CheckTask(Task, frozen=True, kw_only=True):
    """Checks that a data directory's tables describe the same utterances. It has no outputs."""

    name = "check"

    data_directory: Path

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return [self.data_directory / name for name in UTTERANCE_TABLE_NAMES]

    @override
    def run(self, context: TaskContext) -> None:
        utterance_ids = read_utterance_ids(self.data_directory)
        if not utterance_ids:
            raise InputError(f"{self.data_directory}: it lists no utterances")
        for name in _UTTERANCE_KEYED_TABLES:
            if table := read_optional_map(self.data_directory / name):
                require_overlap(table, self.data_directory / name, utterance_ids, self.data_directory / "utt2spk")


class ShardingTask(Task, frozen=True, kw_only=True):
    """Writes each shard's part of the corpus and of `scripts`, which are keyed by utterance or by speaker."""

    name = "split"

    corpus: AnyCorpus
    policy: ShardingPolicy
    scripts: dict[str, Path]
    sample_size: int | None = None

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from self.corpus.list_dependencies(shell)
        yield from (self.corpus.table_directory / name for name in UTTERANCE_TABLE_NAMES)
        yield from self.scripts.values()

    @override
    def run(self, context: TaskContext) -> None:
        all_utterances = read_utterances(self.corpus.table_directory)
        utterances = sample_utterances(all_utterances, self.sample_size) if self.sample_size else all_utterances
        groups = split_utterances(utterances, self.policy)
        shards = write_shards(groups, context.staging_directory)
        self.corpus.write_shard_tables(map_shard_ids(shards, groups))

        copy_ids = find_copies(self.corpus.table_directory)  # they take their originals' alignments
        texts = {item.id: item.text for item in utterances if item.text is not None and item.id not in copy_ids}
        tables = {name: read_map(path) for name, path in self.scripts.items()}
        for name, path in self.scripts.items():
            require_overlap(tables[name], path, _list_keys(all_utterances), self.corpus.table_directory)
        for shard, group in zip(shards, groups, strict=True):
            write_map(shard.get_path("text"), {item.id: texts[item.id] for item in group if item.id in texts})
            for name in self.scripts:
                entries = tables[name]
                write_map(shard.get_path(name), {key: entries[key] for key in _list_keys(group) if key in entries})


def prepare_corpus(corpus: AnyCorpus, directory: Path, runner: TaskRunner) -> None:
    """Index the corpus if it needs an index, and check its tables. `directory` takes the log and the record."""
    if corpus.index_directory is not None:
        task = IndexTask(output_directory=corpus.index_directory, corpus=corpus)
        runner.run_jobs([task], directory / "log/index", f"indexing {corpus.description}")
    runner.run(CheckTask(output_directory=directory, data_directory=corpus.table_directory))


def run_sharding(task: ShardingTask, runner: TaskRunner) -> list[Shard]:
    if task.corpus.index_directory is None:
        runner.run(task)
    else:  # only jobs import a corpus's own library
        runner.run_jobs([task], task.output_directory / "log/split", f"splitting {task.corpus.description}")
    return list_shards(task.output_directory)


def _list_keys(utterances: Sequence[Utterance]) -> set[str]:
    return {utterance.id for utterance in utterances} | {utterance.speaker for utterance in utterances}
