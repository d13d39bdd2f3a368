"""Locks that keep two runs from writing to one directory."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kaldi_mtd.exceptions import InputError

logger = logging.getLogger(__name__)


@contextmanager
def lock_directories(directories: Iterable[Path], lock_name: str = "lock") -> Iterator[None]:
    """Wait for each directory's lock. Resolving and sorting the paths prevents a deadlock, within or between runs."""
    with ExitStack() as stack:
        for directory in sorted({directory.resolve() for directory in directories}):
            lock = FileLock(directory / lock_name)
            try:
                directory.mkdir(parents=True, exist_ok=True)
                lock.acquire(blocking=False)
            except Timeout:
                logger.info("waiting for another run that uses %s", directory)
                lock.acquire()
            except OSError as error:
                raise InputError(f"cannot write to {directory}; choose another directory with --out-dir") from error
            stack.callback(lock.release)
        yield
