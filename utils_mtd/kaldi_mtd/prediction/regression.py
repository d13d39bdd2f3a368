"""The regressions from a design matrix to an utterance's error rate and reference length."""

from typing import Self

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.prediction.labels import Labels
from kaldi_mtd.prediction.records import FiniteFloat
from kaldi_mtd.prediction.transformer import INTERCEPT_SCALE

MIN_EXPECTED_LENGTH = 0.5  # tokens; keeps every utterance's pooling weight positive

# The ridge penalty is _ROW_PENALTY / rows + _SPEAKER_PENALTY / speakers. Rows of one speaker are correlated,
# so few speakers need a strong prior however many rows they have.
_ROW_PENALTY = 10
_SPEAKER_PENALTY = 0.1
_TOKEN_RATE_PENALTY_FACTOR = 10  # of the token rate regression, relative to the error rate regression

_MAX_RATE_QUANTILE = 0.9
_MAX_SCALED_RATE = 2  # limits the influence of an utterance with very many insertions
_MIN_TOKEN_RATE_QUANTILE = 0.01

# The pooled residual of each of the largest conditions is penalised too, with a weight that grows with its size.
_MAX_PENALIZED_CONDITIONS = 100
_ROWS_PER_CONDITION_WEIGHT = 20
_MAX_CONDITION_WEIGHT = 15

_INITIAL_RATE_BOUNDS = (0.001, 0.999)
_MIN_DERIVATIVE = 1e-6  # keeps the Hessian invertible where the sigmoid saturates
_MAX_ITERATIONS = 30
_MAX_LOGIT_STEP = 4
_LOGIT_TOLERANCE = 0.01


class RateRegression(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """A ridge logistic regression for the error rate, and a ridge linear regression for tokens per second.

    The second gives the reference length, which pooling needs and untranscribed audio lacks.
    """

    max_rate: FiniteFloat = msgspec.field(name="ceiling")  # above 1 only if insertions often push rates there
    rate_weights: Array
    tokens_per_second_weights: Array = msgspec.field(name="pace_weights")
    min_tokens_per_second: FiniteFloat = msgspec.field(name="least_pace")

    @classmethod
    def fit(cls, design_matrix: Array, labels: Labels) -> Self:
        """Fit both regressions. Every length and duration in `labels` must be positive."""
        row_count, column_count = design_matrix.shape
        speaker_count = len(np.unique(labels.speakers))
        ridge = (_ROW_PENALTY / row_count + _SPEAKER_PENALTY / speaker_count) * np.eye(column_count)
        max_rate = max(1.0, float(np.quantile(labels.rates, _MAX_RATE_QUANTILE)))
        rate_weights = _fit_logistic_weights(
            design_matrix,
            rates=np.minimum(labels.rates / max_rate, _MAX_SCALED_RATE),
            row_weights=labels.lengths / labels.lengths.sum(),
            conditions=labels.conditions,
            ridge=ridge,
        )
        return cls(
            max_rate=max_rate,
            rate_weights=rate_weights,
            tokens_per_second_weights=_fit_token_rate_weights(design_matrix, labels, ridge),
            min_tokens_per_second=float(np.quantile(labels.lengths / labels.durations, _MIN_TOKEN_RATE_QUANTILE)),
        )

    def predict_rates(self, design_matrix: Array) -> Array:
        """Return each row's error rate."""
        return self.max_rate * _apply_sigmoid(design_matrix @ self.rate_weights)

    def predict_lengths(self, design_matrix: Array, durations: Array) -> Array:
        """Return each row's expected number of reference tokens. `durations` must be finite."""
        tokens_per_second = np.maximum(design_matrix @ self.tokens_per_second_weights, self.min_tokens_per_second)
        return np.asarray(np.maximum(tokens_per_second * durations, MIN_EXPECTED_LENGTH))


def _fit_token_rate_weights(design_matrix: Array, labels: Labels, ridge: Array) -> Array:
    """Solve the ridge regression of tokens per second, with rows weighted by duration."""
    total_duration = labels.durations.sum()
    gram_matrix = _compute_gram_matrix(design_matrix, labels.durations / total_duration)
    moments = (labels.lengths / total_duration) @ design_matrix
    return np.linalg.solve(gram_matrix + _TOKEN_RATE_PENALTY_FACTOR * ridge, moments)


def _fit_logistic_weights(
    design_matrix: Array, *, rates: Array, row_weights: Array, conditions: Array, ridge: Array
) -> Array:
    """Maximise the binomial likelihood by Newton's method, with a penalty on each condition's pooled residual.

    Utterances differ within a condition in other ways than conditions differ from each other. Without the penalty,
    the predictions for whole conditions shrink towards the mean. scikit-learn's estimators have no such term.
    """
    membership, condition_weights = _build_condition_penalty(conditions, row_weights)
    mean_rate = np.clip(row_weights @ rates, *_INITIAL_RATE_BOUNDS)
    weights = np.zeros(design_matrix.shape[1])
    weights[0] = np.log(mean_rate / (1 - mean_rate)) / INTERCEPT_SCALE
    for _ in range(_MAX_ITERATIONS):
        predicted = _apply_sigmoid(design_matrix @ weights)
        residuals = rates - predicted
        derivatives = predicted * (1 - predicted) + _MIN_DERIVATIVE
        condition_jacobian = (membership * derivatives) @ design_matrix
        weighted_jacobian = condition_jacobian.T * (condition_weights / (membership @ derivatives))

        likelihood_gradient = (row_weights * residuals) @ design_matrix
        gradient = likelihood_gradient + weighted_jacobian @ (membership @ residuals) - ridge @ weights
        likelihood_hessian = _compute_gram_matrix(design_matrix, row_weights * derivatives)
        hessian = likelihood_hessian + weighted_jacobian @ condition_jacobian + ridge

        step = np.linalg.solve(hessian, gradient)
        logit_changes = np.abs(design_matrix @ step)
        weights += step / max(1, logit_changes.max() / _MAX_LOGIT_STEP)
        if row_weights @ logit_changes < _LOGIT_TOLERANCE:
            break
    return weights


def _build_condition_penalty(conditions: Array, row_weights: Array) -> tuple[Array, Array]:
    """Return a matrix of each row's weight in each penalised condition, and the weight of each condition's penalty."""
    sizes = np.bincount(conditions)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_PENALIZED_CONDITIONS]
    largest = largest[sizes[largest] > 0]
    membership = np.where(conditions == largest[:, None], row_weights, 0.0)
    return membership, np.minimum(sizes[largest] / _ROWS_PER_CONDITION_WEIGHT, _MAX_CONDITION_WEIGHT)


def _compute_gram_matrix(design_matrix: Array, row_weights: Array) -> Array:
    # The product of a matrix with its own transpose takes BLAS half the time of a general product.
    scaled = design_matrix * np.sqrt(row_weights)[:, None]
    return np.asarray(scaled.T @ scaled)


def _apply_sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))  # tanh cannot overflow, unlike exp
