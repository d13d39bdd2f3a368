"""Posterior measures over segments: runs of one most probable class, which approximate the phones of a decode."""

from dataclasses import dataclass

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.measures.posterior_frames import FrameAnalysis
from kaldi_mtd.measures.protocol import ColumnTransform, MeasureColumn, MeasureSource

_SMOOTHING_WINDOW = 0.05  # seconds over which log posteriors are summed before segmentation
_SILENCE_PENALTY = 2.5  # nats per frame: a decoder divides by the priors, and silence has the largest
_LONG_SEGMENT_DURATION = 0.155  # seconds
_SPEECH_SECONDS_SMOOTHING = 0.1  # added to the denominator of segment rates

# A segment is counted where its margin over its neighbours exceeds a threshold, in nat-seconds.
_MARGIN_THRESHOLDS = np.array([[0.02], [0.06], [0.12], [0.24]])
_MARGIN_COLUMN_NAMES = (  # for each threshold: the count, and the count per second of speech
    ("faint_segments_post", "faint_segment_rate_post"),
    ("fair_segments_post", "fair_segment_rate_post"),
    ("firm_segments_post", "firm_segment_rate_post"),
    ("sure_segments_post", "sure_segment_rate_post"),
)
_THRESHOLD_STEEPNESS = 2  # of the tanh that replaces a hard threshold

_SOURCE = MeasureSource.POSTERIORS
SEGMENT_COLUMNS = (
    MeasureColumn("segments_post", _SOURCE, transform=ColumnTransform.LOG),
    MeasureColumn("segment_peak_post", _SOURCE),
    MeasureColumn("segment_rival_post", _SOURCE),
    MeasureColumn("segment_log_ms_post", _SOURCE),
    MeasureColumn("long_segment_share_post", _SOURCE),
    MeasureColumn("pause_share_post", _SOURCE),
    *(MeasureColumn(name, _SOURCE, transform=ColumnTransform.LOG) for name, _ in _MARGIN_COLUMN_NAMES),
    *(MeasureColumn(name, _SOURCE) for _, name in _MARGIN_COLUMN_NAMES),
)


@dataclass(eq=False, slots=True)
class _Segmentation:
    frame_indices: Array
    frame_classes: Array
    # The remaining arrays have an element per segment.
    starts: Array
    lengths: Array
    classes: Array
    is_speech: Array


def summarize_segments(analysis: FrameAnalysis) -> dict[str, float]:
    """Return the cells of SEGMENT_COLUMNS. To save two copies, this overwrites both matrices of `analysis`."""
    analysis.log_posteriors[:, analysis.silence_columns] -= _SILENCE_PENALTY
    segments = _find_segments(analysis)
    peak_sum, runner_up_sum = _sum_segment_peaks(analysis.speech_posteriors, segments)

    durations = segments.lengths[segments.is_speech] * analysis.frame_shift
    long_duration = float(durations[durations > _LONG_SEGMENT_DURATION].sum())
    utterance_duration = len(segments.frame_indices) * analysis.frame_shift
    speech_segment_count = len(durations)
    segment_count = len(segments.starts)
    # The denominators count one more segment, so that silence alone gives 0.
    return {
        "segments_post": speech_segment_count,
        "segment_peak_post": peak_sum / (speech_segment_count + 1),
        "segment_rival_post": runner_up_sum / (speech_segment_count + 1),
        "segment_log_ms_post": float(np.log(1000 * durations).sum()) / (speech_segment_count + 1),
        "long_segment_share_post": long_duration / utterance_duration,
        "pause_share_post": (segment_count - speech_segment_count) / (segment_count + 1),
        **_summarize_margins(analysis, segments),
    }


def _find_segments(analysis: FrameAnalysis) -> _Segmentation:
    log_posteriors = analysis.log_posteriors
    frame_count, class_count = log_posteriors.shape
    window_radius = round(_SMOOTHING_WINDOW / analysis.frame_shift) // 2
    smoothed = log_posteriors.copy()
    for offset in range(1, window_radius + 1):
        smoothed[offset:] += log_posteriors[:-offset]
        smoothed[:-offset] += log_posteriors[offset:]
    frame_classes = smoothed.argmax(axis=1)

    is_boundary = np.ones(frame_count + 1, bool)
    np.not_equal(frame_classes[1:], frame_classes[:-1], out=is_boundary[1:-1])
    boundaries = is_boundary.nonzero()[0]
    starts = boundaries[:-1]
    classes = frame_classes[starts]
    is_speech_class = np.ones(class_count, bool)
    is_speech_class[analysis.silence_columns] = False
    return _Segmentation(
        frame_indices=np.arange(frame_count),
        frame_classes=frame_classes,
        starts=starts,
        lengths=boundaries[1:] - starts,
        classes=classes,
        is_speech=is_speech_class[classes],
    )


def _sum_segment_peaks(speech_posteriors: Array, segments: _Segmentation) -> tuple[float, float]:
    """Sum over speech segments the highest probability of the segment's class, and that of any other speech class."""
    class_cells = (segments.frame_indices, segments.frame_classes)
    class_peaks = np.maximum.reduceat(speech_posteriors[class_cells], segments.starts)
    speech_posteriors[class_cells] = 0
    # On short rows, argmax and indexing are faster than max.
    runner_up_probabilities = speech_posteriors[segments.frame_indices, speech_posteriors.argmax(axis=1)]
    runner_up_peaks = np.maximum.reduceat(runner_up_probabilities, segments.starts)
    return float(class_peaks[segments.is_speech].sum()), float(runner_up_peaks[segments.is_speech].sum())


def _summarize_margins(analysis: FrameAnalysis, segments: _Segmentation) -> dict[str, float]:
    """Count the speech segments whose margin exceeds each threshold.

    A segment's margin is the log-likelihood that would be lost if it took the class of its better neighbour.
    """
    silence_class = analysis.silence_columns[:1]
    padded_classes = np.concatenate((silence_class, segments.classes, silence_class))
    candidate_classes = np.array((segments.classes, padded_classes[:-2], padded_classes[2:]))
    frame_scores = analysis.log_posteriors[segments.frame_indices, candidate_classes.repeat(segments.lengths, axis=1)]
    current_scores, previous_scores, next_scores = np.add.reduceat(frame_scores, segments.starts, axis=1)
    score_differences = current_scores - np.maximum(previous_scores, next_scores)
    margins = score_differences[segments.is_speech] * analysis.frame_shift

    soft_indicators = (1 + np.tanh(_THRESHOLD_STEEPNESS * (margins / _MARGIN_THRESHOLDS - 1))) / 2
    counts = soft_indicators.sum(axis=1).tolist()
    speech_seconds = analysis.speech_frame_count * analysis.frame_shift + _SPEECH_SECONDS_SMOOTHING
    cells = {}
    for (count_name, rate_name), count in zip(_MARGIN_COLUMN_NAMES, counts, strict=True):
        cells[count_name] = count
        cells[rate_name] = count / speech_seconds
    return cells
