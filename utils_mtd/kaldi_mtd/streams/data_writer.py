"""Writing the selected data directory without removing or replacing a file that something else wrote."""

import hashlib
import logging
import os
from collections.abc import Mapping, Set
from pathlib import Path

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import encode_text, open_atomic
from kaldi_mtd.io.text import read_tokens, write_map
from kaldi_mtd.streams.channels import Table

logger = logging.getLogger(__name__)

# Each line holds the name of a written file and its SHA-256 digest. During an update, the old digest is listed too.
MANIFEST_NAME = ".mtd_select_outputs"

_KALDI_TABLE_PATTERNS = ("*.scp", "utt2*", "spk2*", "reco2*")


class DataDirectoryWriter:
    """Writes tables to `directory`, and records them so that a later selection can replace exactly those files."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._manifest_path = directory / MANIFEST_NAME

    def validate_directory(self) -> None:
        """Raise InputError unless the directory is new, empty, or holds the unmodified output of a selection."""
        if not self.directory.exists():
            return
        if not self._manifest_path.is_file() and any(self.directory.iterdir()):
            raise InputError(
                f"{self.directory}: it holds files that are not recorded as the output of a selection; "
                "name a new directory"
            )
        self._require_recorded_files(self.list_recorded_files())

    def list_recorded_files(self) -> list[Path]:
        """Return the files that an earlier selection wrote, and that `write_tables` replaces or removes."""
        return [self.directory / name for name in self._read_manifest()]

    def write_tables(self, tables: Mapping[str, Table]) -> None:
        """Write `tables` by file name, in order, and remove the recorded files that are not among them."""
        contents = {name: _format_table(table) for name, table in tables.items()}
        digests = {name: _compute_digest(content) for name, content in contents.items()}
        previous_digests = self._read_manifest()
        names = previous_digests.keys() | digests.keys()
        self._require_recorded_files([self.directory / name for name in sorted(names)])

        # Both versions are recorded first, so that every file is still recognised after an interruption.
        pending_digests = {name: list(previous_digests.get(name, ())) for name in names}
        for name, digest in digests.items():
            pending_digests[name].append(digest)
        write_map(self._manifest_path, pending_digests)
        for name in previous_digests.keys() - digests.keys():
            (self.directory / name).unlink(missing_ok=True)
        for name, content in contents.items():
            with open_atomic(self.directory / name) as stream:
                stream.write(content)
        write_map(self._manifest_path, digests)

        if previous_digests != {name: [digest] for name, digest in digests.items()}:
            warn_about_outdated_tables(self.directory, tables.keys())

    def _read_manifest(self) -> dict[str, list[str]]:
        if not self._manifest_path.is_file():
            return {}
        return {name: digests for name, digests in read_tokens(self._manifest_path).items() if os.sep not in name}

    def _require_recorded_files(self, paths: list[Path]) -> None:
        """Raise InputError if any of `paths` exists with contents that no selection recorded."""
        digests = self._read_manifest()
        for path in filter(os.path.lexists, paths):
            is_regular_file = path.is_file() and not path.is_symlink()
            if not is_regular_file or _compute_digest(path.read_bytes()) not in digests.get(path.name, ()):
                raise InputError(
                    f"{path}: another program wrote or modified this file, so it is not replaced; "
                    "remove it, or name a new directory"
                )


def warn_about_outdated_tables(directory: Path, written_names: Set[str]) -> None:
    """Log the tables in `directory`, such as cmvn.scp, that were computed from an earlier selection."""
    existing_names = {path.name for pattern in _KALDI_TABLE_PATTERNS for path in directory.glob(pattern)}
    for name in sorted(existing_names - written_names):
        logger.warning("%s predates this selection and was kept; compute it again", directory / name)


def _format_table(table: Table) -> bytes:
    """Return the lines of `table`, sorted by bytes as Kaldi requires."""
    lines = (f"{key} {table[key]}".replace("\t", " ").rstrip(" ") for key in sorted(table, key=encode_text))
    return encode_text("".join(f"{line}\n" for line in lines))


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
