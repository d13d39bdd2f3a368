"""Converting Lhotse's exceptions to InputError."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from kaldi_mtd.exceptions import InputError

_MAX_CAUSE_CHARACTERS = 300


@contextmanager
def convert_lhotse_errors(action: str) -> Iterator[None]:
    """Raise "Lhotse cannot `action`" for a failure in the block, and suppress Lhotse's warnings.

    Lhotse reports bad input through assertions and exceptions of any type, so all are caught.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:_MAX_CAUSE_CHARACTERS]
        raise InputError(f"Lhotse cannot {action} ({type(error).__name__}: {cause})") from error
