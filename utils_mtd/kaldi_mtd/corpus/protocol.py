"""The Corpus protocol. Every corpus offers its speakers and transcripts as Kaldi tables, which stages read."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import msgspec

from kaldi_mtd.io.data_directory import read_durations, read_utterance_ids
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_optional_map

# The tables of a data directory that list its utterances, speakers and durations.
UTTERANCE_TABLE_NAMES = ("utt2spk", "feats.scp", "segments", "text", "wav.scp", "utt2dur", "utt2uniq")


class Utterance(msgspec.Struct, frozen=True, gc=False):
    id: str
    speaker: str
    duration: float | None  # in seconds
    text: str | None


class Shard(msgspec.Struct, frozen=True):
    """A subset of a corpus, stored as a small data directory. It is the unit of caching and of parallel work."""

    directory: Path
    number: int  # counted from 1
    count: int  # of the corpus's shards

    def get_path(self, name: str) -> Path:
        return self.directory / name


class Corpus(Protocol):
    @property
    def name(self) -> str:
        """A short name for cache directories."""

    @property
    def description(self) -> str:
        """The corpus as the user named it, for messages."""

    @property
    def table_directory(self) -> Path:
        """The corpus as a Kaldi data directory: the user's own, or the one that `write_index` produces."""

    @property
    def index_directory(self) -> Path | None:
        """Where the output of `write_index` belongs; None if the corpus needs no index."""

    @property
    def alignment_file(self) -> Path | None:
        """A CTM of the phone alignments that come with the corpus."""

    @property
    def max_shard_count(self) -> int | None:
        """A limit for a corpus that every shard has to read from its start."""

    def list_dependencies(self, shell: ShellContext) -> Iterable[Dependency]:
        """Return what `write_index` and `write_shard_tables` read."""

    def write_index(self, directory: Path, final_name: str, shell: ShellContext) -> None:
        """Write the tables into `directory`, which is then moved to `final_name`."""

    def write_shard_tables(self, ids_by_directory: Mapping[Path, Sequence[str]]) -> None:
        """Write into each shard's directory what `get_feature_specifier` needs."""

    def get_feature_specifier(self, shard: Shard) -> str | None:
        """Return the specifier of a table that includes the shard's features; None if it has none."""

    def list_shard_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        """Return the files in which the shard's features are stored."""


def read_utterances(table_directory: Path) -> list[Utterance]:
    """Return the utterances of a data directory or of a shard, in Kaldi's order."""
    speakers = read_optional_map(table_directory / "utt2spk")
    durations = read_durations(table_directory)
    transcripts = read_optional_map(table_directory / "text")
    return [
        Utterance(key, speakers.get(key, key), durations.get(key), transcripts.get(key))
        for key in sorted(read_utterance_ids(table_directory), key=encode_text)
    ]
