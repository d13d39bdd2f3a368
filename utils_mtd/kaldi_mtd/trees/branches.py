"""Application of a chosen split to a node: its test, in terms of the table's values, and its children."""

from dataclasses import dataclass

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import FloatArray
from kaldi_mtd.trees.attributes import NominalAttribute, NumericAttribute
from kaldi_mtd.trees.criteria import NATS_PER_BIT, compute_likelihood_gain, estimate_probabilities
from kaldi_mtd.trees.frontier import FitContext, OpenLeaf, SplitCandidate, create_open_leaf, is_impure, partition_leaf
from kaldi_mtd.trees.node import Node
from kaldi_mtd.trees.thresholds import BoundaryRows, choose_threshold, refine_cut

_MIN_LIKELIHOOD_GAIN = 1e-9  # avoids division by 0
_MIN_EFFECT_EXPONENT = 0.5  # shrinkage removes at most half of a split's effect on the log probabilities


@dataclass(frozen=True)
class _AppliedSplit:
    """A candidate, evaluated on the rows of its leaf."""

    histogram: FloatArray  # by class and code of the split's attribute
    is_present: Array  # by code
    code_branches: Array
    row_codes: Array
    row_branches: Array  # updated in place if the cut is refined
    row_weights: FloatArray | None


def split_node(context: FitContext, node: Node, *, leaf: OpenLeaf, candidate: SplitCandidate) -> dict[Node, OpenLeaf]:
    """Set the test and the children of `node`, whose rows are in `leaf`. Return the open leaf of each impure child."""
    attribute = context.dataset.attributes[candidate.attribute_index]
    histogram = leaf.histogram[:, context.dataset.get_cell_slice(candidate.attribute_index)]
    code_branches = candidate.map_codes_to_branches()
    row_codes = attribute.codes.take(leaf.row_indices)
    split = _AppliedSplit(
        histogram=histogram,
        is_present=histogram.sum(axis=0) > 0,
        code_branches=code_branches,
        row_codes=row_codes,
        row_branches=code_branches.take(row_codes),
        row_weights=context.weighting.compute_weights(leaf.excess_design_effects, candidate.attribute_index),
    )

    node.attribute = attribute.name
    node.bits_saved = candidate.reduction / NATS_PER_BIT
    if isinstance(attribute, NominalAttribute):
        node.branch_values = _list_branch_values(attribute, split)
    elif isinstance(attribute, NumericAttribute):
        _set_numeric_test(context, node, leaf=leaf, attribute=attribute, split=split)

    if context.weighting.has_groups:
        return _add_reweighted_children(context, node, leaf=leaf, split=split)
    child_leaves = partition_leaf(context, leaf, split.row_branches)
    node.children = [create_leaf_node(child_leaf.class_counts) for child_leaf in child_leaves]
    return {
        child: child_leaf
        for child, child_leaf in zip(node.children, child_leaves, strict=True)
        if is_impure(child_leaf.class_counts)
    }


def create_leaf_node(class_counts: FloatArray) -> Node:
    return Node(class_counts.tolist(), estimate_probabilities(class_counts).tolist())


def _list_branch_values(attribute: NominalAttribute, split: _AppliedSplit) -> list[list[str | None]]:
    labels = np.array([*attribute.labels, None], dtype=object)  # the last code is the missing value
    branch_count = int(split.code_branches[split.is_present].max()) + 1
    return [labels[split.is_present & (split.code_branches == branch)].tolist() for branch in range(branch_count)]


def _set_numeric_test(
    context: FitContext, node: Node, *, leaf: OpenLeaf, attribute: NumericAttribute, split: _AppliedSplit
) -> None:
    """Set `missing_branch` and `threshold`. Refining the cut also updates `bits_saved` and `split.row_branches`."""
    missing_code = attribute.value_count
    if split.is_present[missing_code]:
        node.missing_branch = int(split.code_branches[missing_code])
    present_bins = np.flatnonzero(split.is_present[:missing_code])
    left_bins = present_bins[split.code_branches[present_bins] == 0]
    right_bins = present_bins[split.code_branches[present_bins] == 1]
    if len(right_bins) == 0:  # the split only separates missing numbers
        return

    # Comparing with Python integers keeps the codes in their narrow dtype.
    positions = np.flatnonzero((split.row_codes == int(left_bins[-1])) | (split.row_codes == int(right_bins[0])))
    row_indices = leaf.row_indices[positions]
    numbers = attribute.numbers[row_indices]
    if attribute.is_binned:
        boundary = BoundaryRows(
            row_indices=row_indices,
            numbers=numbers,
            branches=split.row_branches[positions],
            weights=None if split.row_weights is None else split.row_weights[positions],
        )
        left_counts = split.histogram[:, split.code_branches == 0].sum(axis=1)
        refined_cut = refine_cut(context, boundary, left_counts=left_counts, total_counts=split.histogram.sum(axis=1))
        if refined_cut is not None:
            split.row_branches[positions] = refined_cut.branches
            node.bits_saved += refined_cut.reduction / NATS_PER_BIT
    is_left = split.row_branches[positions] == 0
    node.threshold = choose_threshold(float(numbers[is_left].max()), float(numbers[~is_left].min()))


def _add_reweighted_children(
    context: FitContext, node: Node, *, leaf: OpenLeaf, split: _AppliedSplit
) -> dict[Node, OpenLeaf]:
    """Add children with unweighted counts and shrunk probabilities, and estimate row weights in each impure one."""
    dataset = context.dataset
    branch_count = int(split.row_branches.max()) + 1
    counts = dataset.cross_tabulate(leaf.row_indices, split.row_branches, branch_count)
    weighted_counts = dataset.cross_tabulate(
        leaf.row_indices, split.row_branches, branch_count, weights=split.row_weights
    )
    likelihood_gain = max(compute_likelihood_gain(weighted_counts), _MIN_LIKELIHOOD_GAIN)
    net_gain_fraction = node.bits_saved * NATS_PER_BIT / likelihood_gain
    probabilities = _shrink_probabilities(np.array(node.probabilities), counts, net_gain_fraction)

    open_leaves = {}
    for branch in range(branch_count):
        class_counts = counts[:, branch]
        child = Node(class_counts.tolist(), probabilities[:, branch].tolist())
        node.children.append(child)
        if is_impure(class_counts):
            row_indices = leaf.row_indices.compress(split.row_branches == branch)
            open_leaves[child] = create_open_leaf(
                context, row_indices, class_counts=class_counts, sibling_count=branch_count
            )
    return open_leaves


def _shrink_probabilities(parent_probabilities: FloatArray, counts: FloatArray, net_gain_fraction: float) -> FloatArray:
    """Return probabilities by class and branch, shrunk towards the parent's.

    The best of many splits overstates its effect: by chance alone, its likelihood gain is about half of its cost.
    `net_gain_fraction` is the fraction of the gain that remains after the cost; at 1 there is no shrinkage.
    """
    exponent = np.clip((1 + net_gain_fraction) / 2, _MIN_EFFECT_EXPONENT, 1)
    probability_ratios = estimate_probabilities(counts) / estimate_probabilities(counts.sum(axis=1, keepdims=True))
    unnormalized = parent_probabilities[:, None] * probability_ratios**exponent
    return np.asarray(unnormalized / unnormalized.sum(axis=0))
