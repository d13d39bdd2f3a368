"""Row weights that discount correlated trials, such as the phones of one utterance or speaker.

A row's weight for an attribute is 1 / (1 + c rho (m - 1)), the inverse of Moulton's design effect, at the grouping
level that makes it smallest:

- m is the number of trials in the row's group at the node.
- rho is the intraclass correlation of the target at the node.
- c is the intraclass correlation of the attribute: 1 if it is constant within groups, 0 if it is independent of them.

A group then counts about as much as in a beta-binomial model, so one large group cannot dominate the others.
rho (m - 1) is called the excess design effect.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.attributes import EncodedAttribute, NumericAttribute
from kaldi_mtd.trees.dataset import Dataset

# A numeric attribute whose c is in this range is tested for a trend within groups.
_MIN_TREND_TEST_CORRELATION = 0.01
_MAX_TREND_TEST_CORRELATION = 0.9
_TREND_Z_THRESHOLD = 2.58  # two-sided p < 0.01

_BETWEEN_GROUP_CORRELATION = 0.5  # a split on an attribute with a larger c separates entire groups

# rho is an estimate, and a few outlying groups can resemble an effect. A split between groups therefore costs the
# sum of these penalties, in nats. The second decays in inverse proportion to the group count above the threshold.
_BASE_PENALTY = 1
_FEW_GROUPS_PENALTY = 2
_FEW_GROUPS_THRESHOLD = 100

_NEGLIGIBLE_DESIGN_EFFECT_EXCESS = 0.02
_MAX_RESIDUAL_CLASS_COUNT = 4
_MAX_KEYS_PER_ROW = 16  # sparser keys are renumbered before np.bincount
_MIN_DENOMINATOR = 1e-6
_VARIANCE_EPSILON = 1e-9


@dataclass(frozen=True, slots=True)
class _Residuals:
    """The deviations of a node's rows from its class frequencies, for the most frequent classes."""

    trial_counts: FloatArray  # by row
    by_class: list[FloatArray]  # for each class, observed minus expected count by row
    variance: float  # of one trial, summed over the classes


class ClusterWeighting:
    """The weights and penalties for fitting one tree.

    Attributes:
        between_group_penalties: By attribute, the nats added to the cost of a split.
        is_between_groups: By attribute, whether a split on it separates entire groups.
    """

    def __init__(self, dataset: Dataset, attribute_correlations: FloatArray, row_indices: IndexArray) -> None:
        """`attribute_correlations` is from `compute_attribute_correlations`; `row_indices` are the training rows."""
        self._dataset = dataset
        self._levels = dataset.get_grouping_levels()
        self._group_counts = [int(groups.max()) + 1 for groups in self._levels]
        self._correlations = self._clear_within_group_trends(attribute_correlations, row_indices)

        level_penalties = np.array([_compute_level_penalty(group_count) for group_count in self._group_counts])
        self.between_group_penalties: FloatArray = (level_penalties[:, None] * self._correlations).max(0, initial=0)
        max_correlations = self._correlations.max(axis=0, initial=0)
        self.is_between_groups: list[bool] = (max_correlations > _BETWEEN_GROUP_CORRELATION).tolist()

    @property
    def has_groups(self) -> bool:
        return bool(self._levels)

    def compute_excess_design_effects(self, row_indices: IndexArray, class_counts: FloatArray) -> FloatArray | None:
        """Return rho (m - 1) by level and row of a node, or None if every weight would be close to 1."""
        if not self._levels:
            return None
        residuals = _compute_residuals(self._dataset, row_indices, class_counts)
        excess_effects = np.empty((len(self._levels), len(row_indices)))
        for level, all_groups in enumerate(self._levels):
            groups = all_groups[row_indices]
            if groups.max() > _MAX_KEYS_PER_ROW * len(groups):
                groups = np.unique_inverse(groups).inverse_indices
            group_sizes = np.bincount(groups, residuals.trial_counts)
            correlation = _estimate_target_correlation(groups, group_sizes, residuals, total=class_counts.sum())
            excess_effects[level] = (correlation * np.maximum(group_sizes - 1, 0))[groups]
        max_excess = (excess_effects.max(axis=1) * self._correlations.max(axis=1)).max()
        return excess_effects if max_excess > _NEGLIGIBLE_DESIGN_EFFECT_EXCESS else None

    def compute_weights(self, excess_design_effects: FloatArray | None, attribute_index: int) -> FloatArray | None:
        """Return the weight of each row for one attribute, or None if the rows are unweighted."""
        if excess_design_effects is None:
            return None
        return _invert_design_effects(excess_design_effects, self._correlations[:, attribute_index])

    def compute_histogram(self, row_indices: IndexArray, excess_design_effects: FloatArray | None) -> FloatArray:
        """Return the histogram of the rows, each attribute's cells counted with that attribute's weights."""
        if excess_design_effects is None:
            return self._dataset.compute_histogram(row_indices)
        return self._dataset.compute_histogram(
            row_indices, lambda chunk: _invert_design_effects(excess_design_effects[:, chunk], self._correlations)
        )

    def _clear_within_group_trends(self, correlations: FloatArray, row_indices: IndexArray) -> FloatArray:
        """Return a copy of `correlations` with 0 wherever the target follows a numeric attribute within groups.

        Differences between the groups cannot explain such a trend, so its evidence is not discounted.
        """
        is_numeric = [isinstance(attribute, NumericAttribute) for attribute in self._dataset.attributes]
        is_in_range = (correlations > _MIN_TREND_TEST_CORRELATION) & (correlations < _MAX_TREND_TEST_CORRELATION)
        is_tested = is_in_range & np.array(is_numeric, dtype=bool)
        if not is_tested.any():
            return correlations
        correlations = correlations.copy()
        residuals = _compute_residuals(self._dataset, row_indices, self._dataset.count_classes(row_indices))
        for level, attribute_index in np.argwhere(is_tested).tolist():
            z_score = _compute_within_group_trend(
                codes=self._dataset.attributes[attribute_index].codes[row_indices],
                residuals=residuals,
                groups=self._levels[level][row_indices],
                subgroups=self._get_subgroups(level, row_indices),
            )
            if z_score > _TREND_Z_THRESHOLD:
                correlations[level, attribute_index] = 0
        return correlations

    def _get_subgroups(self, level: int, row_indices: IndexArray) -> IndexArray:
        """Return the rows' groups at the next finer level, or `row_indices` if `level` is the finest."""
        finer_levels = [index for index, count in enumerate(self._group_counts) if count > self._group_counts[level]]
        if not finer_levels:
            return row_indices
        next_level = min(finer_levels, key=self._group_counts.__getitem__)
        return self._levels[next_level][row_indices]


def compute_attribute_correlations(dataset: Dataset) -> FloatArray:
    """Return c by grouping level and attribute. It is 1 at the level that groups the trials of one row."""
    correlations = np.ones((len(dataset.get_grouping_levels()), len(dataset.attributes)))
    levels = list(dataset.group_indices.values())
    if levels:
        trial_counts = dataset.count_trials(np.arange(dataset.row_count))
        for index, attribute in enumerate(dataset.attributes):
            correlations[: len(levels), index] = _estimate_attribute_correlations(attribute, levels, trial_counts)
    return correlations


def _compute_level_penalty(group_count: int) -> float:
    return _BASE_PENALTY + _FEW_GROUPS_PENALTY * min(1, _FEW_GROUPS_THRESHOLD / group_count)


def _invert_design_effects(excess_design_effects: FloatArray, attribute_correlations: FloatArray) -> FloatArray:
    """Return weights by row, and by attribute if `attribute_correlations` is 2-D. Axis 0 of both is the level."""
    excess_by_level = map(np.multiply.outer, excess_design_effects, attribute_correlations, strict=True)
    return np.asarray(1 / (1 + reduce(np.maximum, excess_by_level)))


def _compute_residuals(dataset: Dataset, row_indices: IndexArray, class_counts: FloatArray) -> _Residuals:
    # With two classes, the residuals of the second are those of the first, negated.
    used_class_count = 1 if len(class_counts) == 2 else _MAX_RESIDUAL_CLASS_COUNT
    class_indices = np.argsort(-class_counts, kind="stable")[:used_class_count]
    frequencies = class_counts[class_indices] / class_counts.sum()
    trial_counts = dataset.count_trials(row_indices)
    by_class = [
        dataset.count_class_occurrences(row_indices, class_index) - frequency * trial_counts
        for class_index, frequency in zip(class_indices, frequencies, strict=True)
    ]
    return _Residuals(trial_counts, by_class, variance=float(frequencies @ (1 - frequencies)))


def _estimate_target_correlation(
    groups: IndexArray, group_sizes: FloatArray, residuals: _Residuals, *, total: float
) -> float:
    """Return the analysis-of-variance estimate of rho, clipped to [0, 1]. `total` is the number of trials."""
    squared_group_sums = sum(np.square(np.bincount(groups, class_residuals)) for class_residuals in residuals.by_class)
    chi_squared = (squared_group_sums / np.maximum(group_sizes, 1)).sum() / residuals.variance
    degrees_of_freedom = np.count_nonzero(group_sizes) - 1
    max_excess = total - group_sizes @ group_sizes / total - degrees_of_freedom  # expected if rho were 1
    if max_excess <= _MIN_DENOMINATOR:
        return 0.0
    return float(min(max((chi_squared - degrees_of_freedom) / max_excess, 0), 1))


def _compute_within_group_trend(
    *, codes: Array, residuals: _Residuals, groups: IndexArray, subgroups: IndexArray
) -> float:
    """Return the largest absolute z score, over classes, of the covariance with an attribute within `groups`.

    The `subgroups`, such as the utterances of each speaker, are the independent observations.
    """
    trial_counts = residuals.trial_counts
    group_sizes = np.maximum(np.bincount(groups, trial_counts), 1)
    subgroup_scales = np.sqrt(np.maximum(np.bincount(subgroups, trial_counts), 1))
    mean_codes = np.bincount(groups, trial_counts * codes) / group_sizes
    centered_codes = codes - mean_codes[groups]
    z_scores = []
    for class_residuals in residuals.by_class:
        mean_residuals = np.bincount(groups, class_residuals) / group_sizes
        centered_residuals = class_residuals - trial_counts * mean_residuals[groups]
        covariances = np.bincount(subgroups, centered_codes * centered_residuals) / subgroup_scales
        z_scores.append(abs(covariances.sum()) / np.sqrt(covariances @ covariances + _VARIANCE_EPSILON))
    return float(max(z_scores))


def _estimate_attribute_correlations(
    attribute: EncodedAttribute, levels: list[IndexArray], trial_counts: FloatArray
) -> list[float]:
    """Return an attribute's c at each level. A numeric attribute is first dichotomised at its median."""
    codes = attribute.codes.astype(np.intp)
    frequencies = np.bincount(codes, trial_counts) / trial_counts.sum()
    if isinstance(attribute, NumericAttribute):
        is_above_median = frequencies.cumsum() - frequencies / 2 > 0.5
        codes = is_above_median.astype(np.intp)[codes]
        frequencies = np.bincount(codes, trial_counts) / trial_counts.sum()
    chance_agreement = frequencies @ frequencies
    row_frequency_sums = trial_counts * frequencies[codes]

    correlations = []
    for groups in levels:
        group_sizes = np.bincount(groups, trial_counts)
        group_value_keys = groups * len(frequencies) + codes
        if len(group_sizes) * len(frequencies) > _MAX_KEYS_PER_ROW * len(groups):
            group_value_keys = np.unique_inverse(group_value_keys).inverse_indices
        # Three sums of squares of the groups' totals of centred value indicators: as observed, if the trials were
        # independent, and if each group had a single value.
        squared_sizes = group_sizes @ group_sizes
        centering = chance_agreement * squared_sizes - 2 * group_sizes @ np.bincount(groups, row_frequency_sums)
        observed = np.square(np.bincount(group_value_keys, trial_counts)).sum() + centering
        if_independent = group_sizes.sum() * (1 - chance_agreement)
        if_constant = squared_sizes + centering
        if if_constant > if_independent + _MIN_DENOMINATOR:
            correlations.append(float(np.clip((observed - if_independent) / (if_constant - if_independent), 0, 1)))
        else:
            correlations.append(0.0)
    return correlations
