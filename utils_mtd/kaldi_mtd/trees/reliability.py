"""Grouped cross-validation of the tree search, against the baseline of a single leaf."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.dataset import Dataset
from kaldi_mtd.trees.records import ClassifierScore, Reliability
from kaldi_mtd.trees.search import TreeSearch
from kaldi_mtd.trees.tree import Tree

_FOLD_COUNT = 3
_MAX_ROWS_FOR_ALL_FOLDS = 100_000  # a larger table is evaluated on the first fold only
_LOSS_TOLERANCE = 1e-9  # a tree of one leaf has the baseline's loss, up to rounding
_SEED = 0
_NOT_EVALUATED = Reliability(held_out_by=None, text="There are too few rows to hold any out.")


@dataclass(frozen=True, kw_only=True)
class _FoldTotals:
    """Sums over the held-out rows of one fold. `confusion` is indexed by true class and then by predicted class."""

    confusion: FloatArray
    loss: float
    baseline_loss: float
    baseline_correct_count: float


def cross_validate(search: TreeSearch, frame: pd.DataFrame) -> Reliability:
    """Refit the tree with each fold held out. `frame` has the rows of `search.dataset`.

    Folds consist of whole groups of the coarsest grouping that has at least two groups, or else of random rows.
    """
    dataset = search.dataset
    grouping_name, group_indices = _select_grouping(dataset)
    fold_indices = _assign_folds(group_indices)
    fold_count = int(fold_indices.max()) + 1
    if fold_count == 1:
        return _NOT_EVALUATED
    evaluated_fold_count = 1 if dataset.row_count > _MAX_ROWS_FOR_ALL_FOLDS else fold_count
    folds = [_evaluate_fold(search, frame, fold_indices == index) for index in range(evaluated_fold_count)]

    confusion = np.sum([fold.confusion for fold in folds], axis=0)
    trial_count = float(confusion.sum())
    if trial_count == 0:
        return _NOT_EVALUATED
    loss = sum(fold.loss for fold in folds)
    baseline_loss = sum(fold.baseline_loss for fold in folds)
    baseline_correct_count = sum(fold.baseline_correct_count for fold in folds)
    score = ClassifierScore(log_loss=loss / trial_count, accuracy=float(confusion.trace()) / trial_count)
    baseline = ClassifierScore(log_loss=baseline_loss / trial_count, accuracy=baseline_correct_count / trial_count)
    text = (
        f"Held out by {grouping_name} ({evaluated_fold_count} of {fold_count} folds): "
        f"log loss {score.log_loss:.4f} against {baseline.log_loss:.4f} with no tree; "
        f"accuracy {score.accuracy:.1%} against {baseline.accuracy:.1%}."
    )
    return Reliability(
        held_out_by=grouping_name,
        log_loss=score.log_loss,
        accuracy=score.accuracy,
        baseline=baseline,
        beats_baseline=loss < baseline_loss - _LOSS_TOLERANCE,
        confusion=confusion.tolist(),
        text=text,
    )


def _select_grouping(dataset: Dataset) -> tuple[str, IndexArray]:
    """Return the name of the grouping to hold out by, and each row's group index in it."""
    group_counts = {name: int(indices.max()) + 1 for name, indices in dataset.group_indices.items()}
    candidate_names = [name for name, group_count in group_counts.items() if group_count > 1]
    if not candidate_names:
        return "row", np.random.default_rng(_SEED).permutation(dataset.row_count)
    coarsest_name = min(candidate_names, key=lambda name: group_counts[name])
    return coarsest_name, dataset.group_indices[coarsest_name]


def _assign_folds(group_indices: IndexArray) -> IndexArray:
    """Return each row's fold index. Groups are assigned round-robin in descending order of size, to balance folds."""
    groups_by_size = np.argsort(-np.bincount(group_indices), kind="stable")
    size_ranks = groups_by_size.argsort()
    return size_ranks[group_indices] % _FOLD_COUNT


def _evaluate_fold(search: TreeSearch, frame: pd.DataFrame, is_held_out: np.ndarray) -> _FoldTotals:
    dataset = search.dataset
    test_indices = np.flatnonzero(is_held_out)
    root = search.fit(np.flatnonzero(~is_held_out))
    tree = Tree(target="held-out fold", classes=dataset.classes, root=root)
    probabilities = tree.predict_proba(frame.iloc[test_indices])
    confusion = dataset.cross_tabulate(test_indices, probabilities.argmax(axis=1), dataset.class_count)

    loss = 0.0
    for class_index in range(dataset.class_count):
        occurrences = dataset.count_class_occurrences(test_indices, class_index)
        loss -= float(occurrences @ np.log(probabilities[:, class_index]))
    class_counts = confusion.sum(axis=1)
    return _FoldTotals(
        confusion=confusion,
        loss=loss,
        baseline_loss=-float(class_counts @ np.log(root.probabilities)),
        baseline_correct_count=float(class_counts[np.argmax(root.counts)]),
    )
