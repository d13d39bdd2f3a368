"""Encoding of a target: a column of classes, or a column of errors out of a column of lengths."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.trees.arrays import FloatArray
from kaldi_mtd.trees.columns import convert_to_numbers
from kaldi_mtd.trees.tree import ClassLabel

MAX_CLASS_COUNT = 256  # class indices are uint8
_MAX_FRACTIONAL_CLASS_COUNT = 20  # a target with more distinct values, not all integers, is continuous
_MAX_MEAN_ERROR_FRACTION = 2  # error rates with a larger mean are percentages


@dataclass(frozen=True)
class EncodedTarget:
    """`values` is a class index per row or, for a count target, a matrix of counts by class and row."""

    classes: list[ClassLabel]
    values: Array


def encode_class_target(column: pd.Series) -> EncodedTarget:
    """Encode a column without missing values. The classes are sorted, with numbers before other values."""
    codes, distinct_values = pd.factorize(column)
    labels = distinct_values.tolist()
    if len(labels) > MAX_CLASS_COUNT or _is_continuous(labels):
        raise InputError(
            f"the target '{column.name}' has {len(labels):,} distinct values and is not categorical (at most "
            f"{MAX_CLASS_COUNT} classes, or {_MAX_FRACTIONAL_CLASS_COUNT} with fractional values); "
            "for errors or an error rate, name the column of lengths with --out-of"
        )
    classes = sorted(labels, key=lambda label: (0, label) if isinstance(label, int | float) else (1, str(label)))
    class_index_by_code = np.array([classes.index(label) for label in labels], np.uint8)
    return EncodedTarget(classes, class_index_by_code[codes])


def encode_count_target(error_column: pd.Series, length_column: pd.Series, notes: list[str]) -> EncodedTarget:
    """Encode error counts or rates as the classes "correct" and "error". Messages are appended to `notes`."""
    errors = _convert_to_non_negative_numbers(error_column)
    lengths = _convert_to_non_negative_numbers(length_column)
    if not lengths.any():
        raise InputError(f"'{length_column.name}' must be positive in at least one row, but is always 0")
    if (lengths % 1).any():
        raise InputError(f"'{length_column.name}' must hold integers: the word or phone count of each row")

    is_rate = (errors % 1).any()
    if is_rate:
        is_percentage = errors.mean() > _MAX_MEAN_ERROR_FRACTION
        unit = "percentage" if is_percentage else "fraction"
        notes.append(f"'{error_column.name}' is read as a {unit} of '{length_column.name}'.")
        errors = np.round(errors * lengths / (100 if is_percentage else 1))

    excess_row_count = np.count_nonzero(errors > lengths)
    if excess_row_count:
        notes.append(
            f"{excess_row_count:,} rows have more errors than '{length_column.name}' and count as wholly wrong."
        )
    correct_counts = np.maximum(lengths - errors, 0)
    return EncodedTarget(["correct", "error"], np.stack([correct_counts, errors]))


def _is_continuous(labels: list[ClassLabel]) -> bool:
    if len(labels) <= _MAX_FRACTIONAL_CLASS_COUNT:
        return False
    return any(isinstance(label, float) and not label.is_integer() for label in labels)


def _convert_to_non_negative_numbers(column: pd.Series) -> FloatArray:
    numbers = convert_to_numbers(column).astype(float)
    is_finite = np.isfinite(numbers)
    if not is_finite.all():
        raise InputError(f"'{column.name}' must be finite, got {numbers[~is_finite][0]}")
    if numbers.min() < 0:
        raise InputError(f"'{column.name}' must not be negative, got {numbers.min():g}")
    return numbers
