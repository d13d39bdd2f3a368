"""Joins measures with error counts, and selects the rows and columns that a predictor is fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.prediction.columns import (
    find_measured_rows,
    get_numeric_matrix,
    get_settings_column,
    require_row_settings,
    require_unique_keys,
    select_input_columns,
    select_source_columns,
)
from kaldi_mtd.prediction.labels import NO_GROUP, Labels, encode_noises

LABEL_COLUMNS = ("utt", "speaker", "condition", "noise")
COUNT_COLUMNS = ("errors", "length")
MIN_TRAINING_ROWS = 20
FOLD_COUNT = 5

_MAX_TRAINING_ROWS = 40_000  # a larger table is sampled: by then speakers and noises limit the accuracy, not rows
_SAMPLING_SEED = 0
_PSEUDO_SPEAKER_SIZE = 10  # consecutive ids that are treated as one speaker if speakers are unknown


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingData:
    """The scored utterances that were measured from one combination of sources.

    Only `training_rows` are fitted on. The other rows lack a measure or a reference, or are outside the sample.
    They still get held-out predictions.
    """

    keys: pd.Series[str]  # with the index of the joined table
    settings: dict[MeasureSource, str]
    columns: list[str]
    measures: Array
    labels: Labels
    training_rows: Array  # sorted indices
    has_speakers: bool  # if not, the speakers in `labels` are runs of consecutive ids

    @property
    def training_labels(self) -> Labels:
        """The labels of `training_rows`."""
        return self.labels.select_rows(self.training_rows)


def join_measures_and_errors(measures: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """Return a row, in order of id, for each utterance that has both measures and error counts."""
    require_unique_keys(measures)
    require_unique_keys(errors)
    measure_columns = select_source_columns(measures.columns, MeasureSource)
    table = _select_scored_rows(errors).merge(measures.filter(["utt", "duration", *measure_columns]), on="utt")
    if table.empty:
        raise InputError(
            "no utterance has both measures and errors; "
            f"their ids start {measures['utt'].head(1).tolist()} and {errors['utt'].head(1).tolist()}"
        )
    return table.sort_values("utt", ignore_index=True)


def build_training_data(joined_table: pd.DataFrame, sources: Sequence[MeasureSource]) -> TrainingData | None:
    """Return the data for a predictor from `sources`, or None if it has under MIN_TRAINING_ROWS training rows."""
    table = joined_table[find_measured_rows(joined_table, sources)]
    if table.empty:
        return None
    settings = {source: str(table[get_settings_column(source)].iloc[0]) for source in sources}
    require_row_settings(table, settings)
    columns = select_input_columns(table.columns, sources)
    measures = get_numeric_matrix(table, columns)
    durations, errors, lengths = get_numeric_matrix(table, ["duration", *COUNT_COLUMNS]).T

    usable_rows = np.flatnonzero(np.isfinite(measures).all(axis=1) & (lengths > 0) & (durations > 0))
    if len(usable_rows) < MIN_TRAINING_ROWS:
        return None
    training_rows = np.sort(np.random.default_rng(_SAMPLING_SEED).permutation(usable_rows)[:_MAX_TRAINING_ROWS])

    groups = table.reindex(columns=["speaker", "condition"])
    speakers = pd.factorize(groups["speaker"], sort=True)[0]
    training_speakers = np.unique(speakers[training_rows])
    has_speakers = len(training_speakers) > 1 and NO_GROUP not in training_speakers
    if not has_speakers:
        speakers = np.arange(len(table)) // min(_PSEUDO_SPEAKER_SIZE, len(table) // FOLD_COUNT)
    conditions = pd.factorize(groups["condition"], use_na_sentinel=False)[0]
    noises = encode_noises(table)
    labels = Labels(
        durations=durations, errors=errors, lengths=lengths, speakers=speakers, conditions=conditions, noises=noises
    )
    return TrainingData(
        keys=table["utt"],
        settings=settings,
        columns=columns,
        measures=measures,
        labels=labels,
        training_rows=training_rows,
        has_speakers=has_speakers,
    )


def _select_scored_rows(errors: pd.DataFrame) -> pd.DataFrame:
    """Return the labels and the numeric counts of the rows that have both counts."""
    for name in COUNT_COLUMNS:
        if name not in errors:
            raise InputError(f"the errors lack the column {name}; they need the columns utt, errors and length")
    cells = errors[list(COUNT_COLUMNS)]
    counts = cells.apply(pd.to_numeric, errors="coerce")
    is_scored = cells.notna().all(axis=1)
    is_count = (counts >= 0) & (counts % 1 == 0)
    invalid_rows = errors[is_scored & ~is_count.all(axis=1)]
    if not invalid_rows.empty:
        row = invalid_rows.iloc[0]
        raise InputError(
            f"{row['utt']}: errors and length must be whole counts, not rates or text, "
            f"got {row['errors']} and {row['length']}"
        )
    labels = errors.filter(list(LABEL_COLUMNS))
    return labels.assign(errors=counts["errors"], length=counts["length"])[is_scored]
