"""Finds a decode's graph, and the lang directory, phone table and lexicon that go with it."""

from pathlib import Path

from kaldi_mtd.discovery.candidates import filter_candidates, require_single_match
from kaldi_mtd.discovery.decode_log import DecodeLog
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.io.text import read_optional_map

_LEXICON_PATTERNS = (
    "data*/lang*/phones/align_lexicon.txt",
    "data*/lang_phone/lexicon.txt",
    "data*/local/dict*/lexicon.txt",
)


def has_same_phones(directory: Path, phone_table: Path | None) -> bool:
    """Compare a directory's phones.txt with `phone_table`, without the disambiguation symbols, as Kaldi does."""
    return phone_table is None or _read_phones(directory / "phones.txt") == _read_phones(phone_table)


def find_phone_table(*directories: Path | None) -> Path | None:
    """Return the first phones.txt of `directories`."""
    paths = (directory / "phones.txt" for directory in directories if directory is not None)
    return next((path for path in paths if path.is_file()), None)


def find_graph_directory(recipe: Recipe, decode_directory: Path, model_directory: Path) -> Path | None:
    """Return a directory with the words.txt of the decode's lattices."""
    for directory in DecodeLog.read(decode_directory, recipe.root).find_directories("words.txt"):
        if (directory / "words.txt").is_file():
            return directory
    candidates = filter_candidates(
        [path.parent for path in sorted(model_directory.glob("graph*/words.txt"))],
        lambda path: path.name != "graph" and path.name.removeprefix("graph") in decode_directory.name,
        lambda path: path.name == "graph",
    )
    if not candidates:
        phone_table = find_phone_table(model_directory)
        candidates = [path for path in recipe.lang_directories if has_same_phones(path, phone_table)]
    candidates = filter_candidates(candidates, lambda path: ("nosp" in path.name) == ("nosp" in decode_directory.name))
    directory_by_words: dict[bytes, Path] = {}
    for directory in candidates:
        directory_by_words.setdefault(_read_word_table(directory), directory)
    return require_single_match(list(directory_by_words.values()), "graph directory", "--graph") if candidates else None


def find_lang_directory(recipe: Recipe, graph_directory: Path | None, phone_table: Path | None) -> Path | None:
    """Return a lang directory to align with. It has the model's phones and, if possible, the graph's words."""
    candidates = [
        path for path in recipe.lang_directories if (path / "L.fst").is_file() and has_same_phones(path, phone_table)
    ]
    if graph_directory is not None:
        graph_words = _read_word_table(graph_directory)
        candidates = filter_candidates(candidates, lambda path: _read_word_table(path) == graph_words)
    return min(candidates, key=lambda path: (len(path.name), path), default=None)


def find_lexicon(recipe: Recipe, lang_directory: Path | None) -> Path | None:
    if lang_directory is not None:
        candidates = [lang_directory / "phones/align_lexicon.txt"]
    else:
        candidates = [path for pattern in _LEXICON_PATTERNS for path in sorted(recipe.root.glob(pattern))]
    return next((path for path in candidates if path.is_file()), None)


def _read_phones(phone_table: Path) -> dict[str, str]:
    return {symbol: phone_id for symbol, phone_id in read_optional_map(phone_table).items() if symbol[0] != "#"}


def _read_word_table(directory: Path) -> bytes:
    return (directory / "words.txt").read_bytes()
