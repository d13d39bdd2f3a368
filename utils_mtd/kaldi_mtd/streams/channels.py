"""The tables of a Kaldi data directory in which each utterance comes from its selected channel."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.text import read_map

type Table = dict[str, str]

# cmvn.scp is excluded, because a speaker's statistics belong to one channel.
_TABLE_NAME = re.compile(r"text|segments|(feats|vad|wav)\.scp|(utt|reco|spk)2\w+|frame_shift")


def validate_channels(directories: Sequence[Path]) -> None:
    """Raise InputError unless `directories` are data directories that can be merged."""
    for directory in directories:
        if not (directory / "utt2spk").is_file():
            raise InputError(f"{directory}: not a data directory, because it has no utt2spk")
        if (directory / "segments").is_file() != (directories[0] / "segments").is_file():
            raise InputError(f"only one of {directories[0]} and {directory} has segments; give both a segments file")


def list_channel_tables(directory: Path) -> list[Path]:
    """Return the files of a data directory that `merge_channels` reads."""
    return sorted(path for path in directory.iterdir() if _TABLE_NAME.fullmatch(path.name) and path.is_file())


def merge_channels(directories: Sequence[Path], choices: Mapping[str, int]) -> dict[str, Table]:
    """Return the merged tables by file name, with utt2spk last because its presence marks a data directory.

    Args:
        directories: The data directory of each stream.
        choices: Each utterance's index into `directories`.
    """
    tables: defaultdict[str, Table] = defaultdict(dict)
    channel_counts: Counter[str] = Counter()
    for index, directory in enumerate(directories):
        keys = [key for key, choice in choices.items() if choice == index]
        if not keys:
            continue
        for name, table in _filter_channel(directory, keys, stream_number=index + 1).items():
            tables[name].update(table)
            channel_counts[name] += 1

    # Kaldi requires a table to cover all utterances or to be absent. Only metadata, such as utt2snr, may have gaps.
    merged = {
        name: table
        for name, table in tables.items()
        if name.startswith("utt2") or channel_counts[name] == channel_counts["utt2spk"]
    }
    speakers = merged.pop("utt2spk")
    merged["utt2stream"] = {key: str(choice + 1) for key, choice in choices.items()}
    merged["spk2utt"] = _invert_speaker_map(speakers)
    merged["utt2spk"] = speakers
    return merged


def _filter_channel(directory: Path, keys: Sequence[str], *, stream_number: int) -> dict[str, Table]:
    """Return the entries of each table of `directory` that the utterances `keys` need."""
    tables = {path.name: read_map(path) for path in list_channel_tables(directory)}
    for name in ("utt2spk", "segments"):
        if name in tables:
            _require_keys(tables[name], keys, directory / name)

    # Each of these maps an id in the output to the id in this channel.
    utterance_ids = {key: key for key in keys}
    speaker_ids = {tables["utt2spk"][key]: tables["utt2spk"][key] for key in keys}
    recording_ids = utterance_ids
    if "segments" in tables:
        # Two channels may use one recording id for different audio, so the stream number is appended to it.
        recording_ids = {}
        for key in keys:
            recording_id, *times = tables["segments"][key].split()
            output_id = f"{recording_id}-{stream_number}"
            recording_ids[output_id] = recording_id
            tables["segments"][key] = " ".join([output_id, *times])

    filtered = {}
    for name, table in tables.items():
        if name == "frame_shift":
            filtered[name] = table
        elif name.startswith(("wav.", "reco2")):
            filtered[name] = _select_entries(table, recording_ids)
        elif name.startswith("spk2"):
            filtered[name] = _select_entries(table, speaker_ids)
        else:
            filtered[name] = _select_entries(table, utterance_ids)
    return filtered


def _require_keys(table: Table, keys: Sequence[str], path: Path) -> None:
    for key in keys:
        if not table.get(key):
            raise InputError(f"{path}: key {key} is missing; list the data directories in the order of the streams")


def _select_entries(table: Table, input_ids: Mapping[str, str]) -> Table:
    return {output_id: table[input_id] for output_id, input_id in input_ids.items() if input_id in table}


def _invert_speaker_map(speakers: Table) -> Table:
    keys_by_speaker = defaultdict(list)
    for key in sorted(speakers, key=encode_text):
        keys_by_speaker[speakers[key]].append(key)
    return {speaker: " ".join(keys) for speaker, keys in keys_by_speaker.items()}
