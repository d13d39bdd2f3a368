"""The MML and MDL criteria: code lengths, in nats, of a tree and of the classes given the tree.

Arrays of counts have the classes on their first axis.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import StrEnum
from typing import override

import numpy as np
from scipy.special import gammaln, xlogy

from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.codes import compute_refined_cut_lengths

NATS_PER_BIT = math.log(2)
_PRIOR_COUNT = 0.5  # per class: Jeffreys' Dirichlet prior


class Criterion(StrEnum):
    """The length that the search minimises."""

    MML = "mml"
    MDL = "mdl"


class TreeCode(ABC):
    """The code lengths that define a criterion."""

    @abstractmethod
    def compute_leaf_length(self, counts: FloatArray) -> FloatArray:
        """Return the code length of the classes in a leaf."""

    @abstractmethod
    def compute_split_cost(
        self,
        *,
        sibling_counts: FloatArray,
        attribute_counts: IndexArray,
        branch_counts: IndexArray | int,
        parameter_lengths: FloatArray,
    ) -> FloatArray:
        """Return the increase in the tree's code length when a leaf becomes a split. The arguments are broadcast.

        Args:
            sibling_counts: The number of children of the leaf's parent.
            attribute_counts: The number of attributes that vary in the leaf.
            branch_counts: The number of branches of the split.
            parameter_lengths: The code length of its cut or partition; infinite if the split is impossible.
        """

    @abstractmethod
    def compute_refinement_cost(self, cut_count: int) -> FloatArray:
        """Return the cost of moving a cut to each of `cut_count` positions inside its bins."""

    def compute_binary_split_length(self, left_counts: FloatArray, total_counts: FloatArray) -> FloatArray:
        """Return the code length of the classes in both leaves of a binary split."""
        # Weighted counts can fall below 0 by rounding.
        left_length = self.compute_leaf_length(np.maximum(left_counts, 0))
        right_length = self.compute_leaf_length(np.maximum(total_counts - left_counts, 0))
        return left_length + right_length


class MmlCode(TreeCode):
    """Wallace and Patrick's code."""

    @override
    def compute_leaf_length(self, counts: FloatArray) -> FloatArray:
        """Return the negative log of the Dirichlet-multinomial marginal likelihood."""
        class_count = len(counts)
        prior_total = class_count * _PRIOR_COUNT
        log_normalizer = class_count * math.lgamma(_PRIOR_COUNT) - math.lgamma(prior_total)
        log_denominator = gammaln(counts.sum(axis=0) + prior_total)
        log_numerator = gammaln(counts + _PRIOR_COUNT).sum(axis=0)
        return np.asarray(log_denominator - log_numerator + log_normalizer)

    @override
    def compute_split_cost(
        self,
        *,
        sibling_counts: FloatArray,
        attribute_counts: IndexArray,
        branch_counts: IndexArray | int,
        parameter_lengths: FloatArray,
    ) -> FloatArray:
        """Each of b siblings is a split with probability 1/b, and the attributes are equally probable."""
        node_length = np.log((sibling_counts - 1) * attribute_counts)
        children_length = -branch_counts * np.log1p(-1 / branch_counts)
        return np.asarray(node_length + children_length + parameter_lengths)

    @override
    def compute_refinement_cost(self, cut_count: int) -> FloatArray:
        return compute_refined_cut_lengths(cut_count)


@dataclass(frozen=True)
class MdlCode(TreeCode):
    """Equation 9 of Cernak and Darjaa: the maximum likelihood, with a penalty on the number of parameters."""

    trial_count: float
    class_count: int

    @override
    def compute_leaf_length(self, counts: FloatArray) -> FloatArray:
        return compute_negative_log_likelihood(counts)

    @override
    def compute_split_cost(
        self,
        *,
        sibling_counts: FloatArray,
        attribute_counts: IndexArray,
        branch_counts: IndexArray | int,
        parameter_lengths: FloatArray,
    ) -> FloatArray:
        """Only the term that is linear in the parameter count. Pruning adds `compute_size_penalty`."""
        parameter_counts = 1 + (branch_counts - 1) * (self.class_count - 1)
        cost = parameter_counts * math.log(self.trial_count) / 2
        return np.where(np.isinf(parameter_lengths), np.inf, cost)

    @override
    def compute_refinement_cost(self, cut_count: int) -> FloatArray:
        return np.zeros(cut_count)

    def compute_size_penalty(self, parameter_count: float) -> float:
        """Return the last term of the equation, which is not a sum over nodes."""
        return (parameter_count / 2 + 1) * math.log(parameter_count + 2)


def estimate_probabilities(counts: FloatArray) -> FloatArray:
    """Return the posterior mean of the class probabilities."""
    return np.asarray((counts + _PRIOR_COUNT) / (counts.sum(axis=0) + len(counts) * _PRIOR_COUNT))


def compute_negative_log_likelihood(counts: FloatArray) -> FloatArray:
    """Return the code length of the classes under their maximum likelihood probabilities."""
    total = counts.sum(axis=0)
    return np.asarray(xlogy(total, total) - xlogy(counts, counts).sum(axis=0))


def compute_likelihood_gain(counts: FloatArray) -> float:
    """Return the increase in maximum log likelihood from a split. The last axis of `counts` is the branch."""
    unsplit_length = compute_negative_log_likelihood(counts.sum(axis=-1)).sum()
    split_length = compute_negative_log_likelihood(counts).sum()
    return float(unsplit_length - split_length)
