"""Fits one calibration, with every scored target, on several evaluation sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kaldi_mtd.prediction.calibration import Calibration
from kaldi_mtd.prediction.fitting import FittedCalibration, InsufficientDataError, fit_calibration
from kaldi_mtd.prediction.measured_set import MeasuredSet
from kaldi_mtd.prediction.targets import TARGETS, Target


@dataclass(frozen=True, eq=False)
class SetCalibrationResult:
    """`fitted` is None if no target could be fitted.

    Its held-out predictions have a column target, and `MeasuredSet.qualified_keys` as ids.
    """

    fitted: FittedCalibration | None
    skipped_targets: dict[Target, InsufficientDataError]


def calibrate_on_sets(measured_sets: Sequence[MeasuredSet]) -> SetCalibrationResult:
    """Fit each target on the sets that are scored for it. The sets must have been measured with the same settings."""
    predictors = []
    held_out_tables = []
    skipped_targets = {}
    for target in TARGETS:
        scored_sets = [measured_set for measured_set in measured_sets if target.name in measured_set.counts_by_target]
        if not scored_sets:
            continue
        try:
            calibration, held_out_predictions = _fit_target(scored_sets, target.name)
        except InsufficientDataError as error:
            skipped_targets[target] = error
            continue
        predictors += calibration.predictors
        held_out_tables.append(held_out_predictions.assign(target=target.name))
    fitted = FittedCalibration(Calibration(predictors), pd.concat(held_out_tables)) if predictors else None
    return SetCalibrationResult(fitted, skipped_targets)


def _fit_target(scored_sets: Sequence[MeasuredSet], target: str) -> FittedCalibration:
    measure_tables = []
    error_tables = []
    for scored_set in scored_sets:
        keys = scored_set.qualified_keys
        # Speakers and noises are shared between sets, but equally named conditions of two sets are distinct.
        conditions = f"{scored_set.name} " + scored_set.labels["condition"]
        errors = scored_set.labels.join(scored_set.counts_by_target[target])
        measure_tables.append(scored_set.measures.assign(utt=keys))
        error_tables.append(errors.assign(utt=keys, condition=conditions))
    all_measures = pd.concat(measure_tables, ignore_index=True)
    all_errors = pd.concat(error_tables, ignore_index=True)
    return fit_calibration(all_measures, all_errors, target)
