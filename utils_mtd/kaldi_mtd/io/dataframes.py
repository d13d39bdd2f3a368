"""Configuration of pandas for keys that are not UTF-8.

Such keys are decoded with surrogate escapes. pandas stores strings in Arrow arrays when pyarrow is installed, and Arrow
rejects surrogates. Importing this module does not import pandas.
"""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def use_python_strings() -> Iterator[None]:
    """Make pandas store new string columns as Python objects, in a `with` block or a decorated function."""
    import pandas as pd

    with pd.option_context("mode.string_storage", "python"):
        yield
