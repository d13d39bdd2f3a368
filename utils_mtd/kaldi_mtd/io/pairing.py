"""A full outer join of several record streams by key, in memory that does not grow with their length."""

import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import IO

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.io.files import decode_text, encode_text

Record = Sequence[Array]


def pair_by_key(tables: Sequence[Iterable[tuple[str, Record]]]) -> Iterator[tuple[str, list[Record | None]]]:
    """Yield each key once, with its record in each table, or None for a table that lacks it.

    If the tables are sorted, so are the keys. If the tables share another order, the keys keep that order.
    """
    with ExitStack() as stack:
        cursors = []
        for table in tables:
            spill_file = stack.enter_context(tempfile.TemporaryFile())
            spill_index = stack.enter_context(closing(sqlite3.connect("")))
            cursors.append(_TableCursor(table, _SpillBuffer(spill_file, spill_index)))
        while True:
            next_keys = [cursor.peek_key() for cursor in cursors]
            key = min((next_key for next_key in next_keys if next_key is not None), default=None)
            if key is None:
                return
            yield decode_text(key), [cursor.pop_record(key) for cursor in cursors]


class _SpillBuffer:
    """Records stored on disk in insertion order, with lookup by key."""

    def __init__(self, file: IO[bytes], index: sqlite3.Connection) -> None:
        self._file = file
        self._index = index
        self._index.execute("CREATE TABLE records (key BLOB UNIQUE, file_offset, array_count)")

    def add_record(self, key: bytes, record: Record) -> None:
        file_offset = self._file.seek(0, os.SEEK_END)
        self._index.execute("INSERT INTO records VALUES (?, ?, ?)", (key, file_offset, len(record)))
        for array in record:
            np.save(self._file, array, allow_pickle=False)

    def get_first_key(self) -> bytes | None:
        row = self._index.execute("SELECT key FROM records ORDER BY rowid LIMIT 1").fetchone()
        return None if row is None else bytes(row[0])

    def pop_record(self, key: bytes) -> Record | None:
        row = self._index.execute("SELECT file_offset, array_count FROM records WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        self._index.execute("DELETE FROM records WHERE key = ?", (key,))
        file_offset, array_count = row
        self._file.seek(file_offset)
        return [np.load(self._file, allow_pickle=False) for _ in range(array_count)]


class _TableCursor:
    """Lookup by key in a table that can be read only once, such as a pipe. Skipped records go to a spill buffer.

    Keys are bytes, so that they compare as Kaldi sorts them.
    """

    def __init__(self, table: Iterable[tuple[str, Record]], spill_buffer: _SpillBuffer) -> None:
        self._entries = ((encode_text(key), record) for key, record in table)
        self._peeked_entry: tuple[bytes, Record] | None = None
        self._spill_buffer = spill_buffer

    def peek_key(self) -> bytes | None:
        """Return the first key that has not been popped, or None if there is none."""
        spilled_key = self._spill_buffer.get_first_key()
        if spilled_key is not None:
            return spilled_key
        self._peeked_entry = self._read_entry()
        return None if self._peeked_entry is None else self._peeked_entry[0]

    def pop_record(self, key: bytes) -> Record | None:
        """Remove and return the record of `key`. If the table lacks it, the rest of the table is spilled."""
        spilled_record = self._spill_buffer.pop_record(key)
        if spilled_record is not None:
            return spilled_record
        while (entry := self._read_entry()) is not None:
            entry_key, record = entry
            if entry_key == key:
                return record
            self._spill_buffer.add_record(entry_key, record)
        return None

    def _read_entry(self) -> tuple[bytes, Record] | None:
        entry = self._peeked_entry or next(self._entries, None)
        self._peeked_entry = None
        return entry
