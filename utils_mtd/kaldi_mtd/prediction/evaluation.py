"""Compares predicted error rates with actual ones."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import Array
from kaldi_mtd.prediction.columns import get_numeric_matrix
from kaldi_mtd.prediction.intervals import compute_coverage
from kaldi_mtd.prediction.pooling import compute_group_means
from kaldi_mtd.prediction.records import PredictionMetrics


def evaluate_predictions(
    predictions: pd.DataFrame, *, errors: ArrayLike, lengths: ArrayLike, conditions: ArrayLike
) -> PredictionMetrics:
    """Evaluate a table from `Calibration.predict`, given each row's error count, positive length and condition."""
    rates, low, high, expected_lengths = get_numeric_matrix(
        predictions, ["predicted", "low", "high", "expected_length"]
    ).T
    actual_lengths = np.asarray(lengths, np.float64)
    actual_rates = np.asarray(errors, np.float64) / actual_lengths
    groups = pd.factorize(np.asarray(conditions), use_na_sentinel=False)[0]
    pooled_rates = compute_group_means(rates, expected_lengths, groups)
    actual_pooled_rates = compute_group_means(actual_rates, actual_lengths, groups)
    return PredictionMetrics(
        r=_compute_pearson(rates, actual_rates),
        r_within=_compute_pearson(_subtract_group_means(rates, groups), _subtract_group_means(actual_rates, groups)),
        utterance_error=float(np.abs(rates - actual_rates).mean()),
        set_error=float(np.abs(pooled_rates - actual_pooled_rates).mean()),
        coverage=compute_coverage(low, high, actual_rates),
    )


def _subtract_group_means(values: Array, groups: Array) -> Array:
    return np.asarray(values - compute_group_means(values, np.ones(len(values)), groups)[groups])


def _compute_pearson(first: Array, second: Array) -> float | None:
    """Return Pearson's r, or None if either variable is constant."""
    with np.errstate(all="ignore"):
        r = float(np.corrcoef(first, second)[0, 1])
    return None if math.isnan(r) else r
