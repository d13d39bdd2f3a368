"""The shape of an M(dt) curve: how it rises, whether it peaks, and where it flattens."""

import math
from dataclasses import dataclass

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.mtd.curve import LAG_TOLERANCE, MU_LAG_COUNT, MU_LAG_RANGE, Curve, mu

RISE_LAGS_MS = (10, 40, 80, 140)

_RISE_LAGS = np.array(RISE_LAGS_MS) / 1000
_MIN_PEAK_DROP = 0.01  # the fraction by which M must fall after a peak
_FLAT_INTERVAL = 0.1  # seconds
_MAX_FLAT_CHANGE = 0.05  # the change of a flat curve over _FLAT_INTERVAL, as a fraction of its plateau
_LAG_DECIMALS = 4  # removes the float32 rounding of stored lags


@dataclass(frozen=True)
class Shape:
    """Lags in seconds. `peak` is None if the curve has none; `flat` is None if it is still steep at its end."""

    peak: float | None
    flat: float | None

    def __str__(self) -> str:
        peak_text = "no peak" if self.peak is None else f"peak at {1000 * self.peak:g} ms"
        flat_text = "never flat" if self.flat is None else f"flat from {1000 * self.flat:g} ms"
        return f"{peak_text}, {flat_text}"


def curve_shape(curve: Curve) -> Shape:
    """Find the lags at which a curve peaks and flattens.

    The plateau is the mean of M in mu's window. The peak is the maximum before that window, if the curve falls
    after it. The curve is flat from the lag after which it changes by at most 5% of the plateau in any 100 ms.

    Args:
        curve: A pooled curve. The curve of one utterance is too noisy.
    """
    plateau = mu(curve) / MU_LAG_COUNT
    if math.isnan(plateau) or plateau <= 0:
        return Shape(peak=None, flat=None)
    is_in_range = curve.lags < MU_LAG_RANGE[1] + LAG_TOLERANCE
    lags = curve.lags[is_in_range]
    values = curve.values[is_in_range]
    return Shape(peak=_find_peak_lag(lags, values), flat=_find_flat_lag(lags, values, plateau))


def compute_rise_ratios(curve: Curve, mu_value: float) -> list[float]:
    """Return M at each of RISE_LAGS_MS as a fraction of the plateau, or NaN unless the curve's mu is positive."""
    if math.isnan(mu_value) or mu_value <= 0:
        return [math.nan] * len(RISE_LAGS_MS)
    inverse_plateau = MU_LAG_COUNT / mu_value
    return [value * inverse_plateau for value in np.interp(_RISE_LAGS, curve.lags, curve.values).tolist()]


def _find_peak_lag(lags: Array, values: Array) -> float | None:
    candidate_count = max(1, int(lags.searchsorted(MU_LAG_RANGE[0] + LAG_TOLERANCE)))
    peak_index = int(values[:candidate_count].argmax())
    if peak_index == 0:
        return None
    minimum_after_peak = values[peak_index : candidate_count + 1].min()
    if minimum_after_peak >= (1 - _MIN_PEAK_DROP) * values[peak_index]:
        return None
    return round(float(lags[peak_index]), _LAG_DECIMALS)


def _find_flat_lag(lags: Array, values: Array, plateau: float) -> float | None:
    interval_ends = lags + _FLAT_INTERVAL
    changes = np.abs(np.interp(interval_ends, lags, values) - values)
    changes = changes[interval_ends < lags[-1] + LAG_TOLERANCE]
    max_later_changes = np.maximum.accumulate(changes[::-1])[::-1]
    flat_indices = np.flatnonzero(max_later_changes <= _MAX_FLAT_CHANGE * plateau)
    if len(flat_indices) == 0:
        return None
    return round(float(lags[flat_indices[0]]), _LAG_DECIMALS)
