"""Select among decodes of the same utterances, from the recipe's root. steps_mtd/select_streams.sh calls this.

Each decode is first brought up to date through stage 4. It keeps the options of its last run, and any option of
run.sh overrides them.

example:
  mtd/steps_mtd/select_streams.sh --fuse 3 exp/tdnn/decode_test_ch{1,2,3,4} exp/tdnn/fused_test
"""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path

from kaldi_mtd.cli.analysis_options import (
    add_analysis_options,
    parse_script_arguments,
    report_exit_status,
    use_relative_paths,
)
from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.cli.step import load_step_layers, load_step_requests
from kaldi_mtd.config.analysis import OPTIONS, format_option_name
from kaldi_mtd.config.files import OptionTexts, read_shell_options
from kaldi_mtd.config.values import parse_output_path
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import read_text
from kaldi_mtd.pipeline.analysis import Analysis
from kaldi_mtd.pipeline.requests import SetRequest
from kaldi_mtd.pipeline.stream_selection import SelectionOptions, StreamSelection, validate_output_directory
from kaldi_mtd.results.stages import Stage

_STEP_OPTION_NAMES = ("fuse", "window", "select_options")


@define_tool("select_streams.sh")
def main(parser: ToolParser) -> int:
    add_analysis_options(parser, is_visible=False)
    parser.add_argument("--fuse", action="append", metavar="N", help="decode the mean of the best N streams")
    parser.add_argument("--window", action="append", metavar="S", help="select every S seconds, and decode the result")
    parser.add_argument("--select-options", action="append", metavar="OPTIONS", help="for mtd-select")
    parser.add_argument("directories", nargs="+", metavar="decode-dir", help="or its scoring_mtd")
    parser.add_argument("output_directory", metavar="out-dir")
    arguments = parse_script_arguments(parser)
    if len(arguments.directories) < 2:
        parser.error("expected two or more decode directories, followed by the output directory")

    _merge_config_files(arguments)
    options = _pop_selection_options(arguments)
    layers = load_step_layers(arguments, Stage.MEASURE, Stage.COUNT_ERRORS)
    output_directory = parse_output_path(arguments.output_directory, layers.locator)
    with use_relative_paths(layers.locator.recipe_root):
        analysis = Analysis(layers)
        validate_output_directory(output_directory, analysis.runner.cache)
        requests = [_load_stream_request(analysis, name) for name in arguments.directories]
        directories = [request.target.directory.resolve() for request in requests]
        unique_requests = dict(zip(directories, requests, strict=True))  # a decode may be listed twice
        with analysis.open_sets(list(unique_requests.values())):
            set_runners = dict(zip(unique_requests, analysis.sets, strict=True))
            selection = StreamSelection([set_runners[directory].evaluation_set for directory in directories], options)
            outcome = analysis.run_stages()
            if not outcome.errors:
                summary_file = selection.run(output_directory, analysis.config.shard_size, analysis.runner)
                print(read_text(summary_file), end="")
    return report_exit_status(outcome, alarm=None)


def _merge_config_files(arguments: argparse.Namespace) -> None:
    """Move the settings of the --config files, which may include this step's own options, into `arguments`."""
    texts: OptionTexts = {}
    for path in map(Path, arguments.config or ()):
        if not path.is_file():
            raise InputError(f"--config: there is no file {path}")
        texts |= read_shell_options(path, [*OPTIONS, *_STEP_OPTION_NAMES])
    arguments.config = None
    for name, values in texts.items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, values)


def _pop_selection_options(arguments: argparse.Namespace) -> SelectionOptions:
    """Remove them from `arguments`: --decode-options are for the fused streams here, not for the sets' copies."""

    def pop_option[T](name: str, parse: Callable[[str], T], expected: str) -> T | None:
        values = getattr(arguments, name)
        setattr(arguments, name, None)
        if not values or not values[-1]:
            return None
        try:
            return parse(values[-1])
        except ValueError:
            raise InputError(f"{format_option_name(name)} must be {expected}, got {values[-1]!r}") from None

    fuse_count = pop_option("fuse", int, "an integer")
    return SelectionOptions(
        fuse_count=1 if fuse_count is None else fuse_count,
        window=pop_option("window", float, "a number of seconds"),
        select_options=tuple(pop_option("select_options", shlex.split, "shell words") or ()),
        decode_options=tuple(pop_option("decode_options", shlex.split, "shell words") or ()),
    )


def _load_stream_request(analysis: Analysis, directory_name: str) -> SetRequest:
    requests = load_step_requests(analysis, [directory_name])
    if len(requests) != 1:
        raise InputError(f"{directory_name}: a stream must be one decode, but it holds {len(requests)} sets")
    return requests[0]
