"""Computing a model's features from audio, with the configuration that reproduces the recipe's own features."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.corpus.kaldi import KaldiCorpus
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, read_optional_map, write_map
from kaldi_mtd.recognizers.commands import quote_path

_FEATURE_TYPES = ("mfcc", "fbank", "plp")
_RESAMPLING_OPTIONS = "--allow-downsample=true --allow-upsample=true"
_PITCH_COMMANDS = {
    "pitch.conf": 'compute-kaldi-pitch-feats {config} "$audio" ark:- | process-kaldi-pitch-feats ark:- ark:-',
    "online_pitch.conf": 'compute-and-process-kaldi-pitch-feats {config} "$audio" ark:-',
}
_MAX_RELATIVE_DIFFERENCE = 0.2  # of the features' spread; dither and compression change them by less
_PROBE_UTTERANCE_COUNT = 5


class FeatureExtraction(msgspec.Struct, frozen=True, kw_only=True):
    source_directory: Path  # a data directory with a wav.scp
    template_directory: Path  # a data directory with features that the model takes
    directory: Path  # holds the shards, and the resulting data directory as data/

    @property
    def output_corpus(self) -> KaldiCorpus:
        return KaldiCorpus(self.directory / "data")

    def list_config_directories(self, shell: ShellContext) -> list[Path]:
        return [self.template_directory / "conf", shell.resolve_path("conf")]


class AudioTables:
    """A data directory's wav.scp and segments."""

    def __init__(self, data_directory: Path) -> None:
        self.data_directory = data_directory
        self.recordings = read_map(data_directory / "wav.scp")
        self.segments = read_optional_map(data_directory / "segments")

    def get_recording_id(self, utterance_id: str) -> str:
        return (self.segments.get(utterance_id) or utterance_id).split()[0]

    def require_audio(self, utterance_ids: Sequence[str]) -> None:
        missing_ids = [key for key in utterance_ids if self.get_recording_id(key) not in self.recordings]
        if missing_ids:
            raise InputError(
                f"{self.data_directory}/wav.scp: no audio for {missing_ids[0]} and {len(missing_ids) - 1} more "
                "utterances; fix the data directory"
            )

    def write_subset(self, utterance_ids: Sequence[str], directory: Path) -> None:
        recording_ids = {self.get_recording_id(key) for key in utterance_ids} & self.recordings.keys()
        write_map(directory / "wav.scp", {key: self.recordings[key] for key in recording_ids})
        if self.segments:
            write_map(
                directory / "segments", {key: self.segments[key] for key in utterance_ids if key in self.segments}
            )


def get_audio_specifier(directory: Path, shell: ShellContext) -> str:
    """Return the rspecifier of the audio of each utterance of a data directory or a shard."""
    script = directory / "wav.scp"
    if not (directory / "segments").is_file():
        return f"scp:{format_path(script, shell.directory)}"
    tables = f"{quote_path(script, shell, prefix='scp:')} {quote_path(directory / 'segments', shell)}"
    return f"ark:extract-segments --min-segment-length=0 {tables} ark:- |"


def compute_features(command: str, audio_specifier: str, shell: ShellContext) -> Iterator[tuple[str, Array]]:
    """Run a command that reads the table "$audio"."""
    return read_matrices(f"ark:audio={shlex.quote(audio_specifier)}; {command} |", context=shell)


def find_feature_command(
    extraction: FeatureExtraction, utterance_ids: Sequence[str], scratch_directory: Path, shell: ShellContext
) -> str:
    """Return the command that reproduces the template's features or, if its audio is gone, their dimension."""
    template = extraction.template_directory
    stored_features = read_matrices(f"scp:{template}/feats.scp", context=shell)
    template_id, expected = next((key, matrix) for key, matrix in stored_features if len(matrix))
    template_audio = None
    if (template / "wav.scp").is_file():
        AudioTables(template).write_subset([template_id], scratch_directory / "template")
        template_audio = get_audio_specifier(scratch_directory / "template", shell)
    AudioTables(extraction.source_directory).write_subset(utterance_ids[:_PROBE_UTTERANCE_COUNT], scratch_directory)
    source_audio = get_audio_specifier(scratch_directory, shell)

    for config_directory in extraction.list_config_directories(shell):
        commands = _list_candidate_commands(config_directory, shell)
        outputs = _probe_commands(commands, template_audio, shell) if template_audio else {}
        if outputs:
            matches = [command for command, features in outputs.items() if _are_similar(features, expected)][:1]
        else:
            outputs = _probe_commands(commands, source_audio, shell)
            if commands and not outputs:
                raise InputError(
                    f"cannot read the audio in {extraction.source_directory}/wav.scp; try it with wav-copy"
                )
            matches = [command for command, features in outputs.items() if features.shape[1] == expected.shape[1]]
        if len(matches) == 1:
            return matches[0]
    raise InputError(
        f"{template}: {'several' if matches else 'none'} of the configs in conf/ would give these features; "
        f"copy the one that did to {template}/conf/, as mfcc.conf, fbank.conf or plp.conf"
    )


def _list_candidate_commands(config_directory: Path, shell: ShellContext) -> list[str]:
    spectral_commands = [
        f'compute-{feature_type}-feats {quote_path(path, shell, "--config=")} {_RESAMPLING_OPTIONS} "$audio" ark:-'
        for feature_type in _FEATURE_TYPES
        for path in sorted(config_directory.glob(f"{feature_type}*.conf"))
    ]
    pitch_commands = [
        command.format(config=quote_path(config_directory / name, shell, "--config="))
        for name, command in _PITCH_COMMANDS.items()
        if (config_directory / name).is_file()
    ]
    return spectral_commands + [
        f"paste-feats --length-tolerance=2 ark:<({spectral}) ark:<({pitch}) ark:-"
        for spectral in spectral_commands
        for pitch in pitch_commands
    ]


def _probe_commands(commands: Sequence[str], audio_specifier: str, shell: ShellContext) -> dict[str, Array]:
    """Return the first features of each command that succeeds."""
    outputs = {}
    for command in commands:
        try:
            table = list(compute_features(f"{{ {command}; }} 2>/dev/null", audio_specifier, shell))
        except InputError:
            continue
        matrices = [features for _, features in table if len(features)]
        if matrices:
            outputs[command] = matrices[0]
    return outputs


def _are_similar(computed: Array, expected: Array) -> bool:
    if computed.shape != expected.shape:
        return False
    difference = np.median(np.abs(computed - expected))
    spread = np.median(np.abs(expected - expected.mean(axis=0)))
    return bool(difference < _MAX_RELATIVE_DIFFERENCE * spread)
