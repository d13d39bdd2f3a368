"""Kaldi's `--config` files: one `--name=value` option per line."""

import re

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import PathLike, read_text

_QUOTED_VALUE = re.compile(r"""(["'])(?P<value>.*)\1""")


def read_option_file(path: PathLike) -> list[str]:
    """Return the file's options in order, each normalised to `--name=value`.

    As in Kaldi, `#` starts a comment, names are case-insensitive, `_` in a name equals `-`, and an option without a
    value is `true`. Quotes around a value are removed.
    """
    options = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        option = line.partition("#")[0].strip()
        if not option:
            continue
        if not option.startswith("--"):
            raise InputError(f"{path}: line {line_number}: write options as --name=value, got {option!r}")
        options.append(_normalize_option(option))
    return options


def _normalize_option(option: str) -> str:
    name, separator, value = option.partition("=")
    name = name.strip().replace("_", "-").lower()
    value = value.strip() if separator else "true"
    if match := _QUOTED_VALUE.fullmatch(value):
        value = match["value"]
    return f"{name}={value}"
