"""Saving and loading of trees."""

import json

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import InputError, fit_tree, load_tree
from support import ROOT

VERSION_1_PATH = ROOT / "tests/stored/tree-v1.json"


@pytest.fixture
def stored_tree():
    return json.loads(VERSION_1_PATH.read_text())


def test_version_1_file_predicts_expected_classes():
    frame = pd.DataFrame({"phone": ["S", "AA", "S"], "snr": [0, 0, np.nan]})
    assert list(load_tree(VERSION_1_PATH).predict(frame)) == [1, 0, 0]


def test_predict_rejects_table_without_tested_column():
    with pytest.raises(InputError, match="the tree splits on 'snr'"):
        load_tree(VERSION_1_PATH).predict(pd.DataFrame({"phone": ["S"]}))


def test_json_round_trip_preserves_tree():
    document = load_tree(VERSION_1_PATH).to_dict()
    assert load_tree(json.loads(json.dumps(document))).to_dict() == document


def test_json_round_trip_preserves_labels_that_are_not_utf8(tmp_path):
    labels = pd.Series(["caf\udce9", "tea"] * 50, dtype=object)
    frame = pd.DataFrame({"word": labels, "speaker": pd.Series(["\udcff"] * 100, dtype=object), "target": labels})
    path = tmp_path / "tree.json"
    path.write_text(json.dumps(fit_tree(frame, "target", groups=["speaker"]).to_dict()))
    assert list(load_tree(path).predict(frame)) == list(labels)


def test_dict_round_trip_preserves_integer_column_names():
    frame = pd.DataFrame([[0, 0], [1, 1]] * 50)
    tree = load_tree(fit_tree(frame, 1).to_dict())
    assert list(tree.predict(frame)) == list(frame[1])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "it is kaldi-mtd-tree version 2"),
        ({"format": "kaldi-mtd-confusions"}, "it is kaldi-mtd-confusions version 1"),
        ({"nodes": 3}, "Expected `array`"),
        ({"nodes": []}, "'nodes' is empty"),
        ({"classes": [0]}, "node 0 must have 1 counts"),
    ],
)
def test_load_tree_rejects_invalid_top_level_field(stored_tree, changes, cause):
    with pytest.raises(InputError, match=f"{cause}.*fit the tree again"):
        load_tree(stored_tree | changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"counts": [-1, 5]}, "must not be negative"),
        ({"probabilities": [1.0]}, "must have 2 probabilities"),
        ({"attribute": None}, "must have 0 children"),
        ({"children": [1, 1]}, "child of exactly one node"),
        ({"threshold": "15"}, "Expected `float"),
        ({"missing": 2}, "must be the index of a branch"),
    ],
)
def test_load_tree_rejects_invalid_node_field(stored_tree, changes, cause):
    stored_tree["nodes"][0] |= changes
    with pytest.raises(InputError, match=f"{cause}.*fit the tree again"):
        load_tree(stored_tree)


def test_load_tree_rejects_missing_node(stored_tree):
    stored_tree["nodes"].pop()
    with pytest.raises(InputError, match="fit the tree again"):
        load_tree(stored_tree)


def test_load_tree_rejects_cycle(stored_tree):
    stored_tree["nodes"][0]["children"] = [2, 4]
    stored_tree["nodes"][1]["children"] = [1, 3]
    with pytest.raises(InputError, match="node 1 must precede its children"):
        load_tree(stored_tree)


@pytest.mark.parametrize("content", [None, b"", b"[]", b'{"format": "kaldi-mtd-tree", "vers'])
def test_load_tree_names_unreadable_file(tmp_path, content):
    path = tmp_path / "tree.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match="tree.json: not a kaldi-mtd-tree file"):
        load_tree(path)
