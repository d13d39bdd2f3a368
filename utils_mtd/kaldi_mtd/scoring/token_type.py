"""The unit in which errors are counted."""

from enum import StrEnum


class TokenType(StrEnum):
    """A scoring unit. The values are those of the --unit option."""

    WORD = "word"
    CHARACTER = "char"
    PHONE = "phone"

    @property
    def rate_label(self) -> str:
        """The name of this unit's error rate in a summary line."""
        return _RATE_LABELS[self]


_RATE_LABELS = {TokenType.WORD: "WER", TokenType.CHARACTER: "CER", TokenType.PHONE: "PER"}
