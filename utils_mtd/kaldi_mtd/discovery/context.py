"""What is known about a set while its inference is being planned."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kaldi_mtd.config.analysis import AnalysisConfig
from kaldi_mtd.config.recipe import get_plugin_path
from kaldi_mtd.corpus.kaldi import KaldiCorpus
from kaldi_mtd.corpus.lhotse import LhotseCorpus, get_corpus_name
from kaldi_mtd.discovery.decode_log import DecodeLog
from kaldi_mtd.discovery.recipe import Recipe, is_manifest
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.records import encode_record
from kaldi_mtd.recognizers.kaldi.phones import PhoneSet


@dataclass(frozen=True)
class PlanningContext:
    recipe: Recipe
    config: AnalysisConfig
    model_directory: Path
    model_output_directory: Path
    decode_directory: Path | None
    lang_directory: Path | None
    phone_set: PhoneSet | None
    warnings: list[str] = field(default_factory=list)  # the planners append what they could not find

    @cached_property
    def log(self) -> DecodeLog:
        return DecodeLog.read(self.decode_directory, self.recipe.root)

    @property
    def posterior_hook(self) -> Path:
        return get_plugin_path(self.config, "local/posteriors.sh")

    def get_cache_directory(self, name: str, *parameters: object) -> Path:
        """Return a directory of <model-dir>/mtd/passes that only sets with the same `parameters` share."""
        text = encode_record((self.config.shard_size, *parameters), self.recipe.root, resolve_links=True)
        return self.model_output_directory / "passes" / f"{name}-{zlib.crc32(encode_text(text)):08x}"

    def create_corpus(self, data: Path, *, exports_audio: bool = False) -> KaldiCorpus | LhotseCorpus:
        if not is_manifest(data):
            return KaldiCorpus(data)
        directory = self.get_cache_directory(f"index-{get_corpus_name(data)}", data, exports_audio)
        return LhotseCorpus(data, directory / "index", exports_audio)
