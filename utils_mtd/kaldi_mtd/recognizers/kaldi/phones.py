"""A model's phones.txt as base phones, which are the columns of its posteriors."""

from collections.abc import Iterable
from pathlib import Path

from kaldi_mtd.io.text import read_optional_map, read_symbols
from kaldi_mtd.scoring.lexicon import read_silence_phones
from kaldi_mtd.scoring.phone_names import get_base_phone

_MIN_PHONE_LOOP_SYMBOLS = 3


class PhoneSet:
    """`lang_directories` are lang or graph directories that may list the silence phones."""

    def __init__(self, path: Path, lang_directories: Iterable[Path] = ()) -> None:
        self.path = path
        self.by_id = {
            phone_id: get_base_phone(symbol)
            for phone_id, symbol in sorted(read_symbols(path).items())
            if phone_id != 0 and not symbol.startswith("#")  # epsilon and the disambiguation symbols are not phones
        }
        self.names = list(dict.fromkeys(self.by_id.values()))
        self.silence = read_silence_phones(path, lang_directories)

    @property
    def silence_columns(self) -> tuple[int, ...]:
        return tuple(column for column, name in enumerate(self.names) if name in self.silence)

    def is_phone_loop(self, word_table: Path) -> bool:
        """Return whether a graph's words are just these phones, as in TIMIT."""
        words = {get_base_phone(word) for word in read_optional_map(word_table) if word[0] not in "<#!"}
        return len(words) >= _MIN_PHONE_LOOP_SYMBOLS and words <= set(self.names)
