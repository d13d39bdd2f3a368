"""The quality score of one stream, computed without transcripts."""

import math
from enum import StrEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import Array, convert_to_array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.mtd.curve import MU_LAG_COUNT, MU_LAG_RANGE, Curve, mu
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT, Distance, count_lags, mean_temporal_distance

if TYPE_CHECKING:
    from kaldi_mtd.prediction.calibration import Calibration

# Kaldi's matrix compression can move a probability this far outside [0, 1].
PROBABILITY_TOLERANCE = 0.05

_SWING_SMOOTHING_SECONDS = 0.09  # about the duration of a phone
_ENTROPY_OFFSET = 0.1  # bounds the inverse entropy of a one-hot frame
_ENTROPY_PROBABILITY_FLOOR = 1e-10
_MIN_PREDICTED_ACCURACY = 0.01  # fusion weights need positive scores


class ScoreType(StrEnum):
    SWING = "swing"
    MU = "mu"
    INVERSE_ENTROPY = "inverse-entropy"
    PREDICTED_ACCURACY = "predicted accuracy"


# Predicted accuracy is selected by passing a calibration, not by name.
NAMED_SCORE_TYPES = (ScoreType.SWING, ScoreType.MU, ScoreType.INVERSE_ENTROPY)


class StreamScorer:
    """A callable that scores the frames of one stream. A higher score is better.

    Only scores that use `train_mu` or `calibration` are comparable between models.

    Args:
        score: "swing", "mu" or "inverse-entropy". The default is "mu" with `features` or `train_mu`, else "swing".
        features: Whether the frames are features rather than probabilities.
        frame_shift: Seconds between frames.
        floor: The lower bound that mu applies to probabilities.
        train_mu: The model's mu on its training data. The score is then mu divided by this value.
        calibration: If given, the score is one minus the predicted error rate.
    """

    def __init__(
        self,
        score: str | None = None,
        *,
        features: bool = False,
        frame_shift: float = DEFAULT_FRAME_SHIFT,
        floor: float = DEFAULT_FLOOR,
        train_mu: float | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        count_lags(frame_shift, MU_LAG_RANGE[1])  # validates frame_shift
        if train_mu is not None and not 0 < train_mu < math.inf:
            raise InputError(f"train_mu must be positive and finite, got {train_mu}")
        self.features = features
        self.frame_shift = frame_shift
        self._floor = floor
        self._train_mu = train_mu
        self._estimator = None
        if calibration is None:
            self.score = _resolve_score_type(score, requires_mu=features or train_mu is not None)
            return
        if score is not None:
            raise InputError(f"a calibration defines its own score; omit score, got {score!r}")
        if train_mu is not None:
            raise InputError(f"a calibration defines its own score; omit train_mu, got {train_mu}")
        # Imported here, because selection without a calibration does not need the prediction package.
        from kaldi_mtd.measures.protocol import MeasureSource
        from kaldi_mtd.prediction.estimator import Estimator

        self.score = ScoreType.PREDICTED_ACCURACY
        source = MeasureSource.FEATURES if features else MeasureSource.POSTERIORS
        self._estimator = Estimator(calibration, source, frame_shift, floor)

    def __call__(self, frames: ArrayLike) -> float:
        """Return the score of `frames`, an array or tensor with a row per frame. Fewer than two frames score 0."""
        matrix = convert_to_array(frames)
        self._validate_frames(matrix)
        if len(matrix) < 2:
            return 0.0
        if self.score is ScoreType.SWING:
            return _compute_swing(matrix, self.frame_shift)
        if self.score is ScoreType.INVERSE_ENTROPY:
            return _compute_inverse_entropy(matrix)
        return self._compute_curve_score(matrix)

    def _validate_frames(self, matrix: Array) -> None:
        if matrix.ndim != 2:
            raise InputError(f"a stream must be a matrix of probabilities or features, got shape {matrix.shape}")
        if self.features or not matrix.size:
            return
        minimum = matrix.min()
        maximum = matrix.max()
        if not -PROBABILITY_TOLERANCE < minimum <= maximum < 1 + PROBABILITY_TOLERANCE:
            raise InputError(
                f"probabilities must be in [0, 1], got values from {minimum:.3g} to {maximum:.3g}; "
                "apply exp to log-posteriors, or pass features=True"
            )

    def _compute_curve_score(self, matrix: Array) -> float:
        """Return mu, relative mu or the predicted accuracy, all of which derive from M(dt)."""
        distance = Distance.EUCLIDEAN if self.features else Distance.SYMMETRIC_KL
        curve = mean_temporal_distance(matrix, distance=distance, frame_shift=self.frame_shift, floor=self._floor)
        mu_value = _extrapolate_mu(curve)
        if self._estimator is None:
            return mu_value if self._train_mu is None else mu_value / self._train_mu
        estimate = self._estimator.predict(matrix, curve)
        accuracy = max(1 - estimate.predicted, _MIN_PREDICTED_ACCURACY)
        if estimate.in_range:
            return accuracy
        # An out-of-range prediction is unreliable, and mu distinguishes a dead channel from an unusual voice.
        return accuracy * min(mu_value / MU_LAG_COUNT, 1)


def _resolve_score_type(name: str | None, *, requires_mu: bool) -> ScoreType:
    if name is None:
        return ScoreType.MU if requires_mu else ScoreType.SWING
    if name not in NAMED_SCORE_TYPES:
        raise InputError(f"score must be one of {', '.join(NAMED_SCORE_TYPES)}, got {name!r}")
    if requires_mu and name != ScoreType.MU:
        raise InputError(f"score must be mu for features or with train_mu, got {name!r}")
    return ScoreType(name)


def _extrapolate_mu(curve: Curve) -> float:
    """Return mu, or for an utterance shorter than mu's lags the mu of a curve that stays at its last value."""
    mu_value = mu(curve)
    if math.isnan(mu_value):
        return MU_LAG_COUNT * float(curve.values[-1])
    return mu_value


def _compute_swing(probabilities: Array, frame_shift: float) -> float:
    """Return the squared sum, over classes, of the standard deviation of each class's moving average.

    Like mu it decreases as frames become similar, but it favours streams that activate many classes, and
    frame-to-frame jitter does not increase it. The square makes it scale as mu does.
    """
    smoothing_frames = round(_SWING_SMOOTHING_SECONDS / frame_shift)
    span = max(1, min(smoothing_frames, len(probabilities) // 2))
    cumulative_sums = probabilities.cumsum(axis=0, dtype=np.float64)
    moving_sums = cumulative_sums[span:] - cumulative_sums[:-span]
    total_deviation = moving_sums.std(axis=0).sum() / span
    return float(total_deviation**2)


def _compute_inverse_entropy(probabilities: Array) -> float:
    log_probabilities = np.log(probabilities.clip(_ENTROPY_PROBABILITY_FLOOR, 1))
    entropies = -np.vecdot(probabilities, log_probabilities)
    return float(np.mean(1 / (_ENTROPY_OFFSET + entropies)))
