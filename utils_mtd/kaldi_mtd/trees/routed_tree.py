"""A fitted tree together with the training rows that reach each node, from which a node's statistics follow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.trees.encoding import EncodedTable
from kaldi_mtd.trees.evidence import ExampleRanker, RankedExamples, RateEstimator
from kaldi_mtd.trees.node import Node
from kaldi_mtd.trees.records import RateEstimate
from kaldi_mtd.trees.rules import find_paths, format_rule
from kaldi_mtd.trees.tree import Tree


@dataclass(frozen=True, kw_only=True)
class BranchStatistics:
    """The frequency of one class at one node.

    Attributes:
        rule: The conditions that select the node.
        class_count: The count of the class at the node.
        total_count: The count of all classes at the node.
        estimate: The rate of the class at the node.
        complement_estimate: The rate of the class in all other rows.
        share: The node's fraction of all occurrences of the class.
    """

    node: Node
    class_index: int
    class_name: str
    rule: str
    class_count: float
    total_count: float
    estimate: RateEstimate
    complement_estimate: RateEstimate
    share: float


class RoutedTree:
    """A tree with the rows of its training table routed to its nodes."""

    def __init__(self, tree: Tree, table: EncodedTable, example_column: str | None) -> None:
        """`example_column` identifies the example that a row belongs to. If None, rows are numbered from 1."""
        self.tree = tree
        self.path_by_node = find_paths(tree.root)
        self.index_by_node = {node: index for index, node in enumerate(tree.root.iter_preorder())}
        self._row_indices_by_node = {routed.node: routed.row_indices for routed in tree.route_rows(table.frame)}
        self._rate_estimator = RateEstimator(table.dataset)
        example_ids = pd.Series(table.frame.index + 1) if example_column is None else table.frame[example_column]
        self._example_ranker = ExampleRanker(table.dataset, example_ids)

    def estimate_rate(self, node: Node, class_index: int) -> RateEstimate:
        """Return the rate of a class at `node`."""
        return self._rate_estimator.estimate_rate(self._row_indices_by_node[node], class_index)

    def rank_examples(self, node: Node, class_index: int, *, limit: int) -> RankedExamples:
        """Return the `limit` examples with the most occurrences of a class at `node`."""
        return self._example_ranker.rank_examples(self._row_indices_by_node[node], class_index, limit=limit)

    def measure_branch(self, node: Node, class_index: int) -> BranchStatistics:
        """Return the statistics of a class at `node`, which must not be the root."""
        root = self.tree.root
        complement_indices = np.delete(self._row_indices_by_node[root], self._row_indices_by_node[node])
        return BranchStatistics(
            node=node,
            class_index=class_index,
            class_name=str(self.tree.classes[class_index]),
            rule=format_rule(self.path_by_node[node]),
            class_count=node.counts[class_index],
            total_count=sum(node.counts),
            estimate=self.estimate_rate(node, class_index),
            complement_estimate=self._rate_estimator.estimate_rate(complement_indices, class_index),
            share=node.counts[class_index] / root.counts[class_index],
        )
