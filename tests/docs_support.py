"""Extracts the code blocks of a Markdown page, with their expected output."""

import re
from typing import NamedTuple

_CODE_BLOCK = re.compile(
    r"""
    ^```(?P<language>sh|python)\n (?P<code>.*?) ^```$
    (?: \s* ^```text\n (?P<output>.*?) ^```$ )?
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_WILDCARD = re.compile(r"\.{3}(?!\.)")  # the last three dots of a run, so "0...." is "0." and a wildcard


class CodeBlock(NamedTuple):
    language: str
    code: str
    expected_output: str | None  # the `text` block that directly follows


def parse_code_blocks(markdown):
    """Return the `sh` and `python` blocks, in order."""
    return [CodeBlock(*match.group("language", "code", "output")) for match in _CODE_BLOCK.finditer(markdown)]


def matches_output(expected, actual):
    """Return whether all of `actual` matches. "..." matches any text, and all runs of whitespace are equal."""
    literals = _WILDCARD.split(" ".join(expected.split()))
    pattern = ".*".join(map(re.escape, literals))
    return re.fullmatch(pattern, " ".join(actual.split())) is not None
