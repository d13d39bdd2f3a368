"""The base of tasks that work on one shard, and the merging of their tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, override

from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.text import read_map, write_map
from kaldi_mtd.pipeline.task import Task, TaskContext


class ShardTask(Task, frozen=True, kw_only=True):
    """Writes its outputs into the shard's directory, which must be inside `output_directory`."""

    name_prefix: ClassVar[str]

    shard: Shard

    @property
    @override
    def name(self) -> str:
        return f"{self.name_prefix}.{self.shard.number}"

    def create_staged_directory(self, context: TaskContext) -> Path:
        """Create and return the directory whose files will be moved into the shard's."""
        directory = context.staging_directory / self.shard.directory.relative_to(self.output_directory)
        directory.mkdir(parents=True, exist_ok=True)
        return directory


def open_indexed_table(archive: Path, context: TaskContext) -> TableWriter:
    """Return a writer for a staged archive, and for an scp file beside it that refers to its final path."""
    script = str(archive.with_suffix(".scp"))
    return TableWriter(f"ark:{archive}", script, archive_reference=context.format_final_path(archive))


def merge_tables(paths: Iterable[Path], merged_path: Path) -> None:
    """Write the lines of Kaldi text tables as one table, sorted by key."""
    write_map(merged_path, {key: value for path in paths for key, value in read_map(path).items()})
