"""Kaldi's specifiers (`ark,t:NAME`) and extended filenames: files, offsets, `-` and pipes."""

import fcntl
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BufferedReader
from typing import IO, NamedTuple, cast

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import open_atomic
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext

READ_OPTIONS = "b t o no p np s ns cs ncs bg"
WRITE_OPTIONS = "b t f nf p"
STANDARD_STREAM_NAMES = ("", "-")

_SPECIFIER = re.compile(r"(?P<options>(?:[a-z]+[, ]+)*(?:ark|scp)(?:[, ]+[a-z]+)*):(?P<filename>.*)", re.DOTALL)
_PATH_WITH_OFFSET = re.compile(r"(?P<path>.+):(?P<offset>\d{1,18})", re.DOTALL)
# SIGPIPE is no failure: it means that a later command of the pipeline, such as subset-feats, had read enough.
_SIGPIPE_STATUSES = (128 + signal.SIGPIPE, -signal.SIGPIPE)
_PIPE_BUFFER_BYTES = 1 << 20  # the default 64 kB is a fraction of one utterance's posteriors
_EXIT_TIMEOUT_SECONDS = 1  # after a read or write error, how long to wait for the command's exit status


class Specifier(NamedTuple):
    """The parts of `ark,t:NAME`: the options, `ark` and `scp` included, and the extended filename."""

    options: list[str]
    filename: str


def is_specifier(text: str) -> bool:
    return _SPECIFIER.fullmatch(text) is not None


def match_specifier(text: str) -> Specifier | None:
    """Split a specifier without validating its options. Return None if `text` is not a specifier."""
    match = _SPECIFIER.fullmatch(text)
    if match is None:
        return None
    return Specifier(re.split("[, ]+", match["options"]), match["filename"].strip())


def split_specifier(specifier: str, allowed: str = READ_OPTIONS) -> Specifier:
    """Split a specifier, and check its options against the space-separated list `allowed`."""
    parts = match_specifier(specifier)
    if parts is None:
        table_type = "scp" if specifier.endswith(".scp") else "ark"
        raise InputError(f"{specifier}: not a Kaldi specifier; write {table_type}:{specifier}")
    unknown_options = set(parts.options) - {"ark", "scp", *allowed.split()}
    if unknown_options:
        raise InputError(f"{specifier}: unknown option {min(unknown_options)!r}; the options are {allowed}")
    return parts


def split_offset(name: str) -> tuple[str, int | None]:
    """Split `PATH:OFFSET`. The offset is None if `name` has none."""
    match = _PATH_WITH_OFFSET.fullmatch(name)
    if match is None:
        return name, None
    return match["path"], int(match["offset"])


@contextmanager
def open_input(name: str, context: ShellContext = PROCESS_CONTEXT) -> Iterator[BufferedReader]:
    """Open an extended filename for reading: `-`, `COMMAND |`, `PATH` or `PATH:OFFSET`."""
    if name in STANDARD_STREAM_NAMES:
        yield cast(BufferedReader, sys.stdin.buffer)
    elif name.endswith("|"):
        with _open_pipe(name.removesuffix("|"), context, is_output=False) as stream:
            yield cast(BufferedReader, stream)
    else:
        path, offset = split_offset(name)
        with open_input_file(path, context) as file:
            if offset:
                seek_to_offset(file, offset)
            yield file


def open_input_file(path: str, context: ShellContext = PROCESS_CONTEXT) -> BufferedReader:
    """Open a plain file for reading. A failure is an InputError."""
    try:
        return open(context.resolve_path(path), "rb")
    except (OSError, ValueError) as error:  # ValueError: the path contains a null byte
        message = f"cannot open {path} ({getattr(error, 'strerror', error)})"
        if not path.startswith("/"):
            message += f"; relative paths are resolved against {context.directory or 'the current directory'}"
        raise InputError(message) from error


def seek_to_offset(file: BufferedReader, offset: int) -> None:
    try:
        file.seek(offset)
    except OSError:
        raise InputError(f"cannot seek to offset {offset} of {file.name}; regenerate the scp") from None


@contextmanager
def open_output(name: str, context: ShellContext = PROCESS_CONTEXT) -> Iterator[IO[bytes]]:
    """Open an extended filename for writing: `-`, `| COMMAND`, or a path, which is written atomically."""
    if name in STANDARD_STREAM_NAMES:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    output: AbstractContextManager[IO[bytes]]
    if name.startswith("|"):
        output = _open_pipe(name.removeprefix("|"), context, is_output=True)
    else:
        output = open_atomic(context.resolve_path(name))
    with output as stream:
        yield stream


@contextmanager
def _open_pipe(command: str, context: ShellContext, *, is_output: bool) -> Iterator[IO[bytes]]:
    """Yield the stdin or stdout of a shell pipeline. Unlike in Kaldi, a failure of any of its commands is an error."""
    process = subprocess.Popen(
        ["bash", "-o", "pipefail", "-c", command],
        stdin=subprocess.PIPE if is_output else None,
        stdout=None if is_output else subprocess.PIPE,
        cwd=context.directory,
        env=context.environment,
    )
    stream = cast(IO[bytes], process.stdin if is_output else process.stdout)
    with suppress(OSError, AttributeError):  # only Linux can resize a pipe, and only within a limit
        fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, _PIPE_BUFFER_BYTES)
    stream_error: InputError | BrokenPipeError | None = None
    try:
        yield stream
        stream.flush()
    except (InputError, BrokenPipeError) as error:
        stream_error = error  # raised below, unless the command's own failure explains it
    finally:
        with suppress(BrokenPipeError):
            stream.close()

    with suppress(subprocess.TimeoutExpired):
        process.wait(None if stream_error is None else _EXIT_TIMEOUT_SECONDS)
    if process.returncode and process.returncode not in _SIGPIPE_STATUSES:
        message = f"the command `{command.strip()}` failed with status {process.returncode}"
        if isinstance(stream_error, InputError):
            message += f" ({stream_error})"
        raise InputError(message)
    if stream_error is not None:
        raise stream_error
