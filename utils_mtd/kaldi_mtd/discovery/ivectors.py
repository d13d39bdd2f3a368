"""Finds a model's i-vector extractor, and the i-vectors that the recipe already computed with it."""

from pathlib import Path

from kaldi_mtd.discovery.candidates import filter_candidates, require_single_match
from kaldi_mtd.discovery.decode_log import DecodeLog
from kaldi_mtd.discovery.recipe import Recipe, list_directories
from kaldi_mtd.io.text import read_optional_map
from kaldi_mtd.recognizers.kaldi.model import read_setting

_BUNDLED_EXTRACTOR_NAME = "ivector_extractor"  # inside a model directory that was prepared for online decoding
_MIN_COVERAGE = 0.9  # of a data directory's utterances


def find_ivector_directory(
    recipe: Recipe, data_directory: Path, model_directory: Path, log: DecodeLog | None = None
) -> Path | None:
    """Return the online i-vectors of these utterances from the model's own extractor."""
    if (model_directory / _BUNDLED_EXTRACTOR_NAME).is_dir():  # it has no final.ie.id by which to check i-vectors
        return None
    candidates = log.find_directories("ivector_online.scp") if log else []
    # Keys are not enough, since a noisy copy of a set may have the same ones. The name must match too.
    suffixes = (data_directory.name, data_directory.name.removesuffix("_hires"))
    for directory, file_names in recipe.experiment_listings:
        if "ivector_online.scp" in file_names and directory.name.endswith(suffixes):
            candidates.append(directory)
    utterance_ids = recipe.read_utterance_ids(data_directory)
    for directory in candidates:
        covered_ids = utterance_ids & read_optional_map(directory / "ivector_online.scp").keys()
        if _has_same_extractor(directory, model_directory) and len(covered_ids) > _MIN_COVERAGE * len(utterance_ids):
            return directory
    return None


def find_extractor(recipe: Recipe, model_directory: Path) -> Path:
    bundled = model_directory / _BUNDLED_EXTRACTOR_NAME
    listings = list_directories(bundled) if bundled.is_dir() else recipe.experiment_listings
    candidates = [
        path for path, names in listings if "final.ie" in names and _has_same_extractor(path, model_directory)
    ]
    candidates = filter_candidates(candidates, lambda path: path.name != _BUNDLED_EXTRACTOR_NAME)
    return require_single_match(candidates, "i-vector extractor", "--extractor")


def _has_same_extractor(directory: Path, model_directory: Path) -> bool:
    """A missing final.ie.id matches any other."""
    extractor_ids = {read_setting(path / "final.ie.id") for path in (directory, model_directory)}
    return len(extractor_ids - {""}) < 2
