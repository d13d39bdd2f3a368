"""TSV tables that this package writes, and `read_table` for tables from any other source."""

import re
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.files import PathLike, open_atomic
from kaldi_mtd.io.user_tables import read_table

__all__ = ["read_result_table", "read_table", "write_table"]

_SEPARATORS = re.compile(r"[\t\r\n]+")
_REMEDY = "run the step that writes it again"


@use_python_strings()
def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a TSV without the index: one line per row, floats that round-trip, and empty cells for missing values."""
    column_names = _replace_separators(frame.columns.to_series())
    table = frame.set_axis(list(column_names), axis="columns")
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = _replace_separators(table[name])
    with open_atomic(path) as stream:
        table.to_csv(stream, sep="\t", index=False, lineterminator="\n", errors="surrogateescape")


def _replace_separators(column: pd.Series) -> pd.Series[str]:
    """Convert `column` to text, with a space for each run of tabs and line terminators."""
    text = column.astype("string")
    if not _SEPARATORS.search(text.str.cat()):  # the usual case, and one search is much faster than one per cell
        return text
    return text.str.replace(_SEPARATORS, " ", regex=True)


@use_python_strings()
def read_result_table(path: PathLike, *, text_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Read a TSV written by `write_table` or `write_rows`, without format detection.

    Only an empty cell is missing, so the words "NA" and "null" stay text. A table with no rows is valid.

    Args:
        path: The TSV file.
        text_columns: Columns that stay text even if every value is a number. Absent columns are ignored.
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read the table: {error.strerror}; {_REMEDY}") from error
    try:
        frame = pd.read_csv(
            BytesIO(content),
            sep="\t",
            dtype=dict.fromkeys(text_columns, str),
            keep_default_na=False,
            na_values=[""],
            encoding_errors="surrogateescape",
            low_memory=False,  # infer each column's type from all rows, not block by block
        )
    except pd.errors.EmptyDataError:
        raise InputError(f"{path}: the table is empty; {_REMEDY}") from None
    except pd.errors.ParserError as error:
        _require_equal_field_counts(path, content)
        raise InputError(f"{path}: not a valid TSV ({str(error).strip()}); {_REMEDY}") from None

    # pandas pads short rows and turns surplus fields into an index. No cell holds a tab, so a count detects both.
    expected_tab_count = (len(frame) + 1) * (len(frame.columns) - 1)
    if content.count(b"\t") != expected_tab_count or not isinstance(frame.index, pd.RangeIndex):
        _require_equal_field_counts(path, content)
    if frame.empty:
        return frame.astype({name: float for name in frame.columns if name not in text_columns})
    return frame


def _require_equal_field_counts(path: PathLike, content: bytes) -> None:
    lines = content.splitlines()
    expected_count = lines[0].count(b"\t") + 1
    for line_number, line in enumerate(lines, 1):
        field_count = line.count(b"\t") + 1
        if line and field_count != expected_count:
            raise InputError(f"{path}: line {line_number} has {field_count} fields, not {expected_count}; {_REMEDY}")
