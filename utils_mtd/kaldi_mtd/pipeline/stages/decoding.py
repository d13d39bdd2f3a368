"""Stage 2: decode a set's noisy copies through local/decode.sh, and score them.

The graph, the beams and the LM weight are the set's own, so that nothing is tuned to the noise.
"""

import logging
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import override

from kaldi_mtd.config.analysis import format_option_name
from kaldi_mtd.config.files import read_decode_options
from kaldi_mtd.config.layers import DECODE_OPTIONS_NAME
from kaldi_mtd.config.recipe import get_plugin_path
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.discovery.sweeps import Sweep, get_sweep_directory, plan_sweep
from kaldi_mtd.discovery.targets import Target
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies
from kaldi_mtd.io.files import write_text
from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import write_lines
from kaldi_mtd.pipeline.file_task import WriteFileTask
from kaldi_mtd.pipeline.inference import prepare_shards
from kaldi_mtd.pipeline.measurement import list_recognizer_dependencies
from kaldi_mtd.pipeline.requests import SetRequest
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.shard_task import ShardTask
from kaldi_mtd.pipeline.sweep_scoring import SweepScoring, plan_sweep_scoring
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.commands import format_hook_command, quote_path, run_command
from kaldi_mtd.recognizers.kaldi.model import ModelType
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer
from kaldi_mtd.scoring.token_type import TokenType

logger = logging.getLogger(__name__)

DECODE_TASK_NAME = "collect_decode"
_HOOK_VARIABLES_NAME = "source.sh"
_DEFAULT_SEARCH_OPTIONS = {"beam": "13", "max-active": "7000", "lattice-beam": "6"}
# These describe one set, so they do not apply to its copies.
_SET_OPTION_NAMES = ("decode_dir", "model_dir", "data", "graph", "ivectors", "posteriors", "metadata", "noises")
_TRANSCRIPT_OPTION_NAMES = ("ref", "hyp", "ref_phones", "hyp_phones")


class DecodeTask(ShardTask, frozen=True, kw_only=True):
    name_prefix = "decode"

    hook: Path
    recognizer: KaldiRecognizer
    graph_directory: Path
    decoder_options: tuple[str, ...]

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.hook, self.graph_directory, self.output_directory / _HOOK_VARIABLES_NAME)
        yield self.shard.get_path("utt2spk")
        yield from list_script_dependencies(self.shard.get_path("feats.scp"), shell)
        yield from list_recognizer_dependencies(self.recognizer, self.shard, shell)

    @override
    def run(self, context: TaskContext) -> None:
        arguments: list[Path | str] = [self.shard.directory, self.output_directory, self.graph_directory]
        arguments += self.decoder_options
        lattices = quote_path(self.create_staged_directory(context) / "lat.gz", context.shell)
        run_command(f"{format_hook_command(self.hook, arguments, context.shell)} | gzip -n >{lattices}", context.shell)


class DecodeCollectionTask(Task, frozen=True, kw_only=True):
    """Lays out the shards' lattices as a decode directory, with the files by which discovery recognises it."""

    name = DECODE_TASK_NAME

    shards: tuple[Shard, ...]
    logged_command: str
    decode_options: tuple[str, ...]  # the lines of its mtd.conf
    scoring: SweepScoring | None

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (shard.get_path("lat.gz") for shard in self.shards)
        if self.scoring is not None:
            yield from self.scoring.list_inputs()

    @override
    def run(self, context: TaskContext) -> None:
        directory = context.staging_directory
        lattice_files = [directory / f"lat.{shard.number}.gz" for shard in self.shards]
        for shard, lattice_file in zip(self.shards, lattice_files, strict=True):
            shutil.copyfile(shard.get_path("lat.gz"), lattice_file)
        write_text(directory / "num_jobs", f"{len(self.shards)}\n")
        write_text(directory / "log/decode.1.log", f"# {self.logged_command}\n")
        write_lines(directory / DECODE_OPTIONS_NAME, self.decode_options)
        if self.scoring is not None:
            self.scoring.score_lattices(lattice_files, context)


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
    sweep = plan_sweep(evaluation_set, runner.shell)
    if sweep is None:
        return
    if not (sweep.data_directory / "text").is_file():
        logger.info("the copies of %s are not decoded: it has no transcripts", evaluation_set.name)
        return
    config = evaluation_set.config
    graph_directory = _find_graph(evaluation_set)
    decoder_options = _list_decoder_options(evaluation_set, sweep.recognizer)
    plan = sweep.create_inference_plan(config.floor)
    shards = prepare_shards(plan, config.shard_size, runner)
    variables = _format_hook_variables(sweep, runner.shell)
    runner.run(WriteFileTask(output_directory=plan.directory, file_name=_HOOK_VARIABLES_NAME, content=variables))
    tasks = [
        DecodeTask(
            output_directory=plan.directory,
            shard=shard,
            hook=get_plugin_path(config, "local/decode.sh"),
            recognizer=sweep.recognizer,
            graph_directory=graph_directory,
            decoder_options=decoder_options,
        )
        for shard in shards
    ]
    description = f"decoding {sweep.data_directory} with {graph_directory} and {' '.join(decoder_options)}"
    runner.run_jobs(tasks, plan.directory / "log/decode", description)
    collection_task = DecodeCollectionTask(
        output_directory=sweep.directory,
        shards=tuple(shards),
        logged_command=" ".join(["local/decode.sh", *sweep.recognizer.network_options, *decoder_options]),
        decode_options=_list_decode_options(evaluation_set, sweep, graph_directory),
        scoring=plan_sweep_scoring(evaluation_set, sweep, graph_directory),
    )
    runner.run(collection_task)


def create_sweep_request(request: SetRequest, evaluation_set: EvaluationSet) -> SetRequest | None:
    """Return the request that analyses the set's decoded copies, if it has any."""
    directory = get_sweep_directory(evaluation_set)
    if directory is None or not (directory / DECODE_OPTIONS_NAME).is_file():
        return None
    target = Target(directory=directory, model_directory=evaluation_set.model_directory, decode_directory=directory)
    return SetRequest(target, request.layers.remove_options((*_SET_OPTION_NAMES, *_TRANSCRIPT_OPTION_NAMES)))


def _find_graph(evaluation_set: EvaluationSet) -> Path:
    config = evaluation_set.config
    own_graph = evaluation_set.decoding.graph_directory if evaluation_set.decoding else config.graph
    directory = config.sweep_graph or own_graph or evaluation_set.model_directory / "graph"
    if not (directory / "HCLG.fst").is_file():
        raise InputError(f"{directory}/HCLG.fst is missing; name a graph for the copies with --sweep-graph")
    return directory


def _list_decoder_options(evaluation_set: EvaluationSet, recognizer: KaldiRecognizer) -> tuple[str, ...]:
    """Return Kaldi's usual options, overridden by the set's logged ones and then by --decode-options."""
    options = _DEFAULT_SEARCH_OPTIONS | {"acoustic-scale": "1.0" if recognizer.model.type == ModelType.CHAIN else "0.1"}
    if evaluation_set.decoding is not None:
        options |= evaluation_set.decoding.search_options
    arguments = [f"--{name}={value}" for name, value in options.items()]
    arguments += (evaluation_set.config.decode_options or "").split()
    return tuple(sorted({argument.partition("=")[0]: argument for argument in arguments}.values()))


def _list_decode_options(evaluation_set: EvaluationSet, sweep: Sweep, graph_directory: Path) -> tuple[str, ...]:
    root = evaluation_set.config.recipe
    options = _list_inherited_options(evaluation_set)
    options += [f"--graph={format_path(graph_directory, root)}"]
    if sweep.ivectors is not None:
        options.append(f"--ivectors={format_path(sweep.ivectors.directory, root)}")
    if evaluation_set.token_type == TokenType.CHARACTER:
        options.append("--unit=char")
    return tuple(options)


def _list_inherited_options(evaluation_set: EvaluationSet) -> list[str]:
    """Return the options of the set's own mtd.conf that also apply to its copies, such as --floor."""
    decoding = evaluation_set.decoding
    if decoding is None or not (decoding.directory / DECODE_OPTIONS_NAME).is_file():
        return []
    return [
        f"{format_option_name(name)}={value}"
        for name, values in read_decode_options(decoding.directory / DECODE_OPTIONS_NAME).items()
        if name not in (*_SET_OPTION_NAMES, *_TRANSCRIPT_OPTION_NAMES)
        for value in values
    ]


def _format_hook_variables(sweep: Sweep, shell: ShellContext) -> str:
    """Return the shell assignments that local/decode.sh and utils_mtd/model.sh read."""
    recognizer = sweep.recognizer
    variables = {
        "model": format_path(recognizer.model_file, shell.directory),
        "model_dir": format_path(recognizer.model_file.parent, shell.directory),
        "model_kind": recognizer.model.type,
        "model_options": " ".join(recognizer.network_options),
        "data": format_path(sweep.data_directory, shell.directory),
        "ivectors": format_path(sweep.ivectors.directory, shell.directory) if sweep.ivectors else "",
        "feature_command": recognizer.format_feature_command(shell),
        "score_command": recognizer.format_score_command(shell),
    }
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
