"""A pronunciation lexicon in the phones that are scored: base phones, without silence."""

from collections.abc import Iterable, Set
from pathlib import Path

from kaldi_mtd.io.files import read_text
from kaldi_mtd.io.text import read_optional_map, read_symbols
from kaldi_mtd.scoring.alignment import Lexicon
from kaldi_mtd.scoring.phone_names import get_base_phone, is_silence_phone

OOV_FILE = "oov.txt"  # in a lang directory
SILENCE_IDS_FILE = "phones/silence.csl"  # in a lang or graph directory


class PhoneLexicon:
    """Converts words and phone symbols to scored phones.

    Args:
        entries: Each word's pronunciations. Empty if the set has no lexicon.
        oov_word: The word that Kaldi aligns instead of an out-of-vocabulary word.
        silence_phones: The base phones that are not scored. If empty, the conventional names are used.
    """

    def __init__(
        self, entries: Lexicon, *, oov_word: str | None = None, silence_phones: Set[str] = frozenset()
    ) -> None:
        self._silence_phones = silence_phones
        oov_entries = entries.get(oov_word, []) if oov_word else []
        # An OOV word is aligned as a silence phone such as SPN, which has to be scored or the word would vanish.
        self._oov_phones = {
            get_base_phone(symbol)
            for pronunciation in oov_entries
            for symbol in pronunciation
            if not symbol.lower().startswith("sil")
        }
        self._oov_pronunciations = [self.normalize_phones(pronunciation) for pronunciation in oov_entries]
        self._pronunciations = {
            word: [self.normalize_phones(pronunciation) for pronunciation in pronunciations]
            for word, pronunciations in entries.items()
        }
        self._pronunciations_by_lower_case = {
            word.lower(): pronunciations for word, pronunciations in self._pronunciations.items()
        }

    @property
    def is_empty(self) -> bool:
        return not self._pronunciations

    def is_scored(self, base_phone: str) -> bool:
        if base_phone in self._oov_phones:
            return True
        if self._silence_phones:
            return base_phone not in self._silence_phones
        return not is_silence_phone(base_phone)

    def normalize_phones(self, symbols: Iterable[str]) -> list[str]:
        """Convert phone symbols to base phones, and drop silence."""
        return list(filter(self.is_scored, map(get_base_phone, symbols)))

    def get_pronunciations(self, word: str) -> list[list[str]]:
        """Look up `word`, ignoring case if there is no exact match. Empty for an OOV word."""
        return self._pronunciations.get(word) or self._pronunciations_by_lower_case.get(word.lower(), [])

    def get_alignment_pronunciations(self, word: str) -> list[list[str]]:
        """Look up `word` as Kaldi's forced alignment does, which uses oov_word if there is no exact match."""
        return self._pronunciations.get(word) or self._oov_pronunciations or self.get_pronunciations(word)


def read_oov_word(lang_directory: Path | None) -> str | None:
    """Return the word that stands for out-of-vocabulary words, if the lang directory defines one."""
    if lang_directory is None:
        return None
    return next(iter(read_optional_map(lang_directory / OOV_FILE)), None)


def read_silence_phones(phone_table: Path, directories: Iterable[Path]) -> set[str]:
    """Return the base phones that the first of `directories` with a silence.csl lists, or the conventional ones."""
    base_phones = {
        str(phone_id): get_base_phone(symbol)
        for phone_id, symbol in read_symbols(phone_table).items()
        if phone_id != 0 and not symbol.startswith("#")  # epsilon and the disambiguation symbols are not phones
    }
    for directory in directories:
        path = directory / SILENCE_IDS_FILE
        silence_ids = read_text(path).replace(":", " ").split() if path.is_file() else []
        if silence_ids:
            return {base_phones[phone_id] for phone_id in silence_ids if phone_id in base_phones}
    return set(filter(is_silence_phone, base_phones.values()))
