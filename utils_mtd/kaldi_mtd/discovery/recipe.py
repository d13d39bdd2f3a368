"""A recipe's directories and tables, each read at most once per planning."""

import os
import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from kaldi_mtd.config.layers import DECODE_OPTIONS_NAME
from kaldi_mtd.corpus.manifest import preview_cuts
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.cut_specifiers import parse_cut_specifier
from kaldi_mtd.io.data_directory import read_utterance_ids
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.recognizers.commands import has_kaldi
from kaldi_mtd.recognizers.kaldi.model import read_model_info

_SKIPPED_DIRECTORY = re.compile(r"\..*|scoring.*|score_.*|split\d.*|egs.*|log|q|passes|shards|mtd_.*|tensorboard")
_MANIFEST_NAME = re.compile(r".*cuts.*\.jsonl(\.gz)?")
_MAX_DEPTH = 6


class DirectoryListing(NamedTuple):
    path: Path
    file_names: list[str]


class Recipe:
    """A snapshot of the recipe at `root`. Create another after its files have changed."""

    def __init__(self, root: Path, shell: ShellContext) -> None:
        self.root = root
        self.shell = shell
        self.read_utterance_ids = cache(read_utterance_ids)
        self.read_feature_dim = cache(self._read_feature_dim)
        self.read_model_info = cache(read_model_info)
        self.preview_cuts = cache(preview_cuts)

    @cached_property
    def has_kaldi(self) -> bool:
        return has_kaldi(self.shell)

    @cached_property
    def experiment_listings(self) -> list[DirectoryListing]:
        """Kaldi keeps experiments in exp/, and icefall in <model>/exp/."""
        listings = []
        for top in sorted({*self.root.glob("exp*"), *self.root.glob("*/exp*")}):
            is_nested = top.parent != self.root
            if (top.parent / "steps_mtd").is_dir() or (is_nested and (top.parent / "path.sh").exists()):
                continue  # the plugin, or another recipe
            for listing in list_directories(top):
                # A nested mtd directory belongs to some --out-dir, where it is separated from its model.
                if not (is_nested and "mtd" in listing.path.relative_to(self.root).parts):
                    listings.append(listing)
        return listings

    @cached_property
    def decode_directories(self) -> list[Path]:
        return [listing.path for listing in self.experiment_listings if _is_decode(listing)]

    @cached_property
    def data_directories(self) -> list[Path]:
        return [path for path, names in self._data_listings if "utt2spk" in names or "feats.scp" in names]

    @cached_property
    def manifests(self) -> list[Path]:
        """Cut manifests and Shar directories."""
        manifests = []
        for directory, file_names in self._data_listings:
            paths = [directory / name for name in file_names if _MANIFEST_NAME.fullmatch(name)]
            manifests += [directory] if paths and is_manifest(directory) else paths
        return manifests

    @cached_property
    def lang_directories(self) -> list[Path]:
        return [path.parent for path in sorted(self.root.glob("data*/lang*/words.txt"))]

    @cached_property
    def _data_listings(self) -> list[DirectoryListing]:
        return [listing for top in sorted(self.root.glob("data*")) for listing in list_directories(top)]

    def _read_feature_dim(self, data_directory: Path) -> int | None:
        """Return None if the data directory has no features, or they cannot be read."""
        try:
            matrices = read_matrices(f"scp:{data_directory}/feats.scp", self.shell)
            return next((int(matrix.shape[1]) for _, matrix in matrices if matrix.size), None)
        except InputError:
            return None


def list_directories(top: Path) -> list[DirectoryListing]:
    """List the directories below `top`. Links are followed, since recipes link to large disks, but each only once."""
    listings = []
    visited = set()
    for directory, child_names, file_names in os.walk(top, followlinks=True):
        path = Path(directory)
        real_path = path.resolve()
        if real_path in visited or len(path.parts) - len(top.parts) >= _MAX_DEPTH:
            child_names.clear()
        # Real directories come first, so that a link to one of them is the duplicate.
        ordered = sorted((os.path.islink(path / name), name) for name in child_names)
        child_names[:] = [name for _, name in ordered if not _SKIPPED_DIRECTORY.fullmatch(name)]
        if real_path not in visited:
            listings.append(DirectoryListing(path, sorted(file_names)))
        visited.add(real_path)
    return listings


def is_manifest(path: Path) -> bool:
    return parse_cut_specifier(str(path)) is not None


def select_recogs_names(file_names: Iterable[str]) -> list[str]:
    """Return the names of icefall's result files."""
    return sorted(name for name in file_names if name.startswith("recogs-") and name.endswith(".txt"))


def _is_decode(listing: DirectoryListing) -> bool:
    """Alignments and denominator lattices also have lat.1.gz, so the name counts too."""
    if DECODE_OPTIONS_NAME in listing.file_names or select_recogs_names(listing.file_names):
        return True
    has_results = any(name == "lat.1.gz" or name.startswith(("wer_", "cer_")) for name in listing.file_names)
    return has_results and "decode" in listing.path.name
