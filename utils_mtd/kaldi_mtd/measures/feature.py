"""Measures of acoustic features. None of them depends on the features' mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kaldi_mtd.arrays import convert_to_frames
from kaldi_mtd.measures.columns import MeasureRow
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
from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.mtd.distance import DEFAULT_FRAME_SHIFT

_SOURCE = MeasureSource.FEATURES
_VARIANCE_EPSILON = 1e-10  # keeps the log finite for a constant dimension
# Quantiles of the first dimension, which is energy or c0 in cepstra: noise raises its low values.
_LEVEL_QUANTILES = {
    "level_5_feats": 0.05,
    "level_25_feats": 0.25,
    "level_50_feats": 0.5,
    "level_75_feats": 0.75,
    "level_95_feats": 0.95,
}


@dataclass(frozen=True, kw_only=True)
class FeatureMeasure:
    """The `_feats` columns. `settings` are added to the cell that a calibration compares with its own."""

    source: ClassVar[MeasureSource] = _SOURCE
    columns: ClassVar[tuple[MeasureColumn, ...]] = (
        DURATION_COLUMN,
        *declare_curve_columns(_SOURCE),
        *(MeasureColumn(name, _SOURCE) for name in _LEVEL_QUANTILES),
        *declare_detail_columns(_SOURCE),
        declare_settings_column(_SOURCE),
    )

    settings: Mapping[str, object] = field(default_factory=dict)

    def compute(self, frames: FrameSequence) -> MeasureRow:
        """Return the cells of one utterance. With no frames there is only `duration`."""
        row: MeasureRow = {"duration": frames.duration}
        frame_count, dimension = frames.values.shape
        if frame_count == 0:
            return row
        row |= build_curve_cells(frames.curve, _SOURCE)

        # A product with a vector sums the columns several times faster than sum(axis=0).
        means = np.full(frame_count, 1 / frame_count, np.float32) @ frames.values
        centered = frames.values - means
        variances = np.ones(frame_count, np.float32) @ (centered * centered) / frame_count

        sorted_levels = np.sort(centered[:, 0])
        for name, quantile in _LEVEL_QUANTILES.items():
            row[name] = sorted_levels.item(int(quantile * (frame_count - 1)))

        log_standard_deviations = np.log(variances + _VARIANCE_EPSILON) / 2
        row |= build_detail_cells(log_standard_deviations, _SOURCE)
        settings = {"frame_shift": f"{frames.frame_shift:g}", "dim": dimension, **self.settings}
        row["settings_feats"] = format_settings(settings)
        return row


def measure_features(features: ArrayLike, *, frame_shift: float = DEFAULT_FRAME_SHIFT) -> MeasureRow:
    """Compute one utterance's row of `mtd-measures --input=features`, for `Calibration.predict`.

    Args:
        features: An array or a PyTorch tensor with a row per frame.
        frame_shift: Seconds between frames.
    """
    values = convert_to_frames(features, "features")
    return FeatureMeasure().compute(FrameSequence.from_features(values, frame_shift))


def feature_measures(
    features: ArrayLike, curve: Curve, *, frame_shift: float = DEFAULT_FRAME_SHIFT, notes: Mapping[str, object] = {}
) -> MeasureRow:
    """Compute the same row as `measure_features` from a curve that is already computed.

    Args:
        features: An array or a PyTorch tensor with a row per frame.
        curve: The Euclidean M(dt) of `features`.
        frame_shift: Seconds between frames.
        notes: Further settings for a calibration to compare.
    """
    values = convert_to_frames(features, "features")
    return FeatureMeasure(settings=notes).compute(FrameSequence(values, frame_shift, curve))
