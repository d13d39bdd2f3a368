"""The job that runs mtd-select on one shard and, for fusion, decodes its output."""

import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import override

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dependencies import Dependency, Untracked, list_script_dependencies
from kaldi_mtd.io.files import decode_text
from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.shard_task import ShardTask
from kaldi_mtd.pipeline.stream_selection_shards import get_stream_directory
from kaldi_mtd.pipeline.task import TaskContext
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer, ModelOutput

logger = logging.getLogger(__name__)

CHOICES_NAME = "choices"
WORD_IDS_NAME = "words"
PHONE_IDS_NAME = "phones"

_SELECT_ERROR_PREFIX = "mtd-select: error: "
_CLOSED_PIPE_MESSAGE = "closed the pipe"

# Only the best path is used, so the lattice can be narrow and need not be determinised.
_DEFAULT_DECODER_OPTIONS = (
    "--allow-partial=true",
    "--determinize-lattice=false",
    "--beam=13",
    "--max-active=7000",
    "--lattice-beam=2",
)


class FusionDecoder(msgspec.Struct, frozen=True, kw_only=True):
    """How the streams' log-likelihoods are fused and decoded."""

    fuse_count: int
    window: float | None
    model_file: Path
    graph_directory: Path
    acoustic_scale: float
    insertion_penalty: str
    options: tuple[str, ...]  # they override _DEFAULT_DECODER_OPTIONS

    @property
    def graph_file(self) -> Path:
        return self.graph_directory / "HCLG.fst"

    def list_select_options(self) -> list[str]:
        """Return the options that make mtd-select print the fused log-likelihoods."""
        options = ["--write-matrices=ark:-", f"--fuse={self.fuse_count}"]
        if self.window is not None:
            options.append(f"--window={self.window}")
        return options

    def format_command(self, directory: Path, shell: ShellContext) -> str:
        """Return the pipeline that reads log-likelihoods, and writes the best path's ids into `directory`."""
        options = shlex.join([*_DEFAULT_DECODER_OPTIONS, *self.options])
        scale = f"--acoustic-scale={self.acoustic_scale:g}"
        model = quote_path(self.model_file, shell)
        words = quote_path(directory / WORD_IDS_NAME, shell, prefix="ark,t:")
        phones = quote_path(directory / PHONE_IDS_NAME, shell, prefix="ark,t:")
        commands = [
            f"latgen-faster-mapped {options} {scale} {model} {quote_path(self.graph_file, shell)} ark:- ark:-",
            f"lattice-add-penalty --word-ins-penalty={shlex.quote(self.insertion_penalty)} ark:- ark:-",
            f"lattice-best-path {scale} ark:- {words} ark:-",
            f"ali-to-phones {model} ark:- {phones}",
        ]
        return " | ".join(commands)


class SelectionTask(ShardTask, frozen=True, kw_only=True):
    """Writes the shard's choices and, with a `decoder`, the word and phone ids of the fused streams."""

    name_prefix = "select"

    recognizers: tuple[KaldiRecognizer, ...]
    train_mus: tuple[float, ...]  # one per stream, or empty
    floor: float
    select_options: tuple[str, ...]
    decoder: FusionDecoder | None

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        for stream_index, recognizer in enumerate(self.recognizers):
            directory = get_stream_directory(self.shard, stream_index)
            yield directory
            yield from recognizer.list_dependencies(self.shard, shell)
            for name in ("feats.scp", *recognizer.get_scripts()):
                yield from list_script_dependencies(directory / name, shell)
        yield from _list_option_files(self.select_options, shell)
        if any(argument.partition("=")[0] == "--config" for argument in self.select_options):
            yield Untracked.INPUT  # the file may name other files
        if self.decoder is not None:
            yield self.decoder.graph_file
            yield from _list_option_files(self.decoder.options, shell)

    @override
    def run(self, context: TaskContext) -> None:
        directory = self.create_staged_directory(context)
        command = self._format_select_command(directory / CHOICES_NAME, context.shell)
        if self.decoder is not None:
            command += f" | {self.decoder.format_command(directory, context.shell)}"
        _run_pipeline(command, context.shell)

    def _format_select_command(self, choices_file: Path, shell: ShellContext) -> str:
        options = [] if self.decoder is None else self.decoder.list_select_options()
        options += [f"--train-mu={train_mu}" for train_mu in self.train_mus]
        # Selection alone scores a chain model's xent output, but a decoder needs its main output.
        output = ModelOutput.POSTERIORS if self.decoder is None else ModelOutput.DECODING
        rspecifiers = []
        for stream_index, recognizer in enumerate(self.recognizers):
            options.append(f"--model={format_path(recognizer.model_file, shell.directory)}")
            options.append(f"--phones={format_path(recognizer.phone_table, shell.directory)}")
            options.append(f"--stream-shift={recognizer.frame_shift}")
            directory = quote_path(get_stream_directory(self.shard, stream_index), shell)
            rspecifiers.append(f"ark:part={directory}; {recognizer.format_score_command(shell, output)} |")
        options += [f"--floor={self.floor}", *self.select_options]
        wspecifier = f"ark,t:{format_path(choices_file, shell.directory)}"
        return shlex.join([sys.executable, "-P", "-m", "kaldi_mtd", "select", *options, *rspecifiers, wspecifier])


def _run_pipeline(command: str, shell: ShellContext) -> None:
    """Run `command` and log its stderr, which has mtd-select's counts. A failure raises InputError with the cause."""
    completed = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=shell.directory,
        env={**(shell.environment or os.environ), "MTD_PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    # A closed pipe is only a consequence of another program's failure, but may be reported before it.
    lines = [line for line in decode_text(completed.stderr).splitlines() if _CLOSED_PIPE_MESSAGE not in line]
    logger.info("%s", "\n".join([command, *lines]))
    if completed.returncode == 0:
        return
    for line in lines:
        if line.startswith(_SELECT_ERROR_PREFIX):
            raise InputError(line.removeprefix(_SELECT_ERROR_PREFIX))
    raise InputError(f"the selection pipeline failed with status {completed.returncode}")


def _list_option_files(arguments: Iterable[str], shell: ShellContext) -> Iterator[Path]:
    """Yield the files that `arguments` name, as in `--calibration=FILE` or `--calibration FILE`."""
    for argument in arguments:
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        path = shell.resolve_path(value)
        if path.is_file():
            yield path
