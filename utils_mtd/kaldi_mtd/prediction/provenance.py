"""The files beside a calibration that record which sets it was fitted on, and their held-out predictions."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import read_json, write_json

_DIGEST_LENGTH = 16  # hexadecimal digits
_VERSION = 1


class _Provenance(msgspec.Struct, frozen=True, kw_only=True, tag_field="format", tag="kaldi-mtd calibration sets"):
    version: int
    calibration_digest: str = msgspec.field(name="of")
    set_digests: dict[str, str] = msgspec.field(name="sets")


def get_provenance_path(calibration_path: Path) -> Path:
    return calibration_path.with_suffix(".sets.json")


def get_held_out_path(calibration_path: Path) -> Path:
    return calibration_path.with_suffix(".held_out.tsv")


def compute_content_digest(paths: Iterable[Path]) -> str:
    """Return a digest of the concatenated contents of `paths`."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:_DIGEST_LENGTH]


def write_set_digests(calibration_path: Path, set_digests: Mapping[str, str]) -> None:
    """Record that the calibration at `calibration_path` was fitted on sets whose tables have these digests."""
    calibration_digest = compute_content_digest([calibration_path])
    provenance = _Provenance(version=_VERSION, calibration_digest=calibration_digest, set_digests=dict(set_digests))
    write_json(get_provenance_path(calibration_path), msgspec.to_builtins(provenance))


def read_set_digests(calibration_path: Path) -> dict[str, str]:
    """Return the digests of `write_set_digests`, by set name.

    The result is empty if a file beside the calibration is missing or invalid, or belongs to another calibration.
    """
    if not get_held_out_path(calibration_path).is_file():
        return {}
    try:
        provenance = msgspec.convert(read_json(get_provenance_path(calibration_path)), _Provenance)
    except OSError, InputError, msgspec.ValidationError:
        return {}
    if provenance.version != _VERSION or provenance.calibration_digest != compute_content_digest([calibration_path]):
        return {}
    return provenance.set_digests
