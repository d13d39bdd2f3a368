"""Pools the predictions of utterances into those of sets, conditions and speakers."""

from collections.abc import Mapping

import msgspec
import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.prediction.predictor import Predictor
from kaldi_mtd.prediction.records import PooledPrediction

# A pool is out of range if a larger fraction of its expected reference length is in out-of-range utterances,
MAX_OUT_OF_RANGE_FRACTION = 0.2
# or if its whole interval is further than this from the rates of the training conditions.
MAX_EXTRAPOLATION = 0.15
_EXTRAPOLATION_MARGIN_FACTOR = 0.75  # the fraction of an extrapolated distance that is added to the margin


def pool_predictions(
    predictor: Predictor, predictions: pd.DataFrame, *, groups: Array, speakers: Array
) -> pd.DataFrame:
    """Return the columns of `Calibration.pool`, with a row per group.

    Args:
        predictor: The predictor whose variance components and training range apply.
        predictions: A table from `Calibration.predict`.
        groups: Each row's pool, as consecutive integer codes from 0.
        speakers: Each row's speaker, as non-negative integer codes.
    """
    rates = predictions["predicted"].to_numpy(float)
    lengths = predictions["expected_length"].to_numpy(float)
    in_range = predictions["in_range"].to_numpy(bool)
    pooled_rates = compute_group_means(rates, lengths, groups)
    margins = predictor.variances.compute_margins(rates, lengths, speakers=speakers, groups=groups)

    distances = np.abs(pooled_rates - pooled_rates.clip(*predictor.condition_rate_range))
    extrapolation = np.maximum(distances - margins, 0)
    margins += _EXTRAPOLATION_MARGIN_FACTOR * extrapolation

    # An out-of-range utterance may have any rate from 0 to 1, which widens each side by a different amount.
    max_decrease = compute_group_means(np.where(in_range, 0, rates), lengths, groups)
    max_increase = compute_group_means(np.where(in_range, 0, np.maximum(1 - rates, 0)), lengths, groups)
    low = np.maximum(pooled_rates - np.hypot(margins, max_decrease), 0)
    high = pooled_rates + np.hypot(margins, max_increase)

    out_of_range_fractions = compute_group_means(~in_range, lengths, groups)
    pool_in_range = (out_of_range_fractions <= MAX_OUT_OF_RANGE_FRACTION) & (extrapolation <= MAX_EXTRAPOLATION)
    return pd.DataFrame(
        {
            "utterances": np.bincount(groups),
            "predicted": pooled_rates,
            "low": np.where(pool_in_range, low, 0),
            "high": np.where(pool_in_range, high, np.maximum(pooled_rates, 1)),
            "outside": out_of_range_fractions,
            "in_range": pool_in_range,
        }
    )


def convert_pools_to_records(pools: pd.DataFrame, actual_rates: Mapping[str, float] = {}) -> list[PooledPrediction]:
    """Return a record for each row of a table from `Calibration.pool`. `actual_rates` has the known rates by name."""
    return [
        msgspec.convert({**row, "name": name, "actual": actual_rates.get(name)}, PooledPrediction)
        for name, row in zip(map(str, pools.index), pools.to_dict("records"), strict=True)
    ]


def compute_group_means(values: Array, weights: Array, groups: Array) -> Array:
    """Return the weighted mean of `values` in each group. `groups` are consecutive integer codes from 0."""
    return np.asarray(np.bincount(groups, weights * values) / np.bincount(groups, weights))
