"""Measures of a recogniser's frame posteriors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from numpy.typing import ArrayLike

from kaldi_mtd.arrays import convert_to_array, convert_to_frames
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.measures.input_types import InputInterpreter, InputType
from kaldi_mtd.measures.posterior_frames import FRAME_COLUMNS, analyze_frames, summarize_frames
from kaldi_mtd.measures.posterior_segments import SEGMENT_COLUMNS, summarize_segments
from kaldi_mtd.measures.protocol import FrameSequence, MeasureColumn, MeasureSource
from kaldi_mtd.measures.rows import (
    DURATION_COLUMN,
    build_curve_cells,
    build_detail_cells,
    declare_curve_columns,
    declare_detail_columns,
    declare_settings_column,
    format_settings,
)
from kaldi_mtd.measures.training import TrainingStatistics
from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT

_SOURCE = MeasureSource.POSTERIORS
_AUTOMATIC_SILENCE_SETTING = "commonest"  # stored in calibrations


@dataclass(frozen=True, kw_only=True)
class PosteriorMeasure:
    """The `_post` columns, and with `training` also `mu_sd` and `m_delta`.

    `floor` must be the floor of the curves. Without `silence_columns`, each utterance's class with the highest total
    probability is taken as silence or CTC's blank. `settings` are added to the cell that a calibration compares.
    """

    source: ClassVar[MeasureSource] = _SOURCE
    columns: ClassVar[tuple[MeasureColumn, ...]] = (
        DURATION_COLUMN,
        MeasureColumn("mu_sd", None),
        MeasureColumn("m_delta", None),
        *declare_curve_columns(_SOURCE),
        *FRAME_COLUMNS,
        *SEGMENT_COLUMNS,
        *declare_detail_columns(_SOURCE),
        declare_settings_column(_SOURCE),
    )

    floor: float = DEFAULT_FLOOR
    silence_columns: Sequence[int] = ()
    training: TrainingStatistics | None = None
    settings: Mapping[str, object] = field(default_factory=dict)

    def compute(self, frames: FrameSequence) -> MeasureRow:
        """Return the cells of one utterance's probabilities. With no frames there is only `duration`."""
        row: MeasureRow = {"duration": frames.duration}
        frame_count, class_count = frames.values.shape
        if frame_count == 0:
            return row
        silence_columns = sorted(set(self.silence_columns))
        for column in silence_columns:
            if not 0 <= column < class_count:
                raise InputError(f"the silence columns must be in 0 to {class_count - 1}, got {column}")
        if self.training is not None:
            self.training.require_compatible(class_count, frames.frame_shift, self.floor)
            row["mu_sd"] = self.training.compute_mu_sd(frames.values)
            row["m_delta"] = self.training.compute_m_delta(frames.curve)

        analysis = analyze_frames(frames, silence_columns, self.floor)
        row |= build_curve_cells(frames.curve, _SOURCE)
        row |= summarize_frames(analysis)
        row |= summarize_segments(analysis)  # last, because it overwrites the matrices of the analysis
        row |= build_detail_cells(analysis.class_maxima, _SOURCE)
        settings = {
            "frame_shift": f"{frames.frame_shift:g}",
            "floor": f"{self.floor:g}",
            "classes": class_count,
            "silence": ":".join(map(str, silence_columns)) or _AUTOMATIC_SILENCE_SETTING,
            **self.settings,
        }
        row["settings_post"] = format_settings(settings)
        return row


def measure_posteriors(
    posteriors: ArrayLike,
    *,
    frame_shift: float = DEFAULT_FRAME_SHIFT,
    input_type: InputType | str = "auto",
    floor: float = DEFAULT_FLOOR,
    silence_columns: Sequence[int] = (),
) -> MeasureRow:
    """Compute one utterance's row of `mtd-measures`, for `Calibration.predict`.

    Args:
        posteriors: An array or a PyTorch tensor with a row per frame and a column per class, without padding.
        frame_shift: Seconds between frames.
        input_type: "posteriors", "log-posteriors" or "logits". "auto" detects the first two.
        floor: The minimum probability.
        silence_columns: The columns of silence or CTC's blank, from 0. By default, the utterance's class with the
            highest total probability.

    Returns:
        The measures by column name. Those that the utterance is too short for are NaN.
    """
    if input_type == InputType.FEATURES:
        raise InputError('input_type must not be "features"; call measure_features for features')
    interpreter = InputInterpreter(input_type, floor, require_posteriors=True, option_template='input_type="{}"')
    probabilities = interpreter.interpret_matrix(convert_to_frames(posteriors, "posteriors"))
    measure = PosteriorMeasure(floor=floor, silence_columns=_convert_to_indices(silence_columns))
    return measure.compute(FrameSequence.from_posteriors(probabilities, frame_shift, floor))


def posterior_measures(
    probabilities: ArrayLike,
    curve: Curve,
    *,
    frame_shift: float = DEFAULT_FRAME_SHIFT,
    floor: float = DEFAULT_FLOOR,
    silence: Sequence[int] = (),
    training: TrainingStatistics | None = None,
    notes: Mapping[str, object] = {},
) -> MeasureRow:
    """Compute the same row as `measure_posteriors` from a curve that is already computed.

    Args:
        probabilities: An array or a PyTorch tensor with a row per frame. Logs and logits are not converted.
        curve: The symmetric-KL M(dt) of `probabilities`.
        frame_shift: Seconds between frames.
        floor: The minimum probability, as given for `curve`.
        silence: The columns of silence or CTC's blank, as `silence_columns` of `measure_posteriors`.
        training: Statistics of the training data, which add `mu_sd` and `m_delta`.
        notes: Further settings for a calibration to compare, such as the model's checksum.
    """
    values = convert_to_frames(probabilities, "probabilities")
    silence_columns = _convert_to_indices(silence)
    measure = PosteriorMeasure(floor=floor, silence_columns=silence_columns, training=training, settings=notes)
    return measure.compute(FrameSequence(values, frame_shift, curve))


def _convert_to_indices(columns: Sequence[int]) -> list[int]:
    """Return Python integers, also from an array or a tensor."""
    indices = convert_to_array(columns)
    if indices.ndim != 1 or (indices.size > 0 and indices.dtype.kind not in "iu"):
        raise InputError(f"the silence columns must be a sequence of integers, got {columns!r}")
    return list(indices.tolist())
