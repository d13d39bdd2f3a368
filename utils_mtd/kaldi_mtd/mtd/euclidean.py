"""The Euclidean distance between frames, summed at every lag.

|x - y|^2 = |x|^2 + |y|^2 - 2 x.y, and the products x.y at all lags form a band of the frames' Gram matrix. The band
is computed by one batched product: each block of frames times the window of frames that follows its first frame.

The strided views are built with the `np.ndarray` constructor, which is several times faster than `as_strided`.
"""

from functools import lru_cache

import numpy as np

from kaldi_mtd.arrays import FLOAT32_SIZE, Array
from kaldi_mtd.mtd.lag_sums import LagSums

_BLOCK_LENGTH = 16  # frames; a longer block computes more products outside the band
_MEAN_SAMPLE_SIZE = 16  # frames; centring only has to remove a large offset
_MAX_AUGMENTED_DIMENSION = 299  # above it, a second copy of the frames costs more than it saves
_CANCELLATION_RATIO = 0.01  # a squared distance below this fraction of a squared norm is imprecise in float32
_MIN_MEAN_DISTANCE = 1e-12  # the squares of smaller distances approach float32's underflow
_RECOMPUTE_BATCH_SIZE = 200_000  # values


def compute_distances(first: Array, second: Array) -> Array:
    """Return the distance between corresponding rows, by the definition and in float64."""
    differences = np.subtract(first, second, dtype=np.float64)
    return np.asarray(np.sqrt(np.vecdot(differences, differences)))


def compute_lag_sums(frames: Array, lag_count: int) -> LagSums:
    """Sum the distances at lags of 1 to `lag_count` frames, in float32. `lag_count` must be below the frame count."""
    frame_count, dimension = frames.shape
    sample = frames[:: _divide_rounding_up(frame_count, _MEAN_SAMPLE_SIZE)]
    center = sample.sum(axis=0) / len(sample)
    # squared_distances[t, k] is between frames t and t + k + 1, and is 0 where the second is past the end.
    if dimension <= _MAX_AUGMENTED_DIMENSION:
        squared_distances, squared_norms = _compute_band_augmented(frames, center, lag_count)
    else:
        squared_distances, squared_norms = _compute_band_direct(frames, center, lag_count)
    _recompute_cancelled_pairs(frames, squared_distances, squared_norms)
    distances = np.sqrt(squared_distances, out=squared_distances)
    sums = np.ones(frame_count, np.float32) @ distances  # faster than sum(axis=0)
    return LagSums(sums.astype(np.float64), _MIN_MEAN_DISTANCE * frame_count)


def _compute_band_augmented(frames: Array, center: Array, lag_count: int) -> tuple[Array, Array]:
    """Return the squared distances and norms as (x, |x|^2, 1).(-2y, 1, |y|^2), which needs no pass after it."""
    frame_count, dimension = frames.shape
    block_count = _divide_rounding_up(frame_count, _BLOCK_LENGTH)
    row_count = block_count * _BLOCK_LENGTH
    column_count = row_count + lag_count + 1
    window_length = _BLOCK_LENGTH + lag_count
    width = dimension + 2

    # One allocation holds all four arrays, so that malloc keeps its pages mapped between calls.
    buffer = np.empty(width * (row_count + column_count) + row_count * (window_length + lag_count), np.float32)
    left = np.ndarray((row_count, width), np.float32, buffer)
    right = np.ndarray((width, column_count), np.float32, buffer, left.nbytes)
    products = np.ndarray((block_count, _BLOCK_LENGTH, window_length), np.float32, buffer, left.nbytes + right.nbytes)
    band = buffer[-row_count * lag_count :].reshape(block_count, _BLOCK_LENGTH, lag_count)

    centered = np.subtract(frames, center, out=left[:frame_count, :dimension])
    squared_norms = np.vecdot(centered, centered)
    left[:frame_count, dimension] = squared_norms
    left[:frame_count, dimension + 1] = 1
    left[frame_count:] = 0
    np.multiply(centered.T, -2, out=right[:dimension, :frame_count])
    right[dimension, :frame_count] = 1
    right[dimension + 1, :frame_count] = squared_norms
    right[:, frame_count:] = 0

    window_strides = (_BLOCK_LENGTH * FLOAT32_SIZE, *right.strides)
    windows = np.ndarray((block_count, width, window_length), np.float32, right, FLOAT32_SIZE, window_strides)
    np.matmul(left.reshape(block_count, _BLOCK_LENGTH, width), windows, out=products)
    band[:] = _view_band(products, lag_count)
    return band.reshape(row_count, lag_count)[:frame_count], squared_norms


def _compute_band_direct(frames: Array, center: Array, lag_count: int) -> tuple[Array, Array]:
    """Return the squared distances and norms from one copy of the frames, adding the norms after the product."""
    frame_count, dimension = frames.shape
    block_count = _divide_rounding_up(frame_count, _BLOCK_LENGTH)
    row_count = block_count * _BLOCK_LENGTH
    centered = np.empty((row_count + lag_count + 1, dimension), np.float32)
    np.subtract(frames, center, out=centered[:frame_count])
    centered[frame_count:] = 0

    row_stride = dimension * FLOAT32_SIZE
    window_shape = (block_count, _BLOCK_LENGTH + lag_count, dimension)
    window_strides = (_BLOCK_LENGTH * row_stride, row_stride, FLOAT32_SIZE)
    windows = np.ndarray(window_shape, np.float32, centered, row_stride, window_strides)
    blocks = centered[:row_count].reshape(block_count, _BLOCK_LENGTH, dimension)
    products = (windows @ blocks.mT).mT.copy()  # BLAS is faster with the windows on the left
    band = _view_band(products, lag_count).reshape(row_count, lag_count)[:frame_count]

    padded_norms = np.vecdot(centered, centered)
    squared_norms = padded_norms[:frame_count]
    following_norms = np.ndarray(band.shape, np.float32, padded_norms, FLOAT32_SIZE, (FLOAT32_SIZE, FLOAT32_SIZE))
    squared_distances = squared_norms[:, None] + following_norms - 2 * band
    squared_distances[frame_count - lag_count :][_get_past_end_mask(lag_count)] = 0
    return squared_distances, squared_norms


def _recompute_cancelled_pairs(frames: Array, squared_distances: Array, squared_norms: Array) -> None:
    """Replace the squared distances between nearly equal frames by the definition's."""
    frame_count, lag_count = squared_distances.shape
    # One threshold for all frames is a cheap first test. The zeros past the end always pass it.
    is_candidate = squared_distances <= _CANCELLATION_RATIO * squared_norms.max()
    past_end_count = lag_count * (lag_count + 1) // 2
    if np.count_nonzero(is_candidate) <= past_end_count:
        return
    is_candidate[frame_count - lag_count :][_get_past_end_mask(lag_count)] = False
    frame_indices, lag_indices = np.divmod(np.flatnonzero(is_candidate), lag_count)
    is_cancelled = squared_distances[frame_indices, lag_indices] <= _CANCELLATION_RATIO * squared_norms[frame_indices]
    cancelled_pairs = np.flatnonzero(is_cancelled)

    batch_length = _RECOMPUTE_BATCH_SIZE // frames.shape[1] + 1
    for start in range(0, len(cancelled_pairs), batch_length):
        batch = cancelled_pairs[start : start + batch_length]
        rows = frame_indices[batch]
        columns = lag_indices[batch]
        squared_distances[rows, columns] = compute_distances(frames[rows], frames[rows + columns + 1]) ** 2


def _view_band(products: Array, lag_count: int) -> Array:
    """Return a view of the `lag_count` entries from the diagonal onwards, in each row of each block."""
    block_stride, row_stride, column_stride = products.strides
    strides = (block_stride, row_stride + column_stride, column_stride)
    return np.ndarray((len(products), _BLOCK_LENGTH, lag_count), np.float32, products, 0, strides)


@lru_cache(maxsize=4)
def _get_past_end_mask(lag_count: int) -> Array:
    """Return, for each of the last `lag_count` frames, which lags lead past the end of the utterance."""
    return ~np.tri(lag_count, k=-1, dtype=bool)[::-1]


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor
