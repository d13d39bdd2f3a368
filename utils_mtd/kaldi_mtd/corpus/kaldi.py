"""Corpora in Kaldi's formats: a data directory, or just the keys of a table."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from kaldi_mtd.corpus.protocol import UTTERANCE_TABLE_NAMES, Shard
from kaldi_mtd.io.data_directory import write_speakers
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies, list_source_dependencies
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_optional_map, write_map
from kaldi_mtd.measures.frames import FrameReader


class KaldiCorpus(msgspec.Struct, frozen=True, tag=True):
    path: Path

    index_directory = None
    alignment_file = None
    max_shard_count = None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def description(self) -> str:
        return str(self.path)

    @property
    def table_directory(self) -> Path:
        return self.path

    def list_dependencies(self, shell: ShellContext) -> Iterable[Dependency]:
        return [self.path / name for name in UTTERANCE_TABLE_NAMES]

    def write_index(self, directory: Path, final_name: str, shell: ShellContext) -> None:
        """A data directory is its own index."""

    def write_shard_tables(self, ids_by_directory: Mapping[Path, Sequence[str]]) -> None:
        entries = read_optional_map(self.path / "feats.scp")
        for directory, keys in ids_by_directory.items():
            write_map(directory / "feats.scp", {key: entries[key] for key in keys if key in entries})

    def get_feature_specifier(self, shard: Shard) -> str | None:
        script = shard.get_path("feats.scp")
        return f"scp:{script}" if script.stat().st_size else None

    def list_shard_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return list_script_dependencies(shard.get_path("feats.scp"), shell)


class TableCorpus(msgspec.Struct, frozen=True, tag=True):
    """The keys of a table of posteriors, for a training reference whose features are gone."""

    specifier: str
    index_directory: Path

    name = "train"
    alignment_file = None
    max_shard_count = None

    @property
    def description(self) -> str:
        return self.specifier

    @property
    def table_directory(self) -> Path:
        return self.index_directory

    def list_dependencies(self, shell: ShellContext) -> Iterable[Dependency]:
        return list_source_dependencies(self.specifier, shell)

    def write_index(self, directory: Path, final_name: str, shell: ShellContext) -> None:
        write_speakers(directory, {key: key for key, _ in FrameReader(self.specifier, context=shell).read_stored()})

    def write_shard_tables(self, ids_by_directory: Mapping[Path, Sequence[str]]) -> None:
        """There are no features to list."""

    def get_feature_specifier(self, shard: Shard) -> str | None:
        return None

    def list_shard_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return ()
