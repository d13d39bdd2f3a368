"""No Kaldi table stores its frame shift, so it is taken from the recipe or from durations. Stage 3 checks it again."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from kaldi_mtd.discovery.recipe import Recipe, is_manifest
from kaldi_mtd.io.data_directory import read_durations, read_frame_shift
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.text import read_numbers
from kaldi_mtd.mtd.distance import DEFAULT_FRAME_SHIFT

_PROBE_UTTERANCE_COUNT = 20
_RELATIVE_TOLERANCE = 0.03
_EDGE_FRAME_COUNT = 4  # frames that a window or a network's context may cost


def find_feature_shift(recipe: Recipe, data_directory: Path) -> float:
    if recorded_shift := read_frame_shift(data_directory):
        return recorded_shift
    if recipe.read_feature_dim(data_directory) is None:
        return DEFAULT_FRAME_SHIFT
    estimate = _estimate_shift(recipe, f"scp:{data_directory}/feats.scp", read_durations(data_directory))
    return estimate or DEFAULT_FRAME_SHIFT


def estimate_posterior_shift(recipe: Recipe, rspecifier: str, data: Path, feature_shift: float) -> float | None:
    """Return the frame shift of supplied posteriors, or None if `data` has no durations."""
    if is_manifest(data):
        durations = {cut.id: cut.duration for cut in recipe.preview_cuts(data) if cut.duration is not None}
    else:
        durations = read_durations(data)
        if not durations and (data / "utt2num_frames").is_file():
            durations = {key: count * feature_shift for key, count in read_numbers(data / "utt2num_frames").items()}
    return _estimate_shift(recipe, rspecifier, durations)


def _estimate_shift(recipe: Recipe, rspecifier: str, durations: Mapping[str, float]) -> float | None:
    """Use the longest of the table's first utterances, which edge effects bias least."""
    if not durations:
        return None
    matrices = islice(read_matrices(rspecifier, recipe.shell), _PROBE_UTTERANCE_COUNT)
    frame_count, key = max(((len(matrix), key) for key, matrix in matrices if key in durations), default=(0, ""))
    if frame_count == 0:
        return None
    shift = durations[key] / (frame_count + 1)
    rounded_shift = max(round(shift, 2), DEFAULT_FRAME_SHIFT)
    tolerance = _RELATIVE_TOLERANCE + _EDGE_FRAME_COUNT / frame_count
    return rounded_shift if abs(shift / rounded_shift - 1) < tolerance else round(shift, 4)
