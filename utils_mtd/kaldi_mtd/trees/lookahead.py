"""Ranking of split candidates by their message length reduction, including that of the splits below them."""

import math
from dataclasses import dataclass

from kaldi_mtd.trees.candidates import find_candidates
from kaldi_mtd.trees.dataset import Dataset
from kaldi_mtd.trees.frontier import (
    FitContext,
    OpenLeaf,
    SplitCandidate,
    assign_row_branches,
    is_impure,
    partition_leaf,
    subsample_leaf,
)

_BATCH_HISTOGRAM_SIZE = 1 << 19  # histogram elements scored at once
_LOOKAHEAD_SAMPLE_SIZE = 1 << 16  # rows; lookahead subsamples a table with at least twice as many
_MAX_LOOKAHEAD_CANDIDATES = 40  # per leaf, so that time is not quadratic in the number of attributes
_MIN_LOOKAHEAD_ROW_FRACTION = 1 / 8  # of the training rows, for a leaf of a large table
_RANKING_DECIMALS = 6

# A table is small if one level of lookahead on every attribute takes fewer operations than this.
_SMALL_TABLE_OPERATION_COUNT = 1e7
_OPERATIONS_PER_HISTOGRAM_ELEMENT = 500  # the cost of scoring one, relative to that of counting one value
_SMALL_TABLE_MAX_NON_IMPROVING_SPLITS = 2

# A tiny table is searched almost exhaustively.
_TINY_TABLE_VALUE_COMBINATIONS = 32
_TINY_TABLE_ROW_COUNT = 1000
_TINY_TABLE_LOOKAHEAD_DEPTH = 3
_TINY_TABLE_SPLITS_PER_ATTRIBUTE = 3


@dataclass(frozen=True)
class SearchBudget:
    """Limits on the search, derived from the size of the dataset.

    Attributes:
        batch_size: The number of leaves scored at once.
        always_look_ahead: If False, lookahead is used only in large leaves that have no improving split.
        lookahead_depth: The number of levels of splits tried below a candidate.
        splits_per_attribute: The number of candidates per attribute.
        max_non_improving_splits: The number of consecutive splits on a path that need not shorten the message.
    """

    batch_size: int
    always_look_ahead: bool
    lookahead_depth: int
    splits_per_attribute: int
    max_non_improving_splits: int


def compute_search_budget(dataset: Dataset) -> SearchBudget:
    """Return larger limits for smaller datasets."""
    attribute_count = len(dataset.attributes)
    histogram_size = dataset.cell_count * dataset.class_count
    operations_per_split = dataset.row_count * attribute_count + _OPERATIONS_PER_HISTOGRAM_ELEMENT * histogram_size
    operation_count = attribute_count * operations_per_split
    is_small = operation_count < _SMALL_TABLE_OPERATION_COUNT and dataset.row_count < _LOOKAHEAD_SAMPLE_SIZE
    combination_count = math.prod(attribute.value_count for attribute in dataset.attributes)
    is_tiny = combination_count <= _TINY_TABLE_VALUE_COMBINATIONS and dataset.row_count < _TINY_TABLE_ROW_COUNT
    return SearchBudget(
        batch_size=max(1, _BATCH_HISTOGRAM_SIZE // max(1, histogram_size)),
        always_look_ahead=is_small,
        lookahead_depth=_TINY_TABLE_LOOKAHEAD_DEPTH if is_tiny else 1,
        splits_per_attribute=_TINY_TABLE_SPLITS_PER_ATTRIBUTE if is_tiny else 1,
        max_non_improving_splits=_SMALL_TABLE_MAX_NON_IMPROVING_SPLITS if is_small else 0,
    )


@dataclass(slots=True)
class _TentativeChild:
    """A leaf that would result from applying `candidate`."""

    candidate: SplitCandidate
    leaf: OpenLeaf


@dataclass(frozen=True)
class CandidateRanker:
    """Ranks the splits of the open leaves of a tree that is fitted on `training_row_count` rows."""

    context: FitContext
    budget: SearchBudget
    training_row_count: int

    def rank_candidates(self, leaves: list[OpenLeaf], depth: int) -> list[list[SplitCandidate]]:
        """Return the candidates of each leaf, best first, looking ahead by up to `depth` levels."""
        use_lookahead = [depth > 0 and self._is_eligible_for_lookahead(leaf) for leaf in leaves]
        candidates_by_leaf = find_candidates(
            self.context, leaves, use_lookahead=use_lookahead, splits_per_attribute=self.budget.splits_per_attribute
        )
        lookahead_leaves = [
            (leaf, candidates)
            for leaf, candidates, is_eligible in zip(leaves, candidates_by_leaf, use_lookahead, strict=True)
            if is_eligible and self._needs_lookahead(candidates)
        ]
        self._look_ahead(lookahead_leaves, depth)
        return [self._sort_admissible_candidates(candidates) for candidates in candidates_by_leaf]

    def _is_eligible_for_lookahead(self, leaf: OpenLeaf) -> bool:
        min_row_count = _MIN_LOOKAHEAD_ROW_FRACTION * self.training_row_count
        return self.budget.always_look_ahead or len(leaf.row_indices) >= min_row_count

    def _needs_lookahead(self, candidates: list[SplitCandidate]) -> bool:
        return self.budget.always_look_ahead or all(candidate.reduction <= 0 for candidate in candidates)

    def _look_ahead(self, leaves: list[tuple[OpenLeaf, list[SplitCandidate]]], depth: int) -> None:
        """Apply the best candidates of each leaf tentatively, and update their `lookahead_reduction`."""
        stride = self.training_row_count // _LOOKAHEAD_SAMPLE_SIZE
        batch: list[_TentativeChild] = []
        for leaf, candidates in leaves:
            sample = subsample_leaf(self.context, leaf, stride) if stride > 1 else leaf
            best_candidates = sorted(candidates, key=lambda candidate: -candidate.reduction)
            for candidate in best_candidates[:_MAX_LOOKAHEAD_CANDIDATES]:
                children = partition_leaf(self.context, sample, assign_row_branches(self.context, sample, candidate))
                batch.extend(_TentativeChild(candidate, child) for child in children if is_impure(child.class_counts))
                if len(batch) >= self.budget.batch_size:
                    self._add_child_reductions(batch, depth - 1)
                    batch = []
        if batch:
            self._add_child_reductions(batch, depth - 1)

    def _add_child_reductions(self, children: list[_TentativeChild], depth: int) -> None:
        """Add the best reduction of each child to the candidate that produced it."""
        is_between_groups = self.context.weighting.is_between_groups
        rankings = self.rank_candidates([child.leaf for child in children], depth)
        for child, ranking in zip(children, rankings, strict=True):
            if not ranking:
                continue
            parent_split = child.candidate
            child_split = ranking[0]
            # Even a random split between groups isolates within-group effects that are specific to a few groups.
            # Those are no evidence for the split, unless it reduces the message length by itself.
            is_spurious = (
                parent_split.reduction <= 0
                and is_between_groups[parent_split.attribute_index]
                and not is_between_groups[child_split.attribute_index]
            )
            if not is_spurious:
                parent_split.lookahead_reduction += max(child_split.lookahead_reduction, 0)

    def _sort_admissible_candidates(self, candidates: list[SplitCandidate]) -> list[SplitCandidate]:
        """Sort candidates, best first, without the splits between groups that do not reduce the message length."""
        is_between_groups = self.context.weighting.is_between_groups
        admissible = [
            candidate
            for candidate in candidates
            if candidate.lookahead_reduction > 0 or not is_between_groups[candidate.attribute_index]
        ]
        if len(admissible) > 1:
            admissible.sort(key=_compute_sort_key)
        return admissible


def _compute_sort_key(candidate: SplitCandidate) -> tuple[float, float]:
    """Splits that lead to the same subtree in a different order tie; the larger immediate reduction goes first."""
    return -round(candidate.lookahead_reduction, _RANKING_DECIMALS), -candidate.reduction
