"""JSON files that users keep, which state their format and its version."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import PathLike, read_json, write_json


@dataclass(frozen=True, kw_only=True)
class DocumentFormat:
    name: str  # the value of the key "format"
    version: int
    description: str  # what such a file is, for messages
    writer: str  # the tools and stages that write it

    def write(self, path: PathLike, content: Mapping[str, object]) -> None:
        write_json(path, {"format": self.name, "version": self.version, **content})

    @contextmanager
    def open_document(self, path: PathLike) -> Iterator[dict[str, object]]:
        """Yield the parsed file. A ValueError or IndexError in the block reports the file as damaged."""
        document = read_json(path)
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise InputError(f"{path}: not a {self.description}; pass the file that {self.writer} wrote")
        remedy = f"run {self.writer} again"
        if document.get("version") != self.version:
            raise InputError(
                f"{path}: version {document.get('version')}, but this release reads {self.version}; {remedy}"
            )
        try:
            yield document
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}: the {self.description} is damaged ({error}); {remedy}") from error
