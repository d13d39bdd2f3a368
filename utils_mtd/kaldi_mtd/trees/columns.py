"""Conversion of a pandas column of any dtype to labelled codes or to numbers, for both fitting and prediction."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.trees.arrays import IndexArray

MISSING_CODE = -1  # as in pandas.factorize
_IDENTITY_SAMPLE_SIZE = 2000


@dataclass(frozen=True, slots=True)
class LabelledCodes:
    """A nominal column. `codes` holds, for each row, an index into `labels` or MISSING_CODE."""

    codes: IndexArray
    labels: list[str]

    def select_rows(self, row_indices: IndexArray) -> LabelledCodes:
        return LabelledCodes(self.codes[row_indices], self.labels)


def convert_to_labelled_codes(column: pd.Series) -> LabelledCodes:
    """Factorize a column. The values 1, 1.0 and "1" get the same label, so labels do not depend on the dtype."""
    codes, distinct_values = _factorize_column(column)
    labels = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in distinct_values
    ]
    return LabelledCodes(codes, labels)


def convert_to_numbers(column: pd.Series) -> Array:
    """Return a column as signed integers, or as float64 with NaN for missing values."""
    if isinstance(column.dtype, np.dtype) and (column.dtype.kind == "i" or column.dtype == float):
        return column.to_numpy()
    try:
        return np.asarray(pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"column '{column.name}' must hold numbers: {error}") from None


def _factorize_column(column: pd.Series) -> tuple[IndexArray, list[Hashable]]:
    """Return the code of each row and the distinct values, as pandas.factorize does."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column.cat.codes, np.intp), column.cat.categories.tolist()
    try:
        if _has_repeated_objects(column):
            return _factorize_by_identity(np.asarray(column.array))
        codes, distinct_values = pd.factorize(column)
    except TypeError:  # lists and other unhashable values
        codes, distinct_values = pd.factorize(column.map(str, na_action="ignore"))
    return codes, distinct_values.tolist()


def _has_repeated_objects(column: pd.Series) -> bool:
    """Return whether a long column holds Python objects, most of which are references to the same few."""
    holds_objects = pd.api.types.is_object_dtype(column) or getattr(column.dtype, "storage", None) == "python"
    if not holds_objects or len(column) <= _IDENTITY_SAMPLE_SIZE:
        return False
    addresses = {id(value) for value in np.asarray(column.array)[:_IDENTITY_SAMPLE_SIZE]}
    return len(addresses) < _IDENTITY_SAMPLE_SIZE / 2


def _factorize_by_identity(objects: Array) -> tuple[IndexArray, list[Hashable]]:
    """Factorize the addresses, which hash much faster than strings, then merge distinct objects that are equal."""
    address_codes, addresses = pd.factorize(np.frombuffer(objects.tobytes(), np.intp))
    representative_rows = np.empty(len(addresses), np.intp)
    representative_rows[address_codes] = np.arange(len(address_codes))
    code_by_address, distinct_values = pd.factorize(objects[representative_rows])
    return np.asarray(code_by_address[address_codes], np.intp), distinct_values.tolist()
