"""The confusion section of a set's page: the matrix of the most frequent tokens, and a tree for each condition."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.diagnosis.records import ConfusionMatrix, ConfusionView, View, read_confusion_view
from kaldi_mtd.report.files import get_tree_path
from kaldi_mtd.report.plots import plot_confusion_matrix
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.trees.records import Diagnosis

MAX_TOKENS = 60
MAX_TREE_NODES = 8000  # of all conditions together


@dataclass(frozen=True, kw_only=True)
class TruncatedMatrix:
    """The most frequent reference tokens of a confusion matrix. The last label stands for no token."""

    labels: list[str]
    counts: Array
    row_fractions: Array  # of the row's total before truncation
    omitted_count: int


@dataclass(frozen=True, kw_only=True)
class ConfusionSection:
    view: ConfusionView
    matrix: TruncatedMatrix | None
    trees: dict[str, Diagnosis]  # by element id; those of `view.conditions` that fit


def build_confusion_section(result: SetResult, plot_directory: Path) -> ConfusionSection | None:
    """Return the section, and write its figure into `plot_directory`. None if stage 6 wrote no confusions."""
    path = get_tree_path(result, View.CONFUSION)
    if not result.has_stage(Stage.DIAGNOSE) or not path.is_file():
        return None
    view = read_confusion_view(path)
    matrix = None
    if view.matrix is not None:
        matrix = truncate_matrix(view.matrix)
        plot_confusion_matrix(plot_directory / "confusions", view.title, matrix.labels[:-1], matrix.row_fractions)
    node_counts = accumulate(len(diagnosis.nodes) for diagnosis in view.conditions)
    trees = {
        f"confusion-{index}": view.conditions[index]
        for index, node_count in enumerate(node_counts)
        if node_count <= MAX_TREE_NODES
    }
    return ConfusionSection(view=view, matrix=matrix, trees=trees)


def truncate_matrix(matrix: ConfusionMatrix) -> TruncatedMatrix:
    """Keep the `MAX_TOKENS` most frequent reference tokens, in their order, and the insertions and deletions."""
    counts = np.array(matrix.counts)
    row_totals = counts.sum(axis=1)
    row_fractions = counts / row_totals.clip(min=1)[:, np.newaxis]
    gap_index = len(matrix.labels) - 1
    frequent_indices = np.argsort(-row_totals[:gap_index], kind="stable")[:MAX_TOKENS].tolist()
    kept_indices: list[int] = [*sorted(frequent_indices), gap_index]
    kept_cells = np.ix_(kept_indices, kept_indices)
    return TruncatedMatrix(
        labels=[matrix.labels[index] for index in kept_indices],
        counts=counts[kept_cells],
        row_fractions=row_fractions[kept_cells],
        omitted_count=len(matrix.labels) - len(kept_indices),
    )
