"""Predicts the error rate of one sequence of frames at a time, without the overhead of a table."""

from typing import NamedTuple

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.feature import FeatureMeasure
from kaldi_mtd.measures.posterior import PosteriorMeasure
from kaldi_mtd.measures.protocol import FrameSequence, Measure, MeasureSource
from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.prediction.calibration import Calibration
from kaldi_mtd.prediction.columns import get_settings_column
from kaldi_mtd.prediction.predictor import Predictor
from kaldi_mtd.prediction.settings import describe_sources, parse_settings, require_matching_settings


class Estimate(NamedTuple):
    """A predicted error rate with its 90% interval, which is 0 to at least 1 unless `in_range`."""

    predicted: float
    low: float
    high: float
    in_range: bool


class Estimator:
    """Measures frames as a calibration's training data was measured, and predicts their error rate.

    Args:
        calibration: Its first predictor that needs only `source` is used, with that predictor's silence columns.
        source: What the frames are: posteriors ("post") or features ("feats").
        frame_shift: Seconds between frames.
        floor: The minimum probability, as given for the curves of posteriors.
    """

    def __init__(self, calibration: Calibration, source: MeasureSource | str, frame_shift: float, floor: float) -> None:
        self._source = MeasureSource(source)
        self._frame_shift = frame_shift
        self._predictor = _find_single_source_predictor(calibration, self._source)
        self._settings = self._predictor.settings[self._source]
        self._measure: Measure[FrameSequence]
        if self._source is MeasureSource.FEATURES:
            self._measure = FeatureMeasure()
        else:
            self._measure = PosteriorMeasure(floor=floor, silence_columns=_parse_silence_columns(self._settings))

    def predict(self, frames: Array, curve: Curve) -> Estimate:
        """Predict from a float matrix with at least one frame, and its M(dt) `curve`."""
        row = self._measure.compute(FrameSequence(frames, self._frame_shift, curve))
        require_matching_settings(self._source, self._settings, str(row[get_settings_column(self._source)]))
        try:
            values = [row[name] for name in self._predictor.transformer.columns]
        except KeyError as error:
            raise InputError(
                f"the calibration needs {error.args[0]}, which cannot be computed from frames alone; "
                "calibrate without that column"
            ) from None
        predictions = self._predictor.predict_matrix(np.array([values]), np.array([row["duration"]]))
        return Estimate(
            predicted=predictions.rates.item(),
            low=predictions.low.item(),
            high=predictions.high.item(),
            in_range=predictions.in_range.item(),
        )


def _find_single_source_predictor(calibration: Calibration, source: MeasureSource) -> Predictor:
    for predictor in calibration.predictors:
        if predictor.sources == [source]:
            return predictor
    raise InputError(f"the calibration cannot predict from {describe_sources([source])} alone; calibrate on them")


def _parse_silence_columns(settings: str) -> list[int]:
    """Return the indices in `silence=0:1`, or none if silence was detected per utterance."""
    fields = parse_settings(settings).get("silence", "").split(":")
    return [int(field) for field in fields if field.isdecimal()]
