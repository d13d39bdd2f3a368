"""Prediction intervals for an utterance and for a pool of utterances, fitted to cross-validation residuals."""

from typing import Self

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.prediction.labels import Labels
from kaldi_mtd.prediction.records import FiniteFloat

COVERAGE = 0.9
_Z_SCORE = 1.645  # the half-width of the central COVERAGE of a standard normal distribution

# A residual's variance is proportional to (|rate * (1 - rate)| + _RATE_VARIANCE_FLOOR) * (1 / length + ...).
_RATE_VARIANCE_FLOOR = 0.02
_LENGTH_INDEPENDENT_VARIANCE = 0.03

_CANDIDATE_TAIL_PROBABILITIES = np.linspace(0.02, 0.1, 17)
_ROWS_PER_BIN = 200
_MAX_BINS = 10
_SMALL_SAMPLE_CORRECTION = 5  # quantiles grow by this over the row count: a small sample lacks rare large residuals
_MIN_RELATIVE_PAIR_WEIGHT = 1e-9  # below this, no group has two utterances and the weight is rounding error


class PredictionInterval(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """Quantiles of an utterance's standardised residual, as piecewise linear functions of its predicted rate."""

    knots: Array
    lower_quantiles: Array = msgspec.field(name="lows")
    upper_quantiles: Array = msgspec.field(name="highs")

    @classmethod
    def fit(cls, rates: Array, lengths: Array, actual_rates: Array) -> Self:
        """Fit to held-out predictions of `rates` and `lengths`.

        Actual rates have point masses at 0 and 1, so tails of 5% need not give 90% coverage. Of several tail
        probabilities, the one whose coverage is nearest is chosen.
        """
        row_count = len(rates)
        residuals = (actual_rates - rates) / _compute_residual_scale(rates, lengths)
        bins = np.array_split(np.argsort(rates), np.clip(row_count // _ROWS_PER_BIN, 1, _MAX_BINS))
        knots = np.array([rates[rows].mean() for rows in bins])
        probabilities = (_CANDIDATE_TAIL_PROBABILITIES, 1 - _CANDIDATE_TAIL_PROBABILITIES)
        quantiles = np.array([np.quantile(residuals[rows], probabilities) for rows in bins]).T  # candidate, side, bin
        quantiles *= 1 + _SMALL_SAMPLE_CORRECTION / row_count
        candidates = [cls(knots=knots, lower_quantiles=lower, upper_quantiles=upper) for lower, upper in quantiles]
        # Each quantile was fitted to these rows, so it covers about one more of them than it would of new rows.
        target_coverage = COVERAGE + 2 * len(bins) / row_count

        def compute_coverage_error(candidate: Self) -> float:
            low, high = candidate.predict_bounds(rates, lengths)
            return abs(compute_coverage(low, high, actual_rates) - target_coverage)

        return min(candidates, key=compute_coverage_error)

    def predict_bounds(self, rates: Array, lengths: Array) -> tuple[Array, Array]:
        """Return the lower and upper bounds for utterances with these predicted `rates` and `lengths`."""
        scale = _compute_residual_scale(rates, lengths)
        low = np.minimum(rates + scale * np.interp(rates, self.knots, self.lower_quantiles), rates)
        high = np.maximum(rates + scale * np.interp(rates, self.knots, self.upper_quantiles), rates)
        # Error counts are integers, so a bound within half an error of 0 or 1 is extended to include that rate.
        half_error = 0.5 / lengths
        low = np.where(low < half_error, 0, low)
        high = np.where(high > 1 - half_error, np.maximum(high, 1), high)
        return low, high


class VarianceComponents(msgspec.Struct, frozen=True, kw_only=True):
    """The variances of a standardised residual's utterance effect, speaker effect and set effect."""

    utterance: FiniteFloat
    speaker: FiniteFloat
    set: FiniteFloat

    @classmethod
    def fit(cls, rates: Array, labels: Labels) -> Self:
        """Estimate the components by the method of moments, from held-out predictions of `rates`."""
        lengths = labels.lengths
        residuals = lengths * (labels.rates - rates)  # in errors
        loadings = lengths * _compute_rate_scale(rates)
        expected_squares = (lengths * _compute_residual_scale(rates, lengths)) ** 2
        utterance_variance = float(residuals @ residuals / expected_squares.sum())
        speaker_variance = _estimate_group_covariance(residuals, loadings, labels.speakers)
        condition_variance = _estimate_group_covariance(residuals, loadings, labels.conditions)

        # The calibration is fitted to a sample, so it shares the sampling error of that sample's pooled rate.
        within_set = cls(utterance=utterance_variance, speaker=speaker_variance, set=0.0)
        single_group = np.zeros(len(rates), int)
        count_variance = within_set._compute_count_variances(
            rates, lengths, speakers=labels.speakers, groups=single_group
        )
        sampling_variance = float(count_variance[0] / loadings.sum() ** 2)
        return cls(utterance=utterance_variance, speaker=speaker_variance, set=condition_variance + sampling_variance)

    def compute_margins(self, rates: Array, lengths: Array, *, speakers: Array, groups: Array) -> Array:
        """Return the half-width of the interval of each group's pooled rate. `speakers` and `groups` are codes."""
        count_variances = self._compute_count_variances(rates, lengths, speakers=speakers, groups=groups)
        return np.asarray(_Z_SCORE * np.sqrt(count_variances) / np.bincount(groups, lengths))

    def _compute_count_variances(self, rates: Array, lengths: Array, *, speakers: Array, groups: Array) -> Array:
        """Return the variance of each group's error count."""
        loadings = lengths * _compute_rate_scale(rates)
        utterance_weights = np.bincount(groups, (lengths * _compute_residual_scale(rates, lengths)) ** 2)

        # A cell is one speaker in one group. The speaker effect acts on each pair of distinct utterances in a cell.
        speaker_count = speakers.max() + 1
        cell_ids, cells = np.unique(groups * speaker_count + speakers, return_inverse=True)
        squared_cell_sums = np.bincount(cell_ids // speaker_count, np.bincount(cells, loadings) ** 2)
        speaker_weights = squared_cell_sums - np.bincount(groups, loadings**2)

        set_weights = np.bincount(groups, loadings) ** 2
        return np.asarray(self.utterance * utterance_weights + self.speaker * speaker_weights + self.set * set_weights)


def compute_coverage(low: Array, high: Array, actual_rates: Array) -> float:
    """Return the fraction of `actual_rates` that are inside their closed intervals."""
    return float(np.mean((low <= actual_rates) & (actual_rates <= high)))


def _estimate_group_covariance(residuals: Array, loadings: Array, groups: Array) -> float:
    """Return the covariance, per unit loading, of two distinct utterances of one group; 0 if negative or unknown."""
    pair_weight = _sum_pair_products(loadings, groups)
    if pair_weight <= _MIN_RELATIVE_PAIR_WEIGHT * (loadings @ loadings):
        return 0.0
    return max(0.0, _sum_pair_products(residuals, groups) / pair_weight)


def _sum_pair_products(values: Array, groups: Array) -> float:
    """Return the sum of values[i] * values[j] over all i != j in the same group."""
    return float(np.sum(np.bincount(groups, values) ** 2) - values @ values)


def _compute_rate_scale(rates: Array) -> Array:
    """Return the binomial factor of a residual's standard deviation, which is largest at a rate of 0.5."""
    return np.asarray(np.sqrt(np.abs(rates * (1 - rates)) + _RATE_VARIANCE_FLOOR))


def _compute_residual_scale(rates: Array, lengths: Array) -> Array:
    """Return the standard deviation of an utterance's residual, up to a constant factor."""
    return np.asarray(_compute_rate_scale(rates) * np.sqrt(1 / lengths + _LENGTH_INDEPENDENT_VARIANCE))
