"""Select the columns of per_utt.tsv that are attributes of an utterance."""

from collections.abc import Sequence

import pandas as pd

from kaldi_mtd.diagnosis.event_tables import RESERVED_COLUMNS, UTTERANCE_COLUMN_SUFFIX
from kaldi_mtd.trees.naming import is_error_derived_column

_KEY_COLUMNS = ("utt", "speaker", "condition", "uniq")
_MEASURE_COLUMNS = ("duration", "mu_post", "mu_feats")
_ERROR_COLUMNS = ("per", "wer", "phone_errors", "word_errors")
_REDUNDANT_COLUMNS = ("num_frames",)  # duplicates duration
_CONDITION_COLUMNS = ("noise", "snr")  # if either is present, it describes the condition better than its name does

_SAMPLE_SIZE = 5000
_MIN_CORRELATION_SAMPLE_SIZE = 30
_MAX_ERROR_CORRELATION = 0.98
_IDENTIFIER_DISTINCT_FRACTION = 0.9
_MAX_NON_IDENTIFIER_VALUES = 5  # a column with this few values is never an identifier, however short the table


def select_utterance_attributes(
    utterances: pd.DataFrame, metadata_columns: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the keys, duration, mu and metadata of `utterances`, and a note for each excluded metadata column.

    A metadata column is excluded if it is derived from the errors or identifies the utterance.
    """
    sample = utterances.iloc[:: len(utterances) // _SAMPLE_SIZE + 1]
    errors = sample.filter(_ERROR_COLUMNS).select_dtypes("number")
    selected = utterances.filter([*_KEY_COLUMNS, *_MEASURE_COLUMNS])
    metadata = {}
    notes = []
    for name in metadata_columns:
        if name in _KEY_COLUMNS or name in _REDUNDANT_COLUMNS or name not in utterances:
            continue
        values = sample[name].dropna()
        if is_error_derived_column(name) or _correlates_with_errors(values, errors):
            notes.append(f"'{name}' is not an attribute: it seems to be derived from the errors.")
        elif _is_identifier(values):
            notes.append(f"'{name}' is not an attribute: nearly every utterance has a different value.")
        elif name in RESERVED_COLUMNS:
            metadata[name + UTTERANCE_COLUMN_SUFFIX] = utterances[name]
        else:
            metadata[name] = utterances[name]
    if not any(name in metadata for name in _CONDITION_COLUMNS):
        metadata["condition_name"] = utterances["condition"]
    return pd.DataFrame(dict(selected.items()) | metadata), notes


def _correlates_with_errors(values: pd.Series, errors: pd.DataFrame) -> bool:
    """Return whether `values` ranks the utterances almost exactly as one of the columns of `errors` does."""
    if not pd.api.types.is_numeric_dtype(values):
        return False
    # DataFrame.corr computes Spearman's coefficient itself, whereas Series.corr would import scipy.stats.
    table = errors.loc[values.index].assign(candidate=values)
    correlations = table.corr("spearman", min_periods=_MIN_CORRELATION_SAMPLE_SIZE)["candidate"].drop("candidate")
    return bool((correlations.abs() > _MAX_ERROR_CORRELATION).any())


def _is_identifier(values: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(values):
        return False
    return values.nunique() > max(_IDENTIFIER_DISTINCT_FRACTION * len(values), _MAX_NON_IDENTIFIER_VALUES)
