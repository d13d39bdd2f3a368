"""Evidence for a node of a tree: confidence intervals from a cluster bootstrap, and example utterances."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.dataset import Dataset
from kaldi_mtd.trees.records import RateEstimate

_RESAMPLE_COUNT = 1000
_MAX_CLUSTERS = 500  # further groups are merged into these, which bounds the cost of a bootstrap
_INTERVAL_QUANTILES = (0.025, 0.975)
_JEFFREYS_PRIOR = 0.5
_SEED = 0


class _ClusterBootstrap:
    """Resamples the groups of one grouping level. The same resamples serve every subset of the rows."""

    def __init__(self, group_indices: IndexArray, generator: np.random.Generator) -> None:
        self._cluster_indices = group_indices % _MAX_CLUSTERS
        self._cluster_count = int(self._cluster_indices.max()) + 1
        probabilities = np.full(self._cluster_count, 1 / self._cluster_count)
        # Element [r, c] is the number of times that resample r draws cluster c.
        self._multiplicities = generator.multinomial(self._cluster_count, probabilities, _RESAMPLE_COUNT).astype(float)

    def compute_interval(self, row_indices: IndexArray, occurrences: FloatArray, trials: FloatArray) -> FloatArray:
        """Return the percentile interval of sum(occurrences) / sum(trials), which have an element per row index."""
        cluster_indices = self._cluster_indices[row_indices]
        resampled_occurrences = self._multiplicities @ np.bincount(cluster_indices, occurrences, self._cluster_count)
        resampled_trials = self._multiplicities @ np.bincount(cluster_indices, trials, self._cluster_count)
        has_trials = resampled_trials > 0
        rates = resampled_occurrences[has_trials] / resampled_trials[has_trials]
        return np.quantile(rates, _INTERVAL_QUANTILES)


class RateEstimator:
    """Estimates the rate of a class in any subset of the rows of a dataset."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        generator = np.random.default_rng(_SEED)
        self._bootstraps = [_ClusterBootstrap(level, generator) for level in dataset.get_grouping_levels()]

    def estimate_rate(self, row_indices: IndexArray, class_index: int) -> RateEstimate:
        """Return the rate, with a 95% interval that spans Jeffreys' interval and that of each level's bootstrap."""
        occurrences = self._dataset.count_class_occurrences(row_indices, class_index)
        trials = self._dataset.count_trials(row_indices)
        occurrence_count = occurrences.sum()
        trial_count = trials.sum()
        rate = float(occurrence_count / trial_count)
        jeffreys_interval = betaincinv(
            occurrence_count + _JEFFREYS_PRIOR, trial_count - occurrence_count + _JEFFREYS_PRIOR, _INTERVAL_QUANTILES
        )
        bounds = [rate, *jeffreys_interval]  # Jeffreys' interval excludes a rate of exactly 0 or 1
        for bootstrap in self._bootstraps:
            bounds.extend(bootstrap.compute_interval(row_indices, occurrences, trials))
        return RateEstimate(rate, low=float(np.min(bounds)), high=float(np.max(bounds)))


@dataclass(frozen=True)
class RankedExamples:
    """The top-ranked example `ids`, out of `total_count` distinct ones."""

    ids: list[str]
    total_count: int


class ExampleRanker:
    """Ranks the examples, usually utterances, that occur in any subset of the rows of a dataset."""

    def __init__(self, dataset: Dataset, example_ids: pd.Series) -> None:
        """`example_ids` has the id of the example that each row belongs to."""
        self._dataset = dataset
        self._example_indices, self._distinct_ids = pd.factorize(example_ids, use_na_sentinel=False)

    def rank_examples(self, row_indices: IndexArray, class_index: int, *, limit: int) -> RankedExamples:
        """Return the `limit` examples that have the most occurrences of the class in these rows."""
        example_indices, inverse_indices = np.unique(self._example_indices[row_indices], return_inverse=True)
        occurrences = self._dataset.count_class_occurrences(row_indices, class_index)
        occurrences_per_example = np.bincount(inverse_indices, occurrences)
        ranking = np.argsort(-occurrences_per_example, kind="stable")[:limit]
        top_ids = self._distinct_ids[example_indices[ranking]]
        return RankedExamples([str(example_id) for example_id in top_ids], total_count=len(example_indices))
