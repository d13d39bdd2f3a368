"""The search for the tree with the shortest message: grow with lookahead, then prune."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.trees.arrays import IndexArray
from kaldi_mtd.trees.branches import create_leaf_node, split_node
from kaldi_mtd.trees.candidates import choose_candidate
from kaldi_mtd.trees.clustering import ClusterWeighting, compute_attribute_correlations
from kaldi_mtd.trees.criteria import Criterion, MdlCode, MmlCode
from kaldi_mtd.trees.dataset import Dataset
from kaldi_mtd.trees.encoding import encode_table
from kaldi_mtd.trees.frontier import (
    ROOT_SIBLING_COUNT,
    FitContext,
    OpenLeaf,
    SplitCandidate,
    create_open_leaf,
    is_impure,
)
from kaldi_mtd.trees.lookahead import CandidateRanker, compute_search_budget
from kaldi_mtd.trees.node import Node
from kaldi_mtd.trees.pruning import prune_tree
from kaldi_mtd.trees.tree import Tree


def fit_tree(
    frame: pd.DataFrame,
    target: str,
    *,
    groups: Sequence[str] = (),
    out_of: str | None = None,
    attributes: Sequence[str] | None = None,
    criterion: Criterion | str = "mml",
    group_values: bool = True,
) -> Tree:
    """Fit a minimum message length decision tree.

    Args:
        frame: The table. Rows without a target are ignored.
        target: The column to predict: classes or, with `out_of`, error counts or rates.
        groups: The columns that identify correlated rows, such as the utterance and the speaker.
        out_of: The column with the number of words or phones in each row. The classes are then "correct" and "error".
        attributes: The columns to split on. The default is all except `target` and `groups`.
        criterion: "mml", or "mdl" for equation 9 of Cernak and Darjaa.
        group_values: If True, a nominal split partitions the values into two subsets. If False, it has a branch per
            value, as in Cernak and Darjaa's figure.

    Raises:
        InputError: If a column is absent or unsuitable for its role, or `criterion` is unknown.
    """
    group_names = [groups] if isinstance(groups, str) else groups
    table = encode_table(frame, target, groups=group_names, out_of=out_of, attributes=attributes)
    search = TreeSearch(table.dataset, criterion=criterion, group_values=group_values)
    root = search.fit(np.arange(table.dataset.row_count))
    return Tree(target=target, classes=table.dataset.classes, root=root, notes=table.notes)


@dataclass(frozen=True, slots=True)
class _PendingNode:
    """A node that has not been considered for splitting yet."""

    node: Node
    leaf: OpenLeaf
    non_improving_count: int  # of consecutive splits directly above it that did not shorten the message


class TreeSearch:
    """Fits trees on subsets of the rows of one dataset. See `fit_tree` for the parameters."""

    def __init__(
        self, dataset: Dataset, *, criterion: Criterion | str = Criterion.MML, group_values: bool = True
    ) -> None:
        if criterion not in Criterion:
            raise InputError(f"criterion must be {' or '.join(Criterion)}, got '{criterion}'")
        self.dataset = dataset
        self._criterion = Criterion(criterion)
        self._group_values = group_values
        self._attribute_correlations = compute_attribute_correlations(dataset)
        self._budget = compute_search_budget(dataset)

    def fit(self, row_indices: IndexArray) -> Node:
        """Return the root of the pruned tree for these rows."""
        class_counts = self.dataset.count_classes(row_indices)
        root = create_leaf_node(class_counts)
        if not self.dataset.attributes or not is_impure(class_counts):
            return root
        context = FitContext(
            dataset=self.dataset,
            weighting=ClusterWeighting(self.dataset, self._attribute_correlations, row_indices),
            code=MmlCode() if self._criterion is Criterion.MML else MdlCode(class_counts.sum(), len(class_counts)),
            group_values=self._group_values,
        )
        ranker = CandidateRanker(context, self._budget, training_row_count=len(row_indices))

        # Leaves are scored in batches to amortise NumPy's call overhead. A stack keeps few histograms in memory.
        root_leaf = create_open_leaf(context, row_indices, class_counts=class_counts, sibling_count=ROOT_SIBLING_COUNT)
        stack = [_PendingNode(root, root_leaf, non_improving_count=0)]
        del root_leaf  # so that its arrays are freed once it is split
        while stack:
            batch = stack[-self._budget.batch_size :]
            del stack[-self._budget.batch_size :]
            rankings = ranker.rank_candidates([pending.leaf for pending in batch], self._budget.lookahead_depth)
            for pending, candidates in zip(batch, rankings, strict=True):
                stack.extend(self._expand_node(context, pending, candidates))
        return prune_tree(root, context.code)

    def _expand_node(
        self, context: FitContext, pending: _PendingNode, ranked_candidates: list[SplitCandidate]
    ) -> list[_PendingNode]:
        """Split the node unless growth stops there, and return its impure children."""
        if not ranked_candidates:
            return []
        is_improving = ranked_candidates[0].lookahead_reduction > 0
        non_improving_count = 0 if is_improving else pending.non_improving_count + 1
        if non_improving_count > self._budget.max_non_improving_splits:
            return []
        candidate = choose_candidate(context, pending.leaf, ranked_candidates)
        open_leaves = split_node(context, pending.node, leaf=pending.leaf, candidate=candidate)
        return [_PendingNode(child, leaf, non_improving_count) for child, leaf in open_leaves.items()]
