"""Trees in Graphviz's DOT language: `dot -Tsvg tree.dot > tree.svg`."""

import textwrap
from collections.abc import Sequence

from kaldi_mtd.trees.records import Diagnosis, DiagnosisNode

_MAX_CAPTION_CLASSES = 3
_MAX_SATURATION = 0.7  # black text is still legible on this red
_LABEL_WIDTH = 48


def format_node_statistics(diagnosis: Diagnosis, node: DiagnosisNode) -> str:
    """Return a node's caption: its size, and its error rate or, without an error class, its most frequent classes."""
    total = sum(node.counts)
    fractions = [count / max(total, 1) for count in node.counts]
    if diagnosis.error_class is None:
        class_indices = sorted(range(len(fractions)), key=lambda index: -fractions[index])[:_MAX_CAPTION_CLASSES]
        rates = ", ".join(f"{fractions[index]:.1%} {diagnosis.classes[index]}" for index in class_indices)
    else:
        rates = f"{fractions[diagnosis.error_class]:.1%} wrong"
    return f"{total:,.0f} {diagnosis.unit}, {rates}"


def format_dot_graph(diagnoses: Sequence[Diagnosis]) -> str:
    """Return one graph with a cluster for each tree. A node's saturation is proportional to its error rate."""
    lines = ["digraph trees {", "  rankdir=LR; node [shape=box, style=filled, fontname=Helvetica];"]
    for tree_index, diagnosis in enumerate(diagnoses):
        lines += _format_cluster(diagnosis, tree_index)
    lines.append("}")
    return "\n".join(lines) + "\n"


def _format_cluster(diagnosis: Diagnosis, tree_index: int) -> list[str]:
    lines = [f"  subgraph cluster_{tree_index} {{ label={_quote_label(diagnosis.title)};"]
    for node_index, node in enumerate(diagnosis.nodes):
        node_id = f"n{tree_index}_{node_index}"
        label = _quote_label(node.condition, format_node_statistics(diagnosis, node))
        error_rate = 0.0 if diagnosis.error_class is None else node.probabilities[diagnosis.error_class]
        lines.append(f'    {node_id} [label={label}, fillcolor="0 {_MAX_SATURATION * error_rate:.2f} 1"];')
        lines += [f"    {node_id} -> n{tree_index}_{child_index};" for child_index in node.children]
    lines.append("  }")
    return lines


def _quote_label(*paragraphs: str) -> str:
    """Wrap and escape `paragraphs` as one quoted DOT string."""
    lines = []
    for paragraph in paragraphs:
        lines += textwrap.wrap(paragraph, _LABEL_WIDTH)
    escaped_lines = [line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines]
    return '"' + "\\n".join(escaped_lines) + '"'
