"""Tables of any dtype are encoded, and unsuitable ones are rejected."""

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import InputError, fit_tree
from trees.synthetic_tables import generate_attribute_table


@pytest.mark.parametrize(
    "dtype", [object, "category", "string", "boolean", bool, "Int64", "Float64", "float32", "uint8"]
)
def test_fit_tree_accepts_dtype_for_attribute_and_target(dtype):
    flags = pd.Series([0, 1] * 3000).astype(dtype)
    tree = fit_tree(pd.DataFrame({"attribute": flags, "target": flags}), "target")
    assert list(tree.predict(pd.DataFrame({"attribute": flags[:2]}))) == list(flags[:2])
    assert tree.predict_proba(pd.DataFrame({"attribute": [None]})).tolist() == [[0.5, 0.5]]


@pytest.fixture(scope="module")
def multiclass_table():
    """A target of 16 classes that is missing in 5 rows, and two identifier columns."""
    frame = generate_attribute_table(3000, np.random.default_rng(0))
    frame["target"] = frame["letter"].str.upper().mask(frame.index < 5)
    frame["name"] = frame.index.astype(str)
    frame["row_id"] = frame.index
    return frame


@pytest.fixture(scope="module")
def multiclass_tree(multiclass_table):
    return fit_tree(multiclass_table, "target")


def test_fit_tree_separates_many_classes(multiclass_table, multiclass_tree):
    assert multiclass_tree.attributes == {"letter"}
    assert multiclass_tree.n_leaves == 16
    assert (multiclass_tree.predict(multiclass_table) == multiclass_table["letter"].str.upper()).all()


def test_notes_list_missing_targets_and_identifiers(multiclass_tree):
    missing_target_note, name_note, row_id_note = multiclass_tree.notes
    assert missing_target_note.startswith("5 rows have no target")
    assert name_note.startswith("'name' is left out")
    assert row_id_note.startswith("'row_id' is left out")


def test_unseen_value_is_predicted_with_root_probabilities(multiclass_tree):
    [probabilities] = multiclass_tree.predict_proba(pd.DataFrame({"letter": ["unseen"]}))
    assert probabilities == pytest.approx(multiclass_tree.root.probabilities, abs=0.01)


def test_fit_tree_is_independent_of_row_order(multiclass_table, multiclass_tree):
    shuffled_table = multiclass_table.sample(frac=1, random_state=0)
    assert fit_tree(shuffled_table, "target").to_dict() == multiclass_tree.to_dict()


def test_rare_and_unseen_values_share_one_branch():
    rng = np.random.default_rng(0)
    row_count = 60_000
    frame = generate_attribute_table(row_count, rng)
    is_frequent = rng.random(row_count) < 0.05
    frame["word"] = np.where(is_frequent, "THE", rng.integers(30_000, size=row_count).astype(str))
    tree = fit_tree(frame.assign(target=is_frequent), "target")
    assert tree.n_leaves == 2
    assert list(tree.predict(pd.DataFrame({"word": ["THE", "unseen"]}))) == [True, False]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("absent", {}, "no column 'absent'"),
        ("continuous", {}, "--out-of"),
        ("continuous", {"out_of": "integer"}, "'continuous' must not be negative"),
        ("integer", {"out_of": "infinite"}, "'infinite' must be finite, got inf"),
        ("integer", {"out_of": "zero"}, "'zero' must be positive in at least one row"),
        ("integer", {"out_of": "fraction"}, "'fraction' must hold integers"),
        ("integer", {"out_of": "letter"}, "'letter' must hold numbers"),
        ("integer", {"out_of": "integer"}, "cannot also be the length"),
        ("integer", {"groups": ["integer"]}, "cannot also be a group"),
        ("integer", {"attributes": ["integer"]}, "cannot also be an attribute"),
        ("empty", {}, "no row has a value in the target column 'empty'"),
    ],
)
def test_fit_tree_rejects_invalid_column_role(target, options, message):
    frame = generate_attribute_table(100, np.random.default_rng(0))
    frame = frame.assign(infinite=np.inf, zero=0, fraction=0.5, empty=np.nan)
    with pytest.raises(InputError, match=message):
        fit_tree(frame, target, **options)


def test_fit_tree_rejects_duplicate_column_names():
    frame = pd.DataFrame([[0, 1, 1]], columns=["snr", "snr", "target"])
    with pytest.raises(InputError, match="two columns are named 'snr'"):
        fit_tree(frame, "target")
