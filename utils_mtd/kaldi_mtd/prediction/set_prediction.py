"""Predicts the error rates of one evaluation set, and of its conditions, speakers and utterances."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.prediction.calibration import WHOLE_SET_NAME, Calibration
from kaldi_mtd.prediction.measured_set import MeasuredSet
from kaldi_mtd.prediction.pooling import convert_pools_to_records
from kaldi_mtd.prediction.predictor import Predictor
from kaldi_mtd.prediction.records import PooledPrediction
from kaldi_mtd.prediction.training_data import COUNT_COLUMNS

_UNKNOWN_GROUP_NAME = "unknown"


@dataclass(frozen=True, eq=False, kw_only=True)
class SetPrediction:
    """The predictions of one target."""

    primary_predictor: Predictor
    is_held_out: bool
    utterances: pd.DataFrame  # the columns of predictions.tsv
    whole_set: PooledPrediction
    conditions: list[PooledPrediction]
    speakers: list[PooledPrediction]


def predict_set(
    measured_set: MeasuredSet, calibration: Calibration, held_out_predictions: pd.DataFrame | None = None
) -> list[SetPrediction]:
    """Predict the calibration's targets that the set is scored for, or all of them if there is no such target.

    Args:
        measured_set: The set to predict.
        calibration: The calibration to apply.
        held_out_predictions: The table from `calibrate_on_sets`, if the calibration was fitted on this set.
            Its rows replace the in-sample predictions, which would be too accurate.
    """
    scored_targets = [target for target in calibration.targets if target in measured_set.counts_by_target]
    if not scored_targets:
        return [_predict_target(measured_set, calibration, target, None) for target in calibration.targets]
    return [_predict_target(measured_set, calibration, target, held_out_predictions) for target in scored_targets]


def _predict_target(
    measured_set: MeasuredSet, calibration: Calibration, target: str, held_out_predictions: pd.DataFrame | None
) -> SetPrediction:
    predictions = calibration.predict(measured_set.measures, target)
    if held_out_predictions is not None:
        target_rows = held_out_predictions[held_out_predictions["target"] == target]
        predictions = _substitute_predictions(predictions, target_rows, measured_set.qualified_keys)
    labels = measured_set.labels
    counts = measured_set.counts_by_target.get(target)
    if counts is None:
        counts = pd.DataFrame(np.nan, index=labels.index, columns=list(COUNT_COLUMNS))

    def pool_groups(groups: pd.Series[str]) -> list[PooledPrediction]:
        groups = groups.fillna(_UNKNOWN_GROUP_NAME)
        pools = calibration.pool(predictions, by=groups, speakers=labels["speaker"], target=target)
        actual_rates = _compute_rates(counts.groupby(groups).sum()).dropna()
        return convert_pools_to_records(pools, {str(name): rate for name, rate in actual_rates.items()})

    utterances = predictions.drop(columns="expected_length").join(labels[["speaker", "condition"]])
    return SetPrediction(
        primary_predictor=calibration.get_primary_predictor(predictions, target),
        is_held_out=held_out_predictions is not None,
        utterances=utterances.assign(actual=_compute_rates(counts)),
        whole_set=pool_groups(pd.Series(WHOLE_SET_NAME, index=labels.index))[0],
        conditions=pool_groups(labels["condition"]),
        speakers=pool_groups(labels["speaker"]),
    )


def _substitute_predictions(
    predictions: pd.DataFrame, replacements: pd.DataFrame, qualified_keys: pd.Series[str]
) -> pd.DataFrame:
    """Return `predictions`, with the values of `replacements` in each row whose qualified key is an id there."""
    replaced_keys = qualified_keys[qualified_keys.isin(replacements["utt"])]
    replaced_rows = replacements.set_index("utt").reindex(replaced_keys).set_axis(replaced_keys.index)
    replaced_rows["utt"] = predictions["utt"]
    kept_rows = predictions.drop(index=replaced_keys.index)
    return pd.concat([kept_rows, replaced_rows[predictions.columns]]).sort_index()


def _compute_rates(counts: pd.DataFrame) -> pd.Series[float]:
    """Return errors / length, which is missing where the length is 0 or missing."""
    return counts["errors"] / counts["length"].where(counts["length"] > 0)
