"""Run one stage on the given sets, from the recipe's root. The scripts in steps_mtd/ call this.

Each set keeps the options of its last run, and any option of run.sh overrides them. Earlier stages run first if they
are out of date.

example:
  mtd/steps_mtd/correlate.sh --metadata accents.csv exp/tri1/decode_test
"""

import argparse
from dataclasses import replace
from pathlib import Path

from kaldi_mtd.cli.analysis_options import (
    add_analysis_options,
    load_layers,
    parse_script_arguments,
    report_exit_status,
    use_relative_paths,
)
from kaldi_mtd.cli.common import ToolParser, define_tool, parse_boolean
from kaldi_mtd.config.layers import ConfigLayers
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.pipeline.analysis import Analysis
from kaldi_mtd.pipeline.requests import SetRequest, find_step_requests
from kaldi_mtd.results.set_result import SetResult, find_results_directory
from kaldi_mtd.results.stages import Stage


@define_tool("mtd-step")
def main(parser: ToolParser) -> int:
    add_analysis_options(parser, is_visible=False)
    parser.add_argument("--align", type=parse_boolean, default=False, metavar="true|false", help="for stage 3")
    parser.add_argument("--criterion", dest="tree_criterion", action="append", metavar="mml|mdl", help="for stage 6")
    parser.add_argument("--others", action="append", default=[], metavar="DIR", help="for stage 8")
    parser.add_argument("step_stage", metavar="stage")
    parser.add_argument("directories", nargs="+", metavar="decode-dir", help="or its scoring_mtd")
    arguments = parse_script_arguments(parser)
    layers = load_step_layers(arguments, arguments.step_stage, arguments.step_stage)
    with use_relative_paths(layers.locator.recipe_root):
        analysis = Analysis(layers)
        requests = load_step_requests(analysis, arguments.directories)
        other_names = [name for text in arguments.others for name in text.splitlines()]
        baselines = [SetResult(find_results_directory(_locate_directory(layers, name))) for name in other_names]
        with analysis.open_sets(requests):
            outcome = analysis.run_stages(aligns=arguments.align, baselines=baselines)
    return report_exit_status(outcome, analysis.config.alarm)


def load_step_layers(arguments: argparse.Namespace, stage: object, stop_stage: object) -> ConfigLayers:
    """Return a step's options. Its recipe is the current directory, unless --recipe names another."""
    overrides = {"stage": [str(stage)], "stop_stage": [str(stop_stage)], "recipe": arguments.recipe or ["."]}
    return load_layers(arguments, overrides)


def load_step_requests(analysis: Analysis, directory_names: list[str]) -> list[SetRequest]:
    """Return the sets in the directories, each once, with their saved options."""
    layers = analysis.layers
    request_by_real_path: dict[Path, SetRequest] = {}
    for name in directory_names:
        for request in find_step_requests(analysis.recipe, layers, _locate_directory(layers, name)):
            request_by_real_path.setdefault(request.target.directory.resolve(), request)
    requests = list(request_by_real_path.values())
    if analysis.config.stage in (Stage.AUGMENT, Stage.DECODE_AUGMENTED):
        if not all(request.resolve_config().noises for request in requests):
            raise InputError("name the noises with --noises")
        return requests
    return [replace(request, includes_sweep=False) for request in requests]


def _locate_directory(layers: ConfigLayers, name: str) -> Path:
    try:
        return layers.locator.locate_path(name)
    except ValueError as error:
        raise InputError(str(error)) from None
