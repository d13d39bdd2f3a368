"""Diagnoses as text, and the three files (.txt, .dot and .json) in which each is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kaldi_mtd.diagnosis.records import ConfusionView, View
from kaldi_mtd.io.files import write_json, write_text
from kaldi_mtd.report.tree_dot import format_dot_graph, format_node_statistics
from kaldi_mtd.trees.records import ClassLabel, Diagnosis, DiagnosisNode, Finding

_EXTENSIONS = ("txt", "dot", "json")
_INDENT = "|   "
_CORRECT_CLASS = 1  # the confusion view's target C is 1 where the hypothesis equals the reference


def list_diagnosis_files(stem: Path) -> list[Path]:
    """Return the paths that `write_diagnosis` writes for `stem`."""
    return [Path(f"{stem}.{extension}") for extension in _EXTENSIONS]


def list_view_files(prefix: Path, views: Sequence[str] = tuple(View)) -> list[Path]:
    """Return the paths that `write_diagnoses` writes for these `views`."""
    paths = []
    for view in views:
        paths += list_diagnosis_files(Path(f"{prefix}_{view}"))
    return paths


def write_diagnoses(diagnoses: Sequence[Diagnosis | ConfusionView], prefix: Path) -> list[Path]:
    """Write each diagnosis to `<prefix>_<view>.{txt,dot,json}`, and return the paths. No other file is touched."""
    paths = []
    for diagnosis in diagnoses:
        paths += write_diagnosis(diagnosis, Path(f"{prefix}_{diagnosis.view}"))
    return paths


def write_diagnosis(diagnosis: Diagnosis | ConfusionView, stem: Path) -> list[Path]:
    """Write `<stem>.{txt,dot,json}`, and return the paths."""
    text_path, dot_path, json_path = list_diagnosis_files(stem)
    if isinstance(diagnosis, ConfusionView):
        write_text(text_path, format_confusion_view(diagnosis))
        write_text(dot_path, format_dot_graph(diagnosis.conditions))
    else:
        write_text(text_path, format_diagnosis(diagnosis))
        write_text(dot_path, format_dot_graph([diagnosis]))
    write_json(json_path, msgspec.to_builtins(diagnosis))
    return [text_path, dot_path, json_path]


def format_diagnosis(diagnosis: Diagnosis) -> str:
    """Return the text of a tree.txt: summary, findings, tree, reliability and notes."""
    sections = [
        [diagnosis.title, format_node_statistics(diagnosis, diagnosis.nodes[0])],
        [diagnosis.summary],
        _format_findings(diagnosis.findings),
        _format_tree(diagnosis),
        _format_reliability(diagnosis),
        [
            f"Attributes considered: {', '.join(diagnosis.candidate_attributes) or 'none'}.",
            f"Rows taken as dependent within: {', '.join(diagnosis.groups) or 'nothing'}.",
            *diagnosis.notes,
        ],
    ]
    return _join_sections(sections)


def format_confusion_view(view: ConfusionView) -> str:
    """Return the text of a tree_confusion.txt: a tree for each condition, then the confusion matrix."""
    sections = [[view.title, view.summary, *view.notes]]
    for diagnosis in view.conditions:
        sections.append([f"Condition {diagnosis.title}", diagnosis.reliability.text, *format_confusion_tree(diagnosis)])
    if view.matrix is not None:
        matrix_lines = _format_matrix("spoken \\ recognised", view.matrix.labels, view.matrix.counts)
        sections.append(["Confusion matrix, all conditions", *matrix_lines])
    return _join_sections(sections)


def format_confusion_tree(diagnosis: Diagnosis) -> list[str]:
    """Return the lines of one condition's tree, laid out as in Cernak and Darjaa's Figure 1."""
    root = diagnosis.nodes[0]
    if not root.children:
        return [f"No cause found: {_format_confusion_leaf(diagnosis, root)}"]
    lines = []
    for branch in _iterate_branches(diagnosis.nodes):
        line = f"{_INDENT * branch.depth}{branch.format_equality_test()}:"
        if not branch.node.children:
            line += f" {_format_confusion_leaf(diagnosis, branch.node)}"
        lines.append(line)
    return lines


def _format_confusion_leaf(diagnosis: Diagnosis, leaf: DiagnosisNode) -> str:
    """Return "P(C=1) P(C=0) C", with each probability estimated as (n + 1/2) / (N + 1)."""
    count_by_class = dict(zip(diagnosis.classes, leaf.counts, strict=True))
    correct_probability = (count_by_class.get(_CORRECT_CLASS, 0) + 0.5) / (sum(leaf.counts) + 1)
    predicted_class = int(correct_probability > 0.5)
    return f"{correct_probability:.4g} {1 - correct_probability:.4g} {predicted_class}"


@dataclass(frozen=True)
class _Branch:
    """A node other than the root. It is child number `index` of `parent`; the root's children have `depth` 0."""

    node: DiagnosisNode
    parent: DiagnosisNode
    index: int
    depth: int

    def format_equality_test(self) -> str:
        """Return "attribute = value" for a split that has a branch for each value."""
        if self.parent.values is None:
            return self.node.condition
        return f"{self.parent.attribute} = {self.parent.values[self.index][0]}"


def _iterate_branches(nodes: Sequence[DiagnosisNode]) -> Iterator[_Branch]:
    """Yield a branch for every node but the root. `nodes` is in pre-order, and so is the result."""
    branch_by_node_index: dict[int, _Branch] = {}
    for node_index, node in enumerate(nodes):
        child_depth = 0
        if node_index > 0:
            branch = branch_by_node_index[node_index]
            child_depth = branch.depth + 1
            yield branch
        for index, child_index in enumerate(node.children):
            branch_by_node_index[child_index] = _Branch(nodes[child_index], node, index=index, depth=child_depth)


def _format_findings(findings: Sequence[Finding]) -> list[str]:
    if not findings:
        return []
    lines = ["Findings, by the errors that they account for; [low, high] is a 95% interval"]
    for rank, finding in enumerate(findings, start=1):
        lines.append(f"{rank:2}. {finding.text}")
        lines.append(f"    {finding.bits_saved:,.1f} bits saved. Examples: {', '.join(finding.examples)}")
    return lines


def _format_tree(diagnosis: Diagnosis) -> list[str]:
    lines = [f"Tree: {diagnosis.n_leaves} leaves, {diagnosis.bits_saved:,.0f} bits shorter than no tree"]
    for branch in _iterate_branches(diagnosis.nodes):
        statistics = format_node_statistics(diagnosis, branch.node)
        lines.append(f"{_INDENT * branch.depth}{branch.node.condition}: {statistics}")
    return lines


def _format_reliability(diagnosis: Diagnosis) -> list[str]:
    lines = ["Reliability", diagnosis.reliability.text]
    if diagnosis.reliability.confusion is not None:
        lines += _format_matrix("true \\ predicted", diagnosis.classes, diagnosis.reliability.confusion)
    return lines


def _format_matrix(corner_label: str, labels: Sequence[ClassLabel], counts: Sequence[Sequence[float]]) -> list[str]:
    """Return a square table of right-aligned counts, with "." for zero."""
    rows = [[corner_label, *map(str, labels)]]
    for label, row_counts in zip(labels, counts, strict=True):
        cells = [f"{count:.0f}" if count else "." for count in row_counts]
        rows.append([str(label), *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [" ".join(map(str.rjust, row, widths, strict=True)) for row in rows]


def _join_sections(sections: Sequence[Sequence[str]]) -> str:
    """Join the non-empty sections, with a blank line between each two."""
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
