"""Code lengths, in nats, of the parameter of a split: a cut point or a partition of values."""

import math

import numpy as np
from scipy.special import digamma, gammaln

from kaldi_mtd.trees.arrays import FloatArray, IndexArray

_QUANTILE_COUNT = 16
_PAST_LAST_VALUE = 2  # a sentinel above every cumulative probability
_MIN_TOTAL_MASS = 1e-300  # avoids 0 / 0 at a node with no possible cut


def _extract_lowest_set_bit(integers: IndexArray) -> IndexArray:
    """Return the largest power of 2 that divides each integer."""
    return integers & -integers


def _compute_cumulative_quantile_prior() -> FloatArray:
    """Return the point masses of the prior on cuts, summed up to each sixteenth from 0 to 1.

    The median, the quartiles, the octiles and the sixteenths each share 1/8, which is 1/2 in total.
    """
    relative_masses = _extract_lowest_set_bit(np.arange(1, _QUANTILE_COUNT))
    masses = relative_masses / (2 * relative_masses.sum())
    return np.cumsum([0, *masses, 0])


_CUMULATIVE_QUANTILE_PRIOR = _compute_cumulative_quantile_prior()


def compute_cut_lengths(value_counts: FloatArray) -> FloatArray:
    """Return the code length of a cut after each ordered value except the last; infinite where none is possible.

    A cut is coded as a quantile of the node's rows. Half of the prior is uniform, and half lies on the sixteenths.
    A cut has the prior mass between the midpoints of the values on either side of it.

    Args:
        value_counts: The number of trials with each value, on the last axis.
    """
    is_present = value_counts > 0
    cumulative_counts = value_counts.cumsum(axis=-1)
    midpoints = (cumulative_counts - value_counts / 2) / np.maximum(cumulative_counts[..., -1:], 1)
    prior_cdf = midpoints / 2 + _CUMULATIVE_QUANTILE_PRIOR[(midpoints * _QUANTILE_COUNT).astype(np.intp)]

    # A running minimum from the right finds the next value that is present.
    present_cdf = np.where(is_present, prior_cdf, _PAST_LAST_VALUE)
    next_cdf = np.minimum.accumulate(present_cdf[..., ::-1], axis=-1)[..., ::-1][..., 1:]
    is_possible = is_present[..., :-1] & (next_cdf < _PAST_LAST_VALUE)
    masses = np.where(is_possible, next_cdf - prior_cdf[..., :-1], 0)
    total_mass = np.maximum(masses.sum(axis=-1, keepdims=True), _MIN_TOTAL_MASS)
    with np.errstate(divide="ignore"):
        return np.asarray(-np.log(masses / total_mass))


def compute_refined_cut_lengths(cut_count: int) -> FloatArray:
    """Return the code length of each of `cut_count` cuts inside a bin: its bisection depth, then its index there."""
    depth_count = cut_count.bit_length()
    strides = _extract_lowest_set_bit(np.arange(1, cut_count + 1))
    cuts_at_same_depth = (cut_count // strides + 1) // 2
    return np.asarray(np.log(depth_count * cuts_at_same_depth))


def compute_partition_lengths(subset_sizes: IndexArray, value_counts: IndexArray) -> FloatArray:
    """Return the code length of a partition of `value_counts` values into `subset_sizes` values and the rest.

    The code is the size s of the smaller subset, with probability proportional to 1/s, then its members.
    The length is infinite if either subset is empty.
    """
    smaller_sizes = np.minimum(subset_sizes, value_counts - subset_sizes)
    harmonic_numbers = digamma(np.maximum(value_counts // 2, 1) + 1) + np.euler_gamma
    size_lengths = np.log(np.maximum(smaller_sizes, 1) * harmonic_numbers)

    log_factorials = gammaln(np.arange(value_counts.max() + 1) + 1.0)
    member_lengths = (
        log_factorials[value_counts] - log_factorials[smaller_sizes] - log_factorials[value_counts - smaller_sizes]
    )
    # Either of two equal halves identifies the partition.
    symmetry_corrections = np.where(2 * smaller_sizes == value_counts, math.log(2), 0.0)
    lengths = size_lengths + member_lengths - symmetry_corrections
    return np.asarray(np.where(smaller_sizes > 0, lengths, np.inf))
