"""Detection of the separator, header row and decimal mark of a user's CSV or TSV file."""

import csv
import gzip
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple, TextIO

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import PathLike, open_text

_SAMPLE_LINE_COUNT = 200
_SEPARATORS = "\t;,|"  # in order of preference
_MIN_CONSISTENCY = 0.5  # exclusive
_COMMA_BETWEEN_DIGITS = re.compile(r"\d,\d")


class TableLayout(NamedTuple):
    """How a delimited text file is laid out.

    Attributes:
        separator: The field separator.
        header: The header's cells, stripped. A cell may be empty.
        header_row_count: The number of rows before the data: the header, and any title rows above it.
        has_decimal_comma: Whether numbers are written as 0,5, as in the semicolon-separated files of many locales.
    """

    separator: str
    header: list[str]
    header_row_count: int
    has_decimal_comma: bool


class _SplitSample(NamedTuple):
    """The first lines of a file, split at one separator."""

    separator: str
    rows: list[list[str]]
    field_count: int  # the most common one
    consistency: float  # the fraction of non-blank rows that have this field count


def open_table(path: PathLike) -> TextIO:
    """Open a table as text, decompressing it if its name ends in `.gz`."""
    if os.fspath(path).endswith(".gz"):
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="surrogateescape")
    return open_text(path)


def is_blank_row(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def detect_layout(path: PathLike) -> TableLayout:
    """Detect a table's layout from its first lines."""
    with open_table(path) as stream:
        lines = list(islice(stream, _SAMPLE_LINE_COUNT))
    text = "".join(lines)
    if not text.strip():
        raise InputError(f"{path}: the table is empty")
    if "\0" in text:
        raise InputError(f"{path}: expected UTF-8 text, found binary data or UTF-16; save the table as CSV UTF-8")

    sample = _choose_separator(lines)
    header_index = _find_header_index(sample.rows)
    if header_index is None:
        raise InputError(f"{path}: no header found; the first row must name the columns")
    header = [cell.strip() for cell in sample.rows[header_index]]
    if len(header) != sample.field_count:
        raise InputError(
            f"{path}: line {header_index + 1} has {len(header)} fields but most have {sample.field_count}; "
            "fix the header"
        )
    return TableLayout(
        separator=sample.separator,
        header=header,
        header_row_count=header_index + 1,
        has_decimal_comma=sample.separator == ";" and _COMMA_BETWEEN_DIGITS.search(text) is not None,
    )


def _choose_separator(lines: Sequence[str]) -> _SplitSample:
    """Return the most consistent split. Spaces also occur inside cells, so they are tried only as a fallback."""
    for separators in (_SEPARATORS, " "):
        samples = [_split_lines(lines, separator) for separator in separators]
        candidates = [sample for sample in samples if sample.field_count > 1 and sample.consistency > _MIN_CONSISTENCY]
        if candidates:
            return max(candidates, key=lambda sample: sample.consistency)
    return _SplitSample(separator="\t", rows=[[line] for line in lines], field_count=1, consistency=1.0)


def _split_lines(lines: Sequence[str], separator: str) -> _SplitSample:
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    # Counted from the end, so that in a tie the data rows outrank title rows.
    field_counts = Counter(len(row) for row in reversed(rows) if not is_blank_row(row))
    if not field_counts:
        return _SplitSample(separator=separator, rows=rows, field_count=0, consistency=0.0)
    field_count, row_count = field_counts.most_common(1)[0]
    consistency = row_count / field_counts.total()
    return _SplitSample(separator=separator, rows=rows, field_count=field_count, consistency=consistency)


def _find_header_index(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the first row with over half as many filled cells as the fullest row. Title rows have fewer."""
    filled_counts = [_count_filled_cells(row) for row in rows]
    max_filled_count = max(filled_counts)
    for index, (row, filled_count) in enumerate(zip(rows, filled_counts, strict=True)):
        # pandas and R leave the index column unnamed, which in a two-column table is half of the header.
        is_unnamed_index_header = len(row) == 2 and filled_count == 1 and not row[0].strip()
        if filled_count > max_filled_count / 2 or is_unnamed_index_header:
            return index
    return None


def _count_filled_cells(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
