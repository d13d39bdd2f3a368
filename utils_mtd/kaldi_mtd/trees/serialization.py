"""The stored form of a tree: version 1 of the kaldi-mtd-tree JSON format."""

from collections.abc import Sequence

import msgspec

from kaldi_mtd.trees.node import Node

FORMAT_NAME = "kaldi-mtd-tree"
FORMAT_VERSION = 1
_NUMERIC_BRANCH_COUNT = 2

type JsonScalar = str | bool | int | float


class StoredNode(msgspec.Struct, frozen=True):
    """A Node whose children are indices into StoredTree.nodes."""

    counts: list[float]
    probabilities: list[float]
    attribute: str | int | None  # a frame built from an array has integer column names
    values: list[list[str | None]] | None
    threshold: float | None
    missing: int | None
    bits: float
    children: list[int]


class _StoredHeader(msgspec.Struct, frozen=True):
    format: str
    version: int


class StoredTree(_StoredHeader, frozen=True):
    """A Tree with its nodes in preorder. Other keys of a file, such as its findings, are ignored when reading."""

    target: str | int
    classes: list[JsonScalar]
    n_leaves: int
    bits_saved: float
    notes: list[str]
    nodes: list[StoredNode]


def convert_to_json_scalar(value: object) -> JsonScalar:
    """Return a string, number or boolean unchanged, and any other value as a string."""
    if isinstance(value, float):
        return float(value)  # msgspec rejects the subclass numpy.float64
    if isinstance(value, str | int):
        return value
    return str(value)


def flatten_nodes(root: Node) -> list[StoredNode]:
    """Return the nodes of a tree in preorder."""
    index_by_node = {node: index for index, node in enumerate(root.iter_preorder())}
    return [
        StoredNode(
            counts=node.counts,
            probabilities=node.probabilities,
            attribute=node.attribute,
            values=node.branch_values,
            threshold=node.threshold,
            missing=node.missing_branch,
            bits=float(node.bits_saved),
            children=[index_by_node[child] for child in node.children],
        )
        for node in index_by_node
    ]


def link_nodes(stored_nodes: Sequence[StoredNode]) -> Node:
    """Return the root of the tree that validated `stored_nodes` describe."""
    nodes = [
        Node(
            counts=stored.counts,
            probabilities=stored.probabilities,
            attribute=stored.attribute,  # type: ignore[arg-type]  # integer names are only used as column keys
            branch_values=stored.values,
            threshold=stored.threshold,
            missing_branch=stored.missing,
            bits_saved=stored.bits,
        )
        for stored in stored_nodes
    ]
    for node, stored in zip(nodes, stored_nodes, strict=True):
        node.children = [nodes[index] for index in stored.children]
    return nodes[0]


def parse_stored_tree(document: object) -> StoredTree:
    """Validate a decoded JSON document. Raises ValueError, or its subclass msgspec.ValidationError, if damaged."""
    header = msgspec.convert(document, _StoredHeader)
    if header != _StoredHeader(FORMAT_NAME, FORMAT_VERSION):
        raise ValueError(f"it is {header.format} version {header.version}")
    stored = msgspec.convert(document, StoredTree)
    if not stored.nodes:
        raise ValueError("'nodes' is empty")
    child_indices = sorted(index for node in stored.nodes for index in node.children)
    if child_indices != list(range(1, len(stored.nodes))):
        raise ValueError("each node except the first must be the child of exactly one node")
    for index, node in enumerate(stored.nodes):
        _validate_class_values(node, index, len(stored.classes))
        _validate_branches(node, index)
    return stored


def _validate_class_values(node: StoredNode, index: int, class_count: int) -> None:
    if len(node.counts) != class_count:
        raise ValueError(f"node {index} must have {class_count} counts, got {len(node.counts)}")
    if len(node.probabilities) != class_count:
        raise ValueError(f"node {index} must have {class_count} probabilities, got {len(node.probabilities)}")
    if min(node.counts) < 0:
        raise ValueError(f"the counts of node {index} must not be negative, got {min(node.counts)}")


def _validate_branches(node: StoredNode, index: int) -> None:
    if node.attribute is None:
        branch_count = 0
    elif node.values is None:
        branch_count = _NUMERIC_BRANCH_COUNT
    else:
        branch_count = len(node.values)
    if len(node.children) != branch_count:
        raise ValueError(f"node {index} must have {branch_count} children, got {len(node.children)}")
    if any(child_index <= index for child_index in node.children):
        raise ValueError(f"node {index} must precede its children, got {node.children}")
    if node.missing not in (None, *range(branch_count)):
        raise ValueError(f"'missing' of node {index} must be the index of a branch, got {node.missing}")
