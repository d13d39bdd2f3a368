"""Selection of split candidates: a few per leaf from all scored splits, then one from those."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.criteria import compute_likelihood_gain
from kaldi_mtd.trees.frontier import FitContext, OpenLeaf, SplitCandidate, assign_row_branches
from kaldi_mtd.trees.splits import TIE_DECIMALS, BranchMapper, score_splits

_BALANCE_WEIGHT = 3
_BALANCE_EPSILON = 1e-9
_MARGINAL_REDUCTION = 15.0  # nats; a split between groups with less would hardly be accepted on half the rows


@dataclass(slots=True)
class _ShortlistEntry:
    """One split on one attribute for every leaf of a batch. The arrays are indexed by leaf."""

    attribute_index: int
    split_indices: IndexArray
    reductions: FloatArray
    map_codes_to_branches: BranchMapper


def find_candidates(
    context: FitContext, leaves: list[OpenLeaf], *, use_lookahead: list[bool], splits_per_attribute: int
) -> list[list[SplitCandidate]]:
    """Return the candidates of each leaf.

    A leaf that uses lookahead gets the best `splits_per_attribute` splits on every attribute. Any other leaf gets its
    best split, and those between groups that reduce the message length.
    """
    candidates: list[list[SplitCandidate]] = [[] for _ in leaves]
    shortlist = _build_shortlist(
        context, leaves, prefer_balanced=any(use_lookahead), splits_per_attribute=splits_per_attribute
    )
    if not shortlist:
        return candidates

    # By leaf and shortlist entry. After rounding, a tie goes to the first attribute.
    reductions = np.array([entry.reductions for entry in shortlist]).T.round(TIE_DECIMALS)
    is_between_groups = [context.weighting.is_between_groups[entry.attribute_index] for entry in shortlist]
    is_selected = np.array(use_lookahead)[:, None] | ((reductions > 0) & is_between_groups)
    is_selected[np.arange(len(leaves)), reductions.argmax(axis=1)] = True
    is_selected &= reductions > -np.inf

    for leaf_index, entry_index in np.argwhere(is_selected).tolist():
        entry = shortlist[entry_index]
        reduction = reductions.item(leaf_index, entry_index)
        candidate = SplitCandidate(
            attribute_index=entry.attribute_index,
            reduction=reduction,
            lookahead_reduction=reduction,
            map_codes_to_branches=partial(
                entry.map_codes_to_branches, leaf_index, entry.split_indices.item(leaf_index)
            ),
        )
        candidates[leaf_index].append(candidate)
    return candidates


def choose_candidate(context: FitContext, leaf: OpenLeaf, ranked_candidates: list[SplitCandidate]) -> SplitCandidate:
    """Return the first candidate, unless a marginal split between groups must precede it.

    Any other split would divide the evidence for that one among its branches, where it would be rejected.
    """
    best = ranked_candidates[0]
    is_between_groups = context.weighting.is_between_groups
    between_groups = [candidate for candidate in ranked_candidates if is_between_groups[candidate.attribute_index]]
    if not between_groups or not context.group_values:
        return best
    marginal = max(between_groups, key=lambda candidate: candidate.reduction)
    if marginal is best or not 0 < marginal.reduction < _MARGINAL_REDUCTION:
        return best

    joint_branches = 2 * assign_row_branches(context, leaf, best) + assign_row_branches(context, leaf, marginal)
    weights = context.weighting.compute_weights(leaf.excess_design_effects, marginal.attribute_index)
    joint_counts = context.dataset.cross_tabulate(leaf.row_indices, joint_branches, 4, weights=weights)
    joint_counts = joint_counts.reshape(-1, 2, 2)  # by class, branch of `best` and branch of `marginal`
    unconditional_gain = compute_likelihood_gain(joint_counts.sum(axis=1))
    gain_explained_by_best = unconditional_gain - compute_likelihood_gain(joint_counts)
    return marginal if marginal.reduction > gain_explained_by_best else best


def _build_shortlist(
    context: FitContext, leaves: list[OpenLeaf], *, prefer_balanced: bool, splits_per_attribute: int
) -> list[_ShortlistEntry]:
    """Return the best splits on each attribute, with the between-group penalty subtracted from their reductions."""
    scored_attributes = score_splits(
        context.dataset,
        np.stack([leaf.histogram for leaf in leaves], axis=1),
        sibling_counts=np.array([leaf.sibling_count for leaf in leaves], dtype=float),
        code=context.code,
        group_values=context.group_values,
    )
    leaf_indices = np.arange(len(leaves))
    shortlist = []
    for splits in scored_attributes:
        reductions = splits.reductions - context.weighting.between_group_penalties[splits.attribute_index]
        scores = _add_balance_scores(reductions, splits.left_fractions) if prefer_balanced else reductions
        for split_indices in _find_best_splits(scores, splits_per_attribute):
            entry = _ShortlistEntry(
                attribute_index=splits.attribute_index,
                split_indices=split_indices,
                reductions=reductions[leaf_indices, split_indices],
                map_codes_to_branches=splits.map_codes_to_branches,
            )
            shortlist.append(entry)
    return shortlist


def _add_balance_scores(reductions: FloatArray, left_fractions: FloatArray) -> FloatArray:
    """In leaves where no split has a positive reduction, favour balanced splits: lookahead finds most below those."""
    balance = np.log(left_fractions * (1 - left_fractions) + _BALANCE_EPSILON)
    has_no_improvement = reductions.max(axis=1, keepdims=True) <= 0
    return np.where(has_no_improvement, reductions + _BALANCE_WEIGHT * balance, reductions)


def _find_best_splits(scores: FloatArray, count: int) -> list[IndexArray]:
    """Return the index of each leaf's best split, then of its second best, and so on up to `count`."""
    if count == 1:
        return [scores.argmax(axis=1)]
    return list(np.argsort(-scores, axis=1, kind="stable")[:, :count].T)
