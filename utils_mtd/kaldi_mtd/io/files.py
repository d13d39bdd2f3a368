"""Atomic file output, and text that keeps bytes that are not UTF-8."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TextIO

from kaldi_mtd.exceptions import InputError

PathLike = str | os.PathLike[str]

# These paths may resolve to a regular file that the shell has opened, which must be written through, not replaced.
_DESCRIPTOR_PATH_PREFIXES = ("/dev/std", "/dev/fd/", "/proc/")


def is_stream(path: PathLike) -> bool:
    """Return whether `path` is a file descriptor, a device or a named pipe, which a rename cannot replace."""
    if os.fspath(path).startswith(_DESCRIPTOR_PATH_PREFIXES):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def open_atomic(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a binary temporary file that replaces `path` only if the block ends without an exception.

    Parent directories are created and symbolic links are followed. A stream (see `is_stream`) is written directly.
    """
    if is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    final_path = os.path.realpath(path)
    directory, name = os.path.split(final_path)
    temporary_path = os.path.join(directory, f".{name}.{os.urandom(4).hex()}.partial")
    try:
        os.makedirs(directory, exist_ok=True)
        with open(temporary_path, "xb") as stream:
            yield stream
        os.replace(temporary_path, final_path)
    except OSError as error:
        # Report the path that the user gave. A broken pipe comes from another stream that the block writes.
        if error.filename in (None, temporary_path) and not isinstance(error, BrokenPipeError):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            os.unlink(temporary_path)


def encode_text(text: str) -> bytes:
    """Encode as UTF-8 in any locale, restoring the bytes that `decode_text` escaped."""
    return text.encode("utf-8", "surrogateescape")


def decode_text(data: bytes) -> str:
    """Decode as UTF-8 in any locale. Other bytes, such as those of Latin-1 keys, become surrogate escapes."""
    return data.decode("utf-8", "surrogateescape")


def open_text(path: PathLike) -> TextIO:
    """Open a file for reading, decoded as by `decode_text` and without its byte order mark."""
    return open(path, encoding="utf-8-sig", errors="surrogateescape")


def read_text(path: PathLike) -> str:
    with open_text(path) as stream:
        return stream.read()


def write_text(path: PathLike, text: str) -> None:
    with open_atomic(path) as stream:
        stream.write(encode_text(text))


def write_json(path: PathLike, content: object) -> None:
    """Write standard JSON: NumPy values become lists and numbers, and NaN and infinities become null."""
    # The encoder has no hook for non-finite floats, but the decoder has one, hence the round trip.
    extended_json = json.dumps(content, default=lambda numpy_value: numpy_value.tolist())
    finite_content = json.loads(extended_json, parse_constant=lambda constant: None)
    write_text(path, json.dumps(finite_content, indent=1, ensure_ascii=False) + "\n")


def read_json(path: PathLike) -> Any:  # noqa: ANN401  (the type of json.loads)
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}); regenerate the file") from error
