"""Predictions and their accuracy as text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from kaldi_mtd.prediction.records import CalibrationAccuracy, PooledPrediction, TargetPrediction
from kaldi_mtd.prediction.targets import get_target_title

if TYPE_CHECKING:
    from kaldi_mtd.prediction.set_prediction import SetPrediction

_FRACTION_FORMAT = ".4f"
_PERCENT_FORMAT = ".1%"


def describe_pool(pool: PooledPrediction, *, percent: bool = False) -> str:
    """Describe a pooled prediction, with its rates as fractions or, with `percent`, as percentages."""
    rate_format = _PERCENT_FORMAT if percent else _FRACTION_FORMAT
    rate = format(pool.predicted, rate_format)
    if not pool.in_range:
        return (
            f"out of range: the {pool.utterances} utterances are unlike those calibrated on, so no prediction is "
            f"made (extrapolating gives {rate}); calibrate on audio like them"
        )
    interval = f"{pool.low:{rate_format}} to {pool.high:{rate_format}}"
    return f"predicted {rate} (90% interval {interval}) for {pool.utterances} utterances"


def describe_accuracy(accuracy: CalibrationAccuracy) -> str:
    """Describe a predictor's cross-validated accuracy."""
    metrics = accuracy.held_out
    if metrics is None:
        return f"{accuracy.utterances} utterances; no accuracy is given, as that takes two or more known speakers"
    held_out_groups = f"{accuracy.speakers} speakers"
    if accuracy.noises_held_out > 0:
        held_out_groups += f" and {accuracy.noises_held_out} noises"
    scores = f"r {_format_correlation(metrics.r)}"
    # In a single condition the residuals of the held-out speakers cancel, so the set error would be too optimistic.
    if accuracy.conditions > 1:
        scores += f" ({_format_correlation(metrics.r_within)} within a condition)"
        scores += f", set error {100 * metrics.set_error:.2f} points"
    return (
        f"{accuracy.utterances} utterances, with {held_out_groups} held out in turn: {scores}, "
        f"90% intervals cover {metrics.coverage:.1%}"
    )


def build_target_prediction(prediction: SetPrediction, file_name: str) -> TargetPrediction:
    """Return the record of prediction.json, with its sentences. `file_name` is the table of the utterances."""
    predictor = prediction.primary_predictor
    title = get_target_title(predictor.target)
    text = f"{title} from {predictor.evidence}: {describe_pool(prediction.whole_set, percent=True)}"
    if prediction.whole_set.actual is not None:
        text += f"; actual {prediction.whole_set.actual:{_PERCENT_FORMAT}}"
    return TargetPrediction(
        title=title,
        file=file_name,
        evidence=predictor.evidence,
        text=text,
        set=prediction.whole_set,
        conditions=prediction.conditions,
        speakers=prediction.speakers,
        accuracy=predictor.accuracy,
        accuracy_text=describe_accuracy(predictor.accuracy),
        held_out=prediction.is_held_out,
    )


def format_prediction_lines(predictions: Iterable[TargetPrediction]) -> list[str]:
    """Return the summary's `%PREDICTED` and `%CALIBRATION` lines."""
    lines = []
    for prediction in predictions:
        suffix = " (held out)" if prediction.held_out else ""
        lines.append(f"%PREDICTED {prediction.text}{suffix}")
        lines.append(f"%CALIBRATION {prediction.title}: {prediction.accuracy_text}")
    return lines


def _format_correlation(r: float | None) -> str:
    return "undefined" if r is None else f"{r:.3f}"
