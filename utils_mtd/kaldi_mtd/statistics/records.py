"""The records of correlation.json. This module imports neither pandas nor NumPy."""

from collections.abc import Sequence
from enum import StrEnum

import msgspec

from kaldi_mtd.io.documents import DocumentFormat
from kaldi_mtd.io.files import PathLike

CONFIDENCE_LEVEL = 0.95
_FORMAT = DocumentFormat(
    name="kaldi-mtd correlation", version=1, description="correlation report", writer="mtd-correlate or stage 5"
)


class GroupType(StrEnum):
    """How the utterances behind a correlation were selected, in the order of the text report."""

    OVERALL = "overall"
    DURATION = "length"
    CONDITION = "condition"


class OverallGroup(StrEnum):
    """The groups of `GroupType.OVERALL`: the ways to correlate over all utterances."""

    POOLED = "pooled"
    WITHIN_CONDITIONS = "within conditions"
    PER_SPEAKER = "per speaker"
    WITHIN_SPEAKERS = "within speakers"


class Coefficient(msgspec.Struct, frozen=True):
    """A correlation coefficient with its bootstrap confidence interval.

    `r` is None if a variable has no variance. `low` and `high` are None if there are too few speakers to resample.
    """

    r: float | None
    low: float | None
    high: float | None


class Correlation(msgspec.Struct, frozen=True, kw_only=True):
    """The correlation of one measure with one error rate (`target`) in one group of utterances.

    `group` is an `OverallGroup` value, a duration range or a condition, according to `group_type`.
    """

    target: str
    group_type: GroupType = msgspec.field(name="kind")
    group: str
    measure: str
    row_count: int = msgspec.field(name="rows")
    speaker_count: int = msgspec.field(name="speakers")
    pearson: Coefficient
    spearman: Coefficient


def find_overall_correlation(
    records: Sequence[Correlation], measure: str, target: str, *, group: OverallGroup = OverallGroup.POOLED
) -> Correlation | None:
    """Return the correlation of `measure` with `target` over all utterances, or None if it was not computed."""
    key = (GroupType.OVERALL, group, measure, target)
    for record in records:
        if (record.group_type, record.group, record.measure, record.target) == key:
            return record
    return None


def write_correlations(records: Sequence[Correlation], path: PathLike) -> None:
    """Write `records` as correlation.json."""
    _FORMAT.write(path, {"level": CONFIDENCE_LEVEL, "correlations": msgspec.to_builtins(records)})


def read_correlations(path: PathLike) -> list[Correlation]:
    """Read the correlation.json at `path`."""
    with _FORMAT.open_document(path) as document:
        return msgspec.convert(document.get("correlations"), list[Correlation])
