"""Bounds-checked reads of the primitives that Kaldi objects consist of."""

import re
import struct
from io import BufferedReader

from kaldi_mtd.exceptions import InputError

BINARY_MARKER = b"\0B"
# Each binary number is preceded by one byte that holds its size, which is 4 for int32 and float32.
SIZE_PREFIX = b"\4"
PREFIXED_NUMBER_BYTES = 5

MAX_VALUE_COUNT = 1 << 30  # per object: 73 hours of 41 phones
MAX_LINE_BYTES = 1 << 28
PREVIEW_BYTES = 24  # how much unexpected data an error message quotes
TRUNCATION_MESSAGE = "the data ends inside this record; the file is truncated, or the program writing it failed"

_READ_CHUNK_BYTES = 1 << 24
_ARCHIVE_START = re.compile(rb"[^\s\0]+ +(\0B|\[)")  # a key, then a binary or text object
_DESCRIPTION_BY_SIGNATURE = {
    b"PKL": "a Python pickle, which is never loaded",
    b"NPY": "a NumPy file",
    b"\x93NUMPY": "a NumPy file",
    b"RIFF": "audio",
    b"AUDIO": "audio",
    b"<Nnet3": "a training example",
}


def peek_byte(stream: BufferedReader) -> bytes:
    """Return the next byte without consuming it, or b"" at the end of the stream."""
    return stream.peek(1)[:1]


def read_binary_marker(stream: BufferedReader) -> bool:
    """Consume the binary marker if the next object has one, and return whether it has."""
    first_byte = stream.peek(1)[:1]
    if not first_byte:
        raise InputError(TRUNCATION_MESSAGE)
    if first_byte != b"\0":
        return False
    marker = read_exactly(stream, len(BINARY_MARKER))
    if marker != BINARY_MARKER:
        raise build_type_error("a Kaldi object", marker + stream.peek(1))
    return True


def read_exactly(stream: BufferedReader, byte_count: int) -> bytes | bytearray:
    """Read `byte_count` bytes. Large reads are chunked, so that a corrupt header cannot cause a huge allocation."""
    data: bytes | bytearray
    if byte_count <= _READ_CHUNK_BYTES:
        data = stream.read(byte_count)
    else:
        data = bytearray()
        while chunk := stream.read(min(byte_count - len(data), _READ_CHUNK_BYTES)):
            data += chunk
    if len(data) < byte_count:
        raise InputError(TRUNCATION_MESSAGE)
    return data


def read_complete_line(stream: BufferedReader) -> bytes:
    line = stream.readline(MAX_LINE_BYTES)
    if not line.endswith(b"\n"):
        raise InputError(TRUNCATION_MESSAGE)
    return line


def has_size_prefixes(data: bytes | bytearray) -> bool:
    """Return whether `data` is a sequence of size-prefixed 4-byte numbers."""
    prefixes = data[::PREFIXED_NUMBER_BYTES]
    return prefixes.count(SIZE_PREFIX) == len(prefixes)


def read_integers(stream: BufferedReader, count: int) -> list[int]:
    data = read_exactly(stream, PREFIXED_NUMBER_BYTES * count)
    if not has_size_prefixes(data):
        raise build_type_error("integers", data)
    return [value for (value,) in struct.iter_unpack("<xi", data)]


def read_length(stream: BufferedReader) -> int:
    """Read and validate the element count that precedes a binary sequence."""
    (length,) = read_integers(stream, 1)
    validate_shape(length, 1)
    return length


def validate_shape(row_count: int, column_count: int) -> tuple[int, int]:
    """Check a header's dimensions against MAX_VALUE_COUNT, and return the shape. Every empty shape becomes (0, 0)."""
    if row_count < 0 or column_count < 0 or max(row_count, 1) * max(column_count, 1) > MAX_VALUE_COUNT:
        raise InputError(
            f"the record declares {row_count} x {column_count} values, and the limit is {MAX_VALUE_COUNT}; "
            "it is corrupt, or a recording that must be split into segments"
        )
    if row_count == 0 or column_count == 0:
        return 0, 0
    return row_count, column_count


def build_type_error(expected: str, data: bytes | bytearray) -> InputError:
    """Build the error for `data` that is not the `expected` type, identifying its actual type if possible."""
    for signature, description in _DESCRIPTION_BY_SIGNATURE.items():
        if data.startswith(signature):
            return InputError(f"expected {expected}, found {description}; write the table as Kaldi matrices")
    if _ARCHIVE_START.match(data):
        return InputError(f"expected {expected}, found a whole archive; an scp entry needs an offset, as in a.ark:12")
    preview = bytes(data[:PREVIEW_BYTES])
    return InputError(f"expected {expected}, found {preview!r}; wrong type of table, or a stale scp offset")
