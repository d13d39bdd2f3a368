"""Turns measures into the design matrix of the regressions, and tests whether they resemble the training data."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.measures.protocol import ColumnTransform
from kaldi_mtd.prediction.columns import resolve_column
from kaldi_mtd.prediction.records import FiniteFloat

# All weights get one ridge penalty, so the scale of a design matrix column is the width of its weight's prior.
# Stored weights depend on these scales and on the next two constants: a change needs a new calibration version.
INTERCEPT_SCALE = 30.0
_DETAIL_SCALE = 0.12
_INTERACTION_SCALE = 0.2

_MAX_Z_SCORE = 4.0
_INTERACTING_COMPONENT_COUNT = 10  # the principal components whose pairwise products are columns too

_LOG_OFFSET_FRACTION = 0.05  # of a column's mean
_MIN_LOG_OFFSET = 1e-3
_MIN_STANDARD_DEVIATION = 1e-3
_MAX_FINITE_Z_SCORE = 1e6  # replaces infinity, so that squared distances do not overflow
_VARIANCE_FLOOR = 0.05  # added to each component's variance, so that near-constant ones do not dominate the distance

# A row is in range up to _THRESHOLD_FACTOR times this quantile of the training rows' squared Mahalanobis distance.
_THRESHOLD_QUANTILE = 0.99
_THRESHOLD_FACTOR = 1.5


class TransformedMeasures(NamedTuple):
    """A row of the design matrix for each row of measures, and whether that row is in range."""

    design_matrix: Array
    in_range: Array


class FeatureTransformer(msgspec.Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """Log-transforms and standardises measures, and adds products of their principal components.

    It is fitted on measures alone, without error counts. Detail columns, which describe one class or feature
    dimension each, take no part in the principal components or in the range test.
    """

    columns: list[str]
    log_offsets: Array = msgspec.field(name="offsets")  # added before the log; 0 for a column that is not transformed
    means: Array = msgspec.field(name="centres")
    standard_deviations: Array = msgspec.field(name="scales")
    principal_axes: Array = msgspec.field(name="axes")  # one per column, by decreasing variance
    component_variances: Array = msgspec.field(name="variances")
    mahalanobis_threshold: FiniteFloat = msgspec.field(name="reach")  # a squared distance

    @classmethod
    def fit(cls, columns: Sequence[str], measures: Array) -> Self:
        """Fit to a matrix of finite `measures`, whose columns are named by `columns`."""
        is_logged = [resolve_column(name).transform is ColumnTransform.LOG for name in columns]
        log_offsets = np.where(is_logged, _LOG_OFFSET_FRACTION * measures.mean(axis=0) + _MIN_LOG_OFFSET, 0.0)
        values = _apply_log_transform(measures, log_offsets)
        means = values.mean(axis=0)
        standard_deviations = np.maximum(values.std(axis=0), _MIN_STANDARD_DEVIATION)
        z_scores = ((values - means) / standard_deviations)[:, ~_find_detail_columns(columns)]

        row_count, dimension = z_scores.shape
        clipped = z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        eigenvalues, eigenvectors = np.linalg.eigh(clipped.T @ clipped / row_count)
        variances = eigenvalues[::-1] + _VARIANCE_FLOOR
        axes = eigenvectors[:, ::-1]

        distance_quantile = np.quantile(_compute_squared_distances(z_scores, axes, variances), _THRESHOLD_QUANTILE)
        # Training rows lie closer to the axes that were fitted to them than new rows will.
        in_sample_correction = 1 + dimension / row_count
        return cls(
            columns=list(columns),
            log_offsets=log_offsets,
            means=means,
            standard_deviations=standard_deviations,
            principal_axes=axes,
            component_variances=variances,
            mahalanobis_threshold=float(_THRESHOLD_FACTOR * distance_quantile * in_sample_correction),
        )

    def transform(self, measures: Array) -> TransformedMeasures:
        """Transform a matrix with these `columns`. A row with a missing or infinite measure is out of range."""
        z_scores = (_apply_log_transform(measures, self.log_offsets) - self.means) / self.standard_deviations
        is_complete = np.isfinite(z_scores).all(axis=1)
        z_scores = np.nan_to_num(z_scores, nan=0.0).clip(-_MAX_FINITE_Z_SCORE, _MAX_FINITE_Z_SCORE)
        distances = _compute_squared_distances(
            z_scores[:, ~self._is_detail], self.principal_axes, self.component_variances
        )
        in_range = is_complete & (distances <= self.mahalanobis_threshold)

        z_scores = z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        components = z_scores[:, ~self._is_detail] @ self._projection
        first, second = self._component_pairs
        intercept = np.full((len(z_scores), 1), INTERCEPT_SCALE)
        main_effects = z_scores * np.where(self._is_detail, _DETAIL_SCALE, 1)
        interactions = components[:, first] * components[:, second] * _INTERACTION_SCALE
        return TransformedMeasures(np.hstack((intercept, main_effects, interactions)), in_range)

    # A monitor transforms one row at a time, so whatever does not depend on the row is computed once.

    @cached_property
    def _is_detail(self) -> Array:
        return _find_detail_columns(self.columns)

    @cached_property
    def _projection(self) -> Array:
        """The leading axes, half whitened: each component's variance becomes its former standard deviation."""
        scaled_axes = self.principal_axes / self.component_variances**0.25
        return np.asarray(scaled_axes[:, :_INTERACTING_COMPONENT_COUNT])

    @cached_property
    def _component_pairs(self) -> tuple[Array, Array]:
        return np.triu_indices(self._projection.shape[1])


def _find_detail_columns(columns: Sequence[str]) -> Array:
    return np.array([resolve_column(name).is_detail for name in columns])


def _apply_log_transform(measures: Array, log_offsets: Array) -> Array:
    """Return a float64 copy of `measures`, with log(value + offset) in the columns whose offset is positive."""
    values = measures.astype(np.float64)
    is_logged = log_offsets > 0
    values[:, is_logged] = np.log(np.maximum(values[:, is_logged], 0) + log_offsets[is_logged])
    return values


def _compute_squared_distances(z_scores: Array, axes: Array, variances: Array) -> Array:
    """Return each row's squared Mahalanobis distance from the origin."""
    return np.asarray((z_scores @ axes) ** 2 @ (1 / variances))
