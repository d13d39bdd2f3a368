"""Finds data directories and cut manifests: a decode's own, the originals of copies, and training sets."""

import re
from collections.abc import Iterable, Set
from pathlib import Path

from kaldi_mtd.discovery.candidates import filter_candidates, require_single_match
from kaldi_mtd.discovery.decode_log import DecodeLog
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.io.data_directory import read_durations
from kaldi_mtd.io.text import read_optional_map
from kaldi_mtd.recognizers.kaldi.model import read_setting

_DURATION_TOLERANCE = 0.02  # seconds between a copy and its original
_MAX_ORIGINALS_RATIO = 3  # a data directory that much larger than the copies would cost too much to align


def find_data_directory(
    recipe: Recipe, decode_directory: Path, keys: Set[str], feature_dim: int | None, decode_name: str
) -> Path:
    """Return the data directory that holds `keys`, preferring one that has `feature_dim` and is in `decode_name`."""
    logged = DecodeLog.read(decode_directory, recipe.root).find_directories("feats.scp")
    for directories in ([decode_directory / "data"], logged, recipe.data_directories):
        candidates = [path for path in directories if keys <= recipe.read_utterance_ids(path)]
        if candidates:
            break

    def has_matching_features(path: Path) -> bool:
        dim = recipe.read_feature_dim(path)
        return dim is not None and feature_dim in (None, dim)

    candidates = filter_candidates(candidates, has_matching_features)
    match_lengths = {path: _measure_name_match(path, decode_name) for path in candidates}
    candidates = filter_candidates(
        candidates,
        lambda path: match_lengths[path] == max(match_lengths.values()),
        lambda path: recipe.read_utterance_ids(path) == keys,
    )
    if len(candidates) > 1 and len({read_setting(path / "feats.scp") for path in candidates}) == 1:
        candidates = candidates[:1]  # copies of one data directory
    return require_single_match(candidates, f"data directory (with key {min(keys)})", "--data")


def find_manifest(recipe: Recipe, keys: Set[str], decode_name: str) -> Path:
    """Return the cut manifest that holds `keys`; of several, the one with the most to measure."""
    candidates = filter_candidates(
        [path for path in recipe.manifests if not keys.isdisjoint(_list_first_ids(recipe, path))],
        lambda path: list_posterior_fields(recipe, path),
        lambda path: re.sub(r".*cuts[_-]|\..*", "", path.name) in decode_name,
        lambda path: recipe.preview_cuts(path)[0].parts[0].features,
    )
    return require_single_match(candidates, f"cut manifest (with key {min(keys)})", "--data")


def list_posterior_fields(recipe: Recipe, manifest: Path) -> list[str]:
    cuts = recipe.preview_cuts(manifest)
    return cuts[0].list_posterior_fields() if cuts else []


def find_original_data(recipe: Recipe, data_directory: Path) -> Path | None:
    """Return the data directory with the originals in utt2uniq, if their durations and transcripts are the same."""
    original_by_copy = read_optional_map(data_directory / "utt2uniq")
    original_ids = set(original_by_copy.values())
    has_only_copies = original_by_copy.keys() == recipe.read_utterance_ids(data_directory)
    if not has_only_copies or not original_ids.isdisjoint(original_by_copy):
        return None
    for candidate in recipe.data_directories:
        candidate_ids = recipe.read_utterance_ids(candidate)
        if (
            original_ids <= candidate_ids
            and len(candidate_ids) <= _MAX_ORIGINALS_RATIO * len(original_by_copy)
            and recipe.read_feature_dim(candidate) == recipe.read_feature_dim(data_directory)
            and _have_same_content(data_directory, candidate, original_by_copy)
        ):
            return candidate
    return None


def select_training_sets(candidates: Iterable[Path]) -> list[Path]:
    """Return the candidates whose names contain "train", largest first."""
    training_sets = [path for path in candidates if "train" in path.name]
    return sorted(training_sets, key=lambda path: (-_measure_listing_size(path), path))


def _measure_listing_size(corpus: Path) -> int:
    return sum(path.stat().st_size for path in (corpus, corpus / "utt2spk", *corpus.glob("cuts.*")) if path.is_file())


def _measure_name_match(data_directory: Path, decode_name: str) -> int:
    """Return the length of the data directory's name if `decode_name` contains it, and otherwise 0."""
    name = re.sub(r"_(hires|nopitch)", "", data_directory.name)
    return len(name) if re.search(rf"(^|[_-]){re.escape(name)}($|[_.-])", decode_name) else 0


def _list_first_ids(recipe: Recipe, manifest: Path) -> set[str]:
    """Return the ids of a manifest's first cuts and of their supervisions."""
    ids = set()
    for cut in recipe.preview_cuts(manifest):
        ids.add(cut.id)
        ids.update(supervision.id for part in cut.parts for supervision in part.supervisions)
    return ids


def _have_same_content(copy_directory: Path, original_directory: Path, original_by_copy: dict[str, str]) -> bool:
    copy_durations = read_durations(copy_directory)
    original_durations = read_durations(original_directory)
    copy_text = read_optional_map(copy_directory / "text")
    original_text = read_optional_map(original_directory / "text")
    return all(
        copy_id in copy_durations
        and original_id in original_durations
        and abs(copy_durations[copy_id] - original_durations[original_id]) < _DURATION_TOLERANCE
        and copy_text.get(copy_id) == original_text.get(original_id)
        for copy_id, original_id in original_by_copy.items()
    )
