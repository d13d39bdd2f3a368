"""Tasks that compute a model's features and CMVN statistics from a data directory's audio."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import override

from kaldi_mtd.corpus.protocol import UTTERANCE_TABLE_NAMES, Shard, read_utterances
from kaldi_mtd.corpus.sharding import ShardingPolicy, list_shards, map_shard_ids, split_utterances, write_shards
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import read_frame_shift, write_speakers
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies
from kaldi_mtd.io.files import read_text, write_text
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, read_optional_map
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.shard_task import ShardTask, merge_tables, open_indexed_table
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.features import (
    AudioTables,
    FeatureExtraction,
    compute_features,
    find_feature_command,
    get_audio_specifier,
)

_COMMAND_FILE_NAME = "feature_command.sh"
_COPIED_TABLE_NAMES = ("text", "utt2dur", "utt2uniq", "segments")


class AudioShardingTask(Task, frozen=True, kw_only=True):
    """Divides the audio among shards, and finds the command that computes the features."""

    name = "split_audio"

    extraction: FeatureExtraction
    shard_size: int

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.extraction.source_directory / name for name in UTTERANCE_TABLE_NAMES if name != "feats.scp")
        yield from (self.extraction.template_directory / name for name in ("feats.scp", "wav.scp", "segments"))
        yield from self.extraction.list_config_directories(shell)

    @override
    def run(self, context: TaskContext) -> None:
        utterance_ids = write_audio_shards(self.extraction.source_directory, self.shard_size, context.staging_directory)
        with tempfile.TemporaryDirectory(dir=context.staging_directory) as scratch_directory:
            command = find_feature_command(self.extraction, utterance_ids, Path(scratch_directory), context.shell)
        write_text(context.staging_directory / _COMMAND_FILE_NAME, f"{command}\n")


class FeatureTask(ShardTask, frozen=True, kw_only=True):
    name_prefix = "features"

    extraction: FeatureExtraction

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.output_directory / _COMMAND_FILE_NAME, self.shard.get_path("segments"))
        yield from self.extraction.list_config_directories(shell)
        yield from list_script_dependencies(self.shard.get_path("wav.scp"), shell)

    @override
    def run(self, context: TaskContext) -> None:
        command = read_text(self.output_directory / _COMMAND_FILE_NAME).strip()
        audio_specifier = get_audio_specifier(self.shard.directory, context.shell)
        pending_ids = list(read_map(self.shard.get_path("utt2spk")))
        with open_indexed_table(self.create_staged_directory(context) / "feats.ark", context) as table:
            try:
                for key, features in compute_features(command, audio_specifier, context.shell):
                    pending_ids.remove(key)
                    # Audio shorter than a frame would stop Kaldi's programs. Stage 3 lists it as having no features.
                    if len(features):
                        table.write(key, features)
            except InputError as error:
                if not pending_ids:
                    raise
                raise InputError(f"cannot read the audio of {pending_ids[0]}; fix or remove its entry") from error


class FeatureMergeTask(Task, frozen=True, kw_only=True):
    """Writes the data directory of the computed features."""

    name = "merge_features"

    extraction: FeatureExtraction
    shards: tuple[Shard, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (shard.get_path(name) for shard in self.shards for name in ("feats.scp", "utt2spk"))
        yield from (self.extraction.source_directory / name for name in _COPIED_TABLE_NAMES)
        yield self.extraction.template_directory / "frame_shift"

    @override
    def run(self, context: TaskContext) -> None:
        source_directory = self.extraction.source_directory
        data_directory = context.staging_directory / "data"
        merge_tables([shard.get_path("feats.scp") for shard in self.shards], data_directory / "feats.scp")
        if frame_shift := read_frame_shift(self.extraction.template_directory):
            write_text(data_directory / "frame_shift", f"{frame_shift:g}\n")
        if source_directory == self.extraction.output_corpus.path:  # augmented copies, whose tables are in place
            return
        write_speakers(
            data_directory, {utterance.id: utterance.speaker for utterance in read_utterances(source_directory)}
        )
        for name in _COPIED_TABLE_NAMES:
            if (source_directory / name).is_file():
                shutil.copyfile(source_directory / name, data_directory / name)


class CmvnTask(Task, frozen=True, kw_only=True):
    """Writes cmvn.ark and cmvn.scp, with each speaker's statistics."""

    name = "cmvn"

    data_directory: Path

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield self.data_directory / "utt2spk"
        yield from list_script_dependencies(self.data_directory / "feats.scp", shell)

    @override
    def run(self, context: TaskContext) -> None:
        script = self.data_directory / "feats.scp"
        speakers = read_optional_map(self.data_directory / "utt2spk")
        speaker_by_id = {key: speakers.get(key, key) for key in read_map(script)}
        if not speaker_by_id:
            raise InputError(f"{script} is empty: no utterance is as long as one frame")
        with tempfile.TemporaryDirectory(dir=context.staging_directory) as scratch_directory:
            write_speakers(Path(scratch_directory), speaker_by_id)
            spk2utt = quote_path(Path(scratch_directory, "spk2utt"), context.shell, prefix="--spk2utt=ark:")
            features = quote_path(script, context.shell, prefix="scp:")
            command = f"compute-cmvn-stats {spk2utt} {features} ark:-"
            with open_indexed_table(context.staging_directory / "cmvn.ark", context) as table:
                for speaker, statistics in read_matrices(f"ark:{command} |", context.shell):
                    table.write(speaker, statistics)


def write_audio_shards(data_directory: Path, shard_size: int, directory: Path) -> list[str]:
    """Divide a data directory's wav.scp and segments among shards in `directory`, and return the utterance ids."""
    audio = AudioTables(data_directory)
    utterances = read_utterances(data_directory)
    utterance_ids = [utterance.id for utterance in utterances]
    audio.require_audio(utterance_ids)
    groups = split_utterances(utterances, ShardingPolicy(shard_size=shard_size))
    for shard_directory, shard_ids in map_shard_ids(write_shards(groups, directory), groups).items():
        audio.write_subset(shard_ids, shard_directory)
    return utterance_ids


def run_feature_extraction(extraction: FeatureExtraction, shard_size: int, runner: TaskRunner) -> list[Shard]:
    """Bring `extraction.output_corpus` up to date, with its cmvn.scp, and return the shards of its audio."""
    directory = extraction.directory
    runner.run(AudioShardingTask(output_directory=directory, extraction=extraction, shard_size=shard_size))
    shards = list_shards(directory)
    tasks = [FeatureTask(output_directory=directory, shard=shard, extraction=extraction) for shard in shards]
    runner.run_jobs(tasks, directory / "log/features", f"computing the features of {extraction.source_directory}")
    runner.run(FeatureMergeTask(output_directory=directory, extraction=extraction, shards=tuple(shards)))
    run_cmvn(extraction.output_corpus.path, extraction.output_corpus.path, directory / "log", runner)
    return shards


def run_cmvn(data_directory: Path, output_directory: Path, log_directory: Path, runner: TaskRunner) -> None:
    task = CmvnTask(output_directory=output_directory, data_directory=data_directory)
    runner.run_jobs([task], log_directory / "cmvn", "computing CMVN statistics")
