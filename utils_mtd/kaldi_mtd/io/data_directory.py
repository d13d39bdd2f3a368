"""The per-utterance tables of a Kaldi data directory: ids, segments, durations, speakers and metadata."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io import kaldi_objects
from kaldi_mtd.io.files import encode_text, read_text
from kaldi_mtd.io.kaldi_tables import read_records
from kaldi_mtd.io.text import parse_number, read_map, read_numbers, read_optional_map, read_tokens, write_map

UTTERANCE_ID_FILES = ("utt2spk", "feats.scp", "segments", "text", "wav.scp")  # in order of precedence
DATA_ROOT = Path("data")  # the parent of a recipe's data directories, relative to the recipe root
DURATION_DECIMALS = 6

_NON_METADATA_FILES = ("utt2spk", "spk2utt", "utt2dur")
_METADATA_FILE_NAME = re.compile(r"[\w-]+")  # excludes backups such as utt2snr.bak and utt2snr~
_BINARY_MARKER = b" \0B"


class Segment(NamedTuple):
    """An entry of `segments`. Times are in seconds."""

    recording_id: str
    start: float
    end: float


def read_utterance_ids(data_directory: Path) -> set[str]:
    """Return the utterance ids, or an empty set if `data_directory` is not a data directory."""
    for name in UTTERANCE_ID_FILES:
        if (data_directory / name).is_file():
            return set(read_map(data_directory / name))
    return set()


def write_speakers(data_directory: Path, speakers: Mapping[str, str]) -> None:
    """Write spk2utt and then utt2spk, whose presence marks a data directory as complete."""
    utterances_by_speaker = defaultdict(list)
    for utterance_id in sorted(speakers, key=encode_text):
        utterances_by_speaker[speakers[utterance_id]].append(utterance_id)
    write_map(data_directory / "spk2utt", utterances_by_speaker)
    write_map(data_directory / "utt2spk", speakers)


def read_segments(data_directory: Path) -> dict[str, Segment]:
    path = data_directory / "segments"
    segments = {}
    for utterance_id, fields in read_tokens(path).items():
        location = f"{path}: key {utterance_id}"
        if len(fields) < len(Segment._fields):
            raise InputError(f"{location}: expected a recording, a start and an end")
        start = parse_number(fields[1], location)
        end = parse_number(fields[2], location)
        segments[utterance_id] = Segment(fields[0], start, end)
    return segments


def read_durations(data_directory: Path) -> dict[str, float]:
    """Return the durations in seconds from utt2dur, otherwise from `segments`; empty if neither exists."""
    if (data_directory / "utt2dur").is_file():
        return read_numbers(data_directory / "utt2dur")
    if not (data_directory / "segments").is_file():
        return {}
    return {
        utterance_id: round(segment.end - segment.start, DURATION_DECIMALS)
        for utterance_id, segment in read_segments(data_directory).items()
        if segment.end > segment.start  # an end of -1 stands for the end of the recording
    }


def read_frame_shift(data_directory: Path) -> float | None:
    """Return the frame shift in seconds, or None if the data directory does not record it."""
    path = data_directory / "frame_shift"
    if not path.is_file():
        return None
    return parse_number(read_text(path).strip(), str(path))


def find_copies(data_directory: Path) -> dict[str, str]:
    """Map each augmented copy to its original, if that is in the same data directory and has the same duration."""
    original_ids = read_optional_map(data_directory / "utt2uniq")
    if not original_ids:
        return {}
    durations = read_durations(data_directory)
    return {
        copy_id: original_id
        for copy_id, original_id in original_ids.items()
        if copy_id != original_id and original_id in durations and durations[original_id] == durations.get(copy_id)
    }


def read_original_speakers(data_directory: Path, search_directories: Iterable[Path] = ()) -> dict[str, str]:
    """Return each utterance's speaker, where an augmented copy has the speaker of its original in utt2uniq.

    Originals are looked up in `data_directory`, its siblings, and the data directories directly under each of
    `search_directories`, such as a recipe's data/.
    """
    speakers = read_optional_map(data_directory / "utt2spk")
    if not speakers:
        speakers = {utterance_id: utterance_id for utterance_id in read_utterance_ids(data_directory)}
    original_ids = {
        copy_id: original_id
        for copy_id, original_id in read_optional_map(data_directory / "utt2uniq").items()
        if copy_id in speakers
    }
    if not original_ids:
        return speakers

    original_speakers = {
        original_id: speakers[original_id] for original_id in original_ids.values() if original_id in speakers
    }
    missing_ids = set(original_ids.values()) - original_speakers.keys()
    for path in list_speaker_files(data_directory, search_directories):
        if not missing_ids:
            break
        other_speakers = read_map(path)
        for original_id in missing_ids & other_speakers.keys():
            original_speakers[original_id] = other_speakers[original_id]
            missing_ids.remove(original_id)

    # If an original is in no data directory, the speakers of its copies are still known to be identical.
    speaker_sets = _DisjointSets()
    for copy_id, original_id in sorted(original_ids.items()):
        if original_id in missing_ids:
            first_speaker = original_speakers.setdefault(original_id, speakers[copy_id])
            speaker_sets.merge_sets(first_speaker, speakers[copy_id])

    for copy_id, original_id in original_ids.items():
        speakers[copy_id] = original_speakers[original_id]
    return {utterance_id: speaker_sets.find_root(speaker) for utterance_id, speaker in speakers.items()}


def list_speaker_files(data_directory: Path, search_directories: Iterable[Path] = ()) -> list[Path]:
    """List the utt2spk files in which read_original_speakers may look up originals."""
    if not (data_directory / "utt2uniq").is_file():
        return []
    paths: set[Path] = set()
    for directory in (data_directory.parent, *search_directories):
        paths.update(directory.glob("*/utt2spk"))
    return sorted(paths)


class _DisjointSets:
    """A union-find structure over strings, in which the root of a set is its smallest element."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def find_root(self, element: str) -> str:
        while element in self._parents:
            element = self._parents[element]
        return element

    def merge_sets(self, first: str, second: str) -> None:
        root, child = sorted((self.find_root(first), self.find_root(second)))
        if root != child:
            self._parents[child] = root


def list_metadata_files(data_directory: Path) -> list[Path]:
    """List the utt2* and then the spk2* tables, except utt2spk, spk2utt and utt2dur."""
    paths = sorted(data_directory.glob("utt2*")) + sorted(data_directory.glob("spk2*"))
    return [
        path
        for path in paths
        if path.is_file() and _METADATA_FILE_NAME.fullmatch(path.name) and path.name not in _NON_METADATA_FILES
    ]


def list_table_files(data_directory: Path, search_directories: Iterable[Path] = ()) -> list[Path]:
    """List the existing files that determine the utterance ids, speakers, durations and metadata."""
    paths = [data_directory / name for name in (*UTTERANCE_ID_FILES, "utt2dur")]
    paths = [path for path in paths if path.is_file()]
    return paths + list_metadata_files(data_directory) + list_speaker_files(data_directory, search_directories)


def read_metadata_tables(data_directory: Path) -> dict[str, dict[str, str]]:
    """Return the metadata tables by file name. All are keyed by utterance id, including the spk2* tables."""
    speakers = read_optional_map(data_directory / "utt2spk")
    tables = {}
    for path in list_metadata_files(data_directory):
        values = _read_metadata_file(path)
        if path.name.startswith("spk2"):
            values = {utterance_id: values[speaker] for utterance_id, speaker in speakers.items() if speaker in values}
        tables[path.name] = values
    return tables


def _read_metadata_file(path: Path) -> dict[str, str]:
    """Read a text table or a binary archive of scalars."""
    with path.open("rb") as stream:
        is_binary = _BINARY_MARKER in stream.read(kaldi_objects.MAX_KEY_BYTES)
    if not is_binary:
        return read_map(path)
    return {key: f"{value:.7g}" for key, value in read_records(f"ark:{path}", kaldi_objects.read_scalar)}
