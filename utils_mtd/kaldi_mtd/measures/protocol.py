"""The `Measure` protocol, with the types of its inputs and of its column declarations."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol, Self

from kaldi_mtd.arrays import Array
from kaldi_mtd.measures.columns import HEADLINE_MEASURES, MeasureRow, is_detail_column
from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT, Distance, mean_temporal_distance


class MeasureSource(StrEnum):
    """The input that a measure requires. The value is the suffix of its columns' names."""

    POSTERIORS = "post"
    FEATURES = "feats"
    LATTICES = "lat"


class ColumnRole(StrEnum):
    """How a column relates to recognition errors."""

    CAUSE = "cause"  # a property of the recording, which a user could change
    SYMPTOM = "symptom"  # varies with the error rate, but does not explain it
    OUTCOME = "outcome"  # computed from the reference transcript


class ColumnTransform(StrEnum):
    """What a regression applies to a column first."""

    IDENTITY = "identity"
    LOG = "log"  # for counts and durations, so that their ratios are linear


@dataclass(frozen=True, slots=True)
class MeasureColumn:
    """The declaration of one column of measures.tsv.

    `source` is the suffix of `name`. It is None for the columns that have none, and that no `settings_<source>`
    cell therefore describes: `duration`, `mu_sd`, `m_delta` and `mu_plp`.
    """

    name: str
    source: MeasureSource | None
    role: ColumnRole = ColumnRole.SYMPTOM
    transform: ColumnTransform = ColumnTransform.IDENTITY

    @property
    def is_detail(self) -> bool:
        """Whether the column is only for calibration, and is left out of reports."""
        return is_detail_column(self.name)

    @property
    def is_headline(self) -> bool:
        """Whether the column is mu or one of the published measures that it is compared with."""
        return self.name in HEADLINE_MEASURES


@dataclass(frozen=True, eq=False, slots=True)
class FrameSequence:
    """One utterance's features or probabilities, a row per frame, with their M(dt) curve."""

    values: Array
    frame_shift: float
    curve: Curve

    @classmethod
    def from_features(cls, values: Array, frame_shift: float = DEFAULT_FRAME_SHIFT) -> Self:
        """Compute the Euclidean curve of features. An empty matrix gives an empty curve."""
        curve = mean_temporal_distance(values, distance=Distance.EUCLIDEAN, frame_shift=frame_shift)
        return cls(values, frame_shift, curve)

    @classmethod
    def from_posteriors(
        cls, values: Array, frame_shift: float = DEFAULT_FRAME_SHIFT, floor: float = DEFAULT_FLOOR
    ) -> Self:
        """Compute the symmetric-KL curve of probabilities. An empty matrix gives an empty curve."""
        curve = mean_temporal_distance(values, distance=Distance.SYMMETRIC_KL, frame_shift=frame_shift, floor=floor)
        return cls(values, frame_shift, curve)

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return len(self.values) * self.frame_shift


class Measure[InputT](Protocol):
    """Computes a group of label-free columns from one input of one utterance."""

    @property
    def source(self) -> MeasureSource:
        """The input that `compute` requires."""

    @property
    def columns(self) -> tuple[MeasureColumn, ...]:
        """Every column that `compute` can return."""

    def compute(self, value: InputT, /) -> MeasureRow:
        """Return the utterance's cells. A measure that it is too short for is NaN or absent."""
