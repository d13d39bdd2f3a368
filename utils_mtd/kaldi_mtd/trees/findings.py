"""Select and rank the branches of a tree that are reported as findings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kaldi_mtd.trees.node import Node
from kaldi_mtd.trees.records import Finding, RateEstimate
from kaldi_mtd.trees.routed_tree import BranchStatistics, RoutedTree
from kaldi_mtd.trees.rules import group_edges_by_attribute

__all__ = ["EXAMPLE_COUNT", "Finding", "describe_comparison", "find_causes", "find_system_differences"]

MAX_FINDINGS = 20
EXAMPLE_COUNT = 3
_EQUAL_SHARE = 0.5  # the fraction of the unshared errors that each of two equally good systems makes


@dataclass(frozen=True, kw_only=True)
class _CauseCandidate:
    """A branch in which a class is more frequent than in its siblings.

    Attributes:
        sibling_rate: The rate of the class in the other branches of `parent`.
        exceeds_complement: Whether the branch's rate is also above that of all rows outside it.
        baseline_rate: The higher of those two rates; `sibling_rate` if `exceeds_complement` is false.
        excess_count: The count of the class minus its expected count at `baseline_rate`.
    """

    node: Node
    parent: Node
    class_index: int
    sibling_rate: float
    exceeds_complement: bool
    baseline_rate: float
    excess_count: float


def find_causes(routed_tree: RoutedTree, error_class: int | None, unit: str) -> list[Finding]:
    """Return the branches that have a higher error rate than their siblings, in descending order of excess errors.

    Branches whose rate is not also above that of all other rows come last. If `error_class` is None, each branch is
    evaluated for the class whose rate exceeds that in its siblings by the most.
    """
    candidates = sorted(
        _iterate_cause_candidates(routed_tree.tree.root, error_class),
        key=lambda candidate: (candidate.exceeds_complement, candidate.excess_count),
        reverse=True,
    )
    findings = []
    for candidate in candidates:
        statistics = routed_tree.measure_branch(candidate.node, candidate.class_index)
        is_significant = statistics.estimate.low > candidate.sibling_rate
        if candidate.parent.bits_saved <= 0 and not is_significant:
            continue  # the split exists only to enable the splits below it
        text = _describe_cause(
            statistics,
            candidate,
            unit=unit,
            is_error=error_class is not None,
            is_top_level=candidate.parent is routed_tree.tree.root,
        )
        finding = _create_finding(
            routed_tree, statistics, excess_count=candidate.excess_count, sibling_rate=candidate.sibling_rate, text=text
        )
        findings.append(finding)
        if len(findings) == MAX_FINDINGS:
            break
    return findings


def _iterate_cause_candidates(root: Node, error_class: int | None) -> Iterator[_CauseCandidate]:
    for parent in root.iter_preorder():
        for node in parent.children:
            counts = np.array(node.counts)
            sibling_counts = np.array(parent.counts) - counts
            complement_counts = np.array(root.counts) - counts
            rates = counts / counts.sum()
            sibling_rates = sibling_counts / sibling_counts.sum()
            complement_rates = complement_counts / complement_counts.sum()

            class_index = int(np.argmax(rates - sibling_rates)) if error_class is None else error_class
            sibling_rate = float(sibling_rates[class_index])
            complement_rate = float(complement_rates[class_index])
            exceeds_complement = bool(rates[class_index] > complement_rate)
            baseline_rate = max(sibling_rate, complement_rate) if exceeds_complement else sibling_rate
            excess_count = float(counts[class_index] - counts.sum() * baseline_rate)
            if excess_count > 0:
                yield _CauseCandidate(
                    node=node,
                    parent=parent,
                    class_index=class_index,
                    sibling_rate=sibling_rate,
                    exceeds_complement=exceeds_complement,
                    baseline_rate=baseline_rate,
                    excess_count=excess_count,
                )


def _describe_cause(
    statistics: BranchStatistics, candidate: _CauseCandidate, *, unit: str, is_error: bool, is_top_level: bool
) -> str:
    quoted_class = f"'{statistics.class_name}'"
    class_adjective = "wrong" if is_error else quoted_class
    class_noun = "errors" if is_error else quoted_class
    baselines = f"{statistics.complement_estimate} in all the rest"
    if not is_top_level:  # at the top level, the siblings are all the rest
        baselines = f"{candidate.sibling_rate:.1%} in the branch beside it and {baselines}"
    return (
        f"Where {statistics.rule}, {statistics.estimate} of {statistics.total_count:,.0f} {unit} are "
        f"{class_adjective}, against {baselines}. That is {statistics.share:.0%} of all {class_noun}; "
        f"at {candidate.baseline_rate:.1%} there would be {candidate.excess_count:,.0f} fewer."
    )


def find_system_differences(routed_tree: RoutedTree) -> list[Finding]:
    """Return the leaves in which one of two systems makes significantly more errors, in descending order of margin.

    Each row of the tree's table is an error that only one of the systems makes, and its class is that system.
    """
    leaves = [node for node, path in routed_tree.path_by_node.items() if path and node.is_leaf]
    leaves.sort(key=_compute_margin, reverse=True)
    findings = []
    for leaf in leaves[:MAX_FINDINGS]:
        statistics = routed_tree.measure_branch(leaf, int(np.argmax(leaf.counts)))
        if _is_significant_majority(statistics.estimate):
            text = f"Where {statistics.rule}, {describe_comparison(routed_tree, leaf)}"
            findings.append(_create_finding(routed_tree, statistics, excess_count=_compute_margin(leaf), text=text))
    return findings


def describe_comparison(routed_tree: RoutedTree, node: Node) -> str:
    """Return a clause that says which of two systems makes fewer errors at `node`, and whether significantly so."""
    worse_index = int(np.argmax(node.counts))
    worse_system = routed_tree.tree.classes[worse_index]
    better_system = routed_tree.tree.classes[1 - worse_index]
    estimate = routed_tree.estimate_rate(node, worse_index)
    relation = "beats" if _is_significant_majority(estimate) else "is not clearly better than"
    return (
        f"{better_system} {relation} {worse_system}: of {sum(node.counts):,.0f} errors that only one of them makes, "
        f"{worse_system} makes {estimate}, which is {_compute_margin(node):,.0f} more."
    )


def _is_significant_majority(estimate: RateEstimate) -> bool:
    return estimate.low > _EQUAL_SHARE


def _compute_margin(node: Node) -> float:
    return max(node.counts) - min(node.counts)


def _create_finding(
    routed_tree: RoutedTree,
    statistics: BranchStatistics,
    *,
    excess_count: float,
    text: str,
    sibling_rate: float | None = None,
) -> Finding:
    path = routed_tree.path_by_node[statistics.node]
    parent = path[-1].parent
    bits_saved = parent.bits_saved
    if bits_saved <= 0:  # the split shortens the message only together with the splits below it
        bits_saved = sum(node.bits_saved for node in parent.iter_preorder())
    return Finding(
        rule=statistics.rule,
        attributes=list(group_edges_by_attribute(path)),
        node=routed_tree.index_by_node[statistics.node],
        class_name=statistics.class_name,
        errors=statistics.class_count,
        rows=statistics.total_count,
        rate=statistics.estimate.rate,
        low=statistics.estimate.low,
        high=statistics.estimate.high,
        rest=statistics.complement_estimate,
        share=statistics.share,
        excess_errors=excess_count,
        bits_saved=float(bits_saved),
        examples=routed_tree.rank_examples(statistics.node, statistics.class_index, limit=EXAMPLE_COUNT).ids,
        sibling_rate=sibling_rate,
        text=text,
    )
