"""Detects what a matrix holds, and converts posteriors of any form to probabilities."""

from enum import StrEnum

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, MIN_STORED_PROBABILITY, NON_FINITE_MESSAGE, Distance

# Lossy storage moves values slightly outside their range.
_MAX_STORED_PROBABILITY = 1.05
_MAX_STORED_LOG_PROBABILITY = 0.1

# exp overflows with a warning, and its subnormal results would slow all later arithmetic.
_MIN_EXPONENT = -69
_MAX_EXPONENT = 40

# Limits on |row sum - 1|. Kaldi's compression rounds small values to 0, which loses more mass with more classes.
_EXACT_SUM_TOLERANCE = 0.03
_MAX_SUM_TOLERANCE = 0.15
_MEAN_SUM_TOLERANCE = 0.04
_LOST_MASS_PER_CLASS = 1 / 2500
_MAX_LOST_MASS = 0.2
_MAX_TO_MEAN_LOST_MASS = 3

# Looser limits, for posteriors that are damaged or padded.
_MEDIAN_SUM_TOLERANCE = 0.5
_MEDIAN_SUM_TOLERANCE_PER_CLASS = 1 / 1000
_LOG_SUM_TOLERANCE = 0.05

# In floors. Kaldi's one-byte compression (3.9) changes mu by under 1%; two decimals (10) change it by 12%.
_MAX_QUANTIZATION_STEP = 4.5
_QUANTIZATION_SAMPLE_SIZE = 20_000
_MIN_GAP_COUNT = 21  # between distinct values; fewer cannot show a grid
_GRID_TOLERANCE = 0.01  # in steps
_MIN_VALUES_PER_GRID_POINT = 10


class InputType(StrEnum):
    """What the matrices of a table hold. The values are those of `--input`."""

    AUTO = "auto"
    FEATURES = "features"
    POSTERIORS = "posteriors"
    LOG_POSTERIORS = "log-posteriors"
    LOGITS = "logits"

    @property
    def default_distance(self) -> Distance:
        """The distance that suits frames of this type."""
        return Distance.EUCLIDEAN if self is InputType.FEATURES else Distance.SYMMETRIC_KL


class InputInterpreter:
    """Converts each matrix of one table to features or probabilities.

    With AUTO, the first matrix that has frames sets `input_type`. Every matrix is validated against that type, and
    only declared logits are normalised. `option_template` is how error messages spell the choice of a type.
    """

    def __init__(
        self,
        input_type: InputType | str = InputType.AUTO,
        floor: float = DEFAULT_FLOOR,
        *,
        require_posteriors: bool = False,
        option_template: str = "--input={}",
    ) -> None:
        if input_type not in InputType:
            raise InputError(f"input_type must be one of {', '.join(InputType)}, got {input_type!r}")
        self.input_type = InputType(input_type)
        self._is_declared = self.input_type is not InputType.AUTO
        self._floor = max(floor, DEFAULT_FLOOR)
        self._require_posteriors = require_posteriors
        self._option_template = option_template
        self._is_quantization_checked = False

    def interpret_matrix(self, matrix: Array) -> Array:
        """Return the features or probabilities that `matrix` holds."""
        frames = self._convert_matrix(matrix)
        if self._require_posteriors and self.input_type is InputType.FEATURES:
            raise InputError(
                "posteriors are needed, and these rows sum to 1 neither as they are nor as logs; "
                f"pass {self._describe_logits_option()}"
            )
        return frames

    def _convert_matrix(self, matrix: Array) -> Array:
        if matrix.size == 0:
            return matrix
        if self._is_declared and self.input_type is InputType.FEATURES:
            return matrix
        if self.input_type is InputType.LOGITS:
            return apply_softmax(matrix)
        minimum = float(matrix.min())
        # The common case, which needs only two passes over the matrix.
        has_valid_storage = self._is_quantization_checked and minimum >= -self._floor
        if self.input_type is InputType.POSTERIORS and has_valid_storage and _has_unit_row_sums(matrix):
            return matrix
        return self._detect_and_convert(matrix, minimum)

    def _detect_and_convert(self, matrix: Array, minimum: float) -> Array:
        detected_type, frames = _detect_input_type(matrix, minimum)
        if minimum > MIN_STORED_PROBABILITY:
            is_posteriors = InputType.POSTERIORS in (detected_type, self.input_type)
            if is_posteriors or _resembles_posteriors(matrix):
                self._require_precise_storage(matrix, minimum)
        if self.input_type is InputType.AUTO:
            if detected_type is InputType.FEATURES and _resembles_posteriors(matrix):
                raise InputError(self._describe_invalid_row_sum(matrix))
            self.input_type = detected_type
        if detected_type is not self.input_type:
            raise InputError(self._describe_mismatch(matrix, detected_type))
        return frames

    def _require_precise_storage(self, probabilities: Array, minimum: float) -> None:
        prefix = "these probabilities are stored too coarsely for mu"
        if minimum < -self._floor:
            raise InputError(f"{prefix}: some are negative ({minimum:.3g}); store log-posteriors")
        if self._is_quantization_checked:
            return
        gaps = np.diff(np.unique(probabilities.ravel()[:_QUANTIZATION_SAMPLE_SIZE]))
        if len(gaps) < _MIN_GAP_COUNT:
            return
        self._is_quantization_checked = True
        step = _find_quantization_step(gaps, probabilities.size)
        if step is not None and step > _MAX_QUANTIZATION_STEP * self._floor:
            raise InputError(f"{prefix}: they are rounded to {step:.2g}; store log-posteriors")

    def _describe_mismatch(self, matrix: Array, detected_type: InputType) -> str:
        if detected_type is InputType.FEATURES and (self._is_declared or _resembles_posteriors(matrix)):
            return self._describe_invalid_row_sum(matrix)
        if self._is_declared:
            expectation = f"{self._option_template.format(self.input_type)} was given"
        else:
            expectation = f"earlier records were {self.input_type}"
        option = self._option_template.format("TYPE")
        return f"this looks like {detected_type}, but {expectation}; check the input, or declare it with {option}"

    def _describe_invalid_row_sum(self, matrix: Array) -> str:
        is_linear = matrix.min() > MIN_STORED_PROBABILITY and self.input_type is not InputType.LOG_POSTERIORS
        row_sums = sum_rows(matrix if is_linear else _compute_clipped_exp(matrix))
        frame_index = int(np.abs(row_sums - 1).argmax())
        return (
            f"as posteriors, frame {frame_index} sums to {row_sums[frame_index]:.3g}, not 1; remove any padding, or "
            f"pass {self._describe_logits_option()} or {self._option_template.format(InputType.FEATURES)}"
        )

    def _describe_logits_option(self) -> str:
        option = self._option_template.format(InputType.LOGITS)
        return f"{option} for scores that need a softmax (log-likelihoods, chain outputs)"


def apply_softmax(scores: Array) -> Array:
    """Return the softmax of each row."""
    row_maxima = scores.max(axis=1, keepdims=True)
    if not np.isfinite(row_maxima).all():
        raise InputError(NON_FINITE_MESSAGE)
    probabilities = _compute_clipped_exp(scores - row_maxima)
    probabilities /= sum_rows(probabilities)[:, None]
    return probabilities


def sum_rows(matrix: Array) -> Array:
    """Return `matrix.sum(axis=1)`, which einsum computes several times faster on short rows."""
    return np.asarray(np.einsum("ij->i", matrix))


def _compute_clipped_exp(exponents: Array) -> Array:
    clipped = exponents.clip(_MIN_EXPONENT, _MAX_EXPONENT)
    return np.asarray(np.exp(clipped, out=clipped))


def _detect_input_type(matrix: Array, minimum: float) -> tuple[InputType, Array]:
    """Return the type of a matrix, and its features or probabilities. Logits are indistinguishable from features."""
    maximum = matrix.max()
    if not maximum < np.inf:  # also true for NaN; minus infinity is a valid log-probability
        raise InputError(NON_FINITE_MESSAGE)
    if minimum > MIN_STORED_PROBABILITY and maximum < _MAX_STORED_PROBABILITY and _has_unit_row_sums(matrix):
        return InputType.POSTERIORS, matrix
    if maximum < _MAX_STORED_LOG_PROBABILITY:
        probabilities = _compute_clipped_exp(matrix)
        if _has_unit_row_sums(probabilities):
            return InputType.LOG_POSTERIORS, probabilities
    return InputType.FEATURES, matrix


def _has_unit_row_sums(probabilities: Array) -> bool:
    """Return whether every row sums to 1, within the error of Kaldi's compression."""
    errors = np.abs(sum_rows(probabilities) - 1)
    max_error = errors.max()
    if max_error < _EXACT_SUM_TOLERANCE:
        return True
    lost_mass = min(_MAX_LOST_MASS, probabilities.shape[1] * _LOST_MASS_PER_CLASS)
    max_tolerance = _MAX_SUM_TOLERANCE + _MAX_TO_MEAN_LOST_MASS * lost_mass
    return bool(max_error < max_tolerance and errors.mean() < _MEAN_SUM_TOLERANCE + lost_mass)


def _resembles_posteriors(matrix: Array) -> bool:
    """Return whether most rows are posteriors, so that reading the matrix as features would hide a fault."""
    if matrix.max() > _MAX_STORED_PROBABILITY:
        return False
    if matrix.min() > MIN_STORED_PROBABILITY:
        tolerance = _MEDIAN_SUM_TOLERANCE + matrix.shape[1] * _MEDIAN_SUM_TOLERANCE_PER_CLASS
        return bool(abs(np.median(sum_rows(matrix)) - 1) < tolerance)
    errors = np.abs(sum_rows(_compute_clipped_exp(matrix)) - 1)
    normalized_row_count = np.count_nonzero(errors < _LOG_SUM_TOLERANCE)
    return bool(2 * normalized_row_count > len(matrix))


def _find_quantization_step(gaps: Array, value_count: int) -> float | None:
    """Return the step of the uniform grid that the `gaps` between distinct values lie on, or None."""
    if len(gaps) * _MIN_VALUES_PER_GRID_POINT >= value_count:  # a grid is evident only if its values repeat
        return None
    step = gaps.min()
    multiples = gaps / step
    if not np.allclose(multiples, np.round(multiples), rtol=0, atol=_GRID_TOLERANCE):
        return None
    return float(step)
