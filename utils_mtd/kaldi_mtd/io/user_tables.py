"""Reading CSV and TSV tables as users, spreadsheets and other programs write them."""

import csv
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.files import PathLike
from kaldi_mtd.io.number_formats import parse_numeric_column
from kaldi_mtd.io.table_layout import TableLayout, detect_layout, is_blank_row, open_table

_TOTALS_LABEL = re.compile(r"(grand )?total|sum", re.IGNORECASE)
_TAB_AND_NEWLINE = r"\t.*\n|\n.*\t"
_HEADER_PREVIEW_LENGTH = 300


@use_python_strings()
def read_table(path: PathLike, *, text_columns: Sequence[str] = (), required: Sequence[str] = ()) -> pd.DataFrame:
    """Read a table with a header, detecting its separator and number format.

    Columns of numbers become numeric and the others stay text. Empty cells are missing values. Blank rows, title rows
    and empty unnamed columns are dropped.

    Args:
        path: A delimited text file, which may be gzipped.
        text_columns: Columns that stay text even if every value is a number.
        required: Columns that must be present. Like `text_columns`, they match in any letter case, and the result
            spells them as given here.
    """
    try:
        layout = detect_layout(path)
        column_names = _resolve_column_names(layout.header, [*text_columns, *required])
        _validate_column_names(path, column_names, required)
        # With decimal commas pandas would read 1.400 as 1.4, so all columns are read as text and converted below.
        frame = _parse_rows(path, layout, column_names, column_names if layout.has_decimal_comma else text_columns)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read the table: {getattr(error, 'strerror', None) or error}") from None
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(f"{path}: {cause}; check separators and quotes") from None

    for name in column_names:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            with add_error_context(f"{path}: column '{name}'"):
                frame[name] = _convert_text_column(frame[name], layout, keep_text=name in text_columns)
    if _ends_with_totals_row(frame):
        raise InputError(f"{path}: the last row holds totals, which would count everything twice; remove it")
    frame = _drop_padding(frame, layout)
    if len(frame) == 0:
        raise InputError(f"{path}: the table has a header but no rows")
    return frame


def _resolve_column_names(header: Sequence[str], expected_names: Sequence[str]) -> list[str]:
    """Respell the header's cells as in `expected_names`, and name empty cells by their position."""
    spellings = {name.casefold(): name for name in expected_names if name not in header}
    column_names = []
    for column_number, cell in enumerate(header, 1):
        name = cell if cell in expected_names else spellings.get(cell.casefold(), cell)
        column_names.append(name or f"column_{column_number}")
    return column_names


def _validate_column_names(path: PathLike, column_names: Sequence[str], required: Sequence[str]) -> None:
    for name, count in Counter(column_names).items():
        if count > 1:
            raise InputError(f"{path}: two columns are named '{name}'; the first row must name each column once")
    for name in required:
        if name not in column_names:
            header_preview = ", ".join(column_names)[:_HEADER_PREVIEW_LENGTH]
            raise InputError(f"{path}: no column '{name}'; the header has {header_preview}")


def _parse_rows(
    path: PathLike, layout: TableLayout, column_names: list[str], text_columns: Sequence[str]
) -> pd.DataFrame:
    frame = _read_csv(path, layout, column_names, text_columns=text_columns)
    # pandas pads short rows and turns surplus fields into an index. Run the slow check only if either is possible.
    if not isinstance(frame.index, pd.RangeIndex) or frame[column_names[-1]].isna().any():
        _require_equal_field_counts(path, layout)
    # pandas infers types block by block, so a column whose first text comes late has had its earlier labels parsed.
    non_numeric = frame.select_dtypes(exclude=["number", "bool"])
    mixed_columns = [name for name in non_numeric.columns if pd.api.types.infer_dtype(non_numeric[name]) != "string"]
    if mixed_columns:
        frame[mixed_columns] = _read_csv(path, layout, column_names, text_columns=mixed_columns, usecols=mixed_columns)
    return frame


def _read_csv(
    path: PathLike,
    layout: TableLayout,
    column_names: list[str],
    *,
    text_columns: Sequence[str],
    usecols: list[str] | None = None,
) -> pd.DataFrame:
    with open_table(path) as stream, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        # The header rows are skipped with the parser that counted them, since a quoted cell may span lines.
        header_reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True)
        for _ in range(layout.header_row_count):
            next(header_reader, None)
        return pd.read_csv(
            stream,
            sep=layout.separator,
            names=column_names,
            usecols=usecols,
            dtype=dict.fromkeys(text_columns, str),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            encoding_errors="surrogateescape",
        )


def _require_equal_field_counts(path: PathLike, layout: TableLayout) -> None:
    expected_count = len(layout.header)
    with open_table(path) as stream:
        reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True)
        for row in islice(reader, layout.header_row_count, None):
            if len(row) != expected_count and not is_blank_row(row):
                raise InputError(f"{path}: line {reader.line_num} has {len(row)} fields, not {expected_count}")


def _convert_text_column(column: pd.Series, layout: TableLayout, *, keep_text: bool) -> pd.Series:
    """Strip the values and, unless `keep_text`, convert them to numbers if possible."""
    # Each distinct value is converted once: label columns have few of them.
    codes, distinct_values = pd.factorize(column)
    values = pd.Series(distinct_values, dtype=object).str.strip()
    if layout.separator == "\t" and values.str.contains(_TAB_AND_NEWLINE).any():
        raise InputError("a quote spans several rows; close or remove it")
    converted_values = None if keep_text else parse_numeric_column(values, has_decimal_comma=layout.has_decimal_comma)
    if converted_values is None:
        converted_values = values.mask(values.eq("")).to_numpy()
    value_by_code = np.append(converted_values, np.nan)  # a missing value has the code -1
    return pd.Series(value_by_code[codes], index=column.index)


def _ends_with_totals_row(frame: pd.DataFrame) -> bool:
    """Return whether the last row is labelled as a total and, unlike a data row with that label, has an empty cell."""
    if len(frame) == 0 or not _TOTALS_LABEL.fullmatch(str(frame.iloc[-1, 0])):
        return False
    return bool(frame.iloc[-1].isna().any())


def _drop_padding(frame: pd.DataFrame, layout: TableLayout) -> pd.DataFrame:
    """Drop the empty rows, and the empty columns that have no name in the header."""
    is_filled = frame.notna()
    unnamed_columns = [name for name, cell in zip(frame.columns, layout.header, strict=True) if not cell]
    padding_columns = [name for name in unnamed_columns if not is_filled[name].any()]
    is_data_row = is_filled.any(axis="columns")
    if not is_data_row.all():
        frame = frame[is_data_row].reset_index(drop=True)
    return frame.drop(columns=padding_columns)
