"""M(dt): the mean distance between frames that are dt apart.

Each distance has a float32 kernel that sums over all frame pairs at every lag, and bounds its own rounding error.
The sums that it cannot compute precisely are recomputed in float64.
"""

from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import Array, convert_to_frames
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.mtd import euclidean, symmetric_kl
from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.mtd.lag_sums import LagSums

DEFAULT_FLOOR = 1e-3
DEFAULT_FRAME_SHIFT = 0.01  # seconds
DEFAULT_MAX_LAG = 0.8  # seconds
MIN_STORED_PROBABILITY = -0.05  # lossy storage leaves small negative values
NON_FINITE_MESSAGE = "the frames hold NaN or infinity; check the step that computed them"

# A larger value was probably given in milliseconds or frames.
_MAX_FRAME_SHIFT = 1
_MAX_LAG_COUNT = 10_000
_LAG_COUNT_TOLERANCE = 1e-4  # 0.3 / 0.1 is slightly below 3 in floating point
_CHUNK_LENGTH = 1968  # frames summed at a time; with 80 lags the FFT length is then 2048
_MIN_CHUNK_TO_OVERLAP_RATIO = 4


class Distance(StrEnum):
    """The distance between two frames."""

    SYMMETRIC_KL = "symmetric-kl"
    EUCLIDEAN = "euclidean"


_DISTANCE_BY_NAME = {distance.value: distance for distance in Distance}  # faster than calling Distance(name)


def mean_temporal_distance(
    frames: ArrayLike,
    *,
    distance: Distance | str,
    frame_shift: float = DEFAULT_FRAME_SHIFT,
    max_lag: float = DEFAULT_MAX_LAG,
    floor: float = DEFAULT_FLOOR,
) -> Curve:
    """Compute M(dt) of one utterance, at each lag up to `max_lag` that is shorter than the utterance.

    Args:
        frames: An array or a PyTorch tensor with a row per frame.
        distance: "euclidean" for features, or "symmetric-kl" for probabilities.
        frame_shift: Seconds between frames.
        max_lag: The longest lag in seconds.
        floor: The minimum probability, for "symmetric-kl".
    """
    if distance not in _DISTANCE_BY_NAME:
        raise InputError(f"distance must be one of {', '.join(Distance)}, got {distance!r}")
    distance = _DISTANCE_BY_NAME[distance]
    if not 0 <= floor < 1:
        raise InputError(f"floor must be in [0, 1), got {floor}")
    frames = convert_to_frames(frames, "frames")
    if distance is Distance.SYMMETRIC_KL and frames.size > 0 and frames.min() < MIN_STORED_PROBABILITY:
        raise InputError("symmetric-kl needs probabilities, but some values are negative; apply exp to log-posteriors")

    lag_count = min(count_lags(frame_shift, max_lag), max(len(frames) - 1, 0))
    frame_lags = np.arange(1, lag_count + 1)
    pair_counts = len(frames) - frame_lags
    sums = _sum_distances(frames, distance, lag_count, floor)
    return Curve(frame_lags * frame_shift, sums / pair_counts, pair_counts)


def count_lags(frame_shift: float, max_lag: float) -> int:
    """Return the number of lags up to `max_lag`. Both arguments are in seconds."""
    if not 0 < frame_shift <= _MAX_FRAME_SHIFT:
        raise InputError(f"the frame shift must be in (0, {_MAX_FRAME_SHIFT}] seconds, got {frame_shift:g}")
    if not frame_shift <= max_lag <= _MAX_LAG_COUNT * frame_shift:
        raise InputError(
            f"the max lag must be in [{frame_shift:g}, {_MAX_LAG_COUNT * frame_shift:g}] seconds "
            f"(1 to {_MAX_LAG_COUNT} times the frame shift), got {max_lag:g}"
        )
    return int(max_lag / frame_shift + _LAG_COUNT_TOLERANCE)


def _sum_distances(frames: Array, distance: Distance, lag_count: int, floor: float) -> Array:
    """Return the distance summed over all frame pairs, at lags of 1 to `lag_count` frames."""
    chunk_length = max(_CHUNK_LENGTH, _MIN_CHUNK_TO_OVERLAP_RATIO * lag_count)
    if len(frames) <= chunk_length:
        return _sum_chunk(frames, distance, lag_count, floor)
    # Chunks overlap by lag_count frames, so that every pair is inside one. Pairs inside an overlap are in two.
    sums = np.zeros(lag_count)
    for start in range(0, len(frames) - lag_count, chunk_length - lag_count):
        sums += _sum_chunk(frames[start : start + chunk_length], distance, lag_count, floor)
        if start > 0:
            sums[:-1] -= _sum_chunk(frames[start : start + lag_count], distance, lag_count - 1, floor)
    return np.maximum(sums, 0)


@np.errstate(all="ignore")  # overflow and log(0) give non-finite sums, which are handled here
def _sum_chunk(frames: Array, distance: Distance, lag_count: int, floor: float) -> Array:
    if lag_count == 0:
        _require_finite(frames)
        return np.zeros(0)
    if distance is Distance.EUCLIDEAN:
        estimate = euclidean.compute_lag_sums(frames, lag_count)
    else:
        estimate = symmetric_kl.compute_lag_sums(frames, lag_count, floor)
    if estimate.is_precise():
        return estimate.sums
    _require_finite(frames)
    return _refine_sums(frames.astype(np.float64), distance, estimate, floor)


def _refine_sums(frames: Array, distance: Distance, estimate: LagSums, floor: float) -> Array:
    """Recompute imprecise sums from float64 `frames`: by a second kernel if there is one, then by the definition."""
    if distance is Distance.SYMMETRIC_KL:
        estimate = symmetric_kl.compute_centered_lag_sums(frames, len(estimate.sums), floor)
    sums = estimate.sums
    for lag in estimate.find_imprecise_lags():
        if distance is Distance.EUCLIDEAN:
            distances = euclidean.compute_distances(frames[:-lag], frames[lag:])
        else:
            distances = symmetric_kl.compute_distances(frames[:-lag], frames[lag:], floor)
        sums[lag - 1] = distances.sum()
    if not np.isfinite(sums).all():
        raise InputError("the distance is infinite; zero probabilities need a floor above 0")
    return sums


def _require_finite(frames: Array) -> None:
    if not np.isfinite(frames).all():
        raise InputError(NON_FINITE_MESSAGE)
