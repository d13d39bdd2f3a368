"""Fits a calibration to measures and error counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.prediction.calibration import Calibration
from kaldi_mtd.prediction.columns import find_measured_rows
from kaldi_mtd.prediction.cross_validation import cross_validate
from kaldi_mtd.prediction.evaluation import evaluate_predictions
from kaldi_mtd.prediction.intervals import PredictionInterval, VarianceComponents
from kaldi_mtd.prediction.labels import Labels
from kaldi_mtd.prediction.predictor import Predictor
from kaldi_mtd.prediction.records import CalibrationAccuracy
from kaldi_mtd.prediction.regression import RateRegression
from kaldi_mtd.prediction.settings import describe_sources
from kaldi_mtd.prediction.training_data import (
    MIN_TRAINING_ROWS,
    TrainingData,
    build_training_data,
    join_measures_and_errors,
)
from kaldi_mtd.prediction.transformer import FeatureTransformer

DEFAULT_TARGET = "error"


class InsufficientDataError(InputError):
    """The tables are valid, but have too few usable utterances."""


class FittedCalibration(NamedTuple):
    """A calibration, and a table like that of `Calibration.predict` with held-out predictions of its own data."""

    calibration: Calibration
    held_out_predictions: pd.DataFrame


def calibrate(measures: pd.DataFrame, errors: pd.DataFrame, target: str = DEFAULT_TARGET) -> Calibration:
    """Learn to predict an error rate from label-free measures.

    Args:
        measures: A table from `mtd-measures`, with an id in the column utt.
        errors: A table with the columns utt, errors and length (in reference tokens). The optional columns speaker,
            condition and noise say what cross-validation holds out. Without speakers no accuracy is estimated.
        target: A name for the error rate, such as "wer".

    Raises:
        InputError: A table is invalid, or fewer than 20 utterances have both a reference and every measure.
    """
    return fit_calibration(measures, errors, target).calibration


@use_python_strings()
def fit_calibration(measures: pd.DataFrame, errors: pd.DataFrame, target: str) -> FittedCalibration:
    """Fit as `calibrate` does, and also return each utterance's held-out prediction from its first predictor."""
    table = join_measures_and_errors(measures, errors)
    predictors = []
    held_out_tables = []
    for sources in _list_source_combinations(table):
        data = build_training_data(table, sources)
        if data is not None:
            predictor, held_out_table = _fit_predictor(data, target)
            predictors.append(predictor)
            held_out_tables.append(held_out_table)
    if not predictors:
        raise InsufficientDataError(
            f"a calibration needs {MIN_TRAINING_ROWS} utterances with a reference and every measure from "
            f"mtd-measures; the tables share {len(table)}, of which {(table['length'] > 0).sum()} have a reference"
        )
    held_out = pd.concat(held_out_tables)
    return FittedCalibration(Calibration(predictors), held_out[~held_out.index.duplicated()].sort_index())


def _list_source_combinations(table: pd.DataFrame) -> list[list[MeasureSource]]:
    """Return the sources of each predictor to fit, in order of preference.

    Lattices are combined with the first of the other sources, and are used alone only if there is no other.
    """
    has_reference = table["length"] > 0
    row_counts = {source: (has_reference & find_measured_rows(table, [source])).sum() for source in MeasureSource}
    available = [source for source, row_count in row_counts.items() if row_count >= MIN_TRAINING_ROWS]
    frame_sources: list[MeasureSource] = [source for source in available if source is not MeasureSource.LATTICES]
    combinations = [[source] for source in frame_sources]
    if MeasureSource.LATTICES in available:
        combinations.insert(0, [*frame_sources[:1], MeasureSource.LATTICES])
    return combinations


def _fit_predictor(data: TrainingData, target: str) -> tuple[Predictor, pd.DataFrame]:
    """Return the predictor, and the table of its held-out predictions for every row of `data`."""
    training_measures = data.measures[data.training_rows]
    transformer = FeatureTransformer.fit(data.columns, training_measures)
    design_matrix = transformer.transform(training_measures).design_matrix
    validation = cross_validate(data, transformer, design_matrix)
    held_out_table = validation.predictions.to_table(data.keys, describe_sources(data.settings))

    labels = data.training_labels
    held_out_rates = validation.predictions.rates[data.training_rows]
    held_out_lengths = validation.predictions.lengths[data.training_rows]
    predictor = Predictor(
        target=target,
        settings=data.settings,
        transformer=transformer,
        regression=RateRegression.fit(design_matrix, labels),
        interval=PredictionInterval.fit(held_out_rates, held_out_lengths, labels.rates),
        variances=VarianceComponents.fit(held_out_rates, labels),
        condition_rate_range=_compute_condition_rate_range(labels),
        accuracy=_summarize_accuracy(data, held_out_table, validation.held_out_noise_count),
    )
    return predictor, held_out_table


def _compute_condition_rate_range(labels: Labels) -> tuple[float, float]:
    """Return the lowest and the highest pooled rate of a condition."""
    conditions = np.unique(labels.conditions, return_inverse=True)[1]
    rates = np.bincount(conditions, labels.errors) / np.bincount(conditions, labels.lengths)
    return float(rates.min()), float(rates.max())


def _summarize_accuracy(
    data: TrainingData, held_out_table: pd.DataFrame, held_out_noise_count: int
) -> CalibrationAccuracy:
    labels = data.training_labels
    speaker_count = None
    metrics = None
    if data.has_speakers:
        speaker_count = len(np.unique(labels.speakers))
        metrics = evaluate_predictions(
            held_out_table.iloc[data.training_rows],
            errors=labels.errors,
            lengths=labels.lengths,
            conditions=labels.conditions,
        )
    speaker_condition_pairs = data.labels.speakers * (data.labels.conditions.max() + 1) + data.labels.conditions
    return CalibrationAccuracy(
        utterances=len(labels),
        speakers=speaker_count,
        utterances_per_speaker=round(len(data.labels) / len(np.unique(speaker_condition_pairs))),
        conditions=len(np.unique(labels.conditions)),
        noises_held_out=held_out_noise_count,
        rate=float(labels.errors.sum() / labels.lengths.sum()),
        held_out=metrics,
    )
