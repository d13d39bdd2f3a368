"""Make users' text safe to show on a terminal or in a plot."""

import re

_UNPRINTABLE_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_REPLACEMENT_CHARACTER = "\ufffd"


def replace_unprintable(text: str) -> str:
    """Replace control characters, and the surrogate escapes of bytes that were not UTF-8, with U+FFFD."""
    return _UNPRINTABLE_CHARACTER.sub(_REPLACEMENT_CHARACTER, text)
