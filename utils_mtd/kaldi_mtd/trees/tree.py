"""A fitted decision tree: prediction, saving and loading."""

import json
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.columns import LabelledCodes, convert_to_labelled_codes, convert_to_numbers
from kaldi_mtd.trees.node import UNKNOWN_BRANCH, Node
from kaldi_mtd.trees.serialization import (
    FORMAT_NAME,
    FORMAT_VERSION,
    StoredTree,
    convert_to_json_scalar,
    flatten_nodes,
    link_nodes,
    parse_stored_tree,
)

type ClassLabel = Hashable


@dataclass(frozen=True, slots=True)
class NodeRows:
    """The rows of a table that reach a node, and the fraction of each row that does."""

    node: Node
    row_indices: IndexArray
    weights: FloatArray


@dataclass
class Tree:
    """A decision tree, as returned by `fit_tree` and `load_tree`.

    Attributes:
        target: The name of the column that the tree predicts.
        classes: The target's values, in the order of the columns of `predict_proba`.
        root: The root node.
        notes: Messages about the rows, columns and values that fitting excluded or merged.
    """

    target: str
    classes: list[ClassLabel]
    root: Node
    notes: list[str] = field(default_factory=list)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return sum(node.is_leaf for node in self.root.iter_preorder())

    @property
    def attributes(self) -> set[str]:
        """The names of the columns that the tree splits on."""
        return {node.attribute for node in self.root.iter_preorder() if node.attribute is not None}

    @property
    def bits_saved(self) -> float:
        """The message length of a single leaf minus that of this tree, in bits."""
        return float(sum(node.bits_saved for node in self.root.iter_preorder()))

    def predict_proba(self, frame: pd.DataFrame) -> FloatArray:
        """Return class probabilities, with a row per row of `frame` and a column per element of `classes`.

        A value that did not occur at a split in training takes all its branches, weighted by their training counts.

        Args:
            frame: A table with a column for each of `attributes`.
        """
        probabilities = np.zeros((len(frame), len(self.classes)))
        for routed in self.route_rows(frame):
            if routed.node.is_leaf:
                probabilities[routed.row_indices] += routed.weights[:, None] * routed.node.probabilities
        return probabilities

    @use_python_strings()
    def predict(self, frame: pd.DataFrame) -> Array:
        """Return the most probable class of each row.

        Args:
            frame: A table with a column for each of `attributes`.
        """
        class_indices = self.predict_proba(frame).argmax(axis=1)
        return np.asarray(pd.Series(self.classes).to_numpy()[class_indices])

    def route_rows(self, frame: pd.DataFrame) -> Iterator[NodeRows]:
        """Yield the rows of `frame` at each node, parents first. The children of a node with no rows are skipped."""
        columns = _convert_tested_columns(self, frame)
        stack = [NodeRows(self.root, np.arange(len(frame)), np.ones(len(frame)))]
        while stack:
            routed = stack.pop()
            yield routed
            node = routed.node
            if node.attribute is None or len(routed.row_indices) == 0:
                continue
            if node.branch_values is None:
                branches = node.assign_numeric_branches(columns.numeric[node.attribute][routed.row_indices])
            else:
                branches = node.assign_nominal_branches(columns.nominal[node.attribute].select_rows(routed.row_indices))
            stack.extend(_distribute_rows(routed, branches))

    def to_stored(self) -> StoredTree:
        """Return the stored form as a typed record. Classes that are not JSON scalars become strings."""
        return StoredTree(
            format=FORMAT_NAME,
            version=FORMAT_VERSION,
            target=self.target,
            classes=[convert_to_json_scalar(label) for label in self.classes],
            n_leaves=self.n_leaves,
            bits_saved=self.bits_saved,
            notes=self.notes,
            nodes=flatten_nodes(self.root),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form as dicts and lists, for `json.dumps` or `load_tree`."""
        # msgspec.to_builtins would reject a column name of type numpy.str_.
        stored = self.to_stored()
        nodes = [msgspec.structs.asdict(node) for node in stored.nodes]
        return msgspec.structs.asdict(stored) | {"nodes": nodes}


def load_tree(source: str | Path | dict[str, Any]) -> Tree:
    """Load a stored tree.

    Args:
        source: The path of a tree's JSON file, or the result of `Tree.to_dict`.

    Raises:
        InputError: If `source` is unreadable, damaged, or of another format or version.
    """
    try:
        # msgspec's own decoder rejects the lone surrogates that represent labels that are not UTF-8.
        document = source if isinstance(source, dict) else json.loads(Path(source).read_bytes())
        stored = parse_stored_tree(document)
    except (OSError, ValueError, TypeError) as error:
        name = "the tree" if isinstance(source, dict) else source
        raise InputError(
            f"{name}: not a {FORMAT_NAME} file of version {FORMAT_VERSION} ({error}); fit the tree again"
        ) from None
    return Tree(
        target=stored.target,  # type: ignore[arg-type]  # an integer name is only stored again
        classes=list(stored.classes),
        root=link_nodes(stored.nodes),
        notes=stored.notes,
    )


@dataclass(frozen=True)
class _TestedColumns:
    """The columns that a tree tests, by name."""

    nominal: dict[str, LabelledCodes]
    numeric: dict[str, Array]


@use_python_strings()
def _convert_tested_columns(tree: Tree, frame: pd.DataFrame) -> _TestedColumns:
    absent_names = tree.attributes - set(frame.columns)
    if absent_names:
        raise InputError(f"the tree splits on '{min(absent_names, key=str)}', but the table has no such column")
    columns = _TestedColumns(nominal={}, numeric={})
    for node in tree.root.iter_preorder():
        name = node.attribute
        if name is None:
            continue
        if node.branch_values is None and name not in columns.numeric:
            columns.numeric[name] = convert_to_numbers(frame[name])
        elif node.branch_values is not None and name not in columns.nominal:
            columns.nominal[name] = convert_to_labelled_codes(frame[name])
    return columns


def _distribute_rows(parent: NodeRows, branches: IndexArray) -> Iterator[NodeRows]:
    """Yield the rows of each child. A row with UNKNOWN_BRANCH goes to every child, with a reduced weight."""
    is_unknown = branches == UNKNOWN_BRANCH
    has_unknown = is_unknown.any()
    for branch, child in enumerate(parent.node.children):
        positions = (is_unknown | (branches == branch)).nonzero()[0]
        weights = parent.weights[positions]
        if has_unknown:
            weights[is_unknown[positions]] *= sum(child.counts) / sum(parent.node.counts)
        yield NodeRows(child, parent.row_indices[positions], weights)
