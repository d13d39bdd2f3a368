"""Predicts each training utterance with a regression that was fitted on neither its speaker nor its noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.prediction.intervals import PredictionInterval
from kaldi_mtd.prediction.labels import NO_GROUP
from kaldi_mtd.prediction.predictor import UtterancePredictions, zero_invalid_durations
from kaldi_mtd.prediction.regression import RateRegression
from kaldi_mtd.prediction.training_data import FOLD_COUNT, MIN_TRAINING_ROWS, TrainingData
from kaldi_mtd.prediction.transformer import FeatureTransformer

_MIN_SPLIT_TRAINING_ROWS = MIN_TRAINING_ROWS // 2


class _Split(NamedTuple):
    """Masks over all rows of the training data."""

    train: Array
    test: Array


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """A held-out prediction for every row of the training data, and the number of noises that were held out."""

    predictions: UtterancePredictions
    held_out_noise_count: int


def cross_validate(data: TrainingData, transformer: FeatureTransformer, design_matrix: Array) -> CrossValidationResult:
    """Predict every row of `data`. `design_matrix` is the output of `transformer` for `data.training_rows`."""
    speaker_folds = _assign_speaker_folds(data)
    noises = data.labels.noises
    splits = _build_splits(speaker_folds, noises)
    if any(split.train[data.training_rows].sum() < _MIN_SPLIT_TRAINING_ROWS for split in splits):
        # Holding out noises as well leaves too few rows to fit on, so only speakers are held out.
        noises = np.full_like(noises, NO_GROUP)
        splits = _build_splits(speaker_folds, noises)

    row_count = len(data.labels)
    rates = np.zeros(row_count)
    lengths = np.zeros(row_count)
    in_range = np.zeros(row_count, bool)
    durations = zero_invalid_durations(data.labels.durations)
    training_labels = data.training_labels
    for split in splits:
        train_mask = split.train[data.training_rows]
        regression = RateRegression.fit(design_matrix[train_mask], training_labels.select_rows(train_mask))
        test_data = transformer.transform(data.measures[split.test])
        rates[split.test] = regression.predict_rates(test_data.design_matrix)
        lengths[split.test] = regression.predict_lengths(test_data.design_matrix, durations[split.test])
        in_range[split.test] = test_data.in_range

    low, high = _predict_held_out_bounds(data, speaker_folds, rates=rates, lengths=lengths)
    predictions = UtterancePredictions(rates=rates, lengths=lengths, low=low, high=high, in_range=in_range)
    held_out_noises = np.unique(noises[noises != NO_GROUP])
    return CrossValidationResult(predictions.widen_out_of_range(), len(held_out_noises))


def _assign_speaker_folds(data: TrainingData) -> Array:
    """Return each row's fold. All rows of a speaker have the same."""
    speakers = data.labels.speakers
    speaker_ranks = np.unique(speakers[data.training_rows]).searchsorted(speakers)
    if data.has_speakers:
        return np.asarray(speaker_ranks % FOLD_COUNT)
    # An unknown speaker's utterances probably have consecutive ids, so each fold is one contiguous range.
    return np.asarray(speaker_ranks * FOLD_COUNT // (speaker_ranks.max() + 1))


def _build_splits(speaker_folds: Array, noises: Array) -> list[_Split]:
    """Return splits that test each row once, and train on neither its speaker fold nor its noise fold."""
    noise_folds = np.where(noises == NO_GROUP, NO_GROUP, noises % FOLD_COUNT)
    splits = []
    for speaker_fold in np.unique(speaker_folds):
        in_speaker_fold = speaker_folds == speaker_fold
        for noise_fold in np.unique(noise_folds[in_speaker_fold]):
            in_noise_fold = noise_folds == noise_fold
            train = ~in_speaker_fold
            if noise_fold != NO_GROUP:  # clean speech is never held out as a noise
                train &= ~in_noise_fold
            splits.append(_Split(train=train, test=in_speaker_fold & in_noise_fold))
    return splits


def _predict_held_out_bounds(
    data: TrainingData, speaker_folds: Array, *, rates: Array, lengths: Array
) -> tuple[Array, Array]:
    """Return each row's lower and upper bound, from an interval fitted to the residuals of the other speaker folds."""
    low = np.zeros(len(rates))
    high = np.zeros(len(rates))
    for fold in np.unique(speaker_folds):
        train_rows = data.training_rows[speaker_folds[data.training_rows] != fold]
        actual_rates = data.labels.select_rows(train_rows).rates
        interval = PredictionInterval.fit(rates[train_rows], lengths[train_rows], actual_rates)
        test_mask = speaker_folds == fold
        low[test_mask], high[test_mask] = interval.predict_bounds(rates[test_mask], lengths[test_mask])
    return low, high
