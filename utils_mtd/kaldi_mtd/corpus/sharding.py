"""Divides utterances into shards. The division depends on the utterances and the shard size only, never on --nj."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from kaldi_mtd.corpus.protocol import Shard, Utterance
from kaldi_mtd.io.data_directory import write_speakers
from kaldi_mtd.io.files import encode_text, read_text, write_text
from kaldi_mtd.io.text import write_map

SHARDS_DIRECTORY_NAME = "shards"
SEQUENTIAL_SHARD_COUNT = 8  # for a source that each shard reads from its start, where only computing is parallel


class ShardingPolicy(msgspec.Struct, frozen=True, kw_only=True):
    shard_size: int
    max_shard_count: int | None = None
    keeps_speakers_together: bool = False  # online CMVN and i-vectors carry state across a speaker's utterances


def sample_utterances(utterances: Sequence[Utterance], sample_size: int) -> list[Utterance]:
    """Return a sample that is the same on every machine and spread over all speakers, in the given order."""
    by_hash = sorted(utterances, key=lambda utterance: zlib.crc32(encode_text(utterance.id)))
    sampled_ids = {utterance.id for utterance in by_hash[:sample_size]}
    return [utterance for utterance in utterances if utterance.id in sampled_ids]


def split_utterances(utterances: Sequence[Utterance], policy: ShardingPolicy) -> list[list[Utterance]]:
    """Return shards of about equal size. Only a speaker who is kept together makes one exceed `shard_size`."""
    shard_count = math.ceil(len(utterances) / policy.shard_size)
    shard_count = min(shard_count, policy.max_shard_count or shard_count)
    shards: list[list[Utterance]] = [[] for _ in range(shard_count)]
    shard_index_by_speaker: dict[str, int] = {}
    for position, utterance in enumerate(utterances):
        shard_index = position * shard_count // len(utterances)
        if policy.keeps_speakers_together:
            shard_index = shard_index_by_speaker.setdefault(utterance.speaker, shard_index)
        shards[shard_index].append(utterance)
    return [shard for shard in shards if shard]


def write_shards(groups: Sequence[Sequence[Utterance]], directory: Path) -> list[Shard]:
    """Write each group's speaker and duration tables under `directory`, for `list_shards` to find."""
    write_text(directory / SHARDS_DIRECTORY_NAME / "count", f"{len(groups)}\n")
    shards = list_shards(directory)
    for shard, utterances in zip(shards, groups, strict=True):
        write_speakers(shard.directory, {utterance.id: utterance.speaker for utterance in utterances})
        durations = {utterance.id: utterance.duration for utterance in utterances if utterance.duration is not None}
        write_map(shard.get_path("utt2dur"), durations)
    return shards


def list_shards(directory: Path) -> list[Shard]:
    shards_directory = directory / SHARDS_DIRECTORY_NAME
    shard_count = int(read_text(shards_directory / "count"))
    return [Shard(shards_directory / str(number), number, shard_count) for number in range(1, shard_count + 1)]


def map_shard_ids(shards: Sequence[Shard], groups: Sequence[Sequence[Utterance]]) -> dict[Path, list[str]]:
    """Return the utterance ids of each shard's directory, as Corpus.write_shard_tables takes them."""
    return {shard.directory: [utterance.id for utterance in group] for shard, group in zip(shards, groups, strict=True)}
