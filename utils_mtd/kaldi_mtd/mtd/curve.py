"""The M(dt) curve, and the statistics derived from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kaldi_mtd.arrays import Array, convert_to_array
from kaldi_mtd.exceptions import InputError

MU_LAG_RANGE = (0.2, 0.8)  # seconds, inclusive
MU_LAG_COUNT = 61  # the lags in that range at the paper's frame shift of 10 ms
LAG_TOLERANCE = 1e-5  # seconds; an archive stores lags as float32
STORED_COLUMN_COUNT = 3  # dt, M(dt) and pairs

_MU_LAG_BOUNDS = np.array((MU_LAG_RANGE[0] - LAG_TOLERANCE, MU_LAG_RANGE[1] + LAG_TOLERANCE))
_NOT_A_CURVE_REMEDY = "pass the output of compute-mtd"


@dataclass(frozen=True, eq=False)
class Curve:
    """M(dt) at each available lag.

    Attributes:
        lags: Each dt in seconds, ascending.
        values: M at each lag.
        pairs: The number of frame pairs that each value averages.
    """

    lags: Array
    values: Array
    pairs: Array

    def to_matrix(self, dtype: DTypeLike = np.float32) -> Array:
        """Return the stored form: a row per lag, with the columns dt, M(dt) and pairs."""
        return np.array((self.lags, self.values, self.pairs), dtype).T

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Self:
        """Restore a curve from a matrix that `to_matrix` or compute-mtd produced."""
        matrix = convert_to_array(matrix)
        if matrix.size == 0:
            return cls(np.zeros(0), np.zeros(0), np.zeros(0, np.int64))
        if matrix.shape[1:] != (STORED_COLUMN_COUNT,):
            raise InputError(
                f"a curve has {STORED_COLUMN_COUNT} columns, got shape {matrix.shape}; {_NOT_A_CURVE_REMEDY}"
            )
        if not matrix.max() < np.inf:  # also true for NaN
            raise InputError(f"not a curve: it holds NaN or infinity; {_NOT_A_CURVE_REMEDY}")
        if matrix.min() < 0:
            raise InputError(f"not a curve: it holds negative values; {_NOT_A_CURVE_REMEDY}")
        lags, values, pairs = matrix.T.astype(np.float64)
        if not (lags[1:] > lags[:-1]).all():
            raise InputError(f"not a curve: its lags are not ascending; {_NOT_A_CURVE_REMEDY}")
        return cls(lags, values, pairs.astype(np.int64))


def mu(curve: Curve) -> float:
    """Return 61 times the mean of M over the lags from 200 to 800 ms, or NaN if `curve` has no such lag."""
    start, stop = curve.lags.searchsorted(_MU_LAG_BOUNDS).tolist()
    if start == stop:
        return math.nan
    return float(MU_LAG_COUNT * curve.values[start:stop].sum() / (stop - start))


def degradation[ValueT: (float, Array)](mu_train: float, mu_test: ValueT) -> ValueT:
    """Return (mu_train - mu_test) / mu_train, or NaN if `mu_train` is 0.

    Args:
        mu_train: mu of the training data.
        mu_test: mu of the test data: one value, or an array of them.
    """
    denominator = math.nan if mu_train == 0 else mu_train
    relative_loss: ValueT = (mu_train - mu_test) / denominator
    return relative_loss


def pool(curves: Iterable[Curve]) -> Curve:
    """Return the curve of all the utterances' frame pairs together. No pair spans two utterances.

    Args:
        curves: Curves with the same frame shift, of any lengths.
    """
    lags: Array = np.zeros(0)
    distance_sums: Array = np.zeros(0)
    pair_counts: Array = np.zeros(0, np.int64)
    for curve in curves:
        lag_count = len(curve.lags)
        if lag_count == 0:
            continue
        if len(lags) > 0 and abs(curve.lags[0] - lags[0]) > LAG_TOLERANCE:
            raise InputError(f"cannot pool curves with frame shifts of {lags[0]:g} and {curve.lags[0]:g} s")
        if lag_count > len(lags):
            padding = (0, lag_count - len(lags))
            distance_sums = np.pad(distance_sums, padding)
            pair_counts = np.pad(pair_counts, padding)
            lags = curve.lags
        distance_sums[:lag_count] += curve.values * curve.pairs
        pair_counts[:lag_count] += curve.pairs
    return Curve(lags, distance_sums / pair_counts, pair_counts)
