"""Tasks that write a data directory with a set and an augmented copy of it per condition."""

import shlex
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import override

import numpy as np

from kaldi_mtd.audio.files import read_wave_record, write_wave_record
from kaldi_mtd.audio.noise import CLEAN_NOISE_NAME
from kaldi_mtd.audio.protocol import Augmentation, Waveform
from kaldi_mtd.audio.types import AnyAugmentation
from kaldi_mtd.corpus.protocol import UTTERANCE_TABLE_NAMES, Shard, Utterance, read_utterances
from kaldi_mtd.corpus.sharding import list_shards
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import list_metadata_files, read_metadata_tables, write_speakers
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.kaldi_tables import read_records
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, write_map
from kaldi_mtd.pipeline.features import write_audio_shards
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.shard_task import ShardTask, merge_tables
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.kaldi.features import get_audio_specifier

# These describe the original alone, or are written anew for the copies.
_REPLACED_TABLES = ("utt2num_frames", "utt2uniq", "utt2noise", "utt2snr", "utt2condition", "utt2mu_plp")
_COPY_SCRIPT_NAME = "copies.scp"
_COPY_DURATIONS_NAME = "copies.dur"


class OriginalShardingTask(Task, frozen=True, kw_only=True):
    name = "split_originals"

    source_directory: Path
    shard_size: int

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return [self.source_directory / name for name in UTTERANCE_TABLE_NAMES]

    @override
    def run(self, context: TaskContext) -> None:
        write_audio_shards(self.source_directory, self.shard_size, context.staging_directory)


class AugmentationTask(ShardTask, frozen=True, kw_only=True):
    """Writes a shard's originals and their copies into one archive, so that the set's own pipes run only once."""

    name_prefix = "augment"

    augmentations: tuple[AnyAugmentation, ...]
    seed: int

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (path for augmentation in self.augmentations for path in augmentation.list_files())
        yield self.shard.get_path("segments")
        yield from list_script_dependencies(self.shard.get_path("wav.scp"), shell)

    @override
    def run(self, context: TaskContext) -> None:
        archive = self.create_staged_directory(context) / "copies.ark"
        locations = {}
        durations = {}
        with archive.open("wb") as stream:
            for original_id, original in self._read_originals(context.shell):
                copies = {original_id: original}
                for augmentation in self.augmentations:
                    copy_id = _add_prefix(augmentation, original_id)
                    random = np.random.default_rng([self.seed, zlib.crc32(encode_text(copy_id))])
                    copies[copy_id] = augmentation.apply(original, random)
                for key, waveform in copies.items():
                    stream.write(encode_text(f"{key} "))
                    locations[key] = f"{context.format_final_path(archive)}:{stream.tell()}"
                    durations[key] = f"{waveform.duration:g}"
                    write_wave_record(stream, waveform)
        write_map(archive.with_name(_COPY_SCRIPT_NAME), locations)
        write_map(archive.with_name(_COPY_DURATIONS_NAME), durations)

    def _read_originals(self, shell: ShellContext) -> Iterable[tuple[str, Waveform]]:
        command = f"wav-copy {shlex.quote(get_audio_specifier(self.shard.directory, shell))} ark:-"
        missing_ids = set(read_map(self.shard.get_path("utt2spk")))
        for key, waveform in read_records(f"ark:{command} |", read_wave_record, shell):
            missing_ids.discard(key)
            yield key, waveform
        if missing_ids:
            raise InputError(
                f"no audio for {min(missing_ids)} and {len(missing_ids) - 1} more; check wav.scp and segments"
            )


class CopyTablesTask(Task, frozen=True, kw_only=True):
    """Writes the tables of the data directory."""

    name = "copy_tables"

    source_directory: Path
    shards: tuple[Shard, ...]
    augmentations: tuple[AnyAugmentation, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.source_directory / name for name in UTTERANCE_TABLE_NAMES)
        yield from list_metadata_files(self.source_directory)
        yield from (shard.get_path(name) for shard in self.shards for name in (_COPY_SCRIPT_NAME, _COPY_DURATIONS_NAME))

    @override
    def run(self, context: TaskContext) -> None:
        directory = context.staging_directory
        originals = read_utterances(self.source_directory)
        metadata = read_metadata_tables(self.source_directory)
        metadata = {name: table for name, table in metadata.items() if name not in _REPLACED_TABLES}
        tables: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for augmentation in (None, *self.augmentations):
            for original in originals:
                _add_copy_entries(tables, original, augmentation, metadata)
        if len(tables["utt2spk"]) < len(originals) * (1 + len(self.augmentations)):
            raise InputError(f"{self.source_directory}: some of its ids are those of noisy copies; name the clean set")
        write_speakers(directory, tables.pop("utt2spk"))
        for name, table in tables.items():
            write_map(directory / name, table)
        merge_tables([shard.get_path(_COPY_SCRIPT_NAME) for shard in self.shards], directory / "wav.scp")
        merge_tables([shard.get_path(_COPY_DURATIONS_NAME) for shard in self.shards], directory / "utt2dur")


def run_augmentation(
    source_directory: Path,
    data_directory: Path,
    augmentations: Sequence[AnyAugmentation],
    runner: TaskRunner,
    *,
    seed: int,
    shard_size: int,
) -> None:
    """Bring `data_directory` up to date. The audio is stored in its subdirectory audio/."""
    directory = data_directory / "audio"
    runner.run(
        OriginalShardingTask(output_directory=directory, source_directory=source_directory, shard_size=shard_size)
    )
    shards = tuple(list_shards(directory))
    tasks = [
        AugmentationTask(output_directory=directory, shard=shard, augmentations=tuple(augmentations), seed=seed)
        for shard in shards
    ]
    description = f"making noisy copies of {source_directory}, {len(augmentations)} per utterance"
    runner.run_jobs(tasks, data_directory.parent / "log/augment", description)
    tables_task = CopyTablesTask(
        output_directory=data_directory,
        source_directory=source_directory,
        shards=shards,
        augmentations=tuple(augmentations),
    )
    runner.run(tables_task)


def _add_prefix(augmentation: Augmentation | None, key: str) -> str:
    return key if augmentation is None else f"{augmentation.name}-{key}"


def _add_copy_entries(
    tables: defaultdict[str, dict[str, str]],
    original: Utterance,
    augmentation: Augmentation | None,
    metadata: Mapping[str, Mapping[str, str]],
) -> None:
    copy_id = _add_prefix(augmentation, original.id)
    # Each condition has its own speakers, because CMVN and i-vectors must not mix conditions.
    speaker = _add_prefix(augmentation, original.speaker)
    tables["utt2spk"][copy_id] = speaker
    tables["utt2uniq"][copy_id] = original.id
    if original.text is not None:
        tables["text"][copy_id] = original.text
    for name, value in (augmentation.metadata if augmentation else {"noise": CLEAN_NOISE_NAME}).items():
        tables[f"utt2{name}"][copy_id] = value
    for name, table in metadata.items():
        if original.id in table:
            tables[name][speaker if name.startswith("spk2") else copy_id] = table[original.id]
