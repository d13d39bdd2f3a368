"""Conversion of a cut between the codes of a numeric attribute to a threshold on its numbers."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.frontier import FitContext

_MAX_SIGNIFICANT_DIGITS = 17  # enough to represent any float64
_ROUNDING_TOLERANCE_DIVISOR = 12  # a threshold is within 1/12 of the gap from the gap's midpoint


@dataclass(frozen=True)
class BoundaryRows:
    """The rows of a leaf that are in the two bins adjacent to a cut."""

    row_indices: IndexArray
    numbers: Array
    branches: Array
    weights: FloatArray | None


@dataclass(frozen=True)
class RefinedCut:
    """A cut inside a bin: the new branch of each boundary row, and the further message length reduction in nats."""

    branches: Array
    reduction: float


def refine_cut(
    context: FitContext, boundary: BoundaryRows, *, left_counts: FloatArray, total_counts: FloatArray
) -> RefinedCut | None:
    """Return the best cut among the boundary rows, or None if none is worth the cost of its precision.

    `left_counts` and `total_counts` are the weighted class counts of the current branch 0 and of the leaf.
    """
    distinct_numbers, ranks = np.unique(boundary.numbers, return_inverse=True)
    counts_by_rank = context.dataset.cross_tabulate(
        boundary.row_indices, ranks, len(distinct_numbers), weights=boundary.weights
    )
    current_cut = ranks[boundary.branches == 0].max()
    left_counts_by_cut = counts_by_rank.cumsum(axis=1)[:, :-1]
    other_left_counts = left_counts - left_counts_by_cut[:, current_cut]
    left_counts_by_cut += other_left_counts[:, None]

    lengths = context.code.compute_binary_split_length(left_counts_by_cut, total_counts[:, None])
    reductions = lengths[current_cut] - lengths - context.code.compute_refinement_cost(len(lengths))
    best_cut = reductions.argmax()
    if reductions[best_cut] <= 0:
        return None
    return RefinedCut(branches=ranks > best_cut, reduction=reductions[best_cut])


def choose_threshold(low: float, high: float) -> float:
    """Return a number in [low, high), with few significant digits and near the midpoint.

    Between consecutive integers, or where the gap is infinite, it is `low`.
    """
    low = max(low, -sys.float_info.max)  # JSON has no infinity
    gap = high - low
    if gap == 1 or math.isinf(gap):
        return low
    midpoint = low + gap / 2
    for digit_count in range(1, _MAX_SIGNIFICANT_DIGITS + 1):
        rounded = float(f"{midpoint:.{digit_count}g}")
        if abs(rounded - midpoint) <= gap / _ROUNDING_TOLERANCE_DIVISOR and rounded < high:
            return rounded
    return low
