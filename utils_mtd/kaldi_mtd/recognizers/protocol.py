"""The Recognizer protocol, and the records that a recogniser returns."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path
from typing import ClassVar, Protocol

import msgspec

from kaldi_mtd.arrays import Array
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.shell import ShellContext


class Capability(Flag):
    """Which optional fields of Recognition a recogniser fills."""

    POSTERIORS = auto()
    LOG_LIKELIHOODS = auto()


@dataclass(frozen=True, eq=False, slots=True)
class Posteriors:
    probabilities: Array  # a row per frame
    frame_shift: float


@dataclass(frozen=True, eq=False, slots=True)
class Recognition:
    utterance_id: str
    posteriors: Posteriors | None = None
    log_likelihoods: Array | None = None  # over a Kaldi model's pdfs, as its decoder and aligner take them


class Recognizer(Protocol):
    capabilities: ClassVar[Capability]

    @property
    def description(self) -> str:
        """The origin of the posteriors, for messages."""

    @property
    def silence_columns(self) -> tuple[int, ...]:
        """The posteriors' silence or blank columns; empty if they are unknown."""

    @property
    def model_file(self) -> Path | None:
        """The Kaldi model that the posteriors come from or belong to."""

    @property
    def max_shard_count(self) -> int | None:
        """A limit for a source that cannot be divided freely."""

    @property
    def keeps_speakers_together(self) -> bool:
        """Whether all of a speaker's utterances must be in one shard."""

    def get_scripts(self) -> Mapping[str, Path]:
        """Return scp files, keyed by utterance or speaker, of which each shard gets its entries under that name."""

    def compute_fingerprint(self) -> dict[str, str]:
        """Return the settings that a calibration compares, so that it refuses another recogniser's measures."""

    def list_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        """Return what `recognize` reads, apart from the corpus and the entries of `get_scripts`."""

    def recognize(self, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        """Yield a result per utterance. Over all shards, no utterance appears twice."""


class RecognizerBase(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """The fields and default behaviour that the implementations of Recognizer share."""

    capabilities: ClassVar[Capability] = Capability.POSTERIORS
    posterior_origin: ClassVar[str] = "frames"

    silence_columns: tuple[int, ...]
    model_file: Path | None

    @property
    def max_shard_count(self) -> int | None:
        return None

    @property
    def keeps_speakers_together(self) -> bool:
        return False

    def get_scripts(self) -> Mapping[str, Path]:
        return {}

    def compute_fingerprint(self) -> dict[str, str]:
        fingerprint = {"origin": self.posterior_origin}
        if self.model_file is not None:
            # final.alimdl counts as its final.mdl: new audio has no fMLLR transforms, but shares the calibration.
            fingerprint["model"] = f"{zlib.crc32(self.model_file.with_suffix('.mdl').read_bytes()):08x}"
        return fingerprint
