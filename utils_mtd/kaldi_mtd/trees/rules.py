"""The path from the root of a tree to a node, as a rule such as "snr <= 12.5 and phone is in {F, S}"."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kaldi_mtd.trees.node import Node

_MAX_LISTED_VALUES = 24
_MAX_VALUES_NEVER_NEGATED = 3
# A set of values is written as the negation of its complement if it is more than this many times as large.
_NEGATION_RATIO = 2


@dataclass(frozen=True)
class Edge:
    """Branch number `branch_index` of the split at `parent`."""

    parent: Node
    branch_index: int


def find_paths(root: Node) -> dict[Node, list[Edge]]:
    """Return the edges from `root` to each node. The root's path is empty."""
    path_by_node: dict[Node, list[Edge]] = {root: []}
    for parent in root.iter_preorder():
        for branch_index, child in enumerate(parent.children):
            path_by_node[child] = [*path_by_node[parent], Edge(parent, branch_index)]
    return path_by_node


def group_edges_by_attribute(path: Sequence[Edge]) -> dict[str, list[Edge]]:
    """Return the edges that test each attribute. Attributes are in the order of their first test."""
    edges_by_attribute = defaultdict(list)
    for edge in path:
        edges_by_attribute[str(edge.parent.attribute)].append(edge)
    return edges_by_attribute


def format_rule(path: Sequence[Edge]) -> str:
    """Return the conjunction of the tests on `path`, with the tests of each attribute merged into one condition."""
    conditions = []
    for attribute, edges in group_edges_by_attribute(path).items():
        if edges[0].parent.branch_values is None:
            conditions.append(_format_numeric_condition(attribute, edges))
        else:
            conditions.append(_format_nominal_condition(attribute, edges))
    return " and ".join(conditions) or "everywhere"


def _format_numeric_condition(attribute: str, edges: Sequence[Edge]) -> str:
    lower_bounds = []
    upper_bounds = []
    for edge in edges:
        threshold = edge.parent.threshold
        is_first_branch = edge.branch_index == 0
        if threshold is None:  # the split separates numbers (the first branch) from missing values
            if not is_first_branch:
                return f"{attribute} is missing"
        elif is_first_branch:
            upper_bounds.append(threshold)
        else:
            lower_bounds.append(threshold)
    condition = _format_interval(attribute, max(lower_bounds, default=None), min(upper_bounds, default=None))
    includes_missing = all(edge.parent.missing_branch == edge.branch_index for edge in edges)
    return f"{condition} (or missing)" if includes_missing else condition


def _format_interval(attribute: str, lower_bound: float | None, upper_bound: float | None) -> str:
    if lower_bound is None and upper_bound is None:
        return f"{attribute} is known"
    if upper_bound is None:
        return f"{attribute} > {lower_bound:.15g}"
    if lower_bound is None:
        return f"{attribute} <= {upper_bound:.15g}"
    return f"{lower_bound:.15g} < {attribute} <= {upper_bound:.15g}"


def _format_nominal_condition(attribute: str, edges: Sequence[Edge]) -> str:
    included_values: list[str | None] = []
    excluded_values: list[str | None] = []
    for edge in edges:
        for branch_index, values in enumerate(edge.parent.branch_values or []):
            if branch_index == edge.branch_index:
                included_values = values  # a subset of what the previous edge included
            else:
                excluded_values += values
    if len(included_values) <= max(_MAX_VALUES_NEVER_NEGATED, _NEGATION_RATIO * len(excluded_values)):
        return f"{attribute} is {_format_value_set(included_values)}"
    return f"{attribute} is not {_format_value_set(excluded_values)}"


def _format_value_set(values: Sequence[str | None]) -> str:
    """Return "a" for one value, and "in {a, b}" for several."""
    labels = ["missing" if value is None else value for value in values]
    if len(labels) == 1:
        return labels[0]
    listing = ", ".join(labels[:_MAX_LISTED_VALUES])
    if len(labels) > _MAX_LISTED_VALUES:
        listing += f" and {len(labels) - _MAX_LISTED_VALUES} more"
    return f"in {{{listing}}}"
