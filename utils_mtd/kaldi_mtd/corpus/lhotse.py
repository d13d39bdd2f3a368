"""A Lhotse cut manifest or Shar directory as a corpus. Lhotse is imported only by the methods that jobs call."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.corpus.sharding import SEQUENTIAL_SHARD_COUNT
from kaldi_mtd.io.dependencies import Dependency, list_manifest_dependencies
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import write_lines

SHARD_MANIFEST_NAME = "cuts.jsonl"


def get_corpus_name(path: Path) -> str:
    return path.name.partition(".json")[0]


class LhotseCorpus(msgspec.Struct, frozen=True, tag=True):
    path: Path
    index_directory: Path
    exports_audio: bool = False  # if True, the index has a wav.scp, from which Kaldi computes features

    @property
    def name(self) -> str:
        return get_corpus_name(self.path)

    @property
    def description(self) -> str:
        return str(self.path)

    @property
    def table_directory(self) -> Path:
        return self.index_directory

    @property
    def alignment_file(self) -> Path:
        return self.index_directory / "phones.ctm"

    @property
    def max_shard_count(self) -> int | None:
        return SEQUENTIAL_SHARD_COUNT if self.path.is_dir() else None

    def list_dependencies(self, shell: ShellContext) -> Iterable[Dependency]:
        return list_manifest_dependencies(self.path, shell) if self.exports_audio else [self.path]

    def write_index(self, directory: Path, final_name: str, shell: ShellContext) -> None:
        from kaldi_mtd.corpus.cut_index import write_index

        write_index(self.path, directory, audio_reference=final_name if self.exports_audio else None)

    def write_shard_tables(self, ids_by_directory: Mapping[Path, Sequence[str]]) -> None:
        from kaldi_mtd.io.cuts import read_cuts

        if self.path.is_dir():
            return
        sharded_ids = {key for keys in ids_by_directory.values() for key in keys}
        lines = {cut.id: json.dumps(cut.to_dict()) for cut in read_cuts(str(self.path)) if cut.id in sharded_ids}
        for directory, keys in ids_by_directory.items():
            write_lines(directory / SHARD_MANIFEST_NAME, (lines[key] for key in keys))

    def get_feature_specifier(self, shard: Shard) -> str:
        return f"cuts,features:{self._get_shard_manifest(shard)}"

    def list_shard_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return list_manifest_dependencies(self._get_shard_manifest(shard), shell)

    def _get_shard_manifest(self, shard: Shard) -> Path:
        return self.path if self.path.is_dir() else shard.get_path(SHARD_MANIFEST_NAME)
