"""Encoding of an attribute column as small integer codes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import IndexArray
from kaldi_mtd.trees.columns import LabelledCodes, convert_to_labelled_codes, convert_to_numbers
from kaldi_mtd.trees.node import RARE_VALUES_LABEL

MAX_NOMINAL_VALUES = 1000

_NUMERIC_INFERRED_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
_IDENTIFIER_NAME_PATTERN = re.compile(r"(^|[_ ])(id|index)$|^column_1$|^unnamed: 0$", re.IGNORECASE)
_NUMBER_PATTERN = re.compile(r"[-+.\deE]+")

# A nominal column is an identifier if its number of distinct values exceeds both of these.
_IDENTIFIER_VALUE_COUNT = 20
_IDENTIFIER_VALUES_PER_ROW = 0.9

# A nominal column was probably meant to be numeric if only a small fraction of a sample of labels are not numbers.
_LABEL_SAMPLE_SIZE = 200
_MAX_NON_NUMERIC_FRACTION = 0.1

_LARGE_TABLE_ROW_COUNT = 50_000
_SMALL_TABLE_BIN_COUNT = 64
_LARGE_TABLE_BIN_COUNT = 255  # with the missing code, the capacity of uint8
_NUMBER_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class EncodedAttribute:
    """A column as a code per row. Codes below `value_count` are values, and `value_count` itself means missing."""

    name: str
    codes: Array
    value_count: int


@dataclass(frozen=True)
class NominalAttribute(EncodedAttribute):
    """An unordered attribute, whose codes are indices into `labels`."""

    labels: list[str]


@dataclass(frozen=True)
class NumericAttribute(EncodedAttribute):
    """An attribute whose codes are ordered as its `numbers` are. If `is_binned`, a code covers a range of numbers."""

    numbers: Array
    is_binned: bool


def encode_attribute(name: str, column: pd.Series, notes: list[str]) -> EncodedAttribute | None:
    """Encode a column, or return None if it is an identifier. Messages for the user are appended to `notes`."""
    inferred_type = pd.api.types.infer_dtype(column)
    if inferred_type in _NUMERIC_INFERRED_TYPES:
        is_identifier = inferred_type == "integer" and _IDENTIFIER_NAME_PATTERN.search(str(name)) and column.is_unique
        if not is_identifier:
            return _encode_numeric_attribute(name, convert_to_numbers(column))
    else:
        attribute = _encode_nominal_attribute(name, convert_to_labelled_codes(column), notes)
        if attribute is not None:
            return attribute
    notes.append(f"'{name}' is left out: nearly every row has its own value, as an identifier does.")
    return None


def _encode_nominal_attribute(name: str, column: LabelledCodes, notes: list[str]) -> NominalAttribute | None:
    """Recode a column with sorted labels and its rare values merged, or return None if it is an identifier."""
    stray_label = _find_stray_non_numeric_label(column.labels)
    if stray_label is not None:
        notes.append(f"'{name}' is taken as names, not numbers, because of '{stray_label}'.")

    frequencies = np.bincount(column.codes + 1, minlength=len(column.labels) + 1)[1:]  # without the missing code
    distinct_count = np.count_nonzero(frequencies)
    if distinct_count > max(_IDENTIFIER_VALUE_COUNT, _IDENTIFIER_VALUES_PER_ROW * frequencies.sum()):
        return None

    has_rare_values = distinct_count > MAX_NOMINAL_VALUES
    max_rare_frequency = np.sort(frequencies)[-MAX_NOMINAL_VALUES - 1] if has_rare_values else 0
    retained_codes = np.flatnonzero(frequencies > max_rare_frequency)
    labels = sorted({column.labels[code] for code in retained_codes})
    if has_rare_values:
        labels.append(RARE_VALUES_LABEL)
        notes.append(
            f"'{name}' has {distinct_count:,} values; all but the commonest {len(retained_codes):,} count as one."
        )
    return NominalAttribute(name=name, codes=_recode_labels(column, labels), value_count=len(labels), labels=labels)


def _find_stray_non_numeric_label(labels: list[str]) -> str | None:
    """Return a label that is not a number, if nearly all the others are numbers."""
    sample = labels[:_LABEL_SAMPLE_SIZE]
    non_numeric_labels = [label for label in sample if not _NUMBER_PATTERN.fullmatch(label)]
    if non_numeric_labels and len(non_numeric_labels) / len(sample) < _MAX_NON_NUMERIC_FRACTION:
        return non_numeric_labels[0]
    return None


def _recode_labels(column: LabelledCodes, new_labels: list[str]) -> Array:
    """Return each row's index into `new_labels`: the last index for any other label, len(new_labels) if missing."""
    rare_code = max(len(new_labels) - 1, 0)  # a column of unused categories has no labels
    missing_code = len(new_labels)
    code_by_label = {label: code for code, label in enumerate(new_labels)}
    new_codes = [code_by_label.get(label, rare_code) for label in column.labels]
    new_codes.append(missing_code)  # the old missing code, -1, indexes the last element
    return np.array(new_codes, np.min_scalar_type(missing_code))[column.codes]


def _encode_numeric_attribute(name: str, numbers: Array) -> NumericAttribute:
    """Give each distinct number a code if there are few; otherwise use quantile bins, whose cuts the search refines."""
    max_bin_count = _LARGE_TABLE_BIN_COUNT if len(numbers) > _LARGE_TABLE_ROW_COUNT else _SMALL_TABLE_BIN_COUNT

    if numbers.dtype.kind == "i":
        minimum = numbers.min()
        value_count = int(numbers.max()) - int(minimum) + 1
        if value_count <= max_bin_count:
            codes = (numbers - minimum).astype(np.uint8)
            return NumericAttribute(name=name, codes=codes, value_count=value_count, numbers=numbers, is_binned=False)

    # The sample avoids hashing a whole column of continuous values.
    if len(np.unique(numbers[:_NUMBER_SAMPLE_SIZE])) <= max_bin_count:
        unordered_codes, distinct_numbers = pd.factorize(numbers)
        value_count = len(distinct_numbers)
        if value_count <= max_bin_count:
            codes = _convert_codes_to_ranks(unordered_codes, distinct_numbers)
            return NumericAttribute(name=name, codes=codes, value_count=value_count, numbers=numbers, is_binned=False)

    edges = _compute_bin_edges(numbers, max_bin_count)
    bin_count = len(edges) + 1
    codes = edges.searchsorted(numbers).astype(np.uint8)
    codes[np.isnan(numbers)] = bin_count
    return NumericAttribute(name=name, codes=codes, value_count=bin_count, numbers=numbers, is_binned=True)


def _convert_codes_to_ranks(codes: IndexArray, distinct_numbers: Array) -> Array:
    """Replace the codes of pandas.factorize by ranks, and its missing code, -1, by len(distinct_numbers)."""
    ranks = distinct_numbers.argsort().argsort()
    rank_by_code = np.append(ranks, len(distinct_numbers)).astype(np.uint8)
    return rank_by_code[codes]


def _compute_bin_edges(numbers: Array, max_bin_count: int) -> Array:
    """Return the inclusive upper edge of each quantile bin except the last."""
    sorted_numbers = np.sort(numbers)
    known_count = len(sorted_numbers) - np.count_nonzero(np.isnan(sorted_numbers))
    sorted_numbers = sorted_numbers[:known_count]  # NaN sorts last
    edges = np.unique(sorted_numbers[np.arange(1, max_bin_count) * known_count // max_bin_count])
    if len(edges) >= max_bin_count / 2:
        return edges
    # A few values account for most rows, so most quantiles coincide: spread the unused edges over the other values.
    distinct_numbers = np.unique(sorted_numbers)
    unused_edge_count = max_bin_count - 1 - len(edges)
    extra_indices = np.linspace(0, len(distinct_numbers) - 1, unused_edge_count).astype(int)
    return np.union1d(edges, distinct_numbers[extra_indices])
