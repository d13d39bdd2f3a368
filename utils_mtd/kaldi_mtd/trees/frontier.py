"""The state of a tree that is being grown: its open leaves and their candidate splits."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.clustering import ClusterWeighting
from kaldi_mtd.trees.criteria import TreeCode
from kaldi_mtd.trees.dataset import Dataset

ROOT_SIBLING_COUNT = 2  # the root is a split with probability 1/2
_MIN_CELL_COUNT = 1e-7  # a smaller count is rounding error from histogram subtraction


@dataclass(frozen=True)
class FitContext:
    """What is constant while one tree is fitted."""

    dataset: Dataset
    weighting: ClusterWeighting
    code: TreeCode
    group_values: bool


@dataclass(slots=True)
class OpenLeaf:
    """A leaf that may still be split."""

    row_indices: IndexArray
    histogram: FloatArray  # weighted
    class_counts: FloatArray
    excess_design_effects: FloatArray | None  # by grouping level and row; None if the rows are unweighted
    sibling_count: int  # the number of children of its parent


@dataclass(slots=True)
class SplitCandidate:
    """A split of an open leaf. Reductions are of the message length, in nats."""

    attribute_index: int
    reduction: float  # from this split alone
    lookahead_reduction: float  # from this split and the best splits found below it
    map_codes_to_branches: Callable[[], Array]


def is_impure(class_counts: FloatArray | list[float]) -> bool:
    """Return whether more than one class occurs."""
    return bool(np.count_nonzero(class_counts) > 1)


def create_open_leaf(
    context: FitContext, row_indices: IndexArray, *, class_counts: FloatArray, sibling_count: int
) -> OpenLeaf:
    """Return a leaf with weights estimated from its rows."""
    excess_effects = context.weighting.compute_excess_design_effects(row_indices, class_counts)
    return OpenLeaf(
        row_indices=row_indices,
        histogram=context.weighting.compute_histogram(row_indices, excess_effects),
        class_counts=class_counts,
        excess_design_effects=excess_effects,
        sibling_count=sibling_count,
    )


def subsample_leaf(context: FitContext, leaf: OpenLeaf, stride: int) -> OpenLeaf:
    """Return the leaf with one row in every `stride`. Its `class_counts` remain those of all rows."""
    row_indices = leaf.row_indices[::stride]
    excess_effects = None if leaf.excess_design_effects is None else leaf.excess_design_effects[:, ::stride]
    histogram = context.weighting.compute_histogram(row_indices, excess_effects)
    return replace(leaf, row_indices=row_indices, histogram=histogram, excess_design_effects=excess_effects)


def assign_row_branches(context: FitContext, leaf: OpenLeaf, candidate: SplitCandidate) -> Array:
    """Return the branch that each row of the leaf takes."""
    row_codes = context.dataset.attributes[candidate.attribute_index].codes.take(leaf.row_indices)
    return candidate.map_codes_to_branches().take(row_codes)


def partition_leaf(context: FitContext, leaf: OpenLeaf, row_branches: Array) -> list[OpenLeaf]:
    """Return a leaf per branch, with the row weights of the parent and therefore weighted `class_counts`."""
    branch_count = max(int(row_branches.max()) + 1, 2)
    positions_by_branch = [(row_branches == branch).nonzero()[0] for branch in range(branch_count)]
    largest_positions = max(positions_by_branch, key=len)
    parent_effects = leaf.excess_design_effects

    # The largest child is not counted: its histogram is the parent's minus those of the other children.
    remainder = leaf.histogram.copy()
    children = []
    for positions in positions_by_branch:
        row_indices = leaf.row_indices.take(positions)
        excess_effects = None if parent_effects is None else parent_effects.take(positions, axis=1)
        if positions is largest_positions:
            histogram = remainder
        else:
            histogram = context.weighting.compute_histogram(row_indices, excess_effects)
            remainder -= histogram
        children.append((row_indices, histogram, excess_effects))
    remainder[remainder < _MIN_CELL_COUNT] = 0

    first_attribute_cells = context.dataset.get_cell_slice(0)
    return [
        OpenLeaf(
            row_indices=row_indices,
            histogram=histogram,
            class_counts=histogram[:, first_attribute_cells].sum(axis=1),
            excess_design_effects=excess_effects,
            sibling_count=branch_count,
        )
        for row_indices, histogram, excess_effects in children
    ]
