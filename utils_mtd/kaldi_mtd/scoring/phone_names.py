"""Conventions for phone names: position and stress suffixes, and silence phones."""

import re
from functools import cache

WORD_INITIAL_SUFFIXES = ("_B", "_S")  # Kaldi's word-position suffixes for "begin" and "singleton"

_POSITION_SUFFIX = re.compile(r"(?<=.)_[BIES]$")
_STRESSED_VOWEL = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]", re.IGNORECASE)
_SILENCE_PHONES = frozenset({"", "sil", "sp", "spn", "nsn", "pau", "h#", "<eps>", "<sil>", "!sil"})


@cache
def get_base_phone(symbol: str) -> str:
    """Strip a phone's word-position suffix and, from an ARPAbet vowel, its stress digit."""
    phone = _POSITION_SUFFIX.sub("", symbol)
    return phone[:-1] if _STRESSED_VOWEL.fullmatch(phone) else phone


def is_silence_phone(phone: str) -> bool:
    """Whether `phone` is a conventional name for silence. Use it when no lang directory lists the silence phones."""
    return phone.lower() in _SILENCE_PHONES
