"""Reading and writing single Kaldi objects, binary or text. No other module imports kaldiio.

kaldiio infers an object's type from its content, trusts its header, and loads pickles. So this module determines the
type and the byte count, and passes kaldiio only complete objects of a known type.
"""

import re
import struct
from codecs import BOM_UTF8
from io import BufferedReader, BytesIO
from typing import IO

import numpy as np
from kaldiio.matio import read_matrix_or_vector, write_array

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import decode_text
from kaldi_mtd.io.kaldi_encoding import (
    BINARY_MARKER,
    MAX_LINE_BYTES,
    PREVIEW_BYTES,
    SIZE_PREFIX,
    TRUNCATION_MESSAGE,
    build_type_error,
    peek_byte,
    read_binary_marker,
    read_complete_line,
    read_exactly,
    read_integers,
    read_length,
    validate_shape,
)
from kaldi_mtd.io.kaldi_posteriors import SparsePosterior as SparsePosterior
from kaldi_mtd.io.kaldi_posteriors import is_text_posterior, parse_text_posterior, read_binary_posterior

MAX_KEY_BYTES = 4096

_FAILURE_KEY = b"INCOMPLETE-OUTPUT"
_KEY_END = re.compile(rb"[\x00-\x20\x7f]")  # white space or a control character
_GZIP_SIGNATURE = b"\x1f\x8b"
_TEXT_PREFIX_BYTES = 4096  # the most that is read before the data is known to be a text matrix

_TAG_BYTES = 3
_MATRIX_DTYPES: dict[bytes, np.dtype] = {b"FM ": np.dtype("<f4"), b"DM ": np.dtype("<f8")}
_VECTOR_DTYPES: dict[bytes, np.dtype] = {b"FV ": np.dtype("<f4"), b"DV ": np.dtype("<f8")}
_SCALAR_DTYPES: dict[bytes, np.dtype] = {b"\4": np.dtype("<f4"), b"\x08": np.dtype("<f8")}  # by size prefix

# Compressed matrices. "CM " stores four quantiles per column, and a one-byte code per value that interpolates them.
_QUANTILE_TAG = b"CM "
_COMPRESSED_VALUE_BYTES = {_QUANTILE_TAG: 1, b"CM2": 2, b"CM3": 1}
_COMPRESSED_HEADER = struct.Struct("<ffii")  # minimum, range, row count, column count
_COLUMN_HEADER_BYTES = 8
_EMPTY_COMPRESSED_PADDING_BYTES = 4
_MAX_UINT16 = 65535
_CODE_COUNT = 256
_QUANTILE_CODES = (0, 64, 192, 255)
# Row q holds the weight of quantile q in the value of each code.
_QUANTILE_WEIGHTS = np.array([np.interp(range(_CODE_COUNT), _QUANTILE_CODES, row) for row in np.eye(4)])


def read_key(stream: BufferedReader) -> str | None:
    """Read the next key and its separator. Return None at the end of the archive."""
    key = b""
    # Scan the stream's buffer, which is much faster than reading byte by byte. A key may span two buffers.
    while buffer := stream.peek(1):
        start = 0 if key else len(buffer) - len(buffer.lstrip())
        match = _KEY_END.search(buffer, start)
        end = len(buffer) if match is None else match.start()
        key += buffer[start:end]
        separator = buffer[end : end + 1]
        if len(key) > MAX_KEY_BYTES or (separator and not separator.isspace()):
            raise _build_key_error(key, buffer[end:])
        stream.read(end + 1 if separator in (b" ", b"\t") else end)  # a newline belongs to the object: it may be empty
        if not separator:
            continue
        if key == _FAILURE_KEY:
            raise InputError("the program that wrote this table failed part-way; see its error")
        return decode_text(key.removeprefix(BOM_UTF8))
    if key:
        raise InputError(f"key {decode_text(key)}: {TRUNCATION_MESSAGE}")
    return None


def _build_key_error(key: bytes, following_bytes: bytes) -> InputError:
    if not key and following_bytes.startswith(BINARY_MARKER):
        return InputError("found an object with no key; this is a single matrix, not an archive")
    if not key and following_bytes.startswith(_GZIP_SIGNATURE):
        return InputError("this is gzipped; read it as 'ark:gunzip -c FILE |'")
    preview = (key + following_bytes[:1])[:PREVIEW_BYTES]
    return InputError(f"expected a key, found {preview!r}; this is not a Kaldi archive, or it is corrupt")


def read_matrix(stream: BufferedReader, binary: bool = False) -> Array:
    """Read a float, double or compressed matrix, or a Posterior.

    Pass `binary=True` for a component of a binary model, which has no binary marker of its own.
    """
    if not (binary or read_binary_marker(stream)):
        return _read_text_matrix(stream)
    if peek_byte(stream) == SIZE_PREFIX:
        return read_binary_posterior(stream)
    tag = bytes(read_exactly(stream, _TAG_BYTES))
    if tag in _MATRIX_DTYPES:
        dtype = _MATRIX_DTYPES[tag]
        row_count, column_count = validate_shape(*read_integers(stream, 2))
        data = read_exactly(stream, row_count * column_count * dtype.itemsize)
        return np.ndarray((row_count, column_count), dtype, data)
    if tag in _COMPRESSED_VALUE_BYTES:
        return _read_compressed_matrix(stream, tag)
    if tag in _VECTOR_DTYPES:
        raise InputError("expected a matrix, found a vector; is this a table of mu or of i-vectors?")
    raise build_type_error("a matrix", tag + stream.peek(1))


def read_vector(stream: BufferedReader, binary: bool = False) -> Array:
    """Read a float or double vector. `binary` is as for `read_matrix`."""
    if not (binary or read_binary_marker(stream)):
        return _read_text_matrix(stream).ravel()
    tag = bytes(read_exactly(stream, _TAG_BYTES))
    if tag not in _VECTOR_DTYPES:
        raise build_type_error("a vector", tag)
    dtype = _VECTOR_DTYPES[tag]
    return np.frombuffer(read_exactly(stream, read_length(stream) * dtype.itemsize), dtype)


def read_scalar(stream: BufferedReader) -> float:
    if read_binary_marker(stream):
        size_prefix = bytes(read_exactly(stream, 1))
        if size_prefix not in _SCALAR_DTYPES:
            raise build_type_error("a number", size_prefix + stream.peek(1))
        dtype = _SCALAR_DTYPES[size_prefix]
        return float(np.frombuffer(read_exactly(stream, dtype.itemsize), dtype)[0])
    line = read_complete_line(stream)
    try:
        return float(line)
    except ValueError:
        raise build_type_error("a number", line) from None


def read_tokens(stream: BufferedReader) -> list[str]:
    """Read a binary integer vector, or a line of words split at ASCII white space, as Kaldi splits it."""
    if read_binary_marker(stream):
        return [str(value) for value in read_integers(stream, read_length(stream))]
    return [decode_text(token) for token in stream.readline(MAX_LINE_BYTES).split()]


def _read_compressed_matrix(stream: BufferedReader, tag: bytes) -> Array:
    separator = b"" if tag.endswith(b" ") else read_exactly(stream, 1)
    header = read_exactly(stream, _COMPRESSED_HEADER.size)
    if separator not in (b"", b" "):
        raise build_type_error("a matrix", tag + separator + header)
    minimum, value_range, *dimensions = _COMPRESSED_HEADER.unpack(header)
    row_count, column_count = validate_shape(*dimensions)
    if row_count == 0:
        for _ in range(_EMPTY_COMPRESSED_PADDING_BYTES):  # Kaldi writes an oversized header for an empty matrix
            if peek_byte(stream) == b"\0":
                stream.read(1)
        return np.zeros((0, 0), np.float32)

    value_bytes = row_count * column_count * _COMPRESSED_VALUE_BYTES[tag]
    with np.errstate(all="ignore"):  # non-finite values are reported by the caller, with the record's key
        if tag != _QUANTILE_TAG:
            data = BINARY_MARKER + tag + separator + header + read_exactly(stream, value_bytes)
            return np.asarray(read_matrix_or_vector(BytesIO(data)))
        column_header_bytes = column_count * _COLUMN_HEADER_BYTES
        body = read_exactly(stream, column_header_bytes + value_bytes)
        quantile_codes = np.ndarray((column_count, len(_QUANTILE_CODES)), "<u2", body)
        value_codes = np.ndarray((column_count, row_count), np.uint8, body, column_header_bytes)
        return _decompress_columns(quantile_codes * (value_range / _MAX_UINT16) + minimum, value_codes)


def _decompress_columns(quantiles: Array, value_codes: Array) -> Array:
    """Decode through a lookup table per column. kaldiio's decoder takes longer than computing M(dt) does."""
    lookup_table = (quantiles @ _QUANTILE_WEIGHTS).astype(np.float32)
    column_offsets = np.arange(0, lookup_table.size, _CODE_COUNT)
    flat_indices = np.add(value_codes.T, column_offsets, order="C")
    return np.asarray(lookup_table.take(flat_indices))


def _read_text_matrix(stream: BufferedReader) -> Array:
    line = stream.readline(_TEXT_PREFIX_BYTES)
    if line == b"\n" and not stream.peek(1).lstrip().startswith(b"["):
        return parse_text_posterior(line)  # Kaldi prints a Posterior with no frames as an empty line
    while line.isspace():
        line = stream.readline(_TEXT_PREFIX_BYTES)
    if not line:
        raise InputError(TRUNCATION_MESSAGE)
    if not line.lstrip().startswith(b"["):
        raise build_type_error("a matrix", line)
    if not line.endswith(b"\n"):
        line += read_complete_line(stream)
    try:
        if is_text_posterior(line):
            return parse_text_posterior(line)
        rows = _read_text_rows(stream, line)
        return np.loadtxt(rows, ndmin=2, comments=None) if rows else np.zeros((0, 0))
    except InputError:
        raise
    except ValueError as error:
        cause = str(error).partition(";")[0]  # the rest is NumPy's advice about its own parameters
        raise InputError(f"not a matrix of numbers: {cause}") from None


def _read_text_rows(stream: BufferedReader, first_line: bytes) -> list[bytes]:
    """Read up to the closing bracket, and return the rows, which end at a newline or a semicolon."""
    lines = [first_line]
    line = first_line
    while b"]" not in line:
        line = stream.readline(MAX_LINE_BYTES)
        if not line:
            raise InputError(TRUNCATION_MESSAGE)
        lines.append(line)
    _, _, after_opening_bracket = b"".join(lines).partition(b"[")
    body, _, trailing_text = after_opening_bracket.partition(b"]")
    if trailing_text.strip():
        raise InputError(f"unexpected {trailing_text.strip()[:PREVIEW_BYTES]!r} after the closing bracket")
    return body.replace(b";", b"\n").strip().splitlines()


def write_object(stream: IO[bytes], value: Array | float, text: bool) -> None:
    """Write a matrix, a vector or a scalar, in Kaldi's text format if `text`."""
    if text:
        stream.write(_format_text_object(value))
    elif not isinstance(value, np.ndarray):
        stream.write(BINARY_MARKER + SIZE_PREFIX + struct.pack("<f", value))
    elif value.size == 0:
        write_array(stream, value.reshape((0,) * value.ndim))  # Kaldi accepts no empty shape other than 0 x 0
    else:
        write_array(stream, value)


def _format_text_object(value: Array | float) -> bytes:
    # "#" keeps the decimal point and trailing zeros: kaldiio misreads a number without them.
    if not isinstance(value, np.ndarray):
        return b"%#.7g\n" % value
    if value.dtype.kind == "i":
        return b" ".join(b"%d" % number for number in value.tolist()) + b"\n"
    if value.size == 0:
        return b" [ ]\n"
    # One format string for the whole array is much faster than formatting each number.
    row_format = b"%#.8g " * value.shape[-1]
    body_format = b" " + row_format if value.ndim == 1 else (b"\n  " + row_format) * len(value)
    body: bytes = body_format % tuple(value.ravel().tolist())
    return b" [" + body + b"]\n"


def write_failure_record(stream: IO[bytes], text: bool) -> None:
    """Write a truncated record, so that any program that reads the stream fails instead of seeing a shorter table."""
    stream.write(_FAILURE_KEY + b" " + (b"[\n" if text else BINARY_MARKER))
