"""Kaldi's line-based files: `text`, `utt2spk`, symbol tables, lexicons and CTMs.

As in Kaldi, fields are separated by ASCII white space only, so a word may contain a no-break or ideographic space.
"""

import codecs
import csv
import math
import os
import re
import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import PathLike, decode_text, encode_text, open_atomic, open_text, read_text

_KEY_AND_VALUE = re.compile(r"(\S+)[^\S\n]*(.*\S|)", re.ASCII)
_VARIANT_WORD = re.compile(r"(?P<word>.*)\(\d\)")  # CMUdict's alternative pronunciations: READ(2)
_CTM_COMMENT_PREFIX = ";;"
_CTM_FIELD_COUNT = 5
_CMUDICT_COMMENT_PREFIX = ";;;"
_PREVIEW_LENGTH = 40


class Alignment(NamedTuple):
    """One utterance's symbols, and their times in seconds. Columns take a seventh of the memory of rows."""

    symbols: list[str]
    starts: array[float]
    durations: array[float]

    def select_positions(self, positions: Sequence[int]) -> Alignment:
        """Return the entries at `positions`, in that order."""
        return Alignment(
            symbols=[self.symbols[position] for position in positions],
            starts=array("d", [self.starts[position] for position in positions]),
            durations=array("d", [self.durations[position] for position in positions]),
        )

    def sort_by_start(self) -> Alignment:
        return self.select_positions(sorted(range(len(self.starts)), key=self.starts.__getitem__))


def read_lines(path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the fields of each line that is not blank."""
    with open_text(path) as stream:
        for line_number, line in enumerate(stream, 1):
            if "\0" in line:
                raise _build_encoding_error(path)
            # Only bytes.split is limited to ASCII white space. Joining the fields lets one call decode them all.
            encoded_fields = encode_text(line).split()
            if encoded_fields:
                yield line_number, decode_text(b" ".join(encoded_fields)).split(" ")


def read_tokens(path: PathLike) -> dict[str, list[str]]:
    """Read a table such as `text`: each key with the other fields of its line."""
    table: dict[str, list[str]] = {}
    for line_number, (key, *tokens) in read_lines(path):
        if key in table:
            raise _build_duplicate_key_error(path, line_number, key)
        table[key] = list(map(sys.intern, tokens))  # words repeat, so interning saves most of the memory
    return table


def read_map(path: PathLike) -> dict[str, str]:
    """Read a table such as `wav.scp`: each key with the rest of its line."""
    text = read_text(path)
    if "\0" in text:
        raise _build_encoding_error(path)
    table: dict[str, str] = {}
    for match in _KEY_AND_VALUE.finditer(text):
        key, value = match.groups()
        if key in table:
            line_number = text.count("\n", 0, match.start()) + 1
            raise _build_duplicate_key_error(path, line_number, key)
        table[key] = value
    return table


def _build_encoding_error(path: PathLike) -> InputError:
    return InputError(f"{path}: expected UTF-8 text, found binary data or UTF-16; save it as UTF-8")


def _build_duplicate_key_error(path: PathLike, line_number: int, key: str) -> InputError:
    return InputError(f"{path}: line {line_number}: key {key} appears twice; remove one of the lines")


def read_optional_map(path: PathLike) -> dict[str, str]:
    """Like `read_map`, but a missing file is an empty table."""
    return read_map(path) if os.path.isfile(path) else {}


def read_numbers(path: PathLike) -> dict[str, float]:
    """Read a table such as `utt2dur`: each key with a finite number."""
    return {key: parse_number(value, f"{path}: key {key}") for key, value in read_map(path).items()}


def parse_number(text: str, location: str) -> float:
    """Parse a finite number. `location` is the prefix of the error message."""
    try:
        return parse_finite_number(text)
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def parse_finite_number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"expected a number, found {text[:_PREVIEW_LENGTH]!r}")
    return value


def read_symbols(path: PathLike) -> dict[int, str]:
    """Read a symbol table such as `words.txt`, as each id's symbol."""
    return {int(symbol_id): symbol for symbol, symbol_id in read_numbers(path).items()}


def read_ctm(path: PathLike) -> dict[str, Alignment]:
    """Read `key channel start duration symbol` lines, as each key's alignment in order of start time."""
    alignments: dict[str, Alignment] = {}
    for line_number, fields in read_lines(path):
        if fields[0].startswith(_CTM_COMMENT_PREFIX):
            continue
        location = f"{path}: line {line_number}"
        if len(fields) < _CTM_FIELD_COUNT:
            raise InputError(f"{location}: a CTM line is 'utterance channel start duration symbol'")
        key, _, start, duration, symbol = fields[:_CTM_FIELD_COUNT]
        if key not in alignments:
            alignments[key] = Alignment(symbols=[], starts=array("d"), durations=array("d"))
        alignment = alignments[key]
        alignment.symbols.append(sys.intern(symbol))
        alignment.starts.append(parse_number(start, location))
        alignment.durations.append(parse_number(duration, location))
    for key, alignment in alignments.items():
        alignments[key] = alignment.sort_by_start()  # replaced one by one, so that the table is never held twice
    return alignments


def read_lexicon(path: PathLike) -> dict[str, list[list[str]]]:
    """Read each word's pronunciations from a `lexicon.txt`, `lexiconp.txt`, `align_lexicon.txt` or CMUdict."""
    entries = [
        fields
        for _, fields in read_lines(path)
        if len(fields) > 1 and not fields[0].startswith(_CMUDICT_COMMENT_PREFIX)
    ]
    first_phone_index = 2 if all(map(_has_extra_field, entries)) else 1
    lexicon: dict[str, list[list[str]]] = {}
    for fields in entries:
        word = fields[0]
        if word.endswith(")") and (match := _VARIANT_WORD.fullmatch(word)):
            word = match["word"]
        lexicon.setdefault(word, []).append(fields[first_phone_index:])
    return lexicon


def _has_extra_field(fields: Sequence[str]) -> bool:
    """Return whether the second field repeats the word (`align_lexicon.txt`) or is a probability (`lexiconp.txt`)."""
    word, second_field = fields[:2]
    is_probability = second_field[0] in "01" and second_field.replace(".", "").isdigit()
    return second_field == word or is_probability


def write_map(path: PathLike, table: Mapping[str, object]) -> None:
    """Write a table in Kaldi's sort order, which compares bytes. A list value becomes the fields of its line."""
    sorted_keys = sorted(table, key=encode_text)
    write_lines(path, (f"{key} {_format_value(table[key])}".rstrip(" ") for key in sorted_keys))


def _format_value(value: object) -> str:
    fields = map(str, value) if isinstance(value, list) else str(value).splitlines()
    return " ".join(fields).replace("\t", " ")


def write_lines(path: PathLike, lines: Iterable[str]) -> None:
    with open_atomic(path) as stream:
        stream.writelines(encode_text(line + "\n") for line in lines)


def write_rows(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    """Write a TSV, header first, without pandas. None is an empty cell. No cell may contain a tab or a newline."""
    with open_atomic(path) as stream:
        text_stream = codecs.getwriter("utf-8")(stream, "surrogateescape")
        csv.writer(text_stream, delimiter="\t", lineterminator="\n").writerows(rows)


def require_overlap(keys: Iterable[str], path: object, other_keys: Iterable[str], other_path: object) -> None:
    """Raise InputError unless the `keys` of `path` and the `other_keys` of `other_path` have a key in common."""
    key_set = set(keys)
    other_key_set = set(other_keys)
    if not key_set or not other_key_set:
        empty_path = other_path if key_set else path
        raise InputError(f"{empty_path}: the table is empty; did the step that writes it fail?")
    if key_set.isdisjoint(other_key_set):
        raise InputError(
            f"{path}: none of its {len(key_set)} keys (such as {min(key_set)}) is in {other_path} "
            f"(which has {min(other_key_set)}); are they from the same set?"
        )
