"""Reading and writing Lhotse cut manifests, through Lhotse's API.

Importing this module imports Lhotse and PyTorch, or raises InputError if Lhotse is not installed.
Lhotse resolves a manifest's relative storage paths against the working directory.
"""

import gzip
import json
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.files import open_atomic

try:
    from lhotse import CutSet, SupervisionSegment
    from lhotse.cut import Cut
    from lhotse.cut.set import deserialize_cut
    from lhotse.serialization import load_jsonl
except ImportError as error:
    raise InputError(
        f"cut manifests need Lhotse ({error}); in kaldi-mtd's directory, run pip install '.[lhotse]'"
    ) from error

from kaldi_mtd.io.cut_arrays import FEATURES, list_array_fields, load_custom_array, load_features, select_channel
from kaldi_mtd.io.cut_tracks import get_unpadded_span, list_unpadded_tracks
from kaldi_mtd.io.lhotse_errors import convert_lhotse_errors

__all__ = [
    "count_channels",
    "get_unpadded_span",
    "list_unpadded_tracks",
    "read_cut_frames",
    "read_cuts",
    "save_audio",
    "write_cuts",
    "write_supervisions",
]

_GZIP_LEVEL = 6
_TIME_DECIMALS = 6


def read_cuts(path: str | Path) -> Iterator[Cut]:
    """Yield the cuts of a manifest or a Shar directory. An empty manifest and a duplicate id are errors."""
    with add_error_context(path):
        if not Path(path).exists():
            raise InputError("no such manifest")
        with convert_lhotse_errors("read this manifest"):
            entries = _open_manifest(Path(path))
        cut_ids: set[str] = set()
        while True:
            with convert_lhotse_errors(f"read cut {len(cut_ids) + 1}"):
                cut = next(entries, None)
            if cut is None:
                break
            if not isinstance(cut, Cut):
                raise InputError("the manifest's entries are not cuts; make cuts with `lhotse cut simple`")
            if cut.id in cut_ids:
                raise InputError(f"key {cut.id}: cut ids must be distinct; rename the cut")
            if cut.id.split() != [cut.id]:
                raise InputError(f"key {cut.id}: a cut id cannot be empty or contain white space; rename the cut")
            cut_ids.add(cut.id)
            yield cut
        if not cut_ids:
            raise InputError("the manifest is empty")


def _open_manifest(path: Path) -> Iterator[Cut]:
    """Iterate over the manifest's entries, which the caller must verify to be cuts."""
    entries: Iterable[Cut]
    if path.is_dir():
        entries = CutSet.from_shar(in_dir=path)
    elif ".jsonl" in path.name:  # CutSet.from_file would deserialise a PaddingCut as Features
        entries = (deserialize_cut(entry) if "type" in entry else entry for entry in load_jsonl(path))
    else:
        entries = CutSet.from_file(path)
    return iter(entries)


def write_cuts(cuts: Iterable[Cut | SupervisionSegment], path: str | Path) -> None:
    """Write a JSON Lines manifest, compressed if `path` ends in .gz."""
    with ExitStack() as stack:
        file = stack.enter_context(open_atomic(path))
        write = file.write
        if str(path).endswith(".gz"):
            # Without a file name and a time stamp in the header, the output is reproducible.
            compressor = gzip.GzipFile(filename="", mode="wb", compresslevel=_GZIP_LEVEL, fileobj=file, mtime=0)
            write = stack.enter_context(compressor).write
        for cut in cuts:
            write(json.dumps(cut.to_dict()).encode() + b"\n")


def write_supervisions(segments: Iterable[tuple[str, str, float, float, int | list[int]]], path: str | Path) -> None:
    """Write (supervision id, recording id, start, end, channel) tuples as a supervision manifest."""
    supervisions = (
        SupervisionSegment(
            id=supervision_id,
            recording_id=recording_id,
            start=start,
            duration=round(end - start, _TIME_DECIMALS),
            channel=channel,
        )
        for supervision_id, recording_id, start, end, channel in segments
    )
    write_cuts(supervisions, path)


def read_cut_frames(
    path: str | Path, field: str | None, channel: int | None, posteriors: bool, only: Container[str] | None
) -> Iterator[tuple[str, Array, float | None]]:
    """Yield each cut's id, frames and frame shift. A cut that is all padding has no frames and no frame shift.

    Args:
        path: A manifest or a Shar directory.
        field: FEATURES or the name of a custom array. If None, it is chosen from the first cut.
        channel: The channel to read. If None, the channels of features are combined.
        posteriors: Whether the caller needs posteriors, which rules out choosing FEATURES.
        only: The ids of the cuts to read, or None for all.
    """
    use_stored_features = None  # the first cut decides, since stored and computed features are not comparable
    for cut in read_cuts(path):
        if only is not None and cut.id not in only:
            continue
        tracks = list_unpadded_tracks(cut)
        if not tracks:
            yield cut.id, np.zeros((0, 0), np.float32), None
            continue
        with add_error_context(path, cut.id):
            field = field or _choose_field(cut, posteriors)
            has_features = all(track.has_features for track in tracks)
            if use_stored_features is None:
                use_stored_features = has_features
            if field == FEATURES and use_stored_features and not has_features:
                raise InputError(
                    "this cut has no features, unlike earlier ones; speed perturbation, and importing a Kaldi "
                    "directory without --frame-shift, drop them. Compute features for all the cuts"
                )
            with convert_lhotse_errors(f"load {field}; relative storage paths start at the working directory"):
                if field == FEATURES:
                    array = load_features(cut, use_stored=use_stored_features, channel=channel)
                else:
                    array = load_custom_array(cut, field)
            frames = select_channel(array.frames, channel, field)
        yield cut.id, frames, array.frame_shift


def _choose_field(cut: Cut, needs_posteriors: bool) -> str:
    fields = list_array_fields(cut)
    if len(fields) == 1 and (needs_posteriors or not cut.has_features):
        return fields[0]
    if not needs_posteriors:
        return FEATURES
    raise InputError(
        f"posteriors must be one custom array of the cut, and it has {', '.join(fields) or 'none'}; "
        "name it as cuts,NAME:PATH"
    )


def count_channels(path: str | Path) -> int:
    """Return the number of channels of the manifest's first cut that is not all padding."""
    for cut in read_cuts(path):
        tracks = list_unpadded_tracks(cut)
        if tracks:
            return int(tracks[0].num_channels)
    raise InputError(f"{path}: every cut is padding; check how the manifest was made")


def save_audio(cut: Cut, path: Path) -> None:
    """Save the cut's first channel without padding as 16-bit WAV, the only format that Kaldi reads."""
    import soundfile

    with add_error_context(f"key {cut.id}"), convert_lhotse_errors("load this cut's audio"):
        start, end = get_unpadded_span(cut)
        samples = cut.load_audio()[0, round(start * cut.sampling_rate) : round(end * cut.sampling_rate)]
    with open_atomic(path) as file:
        soundfile.write(file, samples.clip(-1, 1), cut.sampling_rate, "PCM_16", format="WAV")
