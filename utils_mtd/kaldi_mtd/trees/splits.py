"""Enumeration and scoring of the splits on each attribute, for a batch of leaves at once.

Histograms here are indexed by class, leaf and code.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.attributes import NumericAttribute
from kaldi_mtd.trees.codes import compute_cut_lengths, compute_partition_lengths
from kaldi_mtd.trees.criteria import NATS_PER_BIT, TreeCode
from kaldi_mtd.trees.dataset import Dataset

TIE_DECIMALS = 9  # scores are rounded before they are ordered, so that rounding errors do not break ties

_MAX_ENUMERATED_VALUE_COUNT = 6
_MAX_ORDERING_CLASS_COUNT = 6
_MISSING_PLACEMENT_LENGTH = math.log(3)  # missing numbers go right, go left, or form a branch

# Maps a leaf index and a split index to the branch of each code. It is lazy because few splits are ever applied.
type BranchMapper = Callable[[int, int], Array]


@dataclass(slots=True)
class ScoredSplits:
    """The splits on one attribute. The arrays are indexed by leaf and split."""

    attribute_index: int
    reductions: FloatArray  # of the message length, in nats; -inf for an impossible split
    left_fractions: FloatArray  # of the leaf's trials, in branch 0
    map_codes_to_branches: BranchMapper


@dataclass(slots=True)
class _BinarySplits:
    left_counts: FloatArray  # by class, leaf and split
    parameter_lengths: FloatArray  # by leaf and split
    map_codes_to_branches: BranchMapper


def score_splits(
    dataset: Dataset, histograms: FloatArray, *, sibling_counts: FloatArray, code: TreeCode, group_values: bool
) -> Iterator[ScoredSplits]:
    """Yield the splits on each attribute that varies in at least one leaf. `sibling_counts` is indexed by leaf."""
    # The number of distinct codes, by leaf and attribute.
    value_counts = np.add.reduceat(histograms.any(axis=0), dataset.cell_offsets, axis=1, dtype=np.intp)
    is_varying = value_counts > 1
    compute_cost = partial(
        code.compute_split_cost,
        sibling_counts=sibling_counts[:, None],
        attribute_counts=np.maximum(is_varying.sum(axis=1, keepdims=True), 1),
    )
    for index in np.flatnonzero(is_varying.any(axis=0)).tolist():
        attribute = dataset.attributes[index]
        histogram = histograms[..., dataset.get_cell_slice(index)]
        class_counts = histogram.sum(axis=-1, keepdims=True)
        unsplit_lengths = code.compute_leaf_length(class_counts)

        if isinstance(attribute, NumericAttribute):
            splits = _enumerate_cuts(histogram, attribute.is_binned)
        elif group_values:
            splits = _enumerate_partitions(histogram)
        else:
            split_lengths = code.compute_leaf_length(histogram).sum(axis=-1, keepdims=True)
            costs = compute_cost(
                branch_counts=np.maximum(value_counts[:, index, None], 2),
                parameter_lengths=np.where(is_varying[:, index, None], 0, np.inf),
            )
            yield _build_multiway_splits(index, histogram, unsplit_lengths - split_lengths - costs)
            continue

        split_lengths = code.compute_binary_split_length(splits.left_counts, class_counts)
        costs = compute_cost(branch_counts=2, parameter_lengths=splits.parameter_lengths)
        yield ScoredSplits(
            attribute_index=index,
            reductions=unsplit_lengths - split_lengths - costs,
            left_fractions=splits.left_counts.sum(axis=0) / class_counts.sum(axis=0),
            map_codes_to_branches=splits.map_codes_to_branches,
        )


def _build_multiway_splits(attribute_index: int, histogram: FloatArray, reductions: FloatArray) -> ScoredSplits:
    """Return each leaf's one split that has a branch per value. It counts as balanced."""

    def map_codes_to_branches(leaf_index: int, _split_index: int) -> Array:
        is_present = histogram[:, leaf_index].any(axis=0)
        return np.asarray(np.maximum(is_present.cumsum() - 1, 0))

    return ScoredSplits(
        attribute_index=attribute_index,
        reductions=reductions,
        left_fractions=np.full(reductions.shape, 0.5),
        map_codes_to_branches=map_codes_to_branches,
    )


def _enumerate_cuts(histogram: FloatArray, is_binned: bool) -> _BinarySplits:
    """Return the splits of a numeric attribute with n bins.

    Splits 0 to n - 2 cut after that bin and send missing numbers right. If there are missing numbers, split n - 1
    separates them from all others, and splits n to 2n - 2 repeat the cuts with missing numbers on the left.
    """
    known_counts = histogram[..., :-1]
    missing_counts = histogram[..., -1:]
    bin_sizes = known_counts.sum(axis=0)
    cumulative_counts = known_counts.cumsum(axis=-1)
    cut_counts = cumulative_counts[..., :-1]
    cut_lengths = compute_cut_lengths(bin_sizes)
    if is_binned:
        cut_lengths += NATS_PER_BIT  # a flag for whether the cut is refined
    mapper = partial(_map_bins_to_branches, known_counts.shape[-1])
    if not missing_counts.any():
        return _BinarySplits(cut_counts, cut_lengths, mapper)

    has_missing = missing_counts.any(axis=0)
    has_known = bin_sizes.any(axis=-1, keepdims=True)
    has_cut = np.isfinite(cut_lengths).any(axis=-1, keepdims=True)
    missing_right_lengths = cut_lengths + np.where(has_missing, _MISSING_PLACEMENT_LENGTH, 0)
    missing_left_lengths = cut_lengths + np.where(has_missing, _MISSING_PLACEMENT_LENGTH, np.inf)
    placement_lengths = np.where(has_cut, _MISSING_PLACEMENT_LENGTH, 0)  # without a cut, there is only one split
    missing_only_lengths = np.where(has_known & has_missing, placement_lengths, np.inf)
    return _BinarySplits(
        np.concatenate([cumulative_counts, cut_counts + missing_counts], axis=-1),
        np.concatenate([missing_right_lengths, missing_only_lengths, missing_left_lengths], axis=-1),
        mapper,
    )


def _map_bins_to_branches(bin_count: int, _leaf_index: int, split_index: int) -> Array:
    last_left_bin = split_index % bin_count
    branches = np.zeros(bin_count + 1, np.int8)
    branches[last_left_bin + 1 : bin_count] = 1
    branches[bin_count] = 1 if split_index < bin_count else 0  # the missing code
    return branches


def _enumerate_partitions(histogram: FloatArray) -> _BinarySplits:
    """Return partitions of a nominal attribute's values into two subsets: all of them, if there are few values."""
    code_count = histogram.shape[-1]
    used_codes = np.flatnonzero(histogram.any(axis=(0, 1)))
    histogram = histogram[..., used_codes]
    if len(used_codes) > _MAX_ENUMERATED_VALUE_COUNT:
        return _enumerate_ordered_partitions(histogram, used_codes, code_count)

    masks = _build_partition_masks(len(used_codes))
    is_present = (histogram.sum(axis=0) > 0).astype(np.intp)
    lengths = compute_partition_lengths(is_present @ masks, is_present.sum(axis=-1, keepdims=True))

    def map_codes_to_branches(_leaf_index: int, split_index: int) -> Array:
        return _map_subset_to_branches(used_codes[masks[:, split_index] == 1], code_count)

    return _BinarySplits(histogram @ masks, lengths, map_codes_to_branches)


def _enumerate_ordered_partitions(histogram: FloatArray, used_codes: IndexArray, code_count: int) -> _BinarySplits:
    """Return the partitions whose left subset is a prefix of an ordering. `histogram` has only `used_codes`."""
    class_count, leaf_count, value_count = histogram.shape
    value_sizes = histogram.sum(axis=0)
    is_present = (value_sizes > 0).astype(np.intp)
    orderings = _compute_value_orderings(histogram, value_sizes)
    leaf_indices = np.arange(leaf_count)[:, None, None]
    left_counts = histogram[:, leaf_indices, orderings].cumsum(axis=-1).reshape(class_count, leaf_count, -1)
    subset_sizes = is_present[leaf_indices, orderings].cumsum(axis=-1).reshape(leaf_count, -1)
    lengths = compute_partition_lengths(subset_sizes, is_present.sum(axis=-1, keepdims=True))

    def map_codes_to_branches(leaf_index: int, split_index: int) -> Array:
        ordering_index, last_position = divmod(split_index, value_count)
        prefix = orderings[leaf_index, ordering_index, : last_position + 1]
        return _map_subset_to_branches(used_codes[prefix], code_count)

    return _BinarySplits(left_counts, lengths, map_codes_to_branches)


def _compute_value_orderings(histogram: FloatArray, value_sizes: FloatArray) -> IndexArray:
    """Return value indices by leaf, ordering and position.

    Each of a leaf's most frequent classes gives two orderings: by its excess rate, and by the significance of that
    excess. The second finds a small subset of frequent values, which is cheap to encode.
    """
    class_count, leaf_count, _ = histogram.shape
    class_counts = histogram.sum(axis=-1, keepdims=True)
    used_class_count = 1 if class_count == 2 else _MAX_ORDERING_CLASS_COUNT
    class_indices = np.argsort(-class_counts[..., 0], axis=0, kind="stable")[:used_class_count]
    leaf_indices = np.arange(leaf_count)
    expected_counts = value_sizes * class_counts[class_indices, leaf_indices] / class_counts.sum(axis=0)
    excess_counts = histogram[class_indices, leaf_indices] - expected_counts
    excess_rates = excess_counts / (value_sizes + 1)
    significances = excess_counts / np.sqrt(value_sizes + 1)
    sort_keys = np.concatenate([excess_rates, significances]).round(TIE_DECIMALS)
    return sort_keys.argsort(axis=-1, kind="stable").transpose(1, 0, 2)


def _map_subset_to_branches(left_codes: IndexArray, code_count: int) -> Array:
    branches = np.ones(code_count, np.int8)
    branches[left_codes] = 0
    return branches


@cache
def _build_partition_masks(value_count: int) -> IndexArray:
    """Return a matrix by value and partition, with 1 for the left subset. The last value is always on the right."""
    bit_masks = np.arange(1, max(2, 1 << (value_count - 1)))
    bit_positions = np.arange(value_count)[:, None]
    return (bit_masks >> bit_positions) & 1
