"""Pool a set's utterances: all together, by condition or by speaker."""

from collections.abc import Sequence
from enum import StrEnum
from statistics import fmean

import pandas as pd

from kaldi_mtd.mtd.curve import MU_LAG_RANGE
from kaldi_mtd.prediction.records import PooledPrediction, TargetPrediction
from kaldi_mtd.report.conditions import sort_conditions
from kaldi_mtd.report.dataset import PREDICTION_COLUMNS, ReportDataset
from kaldi_mtd.report.intervals import compute_rate_intervals
from kaldi_mtd.report.page_data import ColumnSpec, ColumnType, get_interval_columns

SET_POOL_NAME = "all"  # as in prediction.json
POOL_TRAILING_SPECS = (
    ColumnSpec("degradation", "degradation", ColumnType.PERCENT),
    ColumnSpec("utterances", "utterances", ColumnType.COUNT),
)
POOL_MU_SPEC = ColumnSpec("mu", "μ", ColumnType.NUMBER)

_DEFAULT_DURATION_SECONDS = 1
_MIN_WEIGHT_SECONDS = 0.1


class Grouping(StrEnum):
    """How utterances are pooled. Except for SET, the value is a column of per_utt.tsv."""

    SET = "set"
    CONDITION = "condition"
    SPEAKER = "speaker"


def pool_utterances(dataset: ReportDataset, grouping: Grouping) -> pd.DataFrame:
    """Return a row per pool, indexed by name in natural order.

    The columns are mu, degradation, the counts `utterances` and `speakers`, each measured rate with its interval
    and, if the set has a prediction, `PREDICTION_COLUMNS`.
    """
    utterances = dataset.utterances
    groups = pd.Series(SET_POOL_NAME, utterances.index) if grouping is Grouping.SET else utterances[grouping.value]
    speakers_by_group = utterances["speaker"].groupby(groups)
    pools = _average_mu(dataset, groups)
    pools["utterances"] = speakers_by_group.size()
    pools["speakers"] = speakers_by_group.nunique()
    for rate in dataset.rates:
        intervals = compute_rate_intervals(
            errors=utterances[rate.columns.errors],
            lengths=utterances[rate.columns.length],
            speakers=utterances["speaker"],
            groups=groups,
        )
        pools = pools.join(intervals.set_axis(get_interval_columns(rate.columns.rate), axis="columns"))
    if dataset.prediction is not None:
        pools = pools.join(_tabulate_predictions(_get_pooled_predictions(dataset.prediction, grouping)))
    return pools.loc[sort_conditions(pools.index)]


def _average_mu(dataset: ReportDataset, groups: pd.Series[str]) -> pd.DataFrame:
    """Return each group's weighted mean mu and degradation.

    A set's mu pools frame pairs, so an utterance is weighted by its seconds of frame pairs at mu's mean lag.
    """
    columns = [dataset.mu_column, dataset.degradation_column]
    values = dataset.utterances[columns].set_axis(["mu", "degradation"], axis="columns")
    durations = dataset.utterances["duration"].fillna(_DEFAULT_DURATION_SECONDS)
    pair_seconds = (durations - fmean(MU_LAG_RANGE)).clip(lower=_MIN_WEIGHT_SECONDS)
    weights = pd.DataFrame({name: pair_seconds.where(column.notna()) for name, column in values.items()})
    weighted_sums = (values * weights).groupby(groups).sum(min_count=1)
    return weighted_sums / weights.groupby(groups).sum()


def _get_pooled_predictions(prediction: TargetPrediction, grouping: Grouping) -> Sequence[PooledPrediction]:
    match grouping:
        case Grouping.SET:
            return [prediction.set]
        case Grouping.CONDITION:
            return prediction.conditions
        case Grouping.SPEAKER:
            return prediction.speakers


def _tabulate_predictions(predictions: Sequence[PooledPrediction]) -> pd.DataFrame:
    """Return a row for each pool that is within the calibration's range."""
    rows = {pool.name: (pool.predicted, pool.low, pool.high, pool.actual) for pool in predictions if pool.in_range}
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(PREDICTION_COLUMNS), dtype=float)
