"""Divides the utterances of several streams into shards that every stream takes part in."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import cycle
from pathlib import Path
from typing import override

import msgspec

from kaldi_mtd.corpus.protocol import Shard, Utterance
from kaldi_mtd.corpus.sharding import ShardingPolicy, split_utterances, write_shards
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import write_speakers
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, read_optional_map, write_map
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer


class StreamInput(msgspec.Struct, frozen=True):
    data_directory: Path  # holds the features that the recogniser reads
    recognizer: KaldiRecognizer

    def read_speakers(self) -> dict[str, str]:
        """Return the speaker of each utterance that has features."""
        speakers = read_optional_map(self.data_directory / "utt2spk")
        return {key: speakers.get(key, key) for key in read_map(self.data_directory / "feats.scp")}

    def get_scripts(self) -> dict[str, Path]:
        """Return the scp files, keyed by utterance or by speaker, that a shard needs entries of."""
        return {"feats.scp": self.data_directory / "feats.scp", **self.recognizer.get_scripts()}


def get_stream_directory(shard: Shard, stream_index: int) -> Path:
    """Return the data directory of one stream's part of `shard`."""
    return shard.get_path(f"stream{stream_index + 1}")


class StreamShardingTask(Task, frozen=True, kw_only=True):
    name = "split"

    streams: tuple[StreamInput, ...]
    shard_size: int

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        for stream in self.streams:
            yield stream.data_directory / "utt2spk"
            yield from stream.get_scripts().values()

    @override
    def run(self, context: TaskContext) -> None:
        speaker_maps = [stream.read_speakers() for stream in self.streams]
        common_keys = set(speaker_maps[0]).intersection(*speaker_maps)
        if not common_keys:
            directories = ", ".join(str(stream.data_directory) for stream in self.streams)
            raise InputError(f"no utterance is in all of {directories}; the streams' utterance ids must match")
        groups = split_streams(speaker_maps, common_keys, self.shard_size)
        shards = write_shards(groups, context.staging_directory)
        for stream_index, (stream, speakers) in enumerate(zip(self.streams, speaker_maps, strict=True)):
            scripts = {name: read_map(path) for name, path in stream.get_scripts().items()}
            for shard, group in zip(shards, groups, strict=True):
                shard_speakers = {
                    utterance.id: speakers[utterance.id] for utterance in group if utterance.id in speakers
                }
                _write_stream_tables(get_stream_directory(shard, stream_index), shard_speakers, scripts)


def split_streams(
    speaker_maps: Sequence[Mapping[str, str]], common_keys: Set[str], shard_size: int
) -> list[list[Utterance]]:
    """Return shards in which no speaker of any stream is divided, as online CMVN requires.

    Each shard has at least one of `common_keys`, because mtd-select rejects a stream that shares no key.
    """
    group_ids = _group_by_speaker(speaker_maps)
    utterances = [Utterance(key, group_ids[key], None, None) for key in sorted(group_ids, key=encode_text)]
    common_group_ids = {group_ids[key] for key in common_keys}
    shards = split_utterances(
        [utterance for utterance in utterances if utterance.speaker in common_group_ids],
        ShardingPolicy(shard_size=shard_size, keeps_speakers_together=True),
    )
    remaining_groups: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        if utterance.speaker not in common_group_ids:
            remaining_groups.setdefault(utterance.speaker, []).append(utterance)
    for group, shard in zip(remaining_groups.values(), cycle(shards)):
        shard.extend(group)
    return shards


def _group_by_speaker(speaker_maps: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Map each key to one key of its group, by union-find. Keys are grouped if they share a speaker in any stream."""
    parents = {key: key for speakers in speaker_maps for key in speakers}

    def find_root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    for speakers in speaker_maps:
        first_keys: dict[str, str] = {}
        for key, speaker in speakers.items():
            first_key = first_keys.setdefault(speaker, key)
            parents[find_root(key)] = find_root(first_key)
    return {key: find_root(key) for key in parents}


def _write_stream_tables(directory: Path, speakers: dict[str, str], scripts: Mapping[str, Mapping[str, str]]) -> None:
    write_speakers(directory, speakers)
    for name, entries in scripts.items():
        keys = speakers.keys() if name == "feats.scp" else {*speakers, *speakers.values()}
        write_map(directory / name, {key: entries[key] for key in keys if key in entries})
