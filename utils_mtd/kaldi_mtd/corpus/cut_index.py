"""Converting a Lhotse cut manifest to a Kaldi data directory, the only form that later stages read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kaldi_mtd.io.cuts import get_unpadded_span, list_unpadded_tracks, read_cuts, save_audio
from kaldi_mtd.io.data_directory import DURATION_DECIMALS
from kaldi_mtd.io.text import write_lines, write_map
from kaldi_mtd.scoring.phone_names import WORD_INITIAL_SUFFIXES, is_silence_phone

if TYPE_CHECKING:
    from lhotse import SupervisionSegment
    from lhotse.cut import Cut

_STANDARD_FIELDS = ("speaker", "gender", "language")
_RESERVED_TABLES = ("utt2spk", "utt2dur")
_WORD_START_TOLERANCE_SECONDS = 0.005


def write_index(manifest: Path, directory: Path, *, audio_reference: str | None) -> None:
    """Write the manifest's speakers, durations, transcripts, metadata and phone alignments to `directory`.

    The extra table supervision2cut maps supervision ids to cut ids. With `audio_reference`, the audio is saved in
    `directory`/audio, and wav.scp refers to it as `audio_reference`/audio, so that `directory` can be moved there.
    Lhotse resolves relative storage paths against the working directory.
    """
    tables: dict[str, dict[str, object]] = defaultdict(dict, text={})
    cut_ids: dict[str, str] = {}
    ctm_lines: list[str] = []
    for cut_index, cut in enumerate(read_cuts(manifest)):
        for table_name, value in _get_table_entries(cut).items():
            tables[table_name][cut.id] = value
        for supervision in _sort_supervisions(cut):
            if supervision.id.split() == [supervision.id]:  # otherwise it is not a valid key
                cut_ids[supervision.id] = cut.id
        ctm_lines.extend(_format_phone_alignment(cut))
        start, end = get_unpadded_span(cut)
        if audio_reference is not None and end > start:
            audio_name = f"audio/{cut_index}.wav"
            save_audio(cut, directory / audio_name)
            tables["wav.scp"][cut.id] = f"{audio_reference}/{audio_name}"

    # Not sorted by key: readers rely on the time order of a cut's supervisions.
    write_lines(directory / "supervision2cut", map(" ".join, cut_ids.items()))
    for table_name, table in tables.items():
        write_map(directory / table_name, table)
    write_lines(directory / "phones.ctm", ctm_lines)


def _sort_supervisions(cut: Cut) -> list[SupervisionSegment]:
    return sorted(cut.supervisions, key=lambda supervision: supervision.start)


def _get_table_entries(cut: Cut) -> dict[str, object]:
    """Return the cut's value for each table of the data directory in which it has one."""
    supervisions = _sort_supervisions(cut)
    metadata = _collect_metadata(cut, supervisions)
    start, end = get_unpadded_span(cut)
    # Lhotse gives a speed-perturbed copy the speaker of its original, so no utt2uniq is needed.
    speaker = "+".join(metadata.pop("speaker", [cut.id]))
    entries: dict[str, object] = {
        "utt2spk": "_".join(speaker.split()) or cut.id,
        "utt2dur": round(end - start, DURATION_DECIMALS),
    }
    for field, values in metadata.items():
        table_name = "utt2" + re.sub(r"\W", "_", field)
        if table_name in _RESERVED_TABLES:
            table_name += "_custom"
        entries[table_name] = "+".join(values)
    texts = [supervision.text for supervision in supervisions if supervision.text is not None]
    if texts:
        entries["text"] = " ".join(texts)
    return entries


def _collect_metadata(cut: Cut, supervisions: list[SupervisionSegment]) -> dict[str, list[str]]:
    """Return the distinct values of each scalar field of the supervisions and of the cut's first track."""
    metadata: dict[str, list[str]] = defaultdict(list)
    for record in (*supervisions, *list_unpadded_tracks(cut)[:1]):
        standard_fields = {field: getattr(record, field, None) for field in _STANDARD_FIELDS}
        for field, value in (standard_fields | (record.custom or {})).items():
            if isinstance(value, str | int | float) and str(value) not in metadata[field]:
                metadata[field].append(str(value))
    mixing_snrs = [track.snr for track in getattr(cut, "tracks", ()) if track.snr is not None]
    if mixing_snrs and "snr" not in metadata:
        metadata["snr"] = [f"{min(mixing_snrs):g}"]
    return metadata


def _format_phone_alignment(cut: Cut) -> Iterator[str]:
    """Yield a CTM line for each aligned phone inside the cut."""
    for track in list_unpadded_tracks(cut):
        for supervision in _sort_supervisions(track):
            for phone in _format_supervision_phones(supervision, track):
                yield f"{cut.id} 1 {phone}"


def _format_supervision_phones(supervision: SupervisionSegment, track: Cut) -> Iterator[str]:
    """Yield `start duration phone` relative to `track`, with Kaldi's suffix _B on the first phone of each word."""
    tiers = {name.lower().rstrip("s"): items for name, items in (supervision.alignment or {}).items()}
    word_starts = [word.start for word in tiers.get("word", ()) if not is_silence_phone(word.symbol)]
    # Alignment times are relative to the recording, and truncating a cut does not change them.
    for phone in tiers.get("phone") or tiers.get("phoneme") or ():
        symbol = "".join(phone.symbol.split())
        midpoint = phone.start + phone.duration / 2
        if not symbol or not track.start <= midpoint <= track.end:
            continue
        starts_word = any(abs(phone.start - start) < _WORD_START_TOLERANCE_SECONDS for start in word_starts)
        if starts_word and not symbol.endswith(WORD_INITIAL_SUFFIXES):
            symbol += "_B"
        yield f"{phone.start - track.start:.3f} {phone.duration:.3f} {symbol}"
