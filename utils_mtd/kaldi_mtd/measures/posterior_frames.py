"""Posterior measures that are sums over frames: entropies, the amount of speech and class statistics."""

import math
from dataclasses import dataclass

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.measures.protocol import ColumnTransform, FrameSequence, MeasureColumn, MeasureSource

_MIN_PROBABILITY = 1e-10  # keeps logs finite
_MIN_PROBABILITY_FLOAT32 = np.float32(_MIN_PROBABILITY)

# The frames are binned by their speech probability. The bin below the first edge has no column.
_SPEECH_BIN_EDGES = np.array([0.01, 0.1, 0.5, 0.9], np.float32)
_SPEECH_BIN_COUNT = len(_SPEECH_BIN_EDGES) + 1
_SPEECH_BIN_NAMES = ("unlikely_entropy_post", "doubtful_entropy_post", "likely_entropy_post", "sure_entropy_post")
_MIN_SPEECH_PROBABILITY = 0.01
# A bin can be empty, so each starts with this many frames of this entropy in nats.
_PRIOR_FRAME_COUNT = 5
_PRIOR_ENTROPY = 2.5

_SPEECH_SECONDS_SMOOTHING = 0.01  # added to denominators, so that silence alone gives 0 rather than 0 / 0
_ENTROPY_SMOOTHING = 0.1  # nats
_CLASS_PRIOR_SMOOTHING = 0.01
_SQUARED_NORM_SMOOTHING = 0.1
_INVERSE_SILENCE_PRIOR = 2
_NORMALIZER_SMOOTHING = 0.01

_SPAN_QUANTILES = (0.02, 0.98)  # of the cumulative squared speech probability
_CERTAIN_SPEECH_PROBABILITY = 0.99
_LOW_TOP_PROBABILITY = 0.3
_HIGH_TOP_PROBABILITY = 0.7
_AUTOCORRELATION_LAGS = {"hold_10ms_post": 0.01, "hold_60ms_post": 0.06}  # seconds

_SOURCE = MeasureSource.POSTERIORS
FRAME_COLUMNS = (
    *(MeasureColumn(name, _SOURCE) for name in _SPEECH_BIN_NAMES),
    MeasureColumn("entropy_post", _SOURCE),
    MeasureColumn("inverse_entropy_post", _SOURCE),
    MeasureColumn("speech_entropy_post", _SOURCE),
    MeasureColumn("speech_distance_post", _SOURCE),
    MeasureColumn("speech_seconds_post", _SOURCE, transform=ColumnTransform.LOG),
    MeasureColumn("span_seconds_post", _SOURCE, transform=ColumnTransform.LOG),
    MeasureColumn("speech_share_post", _SOURCE),
    MeasureColumn("sure_speech_share_post", _SOURCE),
    MeasureColumn("speech_doubt_post", _SOURCE),
    MeasureColumn("top_post", _SOURCE),
    MeasureColumn("evened_top_post", _SOURCE),
    MeasureColumn("top_over_30_post", _SOURCE),
    MeasureColumn("top_over_70_post", _SOURCE),
    MeasureColumn("class_peak_post", _SOURCE),
    MeasureColumn("class_entropy_post", _SOURCE),
    *(MeasureColumn(name, _SOURCE) for name in _AUTOCORRELATION_LAGS),
)


@dataclass(eq=False, slots=True)
class FrameAnalysis:
    """The intermediate values that the posterior measures of one utterance share."""

    frame_shift: float
    silence_columns: list[int]
    speech_posteriors: Array  # frames by classes, with 0 in the silence columns
    log_posteriors: Array  # frames by classes, floored
    class_maxima: Array  # per class, over the frames
    entropies: Array  # per frame
    speech_class_entropies: Array  # per frame: the terms of its entropy that belong to speech classes
    speech_probabilities: Array  # per frame: 1 minus the probability of silence
    speech_frame_count: float  # the sum of speech_probabilities
    speech_weight: float  # speech_frame_count smoothed: the denominator of means over speech


def analyze_frames(frames: FrameSequence, silence_columns: list[int], floor: float) -> FrameAnalysis:
    """Separate speech from silence. With no `silence_columns`, silence is the class with the highest total."""
    if not silence_columns:
        class_totals = np.ones(len(frames.values), np.float32) @ frames.values
        silence_columns = [int(class_totals.argmax())]
    posteriors = np.maximum(frames.values, _MIN_PROBABILITY_FLOAT32, dtype=np.float32, order="C")
    class_maxima = posteriors.max(axis=0)
    log_posteriors = np.log(posteriors)
    entropies = np.maximum(-np.vecdot(posteriors, log_posteriors), 0)

    silence_posteriors = posteriors.T[silence_columns]
    speech_class_entropies = entropies + (silence_posteriors * np.log(silence_posteriors)).sum(axis=0)
    speech_probabilities = np.maximum(1 - silence_posteriors.sum(axis=0), 0)
    speech_frame_count = float(speech_probabilities.sum())

    # Only the entropies use values below the floor: lossy storage does not preserve them.
    np.maximum(log_posteriors, math.log(max(floor, _MIN_PROBABILITY)), out=log_posteriors)
    posteriors[:, silence_columns] = 0
    return FrameAnalysis(
        frame_shift=frames.frame_shift,
        silence_columns=silence_columns,
        speech_posteriors=posteriors,
        log_posteriors=log_posteriors,
        class_maxima=class_maxima,
        entropies=entropies,
        speech_class_entropies=speech_class_entropies,
        speech_probabilities=speech_probabilities,
        speech_frame_count=speech_frame_count,
        speech_weight=speech_frame_count + _SPEECH_SECONDS_SMOOTHING / frames.frame_shift,
    )


def summarize_frames(analysis: FrameAnalysis) -> dict[str, float]:
    """Return the cells of FRAME_COLUMNS."""
    class_distribution = analysis.speech_probabilities @ analysis.speech_posteriors / analysis.speech_weight
    return {
        **_summarize_conditional_entropy(analysis),
        **_summarize_entropy(analysis),
        "speech_distance_post": _compute_speech_distance(analysis, class_distribution),
        **_summarize_speech_activity(analysis),
        **_summarize_top_probability(analysis, class_distribution),
        "class_peak_post": float(class_distribution @ analysis.class_maxima),
        "class_entropy_post": -float(class_distribution @ np.log(class_distribution + _MIN_PROBABILITY)),
        **_summarize_autocorrelation(analysis),
    }


def _summarize_conditional_entropy(analysis: FrameAnalysis) -> dict[str, float]:
    """Return the mean entropy of the class given that the frame is speech, in each bin of speech probability."""
    bin_indices = _SPEECH_BIN_EDGES.searchsorted(analysis.speech_probabilities)
    speech_probabilities = np.maximum(analysis.speech_probabilities, _MIN_SPEECH_PROBABILITY)
    conditional_entropies = analysis.speech_class_entropies / speech_probabilities + np.log(speech_probabilities)
    entropy_sums = np.bincount(bin_indices, weights=conditional_entropies, minlength=_SPEECH_BIN_COUNT)
    frame_counts = np.bincount(bin_indices, minlength=_SPEECH_BIN_COUNT)
    means = (entropy_sums + _PRIOR_FRAME_COUNT * _PRIOR_ENTROPY) / (frame_counts + _PRIOR_FRAME_COUNT)
    return dict(zip(_SPEECH_BIN_NAMES, means[1:].tolist(), strict=True))


def _summarize_entropy(analysis: FrameAnalysis) -> dict[str, float]:
    entropies = analysis.entropies
    inverse_entropies = 1 / (entropies + _ENTROPY_SMOOTHING)
    return {
        "entropy_post": float(entropies.sum()) / len(entropies),
        "inverse_entropy_post": float(inverse_entropies.sum()) / len(entropies),
        "speech_entropy_post": float(entropies @ analysis.speech_probabilities) / analysis.speech_weight,
    }


def _compute_speech_distance(analysis: FrameAnalysis, class_distribution: Array) -> float:
    """Return the mean symmetric KL divergence between two speech frames at any lag: 2 (E[p.log p] - E[p].E[log p])."""
    self_products = np.vecdot(analysis.speech_posteriors, analysis.log_posteriors)
    mean_self_product = self_products @ analysis.speech_probabilities / analysis.speech_weight
    mean_log_posteriors = analysis.speech_probabilities @ analysis.log_posteriors / analysis.speech_weight
    return 2 * float(mean_self_product - class_distribution @ mean_log_posteriors)


def _summarize_speech_activity(analysis: FrameAnalysis) -> dict[str, float]:
    speech_probabilities = analysis.speech_probabilities
    frame_count = len(speech_probabilities)
    cumulative_squares = (speech_probabilities * speech_probabilities).cumsum(dtype=np.float64)
    sum_of_squares = float(cumulative_squares[-1])
    span_limits = [quantile * sum_of_squares for quantile in _SPAN_QUANTILES]
    first_index, last_index = cumulative_squares.searchsorted(span_limits).tolist()
    certain_frame_count = int(np.count_nonzero(speech_probabilities > _CERTAIN_SPEECH_PROBABILITY))
    return {
        "speech_seconds_post": analysis.speech_frame_count * analysis.frame_shift,
        "span_seconds_post": (last_index - first_index + 1) * analysis.frame_shift,
        "speech_share_post": analysis.speech_frame_count / frame_count,
        "sure_speech_share_post": certain_frame_count / frame_count,
        "speech_doubt_post": (analysis.speech_frame_count - sum_of_squares) / analysis.speech_weight,
    }


def _summarize_top_probability(analysis: FrameAnalysis, class_distribution: Array) -> dict[str, float]:
    """Summarise the probability of each frame's most probable speech class."""
    posteriors = analysis.speech_posteriors
    speech_weight = analysis.speech_weight
    frame_count = len(posteriors)
    top_classes = posteriors.argmax(axis=1)
    top_probabilities = posteriors[np.arange(frame_count), top_classes]

    # The same probability after the posteriors are divided by the utterance's class priors and renormalised.
    inverse_priors = 1 / (class_distribution * (speech_weight / frame_count) + _CLASS_PRIOR_SMOOTHING)
    max_silence_term = _INVERSE_SILENCE_PRIOR + _NORMALIZER_SMOOTHING
    silence_terms = max_silence_term - _INVERSE_SILENCE_PRIOR * analysis.speech_probabilities
    normalizers = posteriors @ inverse_priors + silence_terms
    normalized_top_probabilities = top_probabilities * inverse_priors[top_classes] / normalizers
    return {
        "top_post": float(top_probabilities.sum()) / speech_weight,
        "evened_top_post": float(normalized_top_probabilities @ analysis.speech_probabilities) / speech_weight,
        "top_over_30_post": int(np.count_nonzero(top_probabilities > _LOW_TOP_PROBABILITY)) / speech_weight,
        "top_over_70_post": int(np.count_nonzero(top_probabilities > _HIGH_TOP_PROBABILITY)) / speech_weight,
    }


def _summarize_autocorrelation(analysis: FrameAnalysis) -> dict[str, float]:
    """Return the normalised autocorrelation of the speech posteriors at two lags."""
    class_count = analysis.speech_posteriors.shape[1]
    flattened = analysis.speech_posteriors.ravel()  # so that each lag is one dot product
    squared_norm = float(flattened @ flattened) + _SQUARED_NORM_SMOOTHING
    cells = {}
    for name, lag in _AUTOCORRELATION_LAGS.items():
        offset = max(1, round(lag / analysis.frame_shift)) * class_count
        cells[name] = float(flattened[offset:] @ flattened[:-offset]) / squared_norm
    return cells
