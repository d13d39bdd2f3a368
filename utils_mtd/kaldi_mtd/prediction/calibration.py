"""A calibration: predictors of a recogniser's error rates, for utterances and for pools of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.prediction.columns import find_measured_rows, require_unique_keys
from kaldi_mtd.prediction.pooling import pool_predictions
from kaldi_mtd.prediction.predictor import Predictor
from kaldi_mtd.prediction.regression import MIN_EXPECTED_LENGTH

RATE_DECIMALS = 4  # in the tables of predictions that are written for users
WHOLE_SET_NAME = "all"
_NO_EVIDENCE = "none"


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Predicts error rates from label-free measures. `calibrate` and `load_calibration` return one.

    Attributes:
        predictors: A predictor for each target and combination of sources, in order of preference.
    """

    predictors: list[Predictor]

    @property
    def targets(self) -> list[str]:
        """The names of the error rates that it predicts, the default first."""
        return list(dict.fromkeys(predictor.target for predictor in self.predictors))

    def __repr__(self) -> str:
        descriptions = [f"{target} from {_list_evidence(self._get_predictors(target))}" for target in self.targets]
        return f"<Calibration: {'; '.join(descriptions)}>"

    @use_python_strings()
    def predict(self, measures: pd.DataFrame, target: str | None = None) -> pd.DataFrame:
        """Predict each utterance's error rate, with the first predictor for which it has measures.

        Args:
            measures: A table from `mtd-measures`, with an id in the column utt.
            target: One of `targets`; by default the first.

        Returns:
            A row for each row of `measures`, with the columns utt, predicted, low and high (a 90% interval), in_range,
            expected_length (in reference tokens) and evidence (the sources used, or "none").

        Raises:
            InputError: No predictor applies to any row, or a row was measured with other settings.
        """
        require_unique_keys(measures)
        measures = measures.reset_index(drop=True)
        predictors = self._get_predictors(target)
        tables = _apply_predictors(predictors, measures)
        if not tables:
            raise InputError(
                f"the calibration needs measures from {_list_evidence(predictors)}; make them with mtd-measures"
            )
        attempts = pd.concat(tables)
        predictions = attempts[~attempts.index.duplicated(keep="last")].reindex(measures.index)
        unmeasured_values = {
            "predicted": predictors[0].accuracy.rate,
            "low": 0,
            "high": 1,
            "expected_length": MIN_EXPECTED_LENGTH,
            "evidence": _NO_EVIDENCE,
        }
        predictions = predictions.fillna(unmeasured_values)
        return predictions.assign(utt=measures["utt"], in_range=predictions["in_range"].eq(True))

    @use_python_strings()
    def pool(
        self,
        predictions: pd.DataFrame,
        by: ArrayLike | None = None,
        speakers: ArrayLike | None = None,
        target: str | None = None,
    ) -> pd.DataFrame:
        """Predict the pooled error rate of the whole set, or of each group of its utterances.

        Args:
            predictions: A table from `predict`.
            by: Each row's group, such as its condition. By default there is one group, named "all".
            speakers: Each row's speaker, for the interval. By default, consecutive rows form speakers that have as
                many utterances as those of the calibration.
            target: The `target` that was given to `predict`.

        Returns:
            A row per group, in sorted order, with the columns utterances, predicted, low and high (a 90% interval),
            outside (the fraction that is out of range) and in_range.
        """
        predictor = self.get_primary_predictor(predictions, target)
        row_count = len(predictions)
        if by is None:
            by = np.full(row_count, WHOLE_SET_NAME)
        if speakers is None:
            speakers = np.arange(row_count) // max(1, predictor.accuracy.utterances_per_speaker)
        groups, names = pd.factorize(_convert_labels(by, "by", row_count), sort=True, use_na_sentinel=False)
        speaker_codes = pd.factorize(_convert_labels(speakers, "speakers", row_count), use_na_sentinel=False)[0]
        return pool_predictions(predictor, predictions, groups=groups, speakers=speaker_codes).set_axis(names)

    def get_primary_predictor(self, predictions: pd.DataFrame, target: str | None = None) -> Predictor:
        """Return the predictor that made most of `predictions`, a table from `predict` with the same `target`."""
        row_counts = predictions["evidence"].value_counts()
        return max(self._get_predictors(target), key=lambda predictor: row_counts.get(predictor.evidence, 0))

    def _get_predictors(self, target: str | None) -> list[Predictor]:
        if target is None:
            target = self.targets[0]
        if target not in self.targets:
            raise InputError(f"the calibration predicts {' and '.join(self.targets)}, not {target}")
        return [predictor for predictor in self.predictors if predictor.target == target]


def _apply_predictors(predictors: list[Predictor], measures: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the predictions of each predictor that was used. If a row is in several tables, the last is final."""
    tables = []
    is_pending = np.ones(len(measures), bool)
    for predictor in predictors:
        mask = is_pending & find_measured_rows(measures, predictor.sources)
        if not mask.any():
            continue
        table = predictor.predict_table(measures[mask])
        tables.append(table)
        if MeasureSource.LATTICES in predictor.sources:
            # Lattices may have been calibrated on fewer conditions, so out-of-range rows are retried without them.
            is_pending[mask] = ~table["in_range"].to_numpy()
        else:
            is_pending[mask] = False
    return tables


def _list_evidence(predictors: list[Predictor]) -> str:
    return ", or from ".join(predictor.evidence for predictor in predictors)


def _convert_labels(labels: ArrayLike, name: str, row_count: int) -> Array:
    array = np.asarray(labels)
    if array.shape != (row_count,):
        raise InputError(f"{name} must have a value for each of the {row_count} predictions, got shape {array.shape}")
    return array
