"""The lattices and transforms of a decode directory."""

import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path

from kaldi_mtd.discovery.candidates import NotFoundError
from kaldi_mtd.discovery.decode_log import DecodeLog
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import decode_text
from kaldi_mtd.io.kaldi_objects import MAX_KEY_BYTES
from kaldi_mtd.io.text import read_optional_map
from kaldi_mtd.recognizers.kaldi.model import read_setting


def list_lattice_files(decode_directory: Path | None) -> list[Path]:
    """Return lat.1.gz to lat.N.gz in order of job, which is the order of keys."""
    if decode_directory is None:
        return []
    recorded_count = read_setting(decode_directory / "num_jobs")
    job_count = int(recorded_count) if recorded_count.isdigit() else len(list(decode_directory.glob("lat.*.gz")))
    paths = [decode_directory / f"lat.{job_number}.gz" for job_number in range(1, job_count + 1)]
    missing_paths = [path for path in paths if not path.is_file()]
    if 0 < len(missing_paths) < len(paths):
        raise NotFoundError(f"{missing_paths[0]} is missing; the decode is unfinished, or was partly deleted")
    return [] if missing_paths else paths


def read_first_key(archive: Path) -> str | None:
    try:
        with gzip.open(archive) if archive.suffix == ".gz" else archive.open("rb") as stream:
            fields = stream.read(MAX_KEY_BYTES).split(maxsplit=1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{archive}: cannot be read ({error}); generate it again") from error
    return decode_text(fields[0]) if fields else None


def find_transform_directory(data_directory: Path, candidates: Iterable[Path]) -> Path | None:
    """Return the first candidate that has fMLLR transforms for the data directory's speakers."""
    speakers = set(read_optional_map(data_directory / "utt2spk").values())
    for directory in candidates:
        if (directory / "trans.1").is_file() and read_first_key(directory / "trans.1") in speakers:
            return directory
    return None


def find_decode_transforms(decode_directory: Path, data_directory: Path, log: DecodeLog) -> Path | None:
    """Return where a decode's fMLLR transforms are. A rescored decode has none, but its first pass beside it does."""
    if decode_directory.suffix == ".si":
        return None
    first_passes = [
        directory
        for directory in sorted(decode_directory.parent.glob("decode*"))
        if data_directory.name in directory.name
        or data_directory in DecodeLog.read(directory, log.recipe_root).find_directories("feats.scp")
    ]
    return find_transform_directory(data_directory, [decode_directory, *log.find_directories("trans.1"), *first_passes])
