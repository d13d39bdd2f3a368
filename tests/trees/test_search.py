"""The search finds the shortest message, and no structure in noise."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import InputError, fit_tree
from trees.synthetic_tables import generate_attribute_table
from trees.uci_tables import evaluate_monks


def compute_optimal_bits_saved(attribute_matrix, targets):
    """Enumerate all trees on nominal attributes of up to three values, with the codes as documented."""

    def compute_leaf_bits(rows):
        class_counts = [0, 0]
        bits = 1.0  # the node is a leaf
        for target in targets[list(rows)]:
            bits -= math.log2((class_counts[target] + 0.5) / (sum(class_counts) + 1))
            class_counts[target] += 1
        return bits

    @cache
    def compute_min_bits(rows):
        lengths = [compute_leaf_bits(rows)]
        varying_columns = [column for column in attribute_matrix.T if len(set(column[list(rows)])) > 1]
        for column in varying_columns:
            values = set(column[list(rows)])
            partition_count = 3 if len(values) == 3 else 1
            split_bits = 1 + math.log2(len(varying_columns)) + math.log2(partition_count)
            for value in values:  # with at most three values, one subset is a single value
                left_rows = tuple(row for row in rows if column[row] == value)
                right_rows = tuple(row for row in rows if column[row] != value)
                lengths.append(split_bits + compute_min_bits(left_rows) + compute_min_bits(right_rows))
        return min(lengths)

    all_rows = tuple(range(len(targets)))
    return compute_leaf_bits(all_rows) - compute_min_bits(all_rows)


@pytest.mark.parametrize("seed", range(40))
def test_search_matches_exhaustive_enumeration_on_tiny_tables(seed):
    rng = np.random.default_rng(seed)
    value_counts = [(2, 2, 2), (2, 3), (3, 3), (2, 2, 3)][seed % 4]
    row_count = rng.integers(10, 150)
    attribute_matrix = rng.integers(value_counts, size=(row_count, len(value_counts)))
    uniform_draws = rng.random(row_count)
    rate_by_combination = rng.choice([0.03, 0.5, 0.97], value_counts)
    targets = (uniform_draws < rate_by_combination[tuple(attribute_matrix.T)]).astype(int)

    tree = fit_tree(pd.DataFrame(attribute_matrix.astype(str)).assign(target=targets), "target")

    assert tree.bits_saved == pytest.approx(compute_optimal_bits_saved(attribute_matrix, targets))


@pytest.mark.parametrize("criterion", ["mml", "mdl"])
def test_search_does_not_split_on_noise(criterion):
    rng = np.random.default_rng(0)
    frame = generate_attribute_table(5000, rng)
    frame["target"] = rng.random(len(frame)) < 0.3
    assert fit_tree(frame, "target", criterion=criterion).n_leaves == 1


@pytest.mark.parametrize("criterion", ["mml", "mdl"])
def test_search_groups_nominal_values_with_equal_rates(criterion):
    rng = np.random.default_rng(0)
    frame = generate_attribute_table(5000, rng)
    rates = np.where(frame["letter"].isin(["c", "h", "m"]), 0.6, 0.2)
    frame["target"] = rng.random(len(frame)) < rates
    tree = fit_tree(frame, "target", criterion=criterion)
    assert ["c", "h", "m"] in tree.root.branch_values
    assert tree.n_leaves == 2


@pytest.mark.parametrize("row_count", [400, 150_000])
def test_lookahead_finds_exclusive_or(row_count):
    rng = np.random.default_rng(0)
    frame = generate_attribute_table(row_count, rng)
    frame[list("abcdef")] = rng.integers(2, size=(row_count, 6))
    frame["target"] = frame["b"] ^ frame["e"] ^ (rng.random(row_count) < 0.05)
    tree = fit_tree(frame, "target")
    assert tree.attributes == {"b", "e"}
    assert tree.n_leaves == 4


@pytest.mark.parametrize(
    "compute_target",
    [
        pytest.param(lambda numbers: numbers > 0.337, id="missing_left"),
        pytest.param(lambda numbers: ~(numbers <= 0.337), id="missing_right"),
        pytest.param(lambda numbers: numbers.isna(), id="missing_only"),
    ],
)
def test_numeric_split_is_exact_and_assigns_missing_values(compute_target):
    rng = np.random.default_rng(0)
    frame = generate_attribute_table(20_000, rng)
    frame["continuous"] = frame["continuous"].mask(rng.random(len(frame)) < 0.1)
    frame["target"] = compute_target(frame["continuous"])
    tree = fit_tree(frame, "target")
    assert tree.n_leaves == 2
    assert (tree.predict(frame) == frame["target"]).all()


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"target": [1]}, id="one_row"),
        pytest.param({"target": [1, 1], "attribute": [1, 2]}, id="one_class"),
        pytest.param({"target": [1, 0, 1], "attribute": [np.nan] * 3}, id="missing_attribute"),
    ],
)
def test_fit_tree_predicts_majority_class_when_no_split_is_possible(columns):
    frame = pd.DataFrame(columns).assign(group=0)
    tree = fit_tree(frame, "target", groups=["group"])
    assert list(tree.predict(frame)) == [1] * len(frame)


def test_fit_tree_rejects_unknown_criterion():
    with pytest.raises(InputError, match="criterion must be mml or mdl, got 'gini'"):
        fit_tree(pd.DataFrame({"target": [0, 1]}), "target", criterion="gini")


def test_search_solves_monk_1(shared):
    assert evaluate_monks(shared / "tables", 1).trained_on_sample == 1


def test_search_solves_monk_3(shared):
    accuracy = evaluate_monks(shared / "tables", 3)
    assert accuracy.trained_on_sample > 0.97  # the remainder is a clause that only two training rows satisfy
    assert accuracy.trained_on_all_cases == 1
