"""Cut manifests read as plain JSON, for discovery. Importing Lhotse would load PyTorch."""

import zlib
from itertools import islice
from pathlib import Path

import msgspec

from kaldi_mtd.io.dependencies import read_json_lines

_PREVIEW_CUT_COUNT = 200


class StoredArray(msgspec.Struct, frozen=True):
    """Lhotse's Features or Array."""

    type: str | None = None
    num_features: int | None = None
    storage_path: str | None = None
    shape: tuple[int, ...] = ()


class AudioSource(msgspec.Struct, frozen=True):
    type: str
    source: object


class Recording(msgspec.Struct, frozen=True):
    sources: tuple[AudioSource, ...] = ()


class Supervision(msgspec.Struct, frozen=True):
    id: str
    text: str | None = None


class Track(msgspec.Struct, frozen=True):
    cut: CutHeader


class CutHeader(msgspec.Struct, frozen=True):
    """The fields of a cut that discovery looks at."""

    id: str
    duration: float | None = None
    features: StoredArray | None = None
    recording: Recording | None = None
    supervisions: tuple[Supervision, ...] = ()
    custom: dict[str, object] | None = None
    tracks: tuple[Track, ...] = ()

    @property
    def parts(self) -> list[CutHeader]:
        """The cut itself or, for a MixedCut, its tracks."""
        return [part for track in self.tracks for part in track.cut.parts] or [self]

    def list_posterior_fields(self) -> list[str]:
        """Return the custom fields that hold a matrix over time."""
        return [
            name
            for part in self.parts
            for name, value in (part.custom or {}).items()
            if isinstance(value, dict) and len(value.get("array", {}).get("shape", ())) > 1
        ]


def preview_cuts(manifest: Path) -> list[CutHeader]:
    """Return the first cuts of a JSON-lines manifest or Shar directory; none if it is in another format."""
    path = min(manifest.glob("cuts.*.jsonl*"), default=manifest)
    try:
        return [msgspec.convert(cut, CutHeader) for cut in islice(read_json_lines(path), _PREVIEW_CUT_COUNT)]
    except OSError, ValueError, EOFError, zlib.error:
        return []
