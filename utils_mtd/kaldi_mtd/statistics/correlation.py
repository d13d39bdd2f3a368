"""Correlations between measures and error rates, over all utterances and in groups of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.statistics.bootstrap import bootstrap_pearson
from kaldi_mtd.statistics.records import Correlation, GroupType, OverallGroup

# The paper's groups: half-open ranges in seconds.
DURATION_GROUPS = {"under 2 s": (0, 2), "2-3 s": (2, 3), "3-4 s": (3, 4), "over 4 s": (4, np.inf)}
MAX_LISTED_CONDITIONS = 60  # only the largest get their own records; "within conditions" uses all
_MIN_ROWS = 5


@dataclass(frozen=True, eq=False)
class _Group:
    """The rows behind one correlation per measure."""

    group_type: GroupType
    name: str
    values: pd.DataFrame  # a column per measure, then the target
    speakers: Array  # an integer code per row
    strata: Array | None = None  # an integer code per row; values are then centred and ranked within each stratum
    average_by_speaker: bool = False


def compute_correlations(table: pd.DataFrame, measures: Sequence[str], targets: Sequence[str]) -> list[Correlation]:
    """Return a record per target, group of utterances and measure.

    Args:
        table: A row per utterance. The columns speaker, condition and duration define groups, if present.
        measures: The columns to correlate. A row is ignored for a measure that is missing or infinite in it.
        targets: The error rate columns. A row is ignored for a target that is missing or infinite in it.
    """
    records: list[Correlation] = []
    for target in targets:
        rows = table[np.isfinite(table[target].astype(float))]
        values = rows[[*measures, target]].astype(float).replace([np.inf, -np.inf], np.nan)
        for group in _iterate_groups(rows, values):
            for measure_names in _partition_by_missing_rows(group.values.iloc[:, :-1]):
                records += _correlate_group(group, measure_names, target)
    return records


def _iterate_groups(rows: pd.DataFrame, values: pd.DataFrame) -> Iterator[_Group]:
    speaker_names = rows["speaker"].astype(str) if "speaker" in rows else rows.index.to_series()
    speakers = pd.factorize(speaker_names, sort=True)[0]
    yield _Group(GroupType.OVERALL, OverallGroup.POOLED.value, values, speakers)
    if "condition" in rows:
        yield from _iterate_condition_groups(rows["condition"], values, speakers)
    has_repeated_speaker = len(speakers) > 0 and speakers.max() + 1 < len(speakers)
    if has_repeated_speaker:
        yield _Group(GroupType.OVERALL, OverallGroup.PER_SPEAKER.value, values, speakers, average_by_speaker=True)
        yield _Group(GroupType.OVERALL, OverallGroup.WITHIN_SPEAKERS.value, values, speakers, strata=speakers)
    if "duration" in rows:
        durations = rows["duration"].astype(float)
        for name, (minimum, maximum) in DURATION_GROUPS.items():
            mask = durations.between(minimum, maximum, inclusive="left").to_numpy()
            yield _Group(GroupType.DURATION, name, values[mask], speakers[mask])


def _iterate_condition_groups(conditions: pd.Series[str], values: pd.DataFrame, speakers: Array) -> Iterator[_Group]:
    codes, names = pd.factorize(conditions.fillna("unknown"), sort=True)
    yield _Group(GroupType.OVERALL, OverallGroup.WITHIN_CONDITIONS.value, values, speakers, strata=codes)
    if len(names) < 2:
        return
    codes_by_size = np.argsort(-np.bincount(codes), kind="stable")
    for code in sorted(codes_by_size[:MAX_LISTED_CONDITIONS].tolist()):
        mask = codes == code
        yield _Group(GroupType.CONDITION, str(names[code]), values[mask], speakers[mask])


def _partition_by_missing_rows(measures: pd.DataFrame) -> list[list[str]]:
    """Group the columns that are missing in the same rows, so that each group is bootstrapped as one matrix."""
    is_present = measures.notna().to_numpy()
    names_by_mask: dict[bytes, list[str]] = {}
    for index, name in enumerate(measures.columns):
        names_by_mask.setdefault(is_present[:, index].tobytes(), []).append(name)
    return list(names_by_mask.values())


def _correlate_group(group: _Group, measures: list[str], target: str) -> Iterator[Correlation]:
    """Yield a record for each of `measures` that is not constant. They must be missing in the same rows."""
    mask = group.values[measures[0]].notna().to_numpy()
    values = group.values.loc[mask, [*measures, target]]
    speakers = np.unique(group.speakers[mask], return_inverse=True)[1]
    if group.average_by_speaker:
        values = values.groupby(speakers).mean()
        speakers = np.unique(speakers)
    if len(values) < _MIN_ROWS:
        return
    is_constant = (values.max() == values.min()).to_numpy()
    if is_constant[-1]:
        return
    strata = None if group.strata is None else group.strata[mask]
    pearson = bootstrap_pearson(_center_values(values, strata), speakers)
    spearman = bootstrap_pearson(_center_ranks(values, strata), speakers)
    speaker_count = int(speakers.max()) + 1
    for index in np.flatnonzero(~is_constant[:-1]):
        yield Correlation(
            target=target,
            group_type=group.group_type,
            group=group.name,
            measure=measures[index],
            row_count=len(values),
            speaker_count=speaker_count,
            pearson=pearson[index],
            spearman=spearman[index],
        )


def _center_values(values: pd.DataFrame, strata: Array | None) -> Array:
    means = values.mean() if strata is None else values.groupby(strata).transform("mean")
    return (values - means).to_numpy()


def _center_ranks(values: pd.DataFrame, strata: Array | None) -> Array:
    """Return ranks with zero mean. Within strata they are scaled to (-0.5, 0.5), so that all strata are comparable."""
    if strata is None:
        return np.asarray(values.rank().to_numpy() - (len(values) + 1) / 2)
    stratum_sizes = np.bincount(strata)[strata]
    ranks = values.groupby(strata).rank().to_numpy()
    return np.asarray((ranks - 0.5) / stratum_sizes[:, None] - 0.5)
