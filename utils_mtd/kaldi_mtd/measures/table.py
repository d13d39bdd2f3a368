"""Writes and joins tables of measures, without pandas. `io.tables.read_result_table` reads them."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from kaldi_mtd.io.files import PathLike, decode_text, encode_text, open_atomic
from kaldi_mtd.io.text import write_lines
from kaldi_mtd.measures.columns import MeasureRow

_KEY_COLUMN = "utt"
_DURATION_COLUMN = "duration"  # the one column that several sources give
_NUMBER_FORMAT = "%.6g"


def write_measures(path: PathLike, rows: Iterable[tuple[str, MeasureRow]]) -> int:
    """Write (key, row) pairs and return their count. A measure that is NaN or absent is an empty cell."""
    formatter = _RowFormatter()
    row_count = 0
    # Any row can add columns, so the header is known only after the last one.
    with tempfile.TemporaryFile() as body:
        for key, row in rows:
            body.write(encode_text(formatter.format_line(key, row)))
            row_count += 1
        body.seek(0)
        header = "\t".join((_KEY_COLUMN, *formatter.columns))
        with open_atomic(path) as table:
            table.write(encode_text(header + "\n"))
            for line in body:
                missing_cell_count = len(formatter.columns) - line.count(b"\t")
                table.write(line[:-1] + b"\t" * missing_cell_count + b"\n")
    return row_count


def join_measures(path: PathLike, keys: Sequence[str], sources: Iterable[Sequence[Path]]) -> None:
    """Write a row per key from tables of `write_measures`. Each source is the tables of its shards.

    Cells are copied as text, which is exact and much faster than parsing them. The first duration of a key is kept.
    """
    durations: dict[str, str] = {}
    blocks = [block for paths in sources if (block := _ColumnBlock(paths, durations)).columns]
    header = [_KEY_COLUMN, _DURATION_COLUMN, *(name for block in blocks for name in block.columns)]
    lines = (
        "\t".join([key, durations.get(key, ""), *(block.get_cells(key) for block in blocks)])
        for key in map(_quote_key, keys)
    )
    write_lines(path, chain(["\t".join(header)], lines))


def find_first_value(paths: Iterable[Path], column: str) -> str | None:
    """Return the first cell of `column` that is not empty."""
    for path in paths:
        header, rows = _read_cells(path)
        for row in rows if column in header else ():
            if value := row[header.index(column)]:
                return value
    return None


class _ColumnBlock:
    """One source's cells by quoted key. Its durations are added to `durations` instead."""

    def __init__(self, paths: Sequence[Path], durations: dict[str, str]) -> None:
        names = dict.fromkeys(name for path in paths for name in _read_cells(path)[0])
        self.columns = [name for name in names if name not in (_KEY_COLUMN, _DURATION_COLUMN)]
        self._cells_by_key: dict[str, str] = {}
        for path in paths:
            header, rows = _read_cells(path)
            for row in rows:
                cells = dict(zip(header, row, strict=True))
                key = cells[_KEY_COLUMN]
                self._cells_by_key[key] = "\t".join([cells.get(name, "") for name in self.columns])
                if cells.get(_DURATION_COLUMN):
                    durations.setdefault(key, cells[_DURATION_COLUMN])

    def get_cells(self, key: str) -> str:
        return self._cells_by_key.get(key, "\t" * (len(self.columns) - 1))


def _read_cells(path: Path) -> tuple[list[str], Iterator[list[str]]]:
    """Return a shard's header, and its rows, which are split only when they are iterated."""
    header, *lines = decode_text(path.read_bytes()).split("\n")[:-1]
    return header.split("\t"), (line.split("\t") for line in lines)


class _RowFormatter:
    """Formats a row with one % operation. The template is rebuilt only when a row's names differ from the last's."""

    def __init__(self) -> None:
        self.columns: list[str] = []  # of all rows so far, in order of first appearance
        self._row_names: tuple[str, ...] = ()
        self._template = ""
        self._template_names: list[str] = []

    def format_line(self, key: str, row: MeasureRow) -> str:
        if tuple(row) != self._row_names:
            self._update_template(row)
        values = tuple(map(row.__getitem__, self._template_names))
        cells = (self._template % values).replace("\tnan", "\t")
        return f"{_quote_key(key)}{cells}\n"

    def _update_template(self, row: MeasureRow) -> None:
        self._row_names = tuple(row)
        self.columns = list(dict.fromkeys((*self.columns, *row)))
        self._template_names = [name for name in self.columns if name in row]
        self._template = "".join("\t" + _get_cell_format(row.get(name)) for name in self.columns)


def _get_cell_format(value: float | str | None) -> str:
    if value is None:
        return ""
    return "%s" if isinstance(value, str) else _NUMBER_FORMAT


def _quote_key(key: str) -> str:
    if '"' not in key:
        return key
    escaped_key = key.replace('"', '""')
    return f'"{escaped_key}"'
