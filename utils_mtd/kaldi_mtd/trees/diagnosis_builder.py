"""Fit a tree to a table and assemble its `Diagnosis`: findings, reliability, examples and summary."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from kaldi_mtd.trees.criteria import Criterion
from kaldi_mtd.trees.encoding import encode_table
from kaldi_mtd.trees.findings import EXAMPLE_COUNT, describe_comparison, find_causes, find_system_differences
from kaldi_mtd.trees.naming import infer_error_class
from kaldi_mtd.trees.records import DIAGNOSIS_VERSION, Diagnosis, DiagnosisNode, Finding, Reliability
from kaldi_mtd.trees.reliability import cross_validate
from kaldi_mtd.trees.routed_tree import RoutedTree
from kaldi_mtd.trees.rules import format_rule
from kaldi_mtd.trees.search import TreeSearch
from kaldi_mtd.trees.serialization import StoredNode
from kaldi_mtd.trees.tree import Tree

# These two bound the size of the JSON file and of the page.
_MAX_UTTERANCES_PER_LEAF = 1000
_UTTERANCE_BUDGET_PER_TREE = 20_000


class DiagnosisSpec(msgspec.Struct, frozen=True, kw_only=True):
    """What to explain in a table, and how.

    Attributes:
        target: The column to explain.
        attributes: The columns that the tree may split on.
        title: A heading for the diagnosis.
        unit: The plural noun for what is counted.
        groups: The columns within whose values rows are dependent.
        out_of: The column of lengths, if `target` holds error counts or error rates.
        example_column: The column whose values are listed as examples. If None, row numbers are listed.
        is_comparison: Whether each row is an error that only one of two systems makes, and `target` is that system.
        criterion: The code length that the search minimises.
        group_values: Whether a nominal split may put several values in one branch.
    """

    target: str
    attributes: Sequence[str]
    title: str
    unit: str
    groups: Sequence[str] = ()
    out_of: str | None = None
    example_column: str | None = None
    is_comparison: bool = False
    criterion: Criterion | str = Criterion.MML
    group_values: bool = True


def build_diagnosis(frame: pd.DataFrame, spec: DiagnosisSpec) -> Diagnosis:
    """Fit the tree that `spec` describes to `frame`, and evaluate it."""
    table = encode_table(frame, spec.target, groups=spec.groups, out_of=spec.out_of, attributes=spec.attributes)
    dataset = table.dataset
    search = TreeSearch(dataset, criterion=spec.criterion, group_values=spec.group_values)
    tree = Tree(spec.target, dataset.classes, search.fit(np.arange(dataset.row_count)), table.notes)
    routed_tree = RoutedTree(tree, table, spec.example_column)
    reliability = cross_validate(search, table.frame)

    if spec.is_comparison:
        error_class = None
        findings = find_system_differences(routed_tree)
        summary = _summarize_comparison(routed_tree, findings, reliability)
    else:
        error_class = infer_error_class(spec.target, tree.classes)
        findings = find_causes(routed_tree, error_class, spec.unit)
        summary = _summarize_findings(findings, reliability)

    stored_tree = tree.to_stored()
    return Diagnosis(
        version=DIAGNOSIS_VERSION,
        target=spec.target,
        classes=list(stored_tree.classes),
        n_leaves=stored_tree.n_leaves,
        bits_saved=stored_tree.bits_saved,
        notes=list(table.notes),
        nodes=_annotate_nodes(stored_tree.nodes, routed_tree, error_class),
        title=spec.title,
        unit=spec.unit,
        error_class=error_class,
        attributes=sorted(tree.attributes),
        candidate_attributes=[attribute.name for attribute in dataset.attributes],
        groups=list(spec.groups),
        summary=summary,
        findings=findings,
        reliability=reliability,
    )


def _annotate_nodes(
    stored_nodes: Sequence[StoredNode], routed_tree: RoutedTree, error_class: int | None
) -> list[DiagnosisNode]:
    """Add its condition to each stored node, and its utterances to each leaf."""
    tree = routed_tree.tree
    utterance_limit = min(_MAX_UTTERANCES_PER_LEAF, EXAMPLE_COUNT + _UTTERANCE_BUDGET_PER_TREE // tree.n_leaves)
    records = []
    for node, stored_node in zip(tree.root.iter_preorder(), stored_nodes, strict=True):
        condition = format_rule(routed_tree.path_by_node[node][-1:])
        record = DiagnosisNode(**msgspec.structs.asdict(stored_node), condition=condition)
        if node.is_leaf:
            class_index = int(np.argmax(node.counts)) if error_class is None else error_class
            ranked = routed_tree.rank_examples(node, class_index, limit=utterance_limit)
            record = msgspec.structs.replace(
                record, examples=ranked.ids[:EXAMPLE_COUNT], utterances=ranked.ids, n_utterances=ranked.total_count
            )
        records.append(record)
    return records


def _summarize_findings(findings: Sequence[Finding], reliability: Reliability) -> str:
    if not findings:
        return "No cause found: no attribute explains enough to reduce the message length."
    if reliability.beats_baseline:
        return findings[0].text
    return f"Unconfirmed, since the tree does no better than none on held-out data: {findings[0].text}"


def _summarize_comparison(routed_tree: RoutedTree, findings: Sequence[Finding], reliability: Reliability) -> str:
    tree = routed_tree.tree
    if len(tree.classes) == 1:
        error_count = sum(tree.root.counts)
        return f"Overall, {tree.classes[0]} makes all {error_count:,.0f} of the errors that only one of them makes."
    return f"Overall, {describe_comparison(routed_tree, tree.root)} {_summarize_findings(findings, reliability)}"
