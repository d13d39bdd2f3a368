"""What a distance kernel returns."""

from typing import NamedTuple

import numpy as np

from kaldi_mtd.arrays import Array


class LagSums(NamedTuple):
    """The distance summed over all frame pairs, at lags of 1, 2, ... frames.

    The kernels subtract large numbers. A sum at or below `precision_limit` may have lost too many significant
    digits, and must be recomputed. A limit of minus infinity declares every sum exact.
    """

    sums: Array
    precision_limit: float

    def is_precise(self) -> bool:
        """Return whether every sum is finite and above the limit."""
        return bool(self.sums.min() > self.precision_limit and self.sums.max() < np.inf)

    def find_imprecise_lags(self) -> list[int]:
        """Return the lags, in frames, whose sums must be recomputed."""
        is_precise = (self.sums > self.precision_limit) & (self.sums < np.inf)
        return [index + 1 for index in np.flatnonzero(~is_precise).tolist()]
