"""The records of prediction.json. This module imports neither pandas nor NumPy."""

import sys
from typing import Annotated

import msgspec

from kaldi_mtd.io.documents import DocumentFormat
from kaldi_mtd.io.files import PathLike

_FORMAT = DocumentFormat(name="kaldi-mtd prediction", version=1, description="prediction report", writer="stage 7")

# A stored number that msgspec refuses to decode if it is NaN or infinite.
type FiniteFloat = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class PredictionMetrics(msgspec.Struct, frozen=True, kw_only=True):
    """How well predicted error rates match the actual ones.

    Attributes:
        r: Pearson's r over utterances; None if either rate is constant.
        r_within: The same, after subtracting each condition's mean.
        utterance_error: The mean absolute error of an utterance's rate.
        set_error: The mean absolute error of a condition's pooled rate.
        coverage: The fraction of utterances whose actual rate is inside their interval.
    """

    r: float | None
    r_within: float | None
    utterance_error: float
    set_error: float
    coverage: float


class CalibrationAccuracy(msgspec.Struct, frozen=True, kw_only=True):
    """The size of a predictor's training data, and its cross-validated accuracy.

    Attributes:
        utterances: The number of training utterances.
        speakers: The number of speakers; None unless two or more were known.
        utterances_per_speaker: The mean number of utterances of one speaker in one condition.
        conditions: The number of conditions.
        noises_held_out: The number of noises that cross-validation held out.
        rate: The pooled error rate of the training utterances.
        held_out: The metrics on held-out speakers and noises; None if `speakers` is None.
    """

    utterances: int
    speakers: int | None
    utterances_per_speaker: int
    conditions: int
    noises_held_out: int
    rate: FiniteFloat
    held_out: PredictionMetrics | None


class PooledPrediction(msgspec.Struct, frozen=True, kw_only=True):
    """The predicted error rate of a set, a condition or a speaker. Rates are fractions.

    Attributes:
        name: The condition or speaker, or "all" for the whole set.
        utterances: The number of utterances pooled.
        predicted: The predicted rate. It is an extrapolation unless `in_range`.
        low: The lower bound of the 90% interval.
        high: The upper bound of the 90% interval.
        outside: The fraction of the expected reference length that is in out-of-range utterances.
        in_range: Whether the calibration applies to these utterances.
        actual: The measured rate; None without transcripts.
    """

    name: str
    utterances: int
    predicted: float
    low: float
    high: float
    outside: float
    in_range: bool
    actual: float | None = None

    def triggers_alarm(self, threshold: float) -> bool:
        """Return whether the predicted rate is above `threshold`, or is unknown because the pool is out of range."""
        return self.predicted > threshold or not self.in_range

    def __repr__(self) -> str:
        rate = f"{self.predicted:.1%} [{self.low:.1%}, {self.high:.1%}]" if self.in_range else "out of range"
        actual = "" if self.actual is None else f", actual {self.actual:.1%}"
        return f"<PooledPrediction {self.name!r}: {rate}{actual}, {self.utterances} utterances>"


class TargetPrediction(msgspec.Struct, frozen=True, kw_only=True):
    """The predictions of one error rate for one evaluation set.

    Attributes:
        title: The rate's display name, such as "WER".
        file: The table of per-utterance predictions, relative to prediction.json.
        evidence: The sources of the measures behind most predictions, such as "posteriors and lattices".
        text: `set` as a sentence.
        set: The prediction for the whole set.
        conditions: A prediction per condition.
        speakers: A prediction per speaker.
        accuracy: The cross-validated accuracy of the predictor that `evidence` names.
        accuracy_text: `accuracy` as a sentence.
        held_out: Whether the calibration was fitted on this set, so that these are cross-validation predictions.
    """

    title: str
    file: str
    evidence: str
    text: str
    set: PooledPrediction
    conditions: list[PooledPrediction]
    speakers: list[PooledPrediction]
    accuracy: CalibrationAccuracy
    accuracy_text: str
    held_out: bool

    def __repr__(self) -> str:
        return f"<TargetPrediction {self.text}>"


class PredictionReport(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The predicted error rates of one evaluation set.

    Attributes:
        note: Warnings about the calibration, or the reason why `targets` is empty, joined by semicolons.
        targets: The predictions by target ("wer", "cer", "per" or "loop_per"), the primary target first.
        calibration: The path of the calibration; None if none was applied.
        fitted_on: The names of the sets that it was fitted on, as far as known; None if none was applied.
    """

    note: str
    targets: dict[str, TargetPrediction]
    calibration: str | None = None
    fitted_on: list[str] | None = None

    @property
    def primary(self) -> TargetPrediction | None:
        """The first target, which `--alarm` and the triage lists use; None if no prediction was made."""
        return next(iter(self.targets.values()), None)

    def __repr__(self) -> str:
        if not self.targets:
            return f"<PredictionReport {self.note or 'no prediction'}>"
        lines = [f"  {name}: {target.text}" for name, target in self.targets.items()]
        return "\n".join(["<PredictionReport", *lines]) + ">"


def write_prediction_report(report: PredictionReport, path: PathLike) -> None:
    """Write `report` as prediction.json."""
    _FORMAT.write(path, msgspec.to_builtins(report))


def read_prediction_report(path: PathLike) -> PredictionReport:
    """Read the prediction.json at `path`."""
    with _FORMAT.open_document(path) as document:
        return msgspec.convert(document, PredictionReport)
