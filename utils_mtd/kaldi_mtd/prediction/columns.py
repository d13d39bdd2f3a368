"""Selects, reads and validates the columns of a table of measures."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.protocol import ColumnTransform, MeasureColumn, MeasureSource
from kaldi_mtd.measures.registry import describe_column
from kaldi_mtd.measures.rows import declare_settings_column
from kaldi_mtd.prediction.settings import require_matching_settings

# Undeclared columns, such as a user's own measures, are log-transformed if they are named like durations or counts.
_UNDECLARED_LOG_NAME = re.compile(r"duration|seconds_|segments_|words_")
# Settings are text. A degradation is a linear function of mu. The rise of the posteriors' curve depends on the
# speaker more than on the errors, and makes predictions for new speakers worse.
_EXCLUDED_NAME = re.compile(r"settings_|degradation_|rise_.*_post")


def resolve_column(name: str) -> MeasureColumn:
    """Return the declaration of a column. For an undeclared column, infer one from its name."""
    column = describe_column(name)
    if column is not None:
        return column
    source = next((source for source in MeasureSource if name.endswith(f"_{source}")), None)
    transform = ColumnTransform.LOG if _UNDECLARED_LOG_NAME.search(name) else ColumnTransform.IDENTITY
    return MeasureColumn(name, source, transform=transform)


def select_source_columns(names: Iterable[object], sources: Iterable[MeasureSource]) -> list[str]:
    """Return those of `names` that belong to one of `sources`."""
    selected_sources = set(sources)
    return [name for name in names if isinstance(name, str) and resolve_column(name).source in selected_sources]


def select_input_columns(names: Iterable[object], sources: Iterable[MeasureSource]) -> list[str]:
    """Return the input columns of a predictor for `sources`: "duration", then their measures among `names`."""
    source_columns = select_source_columns(names, sources)
    return ["duration", *(name for name in source_columns if not _EXCLUDED_NAME.match(name))]


def get_settings_column(source: MeasureSource) -> str:
    """Return the name of the column that holds the settings of `source`."""
    return declare_settings_column(source).name


def find_measured_rows(measures: pd.DataFrame, sources: Iterable[MeasureSource]) -> Array:
    """Return a mask of the rows that were measured from all of `sources`."""
    settings = measures.reindex(columns=[get_settings_column(source) for source in sources])
    return np.asarray(settings.notna().to_numpy().all(axis=1))


def require_row_settings(measures: pd.DataFrame, expected: Mapping[MeasureSource, str]) -> None:
    """Raise InputError unless every row of `measures` has the `expected` settings of each source."""
    for source, expected_text in expected.items():
        for actual_text in measures[get_settings_column(source)].unique():
            require_matching_settings(source, expected_text, str(actual_text))


def get_numeric_matrix(table: pd.DataFrame, columns: Sequence[str]) -> Array:
    """Return `columns` of `table` as a float64 matrix, with NaN for missing cells."""
    dtypes = table.dtypes.to_dict()
    for name in columns:
        if name not in dtypes:
            raise InputError(f"the column {name} is missing; pass the table as it was written")
        if not pd.api.types.is_numeric_dtype(dtypes[name]):
            raise InputError(f"the column {name} must be numeric, but holds text; pass the table as it was written")
    return table[list(columns)].to_numpy(np.float64)


def require_unique_keys(table: pd.DataFrame) -> None:
    """Raise InputError unless the column utt gives each row an id of its own."""
    if "utt" not in table:
        raise InputError("the column utt is missing; every row needs an id in it")
    keys = table["utt"]
    if keys.isna().any():
        row_number = int(keys.isna().to_numpy().argmax()) + 1
        raise InputError(f"row {row_number} has no id; every row needs an id in the column utt")
    duplicates = keys[keys.duplicated()]
    if not duplicates.empty:
        raise InputError(f"{duplicates.iloc[0]} is listed twice; give each copy of an utterance its own id")
