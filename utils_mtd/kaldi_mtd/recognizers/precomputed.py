"""Posteriors that the user supplies: stored in a table or a manifest, or printed by the hook local/posteriors.sh."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import override

from kaldi_mtd.corpus.lhotse import SHARD_MANIFEST_NAME
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.corpus.sharding import SEQUENTIAL_SHARD_COUNT
from kaldi_mtd.io.dependencies import Dependency, Untracked, list_manifest_dependencies, list_source_dependencies
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.recognizers.commands import format_hook_command
from kaldi_mtd.recognizers.protocol import Posteriors, Recognition, RecognizerBase

_SHARD_SCRIPT_NAME = "posteriors.scp"


class _SuppliedPosteriors(RecognizerBase, frozen=True, kw_only=True):
    input_type: InputType
    frame_shift: float | None  # None for a manifest, which stores it
    floor: float

    def _read_posteriors(self, specifier: str, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        reader = FrameReader(
            specifier, self.input_type, self.frame_shift, self.floor, require_posteriors=True, context=shell
        )
        for key, matrix in reader.read_stored(read_map(shard.get_path("utt2spk"))):
            probabilities = reader.interpret_matrix(key, matrix)
            yield Recognition(key, Posteriors(probabilities, reader.frame_shift))


class TableRecognizer(_SuppliedPosteriors, frozen=True, kw_only=True):
    """Posteriors in a Kaldi table."""

    specifier: str
    script: Path | None  # set if `specifier` is a plain scp file, which can be divided among shards

    @property
    def description(self) -> str:
        return self.specifier

    @property
    @override
    def max_shard_count(self) -> int | None:
        return None if self.script else 1

    @override
    def get_scripts(self) -> Mapping[str, Path]:
        return {_SHARD_SCRIPT_NAME: self.script} if self.script else {}

    def list_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return () if self.script else list_source_dependencies(self.specifier, shell)

    def recognize(self, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        shard_script = shard.get_path(_SHARD_SCRIPT_NAME)
        if self.script is None:
            yield from self._read_posteriors(self.specifier, shard, shell)
        elif shard_script.stat().st_size:
            options = self.specifier.partition(":")[0]
            yield from self._read_posteriors(f"{options}:{shard_script}", shard, shell)


class ManifestRecognizer(_SuppliedPosteriors, frozen=True, kw_only=True):
    """Posteriors in a custom field of Lhotse cuts."""

    manifest: Path
    specifier_prefix: str  # "cuts,FIELD:", or empty if the cuts have only one such field
    is_corpus_manifest: bool  # if True, each shard has its own part of the manifest

    @property
    def description(self) -> str:
        return f"{self.specifier_prefix}{self.manifest}"

    @property
    @override
    def max_shard_count(self) -> int | None:
        return None if self.is_corpus_manifest else SEQUENTIAL_SHARD_COUNT

    def list_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return list_manifest_dependencies(self._get_manifest(shard), shell)

    def recognize(self, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        return self._read_posteriors(f"{self.specifier_prefix}{self._get_manifest(shard)}", shard, shell)

    def _get_manifest(self, shard: Shard) -> Path:
        return shard.get_path(SHARD_MANIFEST_NAME) if self.is_corpus_manifest else self.manifest


class HookRecognizer(_SuppliedPosteriors, frozen=True, kw_only=True):
    """Posteriors that local/posteriors.sh prints for each shard."""

    hook: Path
    data_directory: Path
    model_directory: Path

    description = "hook"

    def list_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return [self.hook, Untracked.INPUT]

    def recognize(self, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        command = format_hook_command(self.hook, [shard.directory, self.data_directory, self.model_directory], shell)
        return self._read_posteriors(f"ark:{command} |", shard, shell)
