"""The exception for invalid input."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid input or options. The message is one line that gives the location, the cause and the remedy."""


@contextmanager
def add_error_context(source: object, key: str | None = None) -> Iterator[None]:
    """Prefix the message of an InputError raised in the block with `source`, usually a path, and the record's `key`."""
    try:
        yield
    except InputError as error:
        location = source if key is None else f"{source}: key {key}"
        raise InputError(f"{location}: {error}") from error
