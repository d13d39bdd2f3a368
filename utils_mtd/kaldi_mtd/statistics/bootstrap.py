"""Pearson's r with a confidence interval from a cluster bootstrap."""

import math
from functools import lru_cache

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.statistics.records import CONFIDENCE_LEVEL, Coefficient

_RESAMPLE_COUNT = 1000
_MIN_CLUSTERS = 3  # with fewer, no interval is computed
_MAX_CLUSTERS = 1000  # further clusters are merged into these, which gives the same sampling variance
_DECIMALS = 6
_SEED = 0


def bootstrap_pearson(values: Array, clusters: Array) -> list[Coefficient]:
    """Correlate each column of `values` with its last column, resampling whole clusters of rows.

    Args:
        values: A matrix of finite values. Centre its columns, so that the one-pass variance keeps its precision.
        clusters: The cluster of each row, such as its speaker, as consecutive integer codes from 0.

    Returns:
        A coefficient for each column but the last.
    """
    clusters = clusters % _MAX_CLUSTERS
    cluster_count = int(clusters.max()) + 1
    correlations = _compute_weighted_pearson(values, clusters, _draw_cluster_weights(cluster_count))
    summary = np.full((3, values.shape[1]), np.nan)
    summary[0] = correlations[0]
    if cluster_count >= _MIN_CLUSTERS:
        summary[1:] = _compute_percentile_interval(correlations[1:])
    rounded = summary[:, :-1].T.round(_DECIMALS).tolist()
    return [Coefficient(_nan_to_none(r), _nan_to_none(low), _nan_to_none(high)) for r, low, high in rounded]


@lru_cache(maxsize=8)
def _draw_cluster_weights(cluster_count: int) -> Array:
    """Return how often each cluster (column) occurs in each resample (row). Row 0 is the original sample."""
    probabilities = np.full(cluster_count, 1 / cluster_count)
    resamples = np.random.default_rng(_SEED).multinomial(cluster_count, probabilities, _RESAMPLE_COUNT)
    return np.vstack([np.ones(cluster_count), resamples])


def _compute_weighted_pearson(values: Array, clusters: Array, weights: Array) -> Array:
    """Return r of each column with the last column, for each row of cluster `weights`; NaN where undefined."""
    order = clusters.argsort(kind="stable")
    sorted_values = values[order]
    cluster_starts = clusters[order].searchsorted(np.arange(weights.shape[1]))
    row_counts = (weights @ np.bincount(clusters))[:, None]

    def compute_means(matrix: Array) -> Array:
        # A resample needs only each cluster's sums, so all resamples together are one matrix product.
        return np.asarray(weights @ np.add.reduceat(matrix, cluster_starts) / row_counts)

    means = compute_means(sorted_values)
    variances = compute_means(sorted_values * sorted_values) - means * means
    covariances = compute_means(sorted_values * sorted_values[:, -1:]) - means * means[:, -1:]
    with np.errstate(all="ignore"):
        return np.asarray(np.clip(covariances / np.sqrt(variances * variances[:, -1:]), -1, 1))


def _compute_percentile_interval(resampled: Array) -> Array:
    """Return the lower (row 0) and upper (row 1) bound for each column, ignoring undefined resamples."""
    ordered = np.sort(resampled, axis=0)  # NaN sorts last
    last_defined = np.isfinite(ordered).sum(axis=0) - 1
    quantiles = np.array([[1 - CONFIDENCE_LEVEL], [1 + CONFIDENCE_LEVEL]]) / 2
    indices = (quantiles * last_defined).round().astype(int)
    return np.take_along_axis(ordered, indices, axis=0)


def _nan_to_none(value: float) -> float | None:
    return None if math.isnan(value) else value
