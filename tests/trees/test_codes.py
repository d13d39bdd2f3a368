"""Each code is complete, and the codes of all trees together satisfy Kraft's inequality."""

import itertools
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import fit_tree
from kaldi_mtd.trees.codes import compute_cut_lengths, compute_partition_lengths, compute_refined_cut_lengths
from kaldi_mtd.trees.criteria import MmlCode
from kaldi_mtd.trees.encoding import encode_table
from kaldi_mtd.trees.frontier import ROOT_SIBLING_COUNT
from kaldi_mtd.trees.splits import score_splits


def sum_probabilities(code_lengths):
    return np.exp(-code_lengths).sum()


@pytest.mark.parametrize(("row_count", "class_count"), [(1, 2), (7, 2), (5, 3), (4, 5)])
def test_leaf_code_is_complete(row_count, class_count):
    sequences = itertools.product(range(class_count), repeat=row_count)
    counts = np.array([np.bincount(sequence, minlength=class_count) for sequence in sequences], float).T
    assert sum_probabilities(MmlCode().compute_leaf_length(counts)) == pytest.approx(1)


@pytest.mark.parametrize("value_count", range(2, 12))
def test_partition_code_is_complete(value_count):
    subset_sizes = np.array([mask.bit_count() for mask in range(1, 2 ** (value_count - 1))])
    assert sum_probabilities(compute_partition_lengths(subset_sizes, np.array(value_count))) == pytest.approx(1)


@pytest.mark.parametrize("cut_count", range(14, 78, 7))
def test_refined_cut_code_is_complete(cut_count):
    assert sum_probabilities(compute_refined_cut_lengths(cut_count)) == pytest.approx(1)


def test_cut_code_is_complete_when_some_values_are_absent():
    value_counts = np.array([0.0, 3, 0, 1, 40, 2, 0])
    assert sum_probabilities(compute_cut_lengths(value_counts)) == pytest.approx(1)


def test_cut_code_is_shorter_for_coarser_quantiles():
    median, quartile, octile, sixteenth, other = compute_cut_lengths(np.ones(64))[[31, 15, 7, 3, 2]]
    assert median < quartile < octile < sixteenth < other


class StructureOnlyCode(MmlCode):
    """The code of a tree without that of its classes, which is complete for any tree."""

    def compute_leaf_length(self, counts):
        return np.zeros(counts.shape[1:])


def sum_tree_probabilities(*, group_values, encode_forced_leaves):
    """Sum the probabilities of all trees on a small table. A forced leaf is a node with no possible split."""
    frame = pd.DataFrame(
        {
            "ternary": list("xxyyzzx"),
            "number": [1, 2, np.nan, 4, 1, 2, 3],
            "binary": list("pqpqpqq"),
            "target": [0, 1, 0, 1, 1, 0, 0],
        }
    )
    dataset = encode_table(frame, "target").dataset

    @cache
    def sum_subtree_odds(rows, sibling_count):
        """Return the total probability of a node's subtrees, divided by the probability that it is a leaf."""
        row_indices = np.array(rows)
        scored_attributes = score_splits(
            dataset,
            dataset.compute_histogram(row_indices)[:, None],
            sibling_counts=np.array([sibling_count], float),
            code=StructureOnlyCode(),
            group_values=group_values,
        )
        split_odds = []
        for splits in scored_attributes:
            row_codes = dataset.attributes[splits.attribute_index].codes[row_indices]
            for split_index in np.flatnonzero(np.isfinite(splits.reductions[0])):
                branches = splits.map_codes_to_branches(0, split_index)[row_codes]
                children = [tuple(row_indices[branches == branch]) for branch in np.unique(branches)]
                children_odds = math.prod(sum_subtree_odds(child, len(children)) for child in children)
                split_odds.append(math.exp(splits.reductions[0, split_index]) * children_odds)
        if not split_odds and not encode_forced_leaves:
            return sibling_count / (sibling_count - 1)
        return 1 + sum(split_odds)

    root_leaf_probability = 1 - 1 / ROOT_SIBLING_COUNT
    return root_leaf_probability * sum_subtree_odds(tuple(range(len(frame))), ROOT_SIBLING_COUNT)


@pytest.mark.parametrize("group_values", [True, False])
def test_tree_code_satisfies_kraft_inequality(group_values):
    assert sum_tree_probabilities(group_values=group_values, encode_forced_leaves=True) < 1


@pytest.mark.parametrize("group_values", [True, False])
def test_tree_code_is_complete_except_for_forced_leaves(group_values):
    assert sum_tree_probabilities(group_values=group_values, encode_forced_leaves=False) == pytest.approx(1)


def compute_equation_9_bits(leaf_counts, parameter_count):
    row_count = np.sum(leaf_counts)
    data_bits = 0.0
    for class_counts in leaf_counts:
        data_bits -= sum(count * math.log2(count / sum(class_counts)) for count in class_counts)
    parameter_bits = parameter_count / 2 * math.log2(row_count)
    size_bits = (parameter_count / 2 + 1) * math.log2(parameter_count + 2)
    return data_bits + parameter_bits + size_bits


def test_mdl_criterion_matches_equation_9():
    frame = pd.DataFrame({"attribute": ["x"] * 50 + ["y"] * 50, "target": [0] * 45 + [1] * 45 + [0] * 10})
    leaf_bits = compute_equation_9_bits([(55, 45)], parameter_count=1)
    split_bits = compute_equation_9_bits([(45, 5), (10, 40)], parameter_count=3)
    assert fit_tree(frame, "target", criterion="mdl").bits_saved == pytest.approx(leaf_bits - split_bits)
