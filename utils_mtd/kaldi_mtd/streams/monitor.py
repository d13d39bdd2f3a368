"""mu and the predicted error rate over a sliding window of a long or live recording."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import Array, convert_to_array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.mtd.curve import MU_LAG_RANGE, mu
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT, Distance, count_lags, mean_temporal_distance
from kaldi_mtd.streams.pauses import DEFAULT_SILENCE_THRESHOLD, MAX_PAUSE_FRACTION, compute_pause_fraction
from kaldi_mtd.streams.scorer import PROBABILITY_TOLERANCE
from kaldi_mtd.streams.sliding_window import SlidingWindow
from kaldi_mtd.streams.threshold import AdaptiveThreshold

if TYPE_CHECKING:
    from kaldi_mtd.prediction.calibration import Calibration

DEFAULT_WINDOW_SECONDS = 2.0
DEFAULT_HOP_SECONDS = 0.5
DEFAULT_MIN_STRETCH_SECONDS = 1.0
TIME_DECIMALS = 6  # times are rounded to remove floating-point error

_MIN_WINDOW_SECONDS = 1
_MAX_WINDOW_SECONDS = 600
_MIN_SPEECH_MU = 1.5  # speech exceeds this even in stationary noise; a pause or a dead signal does not
_ROW_SUM_TOLERANCE = 0.5


class WindowState(StrEnum):
    OK = "ok"
    PAUSE = "pause"
    DEGRADED = "degraded"

    def __repr__(self) -> str:
        return repr(self.value)  # a printed Reading shows the same text as the state column


class Reading(NamedTuple):
    """The result for one window. The intervals of consecutive readings partition the recording.

    Attributes:
        start: The start of the central hop of the window, in seconds.
        end: The end of that interval.
        state: "ok", "pause" or "degraded".
        mu: The window's mu.
        level: mu divided by the fraction of the window that is not silence. NaN in a pause.
        threshold: The level below which the window is degraded.
        predicted: The predicted error rate. NaN in a pause or without a calibration.
        low: The lower bound of its 90% interval.
        high: The upper bound of that interval.
        in_range: Whether the window resembles the calibration data.
    """

    start: float
    end: float
    state: WindowState
    mu: float
    level: float
    threshold: float
    predicted: float = math.nan
    low: float = math.nan
    high: float = math.nan
    in_range: bool = False


class Monitor:
    """Monitors one stream of posteriors in constant memory. The readings do not depend on the chunk sizes.

    Args:
        frame_shift: Seconds between frames.
        window: The duration that each reading measures, in seconds.
        hop: Seconds between readings.
        floor: The lower bound that mu applies to probabilities.
        silence: The indices of the silence columns. By default, each window's most probable class.
        sure: A frame is silence if its probability of silence exceeds this value.
        threshold: A window with a lower level is degraded. By default it adapts to the stream's baseline level.
        calibration: If given, readings outside pauses include the predicted error rate.
        max_error: With a calibration, replaces `threshold`: a window with a higher predicted rate is degraded.
    """

    def __init__(
        self,
        *,
        frame_shift: float = DEFAULT_FRAME_SHIFT,
        window: float = DEFAULT_WINDOW_SECONDS,
        hop: float = DEFAULT_HOP_SECONDS,
        floor: float = DEFAULT_FLOOR,
        silence: Sequence[int] = (),
        sure: float = DEFAULT_SILENCE_THRESHOLD,
        threshold: float | None = None,
        calibration: Calibration | None = None,
        max_error: float | None = None,
    ) -> None:
        count_lags(frame_shift, MU_LAG_RANGE[1])  # validates frame_shift
        _validate_window(window, hop)
        _validate_probability_limits(floor, sure)
        _validate_degradation_criterion(threshold, max_error, has_calibration=calibration is not None)
        self._frame_shift = frame_shift
        self._floor = floor
        self._silence_columns = sorted(set(silence))
        self._silence_threshold = sure
        self._fixed_threshold = threshold
        self._adaptive_threshold = AdaptiveThreshold(floor)
        self._max_error = max_error
        self._window = SlidingWindow(size=round(window / frame_shift), hop=max(1, round(hop / frame_shift)))
        self._reported_frame_count = 0
        self._estimator = None
        if calibration is not None:
            # Imported here, because monitoring without a calibration does not need the prediction package.
            from kaldi_mtd.measures.protocol import MeasureSource
            from kaldi_mtd.prediction.estimator import Estimator

            self._estimator = Estimator(calibration, MeasureSource.POSTERIORS, frame_shift, floor)

    def push(self, probabilities: ArrayLike) -> list[Reading]:
        """Append frames and return the readings that they complete. An invalid chunk leaves the state unchanged.

        Args:
            probabilities: An array or tensor with any number of rows, one per frame, and a column per class.
        """
        chunk = convert_to_array(probabilities).astype(np.float32, copy=False)
        if not chunk.size:
            return []
        self._validate_chunk(chunk)
        window = self._window
        right_context = (window.size - window.hop) // 2  # the frames that follow the central hop
        return [
            self._measure_window(frames, window.frame_count - right_context) for frames in window.append_frames(chunk)
        ]

    def finish(self) -> list[Reading]:
        """Return the reading for the end of the recording, or an empty list if every frame has been reported."""
        if self._window.frame_count == self._reported_frame_count:
            return []
        return [self._measure_window(self._window.frames, self._window.frame_count)]

    def _validate_chunk(self, chunk: Array) -> None:
        if chunk.ndim != 2:
            raise InputError(f"a chunk must have a row per frame and a column per class, got shape {chunk.shape}")
        column_count = chunk.shape[1]
        if self._window.column_count is None:
            _validate_silence_columns(self._silence_columns, column_count)
        elif column_count != self._window.column_count:
            raise InputError(f"a chunk must have {self._window.column_count} columns as before, got {column_count}")
        minimum = chunk.min()
        if not minimum > -PROBABILITY_TOLERANCE:
            raise InputError(
                f"the frames must be probabilities, got the value {minimum:.3g}; "
                "apply exp to log-posteriors, or softmax to logits"
            )
        mean_row_sum = float(chunk.sum()) / len(chunk)
        if not abs(mean_row_sum - 1) < _ROW_SUM_TOLERANCE:
            raise InputError(
                f"the frames must be probabilities, got a mean row sum of {mean_row_sum:.3g}; apply softmax to logits"
            )

    def _measure_window(self, frames: Array, end_frame: int) -> Reading:
        """Return the reading of the window `frames`, for the interval from the previous reading to `end_frame`."""
        start = round(self._reported_frame_count * self._frame_shift, TIME_DECIMALS)
        end = round(end_frame * self._frame_shift, TIME_DECIMALS)
        self._reported_frame_count = end_frame
        threshold = self._adaptive_threshold.value if self._fixed_threshold is None else self._fixed_threshold

        curve = mean_temporal_distance(
            frames, distance=Distance.SYMMETRIC_KL, frame_shift=self._frame_shift, floor=self._floor
        )
        mu_value = mu(curve)
        pause_fraction = compute_pause_fraction(frames, self._silence_columns, self._silence_threshold)
        if pause_fraction > MAX_PAUSE_FRACTION or math.isnan(mu_value) or mu_value <= _MIN_SPEECH_MU:
            return Reading(start, end, WindowState.PAUSE, mu=mu_value, level=math.nan, threshold=threshold)

        level = mu_value / (1 - pause_fraction)
        estimate = None if self._estimator is None else self._estimator.predict(frames, curve)
        if estimate is None or self._max_error is None:
            is_degraded = level < threshold
        else:
            is_degraded = estimate.predicted > self._max_error
        self._adaptive_threshold.update_baseline(level, self._window.hop * self._frame_shift, is_degraded=is_degraded)

        state = WindowState.DEGRADED if is_degraded else WindowState.OK
        reading = Reading(start, end, state, mu=mu_value, level=level, threshold=threshold)
        if estimate is None:
            return reading
        return reading._replace(
            predicted=estimate.predicted, low=estimate.low, high=estimate.high, in_range=estimate.in_range
        )


def degraded_stretches(
    readings: Iterable[Reading], min_duration: float = DEFAULT_MIN_STRETCH_SECONDS
) -> Iterator[tuple[float, float]]:
    """Yield the start and end, in seconds, of each run of consecutive degraded readings.

    Args:
        readings: The readings of one recording, in order. They are consumed lazily.
        min_duration: Runs shorter than this many seconds are omitted.
    """
    for state, run in groupby(readings, attrgetter("state")):
        if state != WindowState.DEGRADED:
            continue
        first_reading = next(run)
        end = max((reading.end for reading in run), default=first_reading.end)  # noqa: B031 (continues after next)
        if round(end - first_reading.start, TIME_DECIMALS) >= min_duration:
            yield first_reading.start, end


def _validate_window(window: float, hop: float) -> None:
    if not _MIN_WINDOW_SECONDS <= window <= _MAX_WINDOW_SECONDS:
        raise InputError(f"window must be in [{_MIN_WINDOW_SECONDS}, {_MAX_WINDOW_SECONDS}] seconds, got {window}")
    if not 0 < hop <= window:
        raise InputError(f"hop must be positive and at most the window of {window} seconds, got {hop}")


def _validate_probability_limits(floor: float, silence_threshold: float) -> None:
    if not 0 < floor < 1:
        raise InputError(f"floor must be in (0, 1), got {floor}")
    if not 0 < silence_threshold <= 1:
        raise InputError(f"sure must be in (0, 1], got {silence_threshold}")


def _validate_degradation_criterion(threshold: float | None, max_error: float | None, *, has_calibration: bool) -> None:
    if threshold is not None and not 0 <= threshold < math.inf:
        raise InputError(f"threshold must be non-negative and finite, got {threshold}")
    if max_error is None:
        return
    if not max_error >= 0:
        raise InputError(f"max_error must be non-negative, got {max_error}")
    if not has_calibration:
        raise InputError("max_error requires a calibration")
    if threshold is not None:
        raise InputError("max_error and threshold are mutually exclusive; omit one of them")


def _validate_silence_columns(silence_columns: Sequence[int], column_count: int) -> None:
    for column in silence_columns:
        if not 0 <= column < column_count:
            raise InputError(f"silence columns must be in [0, {column_count - 1}], got {column}")
