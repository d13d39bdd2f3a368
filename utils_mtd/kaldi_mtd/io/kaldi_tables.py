"""Kaldi tables (archives and scp files), read and written one record at a time."""

import logging
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from io import BufferedReader
from types import TracebackType
from typing import IO, Self, cast

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io import kaldi_objects
from kaldi_mtd.io.files import decode_text, encode_text, is_stream
from kaldi_mtd.io.matrix_ranges import split_range
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.specifiers import (
    STANDARD_STREAM_NAMES,
    WRITE_OPTIONS,
    open_input,
    open_input_file,
    open_output,
    seek_to_offset,
    split_offset,
    split_specifier,
)

logger = logging.getLogger(__name__)

type ObjectParser[T] = Callable[[BufferedReader], T]


def read_records[T](
    rspecifier: str, read: ObjectParser[T], context: ShellContext = PROCESS_CONTEXT
) -> Iterator[tuple[str, T]]:
    """Yield each key of a table with its value. An empty table and a duplicate key are errors.

    Args:
        rspecifier: A Kaldi rspecifier.
        read: Parses one object from a stream: one of the `read_*` functions of `kaldi_objects`.
        context: Where relative paths are resolved and commands run, including those inside an scp file.
    """
    options, filename = split_specifier(rspecifier)
    if "ark" in options and "scp" in options:
        raise InputError(f"{rspecifier}: a table is read as ark or as scp, not both")
    permissive = _is_permissive(options)
    with add_error_context(rspecifier), open_input(filename, context) as stream:
        if "scp" in options:
            records = _read_script_file(stream, read, permissive=permissive, context=context)
        else:
            records = _read_archive(stream, read, permissive=permissive)
        yield from _validate_keys(records)


def read_matrices(rspecifier: str, context: ShellContext = PROCESS_CONTEXT) -> Iterator[tuple[str, Array]]:
    """Yield each key with its matrix or densified Posterior. All non-empty matrices must have the same width."""
    expected_width = None
    for key, matrix in read_records(rspecifier, kaldi_objects.read_matrix, context):
        if len(matrix) and not isinstance(matrix, kaldi_objects.SparsePosterior):
            width = matrix.shape[1]
            if expected_width is None:
                expected_width = width
            if width != expected_width:
                raise InputError(
                    f"{rspecifier}: key {key}: {width} columns, but earlier records have {expected_width}; "
                    "the table mixes different features or models"
                )
        yield key, matrix


def _is_permissive(options: list[str]) -> bool:
    """Return whether the option `p` is given and not cancelled by a later `np`."""
    for option in reversed(options):
        if option in ("p", "np"):
            return option == "p"
    return False


def _validate_keys[T](records: Iterator[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    is_empty = True
    # A temporary database spills to disk, so memory does not grow with the table as it would with a set.
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE keys (key BLOB PRIMARY KEY) WITHOUT ROWID")
        for key, value in records:
            cursor = database.execute("INSERT OR IGNORE INTO keys VALUES (?)", (encode_text(key),))
            if cursor.rowcount == 0:
                raise InputError(f"key {key}: it appears twice; give each utterance a unique key")
            is_empty = False
            yield key, value
    if is_empty:
        raise InputError("the table is empty; did the step that writes it fail?")


def _read_archive[T](stream: BufferedReader, read: ObjectParser[T], *, permissive: bool) -> Iterator[tuple[str, T]]:
    position = "at the start"
    try:
        while (key := kaldi_objects.read_key(stream)) is not None:
            position = f"key {key}"
            yield key, read(stream)
            position = f"after key {key}"
    except InputError as error:
        if not permissive:
            raise InputError(f"{position}: {error}") from error
        logger.warning("stopped reading, as option p allows: %s: %s", position, error)


def _read_script_file[T](
    stream: BufferedReader, read: ObjectParser[T], *, permissive: bool, context: ShellContext
) -> Iterator[tuple[str, T]]:
    with ObjectReader(read, context) as reader:
        for line_number, line in enumerate(stream, 1):
            fields = line.removeprefix(BOM_UTF8).split(maxsplit=1)
            if not fields:
                continue
            if len(fields) == 1 or b"\0" in line:
                raise InputError(f"line {line_number}: expected a key and a file name; is this an archive (ark:)?")
            key = decode_text(fields[0])
            location = decode_text(fields[1].strip())
            try:
                value = reader.read(location)
            except InputError as error:
                if not permissive:
                    raise InputError(f"key {key}: {location}: {error}") from error
                logger.warning("skipped, as option p allows: key %s: %s: %s", key, location, error)
            else:
                yield key, value


class ObjectReader[T = Array]:
    """Random access to the objects that scp entries point to. Use it in a `with` block.

    The last archive stays open, since consecutive entries usually share it.
    """

    def __init__(
        self,
        read: ObjectParser[T] = kaldi_objects.read_matrix,  # type: ignore[assignment]  # T defaults to Array
        context: ShellContext = PROCESS_CONTEXT,
    ) -> None:
        self._parse_object = read
        self._context = context
        self._archive: BufferedReader | None = None
        self._archive_path: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        if self._archive is not None:
            self._archive.close()
            self._archive = None

    def read(self, location: str) -> T:
        """Read the object at an extended filename, which may end in a range: `feats.ark:12[0:99]`."""
        filename, matrix_range = split_range(location)
        if matrix_range is not None:
            matrix = self.read(filename)
            if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
                raise InputError("a range applies only to a matrix")
            return cast(T, matrix_range.apply(matrix))

        path, offset = split_offset(filename)
        if offset is None:
            with open_input(filename, self._context) as stream:
                return self._parse_object(stream)
        archive = self._open_archive(path)
        seek_to_offset(archive, offset)
        return self._parse_object(archive)

    def _open_archive(self, path: str) -> BufferedReader:
        if self._archive is None or path != self._archive_path:
            self.close()
            self._archive = open_input_file(path, self._context)
            self._archive_path = path
        return self._archive


class TableWriter:
    """Writes matrices, vectors or scalars to `ark:` or `ark,scp:`. Use it in a `with` block.

    After a failure no file is created, and a pipe ends in an invalid record, so that its reader fails too.

    Attributes:
        count: The number of records written.
    """

    def __init__(
        self,
        wspecifier: str,
        scp: str = "",
        *,
        archive_reference: str | None = None,
        context: ShellContext = PROCESS_CONTEXT,
    ) -> None:
        """Validate the wspecifier. No file is opened until the `with` block starts.

        Args:
            wspecifier: `ark:FILE` or `ark,scp:FILE.ark,FILE.scp`, with the options t (text) and f (flush).
            scp: An scp file to write for an `ark:` wspecifier. Unlike `ark,scp:`, it allows commas in paths.
            archive_reference: The archive's path as written in the scp file, if the archive is moved after writing.
            context: Where relative paths are resolved and commands run.
        """
        options, filename = split_specifier(wspecifier, WRITE_OPTIONS)
        table_types = [option for option in options if option in ("ark", "scp")]
        is_ark_and_scp = table_types == ["ark", "scp"] and "," in filename
        if is_ark_and_scp:
            filename, scp = filename.split(",", maxsplit=1)
        elif table_types != ["ark"]:
            raise InputError(f"{wspecifier}: write to ark:FILE, or to ark,scp:FILE.ark,FILE.scp")
        self._is_pipe = (
            filename in STANDARD_STREAM_NAMES or filename.startswith("|") or is_stream(context.resolve_path(filename))
        )
        if scp and self._is_pipe:
            raise InputError(f"{wspecifier}: an scp cannot point into a pipe; write to ark,scp:FILE.ark,FILE.scp")
        if scp and scp == filename:
            raise InputError(f"{wspecifier}: the archive and the scp are the same file; give them different names")

        self._archive_name = filename
        self._script_name = scp or None
        self._archive_reference = encode_text(archive_reference or filename)
        self._context = context
        self._is_text = "t" in options
        self._flush_records = "f" in options
        self.count = 0

    def __enter__(self) -> Self:
        self._script: IO[bytes] | None = None
        with ExitStack() as stack:
            # The scp is opened first and so closed last: it never points to an archive that does not exist yet.
            if self._script_name is not None:
                self._script = stack.enter_context(open_output(self._script_name, self._context))
            self._archive = stack.enter_context(open_output(self._archive_name, self._context))
            self._outputs = stack.pop_all()
        return self

    def write(self, key: str, value: Array | float) -> None:
        encoded_key = encode_text(key)
        if encoded_key.split() != [encoded_key]:
            raise InputError(f"key {key!r}: a Kaldi key cannot be empty or contain white space; rename the utterance")
        self._archive.write(encoded_key + b" ")
        if self._script is not None:
            self._script.write(b"%s %s:%d\n" % (encoded_key, self._archive_reference, self._archive.tell()))
        kaldi_objects.write_object(self._archive, value, self._is_text)
        if self._flush_records:
            self._archive.flush()
        self.count += 1

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not None and self._is_pipe and self.count:
            with suppress(OSError):
                kaldi_objects.write_failure_record(self._archive, self._is_text)
                self._archive.flush()
        self._outputs.__exit__(error_type, error, traceback)
