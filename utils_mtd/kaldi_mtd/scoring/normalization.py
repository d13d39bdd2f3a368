"""Transformations that are applied to transcripts before errors are counted."""

from collections.abc import Set
from pathlib import Path

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.text import read_symbols

type Transcripts = dict[str, list[str]]  # tokens by utterance id


def is_tag(word: str) -> bool:
    """Whether `word` is a non-lexical token such as <unk>, [noise] or !SIL."""
    return word[:1] + word[-1:] in ("<>", "[]") or word == "!SIL"


def remove_tokens(transcripts: Transcripts, tokens: Set[str]) -> Transcripts:
    if not tokens:
        return transcripts
    return {
        utterance_id: [token for token in transcript if token not in tokens]
        for utterance_id, transcript in transcripts.items()
    }


def split_characters(transcripts: Transcripts) -> Transcripts:
    """Split words into characters as Kaldi's CER scoring does: a tag remains one token."""
    return {utterance_id: _split_words(words) for utterance_id, words in transcripts.items()}


def _split_words(words: list[str]) -> list[str]:
    characters: list[str] = []
    for word in words:
        if is_tag(word):
            characters.append(word)
        else:
            characters.extend(word)
    return characters


def map_ids_to_symbols(transcripts: Transcripts, symbol_table: Path, source: str | Path) -> Transcripts:
    """Replace integer ids with the symbols of a table such as words.txt. `source` is for error messages."""
    symbols = {str(symbol_id): symbol for symbol_id, symbol in read_symbols(symbol_table).items()}
    mapped = {}
    for utterance_id, symbol_ids in transcripts.items():
        try:
            mapped[utterance_id] = [symbols[symbol_id] for symbol_id in symbol_ids]
        except KeyError as error:
            raise InputError(
                f"{source}: key {utterance_id}: id {error.args[0]} is not in {symbol_table}; "
                "specify the graph with --graph"
            ) from None
    return mapped
