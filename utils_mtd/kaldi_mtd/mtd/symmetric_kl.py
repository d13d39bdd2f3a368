"""The symmetric Kullback-Leibler divergence between frames of probabilities, summed at every lag.

KL(p, q) + KL(q, p) = p.log p + q.log q - p.log q - q.log p. The first two are the self terms. The last two, summed
over time, are the cross-correlation of the probabilities with their logs, which one FFT gives at all lags.
"""

import math
from functools import cache

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.mtd.lag_sums import LagSums

# The classes are transformed in tiles that fit the CPU cache.
_TILE_SIZE = 200_000  # values
_MIN_TILE_WIDTH = 64
_TILE_ALIGNMENT = 16
_PADDING_PROBABILITY = 1e-9  # of the constant classes that fill the last tile, which add no distance

_FLOOR_MASS_THRESHOLD = 0.6  # where class_count * floor exceeds it, most values are usually below the floor
_MAX_ACTIVE_FRACTION = 2 / 3  # dropping the inactive classes costs a copy, which must save at least the remainder

# A sum below this fraction of the terms that cancel in it is imprecise. More classes accumulate more rounding.
_CANCELLATION_RATIO = 0.01
_WIDE_CANCELLATION_RATIO = 0.03
_WIDE_CLASS_COUNT = 100
_FLOAT64_CANCELLATION_RATIO = 1e-8

_FFT_ODD_FACTORS = (1, 3, 5, 9, 15, 25, 27)  # a fast FFT length is one of these times a power of two
_MIN_FFT_EXPONENT = 2


def compute_distances(first: Array, second: Array, floor: float) -> Array:
    """Return the divergence between corresponding rows, by the definition."""
    first = np.maximum(first, floor)
    second = np.maximum(second, floor)
    return np.asarray(np.vecdot(first - second, np.log(first / second)))


def compute_lag_sums(frames: Array, lag_count: int, floor: float) -> LagSums:
    """Sum the divergences at lags of 1 to `lag_count` frames, in float32. `lag_count` must be below the frame count."""
    if frames.shape[1] * floor > _FLOOR_MASS_THRESHOLD:
        # A class that never exceeds the floor adds nothing. The negation keeps classes with NaN, to be reported.
        is_active = ~(frames.max(axis=0) <= floor)
        active_count = np.count_nonzero(is_active)
        if active_count == 0:
            return LagSums(np.zeros(lag_count), -math.inf)
        if active_count < _MAX_ACTIVE_FRACTION * len(is_active):
            frames = frames.compress(is_active, axis=1)

    frame_count, class_count = frames.shape
    fft_length = _find_fft_length(frame_count + lag_count)
    self_terms, cross_spectrum = _compute_terms(frames, fft_length, floor)
    cross_terms = np.fft.rfft(cross_spectrum).real[: lag_count + 1] * (2 * fft_length)
    ratio = _CANCELLATION_RATIO if class_count < _WIDE_CLASS_COUNT else _WIDE_CANCELLATION_RATIO
    return LagSums(_combine_terms(self_terms, cross_terms), ratio * (abs(cross_terms[0]) + frame_count))


def compute_centered_lag_sums(frames: Array, lag_count: int, floor: float) -> LagSums:
    """Sum the divergences of nearly constant float64 `frames`, as in a pause.

    The first frame is subtracted from the probabilities and from the logs. That changes no divergence, and removes
    most of what would cancel.
    """
    floored = np.maximum(frames.T, floor, order="C")
    signals: Array = np.array((floored, np.log(floored)))
    signals -= signals[..., :1].copy()
    self_terms = (signals[0] * signals[1]).sum(axis=0)

    fft_length = _find_fft_length(len(frames) + lag_count)
    probability_spectra, log_spectra = np.fft.rfft(signals, fft_length)
    cross_spectrum = 2 * np.vecdot(probability_spectra.T, log_spectra.T).real
    cross_terms = np.fft.irfft(cross_spectrum, fft_length)[: lag_count + 1]
    is_constant = not self_terms.any()
    precision_limit = -math.inf if is_constant else _FLOAT64_CANCELLATION_RATIO * self_terms.sum()
    return LagSums(_combine_terms(self_terms, cross_terms), precision_limit)


def _compute_terms(frames: Array, fft_length: int, floor: float) -> tuple[Array, Array]:
    """Return p.log p of each frame, and the real cross-spectrum of p and log p summed over the classes."""
    frame_count, class_count = frames.shape
    max_tile_width = max(_MIN_TILE_WIDTH, _TILE_SIZE // fft_length // _TILE_ALIGNMENT * _TILE_ALIGNMENT)
    tile_width = min(class_count + class_count % 2, max_tile_width)
    signals = np.empty((2, fft_length, tile_width), np.float32)
    # Two classes share one complex signal. The real part of the cross-spectrum is the sum of theirs.
    complex_signals: Array = signals.view(np.complex64)
    probabilities = signals[0, :frame_count]
    log_probabilities = signals[1, :frame_count]
    self_terms = np.zeros(frame_count)
    cross_spectrum = np.zeros(fft_length)

    for start in range(0, class_count, tile_width):
        tile = frames[:, start : start + tile_width]
        if tile.shape[1] < tile_width:
            probabilities[:, : tile.shape[1]] = tile
            probabilities[:, tile.shape[1] :] = _PADDING_PROBABILITY
            tile = probabilities
        np.maximum(tile, floor, out=probabilities)
        np.log(probabilities, out=log_probabilities)
        if class_count * floor > _FLOOR_MASS_THRESHOLD:
            # Constants change no divergence, and the floored values would dominate the rounding error.
            probabilities -= floor
            log_probabilities -= np.log(np.float32(floor))
        self_terms += np.vecdot(probabilities, log_probabilities)
        signals[:, frame_count:] = 0
        # With the default norm, NumPy would compute in float64.
        np.fft.fft(complex_signals, axis=1, norm="forward", out=complex_signals)
        cross_spectrum += np.vecdot(signals[0], signals[1])
    return self_terms, cross_spectrum


def _combine_terms(self_terms: Array, cross_terms: Array) -> Array:
    """Return the sums at lags from 1, given the self term of each frame and the cross terms at lags from 0."""
    lag_count = len(cross_terms) - 1
    # Each frame is in two pairs at lag k, except that the first k and the last k frames each lack one.
    unpaired_terms = (self_terms[:lag_count] + self_terms[: -lag_count - 1 : -1]).cumsum()
    sums: Array = 2 * self_terms.sum() - unpaired_terms - cross_terms[1:]
    return sums


@cache
def _find_fft_length(min_length: int) -> int:
    """Return the smallest fast FFT length that is at least `min_length`."""
    lengths = []
    for odd_factor in _FFT_ODD_FACTORS:
        exponent = (math.ceil(min_length / odd_factor) - 1).bit_length()
        lengths.append(odd_factor << max(_MIN_FFT_EXPONENT, exponent))
    return min(lengths)
