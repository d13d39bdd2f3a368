"""Typed records as JSON working state. Paths are stored relative to the recipe, so that a recipe can be moved."""

import json
import os
import re
from pathlib import Path

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import read_text, write_text


def format_path(path: Path, root: Path | None) -> str:
    """Return `path` relative to `root` if it is inside it, and otherwise unchanged."""
    if root is not None and path.is_relative_to(root):
        return str(path.relative_to(root))
    return str(path)


def shorten_paths(message: str, root: Path | None) -> str:
    """Return `message` with the paths inside `root` made relative to it."""
    return re.sub(rf"(?<![\w./-]){re.escape(str(root))}/", "", message) if root is not None else message


def encode_record(record: object, root: Path | None = None, *, resolve_links: bool = False) -> str:
    """Return `record` as JSON. With `resolve_links`, every spelling of a path gives the same text."""
    if resolve_links and root is not None:
        root = root.resolve()

    def encode_path(path: Path) -> str:
        return format_path(path.resolve() if resolve_links else path, root)

    # The json module escapes the surrogates of keys and paths that are not UTF-8; msgspec's encoder refuses them.
    return json.dumps(msgspec.to_builtins(record, enc_hook=encode_path), indent=1) + "\n"


def convert_record[T](content: object, record_type: type[T], root: Path | None = None) -> T:
    """Return parsed JSON as a `record_type`, with its relative paths joined to `root`."""

    def decode_path(field_type: type, value: object) -> object:
        if field_type is not Path:  # msgspec also calls this for fields of type `object`
            return value
        return Path(os.path.normpath(os.path.join(root or "", str(value))))

    return msgspec.convert(content, record_type, dec_hook=decode_path)


def write_record(path: Path, record: object, root: Path | None = None) -> None:
    write_text(path, encode_record(record, root))


def read_record[T](path: Path, record_type: type[T], root: Path | None = None) -> T:
    try:
        return convert_record(json.loads(read_text(path)), record_type, root)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: missing, damaged or written by another version; run run.sh --stage 3") from error
