"""Pruning of a grown tree to the subtree with the shortest message."""

from dataclasses import replace

import numpy as np

from kaldi_mtd.trees.criteria import NATS_PER_BIT, MdlCode, TreeCode
from kaldi_mtd.trees.node import Node

_MIN_BITS_SAVED = 1e-9  # less is rounding error
_MDL_SLOPE_COUNT = 12


def prune_tree(root: Node, code: TreeCode) -> Node:
    """Return a copy of the tree without the subtrees that do not shorten the message."""
    if isinstance(code, MdlCode):
        return _prune_with_size_penalty(root, code)
    return _prune_with_linear_penalty(root, bits_per_parameter=0.0)


def _prune_with_linear_penalty(root: Node, bits_per_parameter: float) -> Node:
    """Prune bottom-up, which is optimal because the message length is a sum over nodes."""
    pruned_nodes: dict[Node, Node] = {}
    subtree_bits_saved: dict[Node, float] = {}
    for node in reversed(list(root.iter_preorder())):
        split_bits_saved = node.bits_saved - bits_per_parameter * _count_split_parameters(node)
        bits_saved = split_bits_saved + sum(subtree_bits_saved[child] for child in node.children)
        if not node.is_leaf and bits_saved > _MIN_BITS_SAVED:
            pruned_nodes[node] = replace(node, children=[pruned_nodes[child] for child in node.children])
            subtree_bits_saved[node] = bits_saved
        else:
            pruned_nodes[node] = Node(node.counts, node.probabilities)
            subtree_bits_saved[node] = 0.0
    return pruned_nodes[root]


def _prune_with_size_penalty(root: Node, code: MdlCode) -> Node:
    """MDL's size penalty is not a sum over nodes: prune at several of its slopes, and return the best result."""
    split_parameter_count = sum(_count_split_parameters(node) for node in root.iter_preorder())
    max_parameter_count = code.class_count + split_parameter_count
    pruned_roots = [Node(root.counts, root.probabilities)]
    for parameter_count in np.geomspace(1, max_parameter_count, _MDL_SLOPE_COUNT):
        slope = _compute_size_penalty_increase(code, parameter_count, 1)
        pruned_root = _prune_with_linear_penalty(root, bits_per_parameter=slope)
        _subtract_size_penalty(pruned_root, code)
        pruned_roots.append(pruned_root)
    return max(pruned_roots, key=lambda candidate: sum(node.bits_saved for node in candidate.iter_preorder()))


def _subtract_size_penalty(root: Node, code: MdlCode) -> None:
    """Distribute the exact size penalty over the `bits_saved` of the splits, in preorder."""
    parameter_count = code.class_count - 1  # of a single leaf
    for node in root.iter_preorder():
        added_count = _count_split_parameters(node)
        node.bits_saved -= _compute_size_penalty_increase(code, parameter_count, added_count)
        parameter_count += added_count


def _compute_size_penalty_increase(code: MdlCode, parameter_count: float, added_count: int) -> float:
    """Return the increase, in bits, from adding `added_count` parameters to `parameter_count`."""
    nats = code.compute_size_penalty(parameter_count + added_count) - code.compute_size_penalty(parameter_count)
    return nats / NATS_PER_BIT


def _count_split_parameters(node: Node) -> int:
    """Return the number of parameters that a split adds: its test, and the free probabilities of the extra leaves."""
    if node.is_leaf:
        return 0
    return 1 + (len(node.children) - 1) * (len(node.counts) - 1)
