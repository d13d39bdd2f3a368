"""Statistics of the training data's posteriors, and the two baseline measures that compare an utterance with them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.mtd.curve import MU_LAG_RANGE, Curve
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT, count_lags

_FORMAT_NAME = "kaldi-mtd training statistics"
_FORMAT_VERSION = 1
_MAX_CLASS_COUNT = 128  # more classes are summed modulo this, since the matrix grows with their square
_COMPRESSION_EXPONENT = 0.1  # the paper correlates tenth roots of posteriors
_MIN_FLOOR = 1e-30  # keeps the log finite when floor is 0
_MIN_SUM_OF_SQUARES = 1e-12  # below it the regressor of m_delta is constant, and the fit is undefined
_PADDING_LABEL = -1


@dataclass(frozen=True, eq=False)
class TrainingStatistics:
    """Sums over utterances, so that `a + b` merges two shards."""

    class_count: int
    frame_shift: float
    floor: float
    autocorrelation: Array  # of tenth-root posteriors, not normalised
    pair_counts: Array  # frame pairs at each lag
    same_class_counts: Array  # the pairs whose two frames have the same most probable class

    @classmethod
    def from_posteriors(
        cls, probabilities: Array, frame_shift: float = DEFAULT_FRAME_SHIFT, floor: float = DEFAULT_FLOOR
    ) -> Self:
        """Compute the statistics of one utterance, which must have at least one frame."""
        frame_count, class_count = probabilities.shape
        lag_count = count_lags(frame_shift, MU_LAG_RANGE[1])
        labels = probabilities.argmax(axis=1).astype(np.int32)
        padded_labels = np.append(labels[1:], np.full(lag_count, _PADDING_LABEL, np.int32))
        following_labels = sliding_window_view(padded_labels, lag_count)
        return cls(
            class_count=class_count,
            frame_shift=frame_shift,
            floor=floor,
            autocorrelation=_compute_autocorrelation(probabilities, floor),
            pair_counts=np.maximum(frame_count - np.arange(1, lag_count + 1), 0),
            same_class_counts=np.count_nonzero(following_labels == labels[:, None], axis=0),
        )

    def __add__(self, other: TrainingStatistics) -> TrainingStatistics:
        self.require_compatible(other.class_count, other.frame_shift, other.floor)
        return TrainingStatistics(
            class_count=self.class_count,
            frame_shift=self.frame_shift,
            floor=self.floor,
            autocorrelation=self.autocorrelation + other.autocorrelation,
            pair_counts=self.pair_counts + other.pair_counts,
            same_class_counts=self.same_class_counts + other.same_class_counts,
        )

    def require_compatible(self, class_count: int, frame_shift: float, floor: float) -> None:
        """Raise InputError unless posteriors with these properties can be compared with the training data."""
        if class_count != self.class_count:
            raise InputError(
                f"the posteriors have {class_count} classes, but the training reference has {self.class_count}; "
                "compute both with the same model"
            )
        if not math.isclose(frame_shift, self.frame_shift):
            raise InputError(
                f"the frame shift is {frame_shift:g} s, but the training reference has {self.frame_shift:g} s; "
                "compute both with the same frame shift"
            )
        if floor != self.floor:
            raise InputError(
                f"the floor is {floor:g}, but the training reference has {self.floor:g}; "
                "compute both with the same floor"
            )

    def to_json(self) -> dict[str, object]:
        """Return the stored form, as JSON-compatible values."""
        return {
            "format": _FORMAT_NAME,
            "version": _FORMAT_VERSION,
            "classes": self.class_count,
            "frame_shift": self.frame_shift,
            "floor": self.floor,
            "products": self.autocorrelation.tolist(),
            "pairs": self.pair_counts.tolist(),
            "same": self.same_class_counts.tolist(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Restore the statistics from the result of `to_json`."""
        if stored.get("format") != _FORMAT_NAME or stored.get("version") != _FORMAT_VERSION:
            raise InputError(f"not version {_FORMAT_VERSION} of the training statistics; run stage 3 again")
        return cls(
            class_count=stored["classes"],
            frame_shift=stored["frame_shift"],
            floor=stored["floor"],
            autocorrelation=np.array(stored["products"]),
            pair_counts=np.array(stored["pairs"]),
            same_class_counts=np.array(stored["same"]),
        )

    def compute_mu_sd(self, probabilities: Array) -> float:
        """Return the cosine distance between the training data's autocorrelation matrix and the utterance's.

        The paper does not specify the divergence; the cosine is this package's choice.
        """
        autocorrelation = _compute_autocorrelation(probabilities, self.floor).ravel()
        norm = math.sqrt(autocorrelation @ autocorrelation)
        return float(1 - autocorrelation @ self._unit_autocorrelation / norm)

    def compute_m_delta(self, curve: Curve) -> float:
        """Return M_across - M_within, from the least-squares fit of M(dt) = w(dt) M_within + (1 - w(dt)) M_across.

        w(dt) is the fraction of the training data's frame pairs at lag dt that have the same most probable class.
        """
        fractions = self._same_class_fractions[: len(curve.values)]
        centered_fractions = fractions - fractions.sum() / max(len(fractions), 1)
        sum_of_squares = centered_fractions @ centered_fractions
        if sum_of_squares <= _MIN_SUM_OF_SQUARES:
            return math.nan
        slope = centered_fractions @ curve.values[: len(fractions)] / sum_of_squares
        return float(-slope)

    @cached_property
    def _unit_autocorrelation(self) -> Array:
        return np.asarray(self.autocorrelation.ravel() / np.linalg.norm(self.autocorrelation))

    @cached_property
    def _same_class_fractions(self) -> Array:
        has_pairs = self.pair_counts > 0
        return np.asarray(self.same_class_counts[has_pairs] / self.pair_counts[has_pairs])


def _compute_autocorrelation(probabilities: Array, floor: float) -> Array:
    frame_count, class_count = probabilities.shape
    if class_count > _MAX_CLASS_COUNT:
        padded = np.pad(probabilities, ((0, 0), (0, -class_count % _MAX_CLASS_COUNT)))
        probabilities = padded.reshape(frame_count, -1, _MAX_CLASS_COUNT).sum(axis=1)
    floored = np.maximum(probabilities, max(floor, _MIN_FLOOR))
    roots = np.exp(_COMPRESSION_EXPONENT * np.log(floored))  # faster than np.power
    return np.asarray(roots.T @ roots, np.float64)
