"""Parsers for the values of options. Each raises ValueError with a message that states what it expected."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.specifiers import is_specifier
from kaldi_mtd.io.text import parse_finite_number

NO_TRAINING_DATA = "none"


@dataclass(frozen=True)
class PathLocator:
    """Finds the paths that a user typed: in the recipe or, failing that, in the directory where they were typed."""

    recipe_root: Path
    invocation_directory: Path

    def locate_path(self, text: str) -> Path:
        for directory in (self.recipe_root, self.invocation_directory):
            if (directory / text).exists():
                return self.normalize_path(directory / text)
        raise ValueError(f"{text} does not exist in {self.recipe_root}")

    def normalize_path(self, path: Path) -> Path:
        """Return `path` without "..", and under recipe_root if it reaches the recipe through a link."""
        path = Path(os.path.normpath(path))
        if path.is_relative_to(self.recipe_root):
            return path
        for parent in path.parents:
            if parent.resolve() == self.recipe_root:
                return self.recipe_root / path.relative_to(parent)
        return path


type ValueParser = Callable[[str, PathLocator], object]


def parse_text(text: str, _locator: PathLocator) -> str:
    return text


def parse_input_path(text: str, locator: PathLocator) -> Path:
    return locator.locate_path(text)


def parse_input_file(text: str, locator: PathLocator) -> Path:
    path = locator.locate_path(text)
    if path.is_dir():
        raise ValueError(f"expected a file, but {text} is a directory")
    return path


def parse_output_path(text: str, locator: PathLocator) -> Path:
    return locator.normalize_path(locator.recipe_root / text)


def parse_input_paths(text: str, locator: PathLocator) -> tuple[Path, ...]:
    return tuple(locator.locate_path(name) for name in text.split(",") if name)


def parse_table_source(text: str, locator: PathLocator) -> str:
    """Return a Kaldi specifier as it is, and a path relative to the recipe."""
    return text if is_specifier(text) else format_path(locator.locate_path(text), locator.recipe_root)


def parse_training_data(text: str, locator: PathLocator) -> str:
    if text == NO_TRAINING_DATA:
        return text
    path = format_path(locator.locate_path(text), locator.recipe_root)
    return f"./{path}" if path == NO_TRAINING_DATA else path


def parse_words(text: str, _locator: PathLocator) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def parse_column_indices(text: str, _locator: PathLocator) -> tuple[int, ...]:
    fields = [field for field in re.split(r"[:,]", text) if field]
    if not all(field.isdecimal() for field in fields):
        raise ValueError(f"expected column indices separated by colons, such as 0:1, got {text!r}")
    return tuple(map(int, fields))


def parse_decibels(text: str, _locator: PathLocator) -> tuple[float, ...]:
    values = {parse_finite_number(field) + 0.0 for field in re.split(r"[\s,]+", text.strip())}  # -0.0 becomes 0.0
    return tuple(sorted(values))


def parse_fraction(text: str, _locator: PathLocator) -> float:
    value = parse_finite_number(text)
    if not 0 <= value <= 1:
        raise ValueError(f"expected a fraction from 0 to 1 (write 35% as 0.35), got {text}")
    return value


def parse_floor(text: str, _locator: PathLocator) -> float:
    value = parse_finite_number(text)
    if not 0 <= value < 1:
        raise ValueError(f"expected a probability in [0, 1), got {text}")
    return value


def parse_frame_shift(text: str, _locator: PathLocator) -> float:
    value = parse_finite_number(text)
    if not 0 < value <= 1:
        raise ValueError(f"expected seconds in (0, 1], got {text}")
    return value


def make_integer_parser(minimum: int, maximum: int | None = None) -> ValueParser:
    expected = f"an integer of at least {minimum}" if maximum is None else f"an integer from {minimum} to {maximum}"

    def parse_integer(text: str, _locator: PathLocator) -> int:
        if not text.isdecimal() or int(text) < minimum or (maximum is not None and int(text) > maximum):
            raise ValueError(f"expected {expected}, got {text!r}")
        return int(text)

    return parse_integer


def make_choice_parser(choices: Iterable[str]) -> ValueParser:
    choice_by_text = {str(choice): choice for choice in choices}

    def parse_choice(text: str, _locator: PathLocator) -> str:
        if text.lower() not in choice_by_text:
            raise ValueError(f"expected one of {', '.join(choice_by_text)}, got {text!r}")
        return choice_by_text[text.lower()]

    return parse_choice
