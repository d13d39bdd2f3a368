"""Predicts one error rate of each utterance from one combination of sources."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.prediction.columns import get_numeric_matrix, require_row_settings
from kaldi_mtd.prediction.intervals import PredictionInterval, VarianceComponents
from kaldi_mtd.prediction.records import CalibrationAccuracy, FiniteFloat
from kaldi_mtd.prediction.regression import RateRegression
from kaldi_mtd.prediction.settings import describe_sources
from kaldi_mtd.prediction.transformer import FeatureTransformer

_BATCH_SIZE = 20_000  # rows; bounds the memory of the design matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class UtterancePredictions:
    """Parallel arrays with an element per utterance."""

    rates: Array
    lengths: Array  # expected reference tokens
    low: Array
    high: Array
    in_range: Array

    def widen_out_of_range(self) -> UtterancePredictions:
        """Return a copy in which the interval of each out-of-range utterance covers every rate from 0 to 1."""
        return UtterancePredictions(
            rates=self.rates,
            lengths=self.lengths,
            low=np.where(self.in_range, self.low, 0),
            high=np.where(self.in_range, self.high, np.maximum(self.high, 1)),
            in_range=self.in_range,
        )

    def to_table(self, keys: pd.Series[str], evidence: str) -> pd.DataFrame:
        """Return the columns of `Calibration.predict`, with the index of `keys`."""
        return keys.to_frame("utt").assign(
            predicted=self.rates,
            low=self.low,
            high=self.high,
            in_range=self.in_range,
            expected_length=self.lengths,
            evidence=evidence,
        )


class Predictor(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """The fitted models for one error rate (`target`) and the sources that are the keys of `settings`."""

    target: str
    settings: dict[MeasureSource, str]
    transformer: FeatureTransformer = msgspec.field(name="basis")
    regression: RateRegression
    interval: PredictionInterval = msgspec.field(name="band")
    variances: VarianceComponents
    # The lowest and the highest pooled rate of a training condition.
    condition_rate_range: tuple[FiniteFloat, FiniteFloat] = msgspec.field(name="span")
    accuracy: CalibrationAccuracy

    @property
    def sources(self) -> list[MeasureSource]:
        """The sources that an utterance must have been measured from."""
        return list(self.settings)

    @property
    def evidence(self) -> str:
        """The sources in words, such as "posteriors and lattices"."""
        return describe_sources(self.settings)

    def __repr__(self) -> str:
        return f"<Predictor of {self.target} from {self.evidence}, fitted on {self.accuracy.utterances} utterances>"

    def predict_table(self, measures: pd.DataFrame) -> pd.DataFrame:
        """Predict each row of `measures`, which must all have this predictor's sources. The index is kept."""
        require_row_settings(measures, self.settings)
        tables = []
        for start in range(0, len(measures), _BATCH_SIZE):
            batch = measures.iloc[start : start + _BATCH_SIZE]
            values = get_numeric_matrix(batch, self.transformer.columns)
            durations = zero_invalid_durations(get_numeric_matrix(batch, ["duration"])[:, 0])
            tables.append(self.predict_matrix(values, durations).to_table(batch["utt"], self.evidence))
        return pd.concat(tables)

    def predict_matrix(self, measures: Array, durations: Array) -> UtterancePredictions:
        """Predict each row of a matrix with the transformer's columns. `durations` must be finite."""
        design_matrix, in_range = self.transformer.transform(measures)
        rates = self.regression.predict_rates(design_matrix)
        lengths = self.regression.predict_lengths(design_matrix, durations)
        low, high = self.interval.predict_bounds(rates, lengths)
        predictions = UtterancePredictions(rates=rates, lengths=lengths, low=low, high=high, in_range=in_range)
        return predictions.widen_out_of_range()


def zero_invalid_durations(durations: Array) -> Array:
    """Return `durations` with 0 for each missing or infinite value, which gives it the minimum pooling weight."""
    return np.where(np.isfinite(durations), durations, 0.0)
