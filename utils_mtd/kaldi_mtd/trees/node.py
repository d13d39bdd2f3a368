"""A node of a decision tree, and the assignment of rows to its branches."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import IndexArray
from kaldi_mtd.trees.columns import MISSING_CODE, LabelledCodes

RARE_VALUES_LABEL = "(rare values)"
UNKNOWN_BRANCH = -1  # the branch index of a value that did not occur at the node in training


@dataclass(eq=False)
class Node:
    """A leaf, or a test on one attribute with a child per branch. Nodes are compared and hashed by identity.

    Attributes:
        counts: The training count of each class.
        probabilities: The estimated probability of each class.
        attribute: The column tested, or None for a leaf.
        branch_values: For a nominal test, the values of each branch. None among them is the missing value.
        threshold: For a numeric test, numbers up to this take branch 0 and larger ones branch 1.
            If None, all numbers take branch 0.
        missing_branch: For a numeric test, the branch of missing numbers, or None if none occurred in training.
        bits_saved: The message length reduction of this split alone. It is negative if the split is kept only
            for the splits below it.
        children: A node per branch.
    """

    counts: list[float]
    probabilities: list[float]
    attribute: str | None = None
    branch_values: list[list[str | None]] | None = None
    threshold: float | None = None
    missing_branch: int | None = None
    bits_saved: float = 0.0
    children: list[Node] = field(default_factory=list)

    @property
    def is_leaf(self) -> bool:
        return not self.children

    def iter_preorder(self) -> Iterator[Node]:
        """Yield this node and its descendants, each parent before its children."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def assign_numeric_branches(self, numbers: Array) -> IndexArray:
        """Return the branch index of each number, or UNKNOWN_BRANCH."""
        threshold = np.inf if self.threshold is None else self.threshold
        branches = (numbers > threshold).astype(np.intp)
        branches[np.isnan(numbers)] = UNKNOWN_BRANCH if self.missing_branch is None else self.missing_branch
        return branches

    def assign_nominal_branches(self, column: LabelledCodes) -> IndexArray:
        """Return the branch index of each value, or UNKNOWN_BRANCH. Unlisted labels count as rare values."""
        branch_by_label = {label: branch for branch, labels in enumerate(self.branch_values or []) for label in labels}
        default_branch = branch_by_label.get(RARE_VALUES_LABEL, UNKNOWN_BRANCH)
        missing_branch = branch_by_label.get(None, UNKNOWN_BRANCH)
        if len(column.labels) <= len(column.codes):
            branch_by_code = [branch_by_label.get(label, default_branch) for label in column.labels]
            branch_by_code.append(missing_branch)  # MISSING_CODE indexes the last element
            return np.array(branch_by_code)[column.codes]
        # With fewer rows than labels, it is faster to look up only the labels that occur.
        distinct_codes, inverse_indices = np.unique(column.codes, return_inverse=True)
        distinct_branches = [
            missing_branch if code == MISSING_CODE else branch_by_label.get(column.labels[code], default_branch)
            for code in distinct_codes
        ]
        return np.array(distinct_branches)[inverse_indices]
