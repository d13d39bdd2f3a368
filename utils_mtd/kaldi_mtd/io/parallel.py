"""Mapping a function over a Kaldi table with two processes.

Reading is cheap compared with the computation, so each process reads the whole table and computes its share of the
records. Only results cross the pipe, as bytes that the caller serialises: nothing is pickled.
"""

import logging
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from io import StringIO
from typing import IO

from kaldi_mtd.arrays import Array
from kaldi_mtd.io.files import encode_text, is_stream
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.specifiers import STANDARD_STREAM_NAMES, is_specifier, split_specifier

# A second process is worth starting from a few hundred utterances.
_MIN_ARCHIVE_BYTES = 4 << 20
_MIN_SCRIPT_FILE_BYTES = 8 << 10
# The worker computes five records in nine, because the parent also writes the output.
_SCHEDULE_PERIOD = 9
_WORKER_SLOTS = frozenset({0, 2, 4, 6, 8})
_MESSAGE_HEADER = struct.Struct("<II")  # the byte counts of the key and of the result


def can_parallelize(source: str, context: ShellContext = PROCESS_CONTEXT) -> bool:
    """Return whether two cores are available and the rspecifier `source` is a large table that can be read twice.

    A pipe cannot be read twice, and a command in an scp file must not run twice.
    """
    if not is_specifier(source) or not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        return False
    options, filename = split_specifier(source)
    path = context.resolve_path(filename)
    if filename in STANDARD_STREAM_NAMES or is_stream(path) or not os.path.isfile(path):
        return False
    if "scp" not in options:
        return path.stat().st_size >= _MIN_ARCHIVE_BYTES
    if path.stat().st_size < _MIN_SCRIPT_FILE_BYTES:
        return False
    with open(path, "rb") as lines:
        return all(b":" in line and b"|" not in line for line in lines)


def map_table[T](
    compute_result: Callable[[str, Array], T],
    table: Iterable[tuple[str, Array]],
    use_worker: bool,
    pack: Callable[[T], bytes],
    unpack: Callable[[bytes], T],
) -> Iterator[tuple[str, T]]:
    """Yield each key with `compute_result(key, matrix)`, in the table's order.

    The worker process is only an optimisation. If it fails, for any reason, this process computes the remaining
    records, so results and errors are the same as with one process.

    Args:
        compute_result: Computes one record's result.
        table: The records. It must not have opened its file yet, since each process needs its own file offset.
        use_worker: Whether to share the computation with a worker process; see `can_parallelize`.
        pack: Serialises a result in the worker.
        unpack: Deserialises it in this process.
    """
    if not use_worker:
        for key, matrix in table:
            yield key, compute_result(key, matrix)
        return

    def send_results(pipe: IO[bytes]) -> None:
        for index, (key, matrix) in enumerate(table):
            if _is_worker_record(index):
                _send_result(pipe, key, pack(compute_result(key, matrix)))

    with _start_worker(send_results) as pipe:
        for index, (key, matrix) in enumerate(table):
            packed_result = _receive_result(pipe, key) if _is_worker_record(index) else None
            result = compute_result(key, matrix) if packed_result is None else unpack(packed_result)
            yield key, result


def _is_worker_record(index: int) -> bool:
    return index % _SCHEDULE_PERIOD in _WORKER_SLOTS


@contextmanager
def _start_worker(write_output: Callable[[IO[bytes]], None]) -> Iterator[IO[bytes]]:
    """Run `write_output` in a forked process and yield its output, which is empty if no process can be started."""
    import multiprocessing  # small inputs do not pay for this import

    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor, "rb") as reader, open(write_descriptor, "wb") as writer:

        def run_worker() -> None:
            reader.close()  # so that a write fails, instead of blocking, once the parent is gone
            # The parent reads the same records, and reports their warnings and errors itself.
            logging.disable()
            with redirect_stderr(StringIO()), suppress(Exception, KeyboardInterrupt), writer:
                write_output(writer)

        # The fork start method passes closures without pickling them, and does not import NumPy again.
        worker = multiprocessing.get_context("fork").Process(target=run_worker, daemon=True)
        if not multiprocessing.current_process().daemon:  # a daemonic process may not have children
            with suppress(OSError):
                worker.start()
        writer.close()
        try:
            yield reader
        finally:
            if worker.pid is not None:
                worker.kill()
                worker.join()


def _send_result(pipe: IO[bytes], key: str, packed_result: bytes) -> None:
    encoded_key = encode_text(key)
    pipe.write(_MESSAGE_HEADER.pack(len(encoded_key), len(packed_result)) + encoded_key + packed_result)


def _receive_result(pipe: IO[bytes], key: str) -> bytes | None:
    """Return the next result, or None if it is missing, truncated or for another key."""
    header = pipe.read(_MESSAGE_HEADER.size)
    if len(header) < _MESSAGE_HEADER.size:
        return None
    key_size, result_size = _MESSAGE_HEADER.unpack(header)
    encoded_key = pipe.read(key_size)
    packed_result = pipe.read(result_size)
    if encoded_key != encode_text(key) or len(packed_result) != result_size:
        return None
    return packed_result
