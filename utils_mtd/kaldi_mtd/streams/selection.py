"""Selection among the streams of one utterance, and their fusion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import Array, convert_to_array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.input_types import apply_softmax
from kaldi_mtd.mtd.distance import DEFAULT_FRAME_SHIFT
from kaldi_mtd.streams.pauses import MAX_PAUSE_FRACTION, compute_pause_fraction
from kaldi_mtd.streams.scorer import StreamScorer

DEFAULT_LENGTH_TOLERANCE = 5  # frames
DEFAULT_FUSION_POWER = 4.0

_MIN_WINDOW_SECONDS = 0.1
_WINDOW_CONTEXT_SECONDS = 0.5  # a window's score includes this much audio on each side
_LOW_SCORE_RATIO = 0.5  # a window can be a pause only if its best score is below this fraction of the utterance's
_SCORE_OFFSET = 1e-30  # makes the weights equal, not undefined, if all scores are 0
_MIN_FUSED_PROBABILITY = 1e-37  # a normal float32, so that its logarithm is finite
_FRAME_EPSILON = 0.01  # absorbs rounding error in a duration measured in frames
_WINDOW_EPSILON = 1e-6  # absorbs rounding error in a duration measured in windows


@dataclass(frozen=True, eq=False)
class Selection:
    """The scores of one utterance's streams.

    Attributes:
        scores: A row per window and a column per stream. An absent stream scores NaN.
        window: The duration of a window in seconds.
    """

    scores: Array
    window: float

    @property
    def best(self) -> Array:
        """The index of the best stream in each window. In a tie the lowest index wins."""
        return np.asarray(np.nanargmax(self.scores, axis=1))

    def weights(self, count: int = 1, power: float = DEFAULT_FUSION_POWER) -> Array:
        """Return the fusion weights, with a row per window that sums to 1.

        Args:
            count: How many of each window's best streams get a weight.
            power: A weight is proportional to the score raised to this power.
        """
        if count < 1:
            raise InputError(f"the count of streams to fuse must be at least 1, got {count}")
        if not 0 <= power < math.inf:
            raise InputError(f"power must be non-negative and finite, got {power}")
        scores = self.scores + _SCORE_OFFSET
        descending_order = np.argsort(-scores, axis=1, kind="stable")
        ranks = np.argsort(descending_order, axis=1)
        is_fused = (ranks < count) & ~np.isnan(scores)
        relative_scores = scores / np.nanmax(scores, axis=1, keepdims=True)
        weights = np.where(is_fused, relative_scores**power, 0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def fuse(
        self,
        matrices: Sequence[ArrayLike | None],
        count: int = 1,
        power: float = DEFAULT_FUSION_POWER,
        frame_shift: float = DEFAULT_FRAME_SHIFT,
        log_priors: ArrayLike | None = None,
    ) -> Array:
        """Return the weighted mean of time-aligned matrices. It has the length of the first window's best stream.

        Args:
            matrices: An array or tensor per stream, or None for an absent one. They need not be the scored frames.
            count: How many of each window's best streams are averaged.
            power: A weight is proportional to the score raised to this power.
            frame_shift: Seconds between the rows of the matrices.
            log_priors: The model's log priors for log-likelihoods, or 0 for other logarithms. These are then
                averaged as probabilities, because in a mean of logarithms one bad stream can suppress any phone.
        """
        weights = self.weights(count, power)
        arrays = {index: convert_to_array(matrix) for index, matrix in enumerate(matrices) if matrix is not None}
        for index in np.flatnonzero(weights.any(axis=0)).tolist():
            if index not in arrays:
                raise InputError(f"matrices[{index}] is missing, but that stream is selected; pass a matrix per stream")
        if log_priors is None or count == 1:
            return self._average_matrices(arrays, weights, frame_shift)

        # A Python scalar is not converted, because a float64 array would promote float32 matrices.
        priors = log_priors if isinstance(log_priors, int | float) else convert_to_array(log_priors)
        posteriors = {index: apply_softmax(array + priors) if array.size else array for index, array in arrays.items()}
        mean = self._average_matrices(posteriors, weights, frame_shift)
        if not mean.size:
            return mean
        return np.asarray(np.log(np.maximum(mean, _MIN_FUSED_PROBABILITY)) - priors)

    def _average_matrices(self, matrices: dict[int, Array], weights: Array, frame_shift: float) -> Array:
        row_count = len(matrices[self.best[0]])
        column_count = max(matrix.shape[1] for matrix in matrices.values())  # sparse posteriors differ in width
        fused = np.zeros((row_count, column_count), np.float32)
        starts = [min(round(index * self.window / frame_shift), row_count) for index in range(len(weights))]
        ends = [*starts[1:], row_count]
        for window_weights, start, end in zip(weights, starts, ends, strict=True):
            for stream_index in np.flatnonzero(window_weights).tolist():
                matrix = matrices[stream_index]
                if not len(matrix):
                    continue
                rows = matrix.take(np.arange(start, end), axis=0, mode="clip")  # a shorter stream repeats its last row
                fused[start:end, : rows.shape[1]] += np.float32(window_weights[stream_index]) * rows
        return fused


class _Candidate(NamedTuple):
    """A stream that contains the utterance."""

    frames: Array
    scorer: StreamScorer

    @property
    def duration(self) -> float:
        return len(self.frames) * self.scorer.frame_shift

    def slice_frames(self, start_seconds: float, end_seconds: float) -> Array:
        start = max(0, round(start_seconds / self.scorer.frame_shift))
        end = round(end_seconds / self.scorer.frame_shift)
        return self.frames[start:end]

    def is_pause(self, start_seconds: float, end_seconds: float) -> bool:
        if self.scorer.features:
            return False
        frames = self.slice_frames(start_seconds, end_seconds)
        return len(frames) > 0 and compute_pause_fraction(frames) > MAX_PAUSE_FRACTION


def select_streams(
    streams: Sequence[ArrayLike | None],
    scorers: StreamScorer | Sequence[StreamScorer] | None = None,
    *,
    window: float | None = None,
    tolerance: int = DEFAULT_LENGTH_TOLERANCE,
) -> Selection:
    """Score the streams of one utterance.

    Args:
        streams: An array or tensor per stream, with a row per frame, or None for a stream that lacks the utterance.
        scorers: One scorer for all streams, or one per stream. The default suits probabilities 10 ms apart.
        window: Score consecutive windows of this many seconds. By default the utterance is one window.
        tolerance: The maximum difference between the streams' lengths, in frames.
    """
    if not isinstance(scorers, Sequence):
        scorers = [scorers or StreamScorer()] * len(streams)
    if len(scorers) != len(streams):
        raise InputError(f"scorers must have one entry for each of the {len(streams)} streams, got {len(scorers)}")
    validate_window(window)
    candidates = {
        index: _Candidate(convert_to_array(frames), scorers[index])
        for index, frames in enumerate(streams)
        if frames is not None
    }
    if not candidates:
        raise InputError("streams must contain at least one stream that is not None")
    _require_similar_durations(candidates, tolerance, max(scorer.frame_shift for scorer in scorers))

    utterance_scores = np.full(len(streams), np.nan)
    for index, candidate in candidates.items():
        utterance_scores[index] = candidate.scorer(candidate.frames)
    if window is None:
        duration = max(candidate.duration for candidate in candidates.values())
        return Selection(utterance_scores[np.newaxis], duration)
    return Selection(_score_windows(candidates, utterance_scores, window), window)


def validate_window(window: float | None) -> None:
    """Raise InputError unless `window` is None or a valid duration for `select_streams`."""
    if window is not None and not _MIN_WINDOW_SECONDS <= window < math.inf:
        raise InputError(f"window must be finite and at least {_MIN_WINDOW_SECONDS} seconds, got {window}")


def _require_similar_durations(candidates: dict[int, _Candidate], tolerance: int, frame_shift: float) -> None:
    durations = [candidate.duration for candidate in candidates.values()]
    if max(durations) - min(durations) <= (tolerance + _FRAME_EPSILON) * frame_shift:
        return
    lengths = ", ".join(f"{len(candidate.frames)} in stream {index + 1}" for index, candidate in candidates.items())
    raise InputError(
        f"the lengths differ by more than {tolerance} frames ({lengths}); the streams must cover the same audio, "
        "and each needs its own frame shift if their frame rates differ"
    )


def _score_windows(candidates: dict[int, _Candidate], utterance_scores: Array, window: float) -> Array:
    """Return a row of scores per window.

    In a pause the cleanest stream varies least and would score worst. So a window repeats the previous scores if the
    previously selected stream is in a pause and no stream has a score that indicates speech.
    """
    duration = min(candidate.duration for candidate in candidates.values())
    window_count = max(1, math.ceil(duration / window - _WINDOW_EPSILON))
    min_speech_score = _LOW_SCORE_RATIO * np.nanmax(utterance_scores)
    scores = np.full((window_count, len(utterance_scores)), np.nan)
    previous_scores = utterance_scores
    for window_index, window_scores in enumerate(scores):
        start = window_index * window - _WINDOW_CONTEXT_SECONDS
        end = (window_index + 1) * window + _WINDOW_CONTEXT_SECONDS
        for stream_index, candidate in candidates.items():
            window_scores[stream_index] = candidate.scorer(candidate.slice_frames(start, end))
        if np.nanmax(window_scores) < min_speech_score:
            previous_best = candidates[int(np.nanargmax(previous_scores))]
            if previous_best.is_pause(start, end):
                window_scores[:] = previous_scores
        previous_scores = window_scores
    return scores
