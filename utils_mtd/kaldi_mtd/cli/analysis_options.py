"""The command line of mtd-analyze and of the steps, generated from AnalysisConfig, and what they print at the end."""

import argparse
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kaldi_mtd.cli.common import ALARM_STATUS, FAILURE_STATUS, ToolParser
from kaldi_mtd.config.analysis import OPTIONS, AnalysisConfig, OptionGroup, format_option_name
from kaldi_mtd.config.files import OptionTexts
from kaldi_mtd.config.layers import ConfigLayers
from kaldi_mtd.config.recipe import load_config_layers
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import shorten_paths
from kaldi_mtd.pipeline.analysis import RunOutcome

logger = logging.getLogger(__name__)


def add_analysis_options(parser: ToolParser, *, is_visible: bool = True) -> None:
    """Add an option for each field of AnalysisConfig. Without `is_visible`, --help does not list them."""
    defaults = AnalysisConfig()
    groups = {group: parser.add_argument_group(group) if is_visible else parser for group in OptionGroup}
    for name, option in OPTIONS.items():
        default = getattr(defaults, name)
        default_text = " ".join(f"{value:g}" for value in default) if isinstance(default, tuple) else default
        help_text = option.help if default in (None, ()) else f"{option.help} (default: {default_text})"
        groups[option.group].add_argument(
            format_option_name(name),
            action="append",
            metavar=option.metavar,
            help=help_text if is_visible else argparse.SUPPRESS,
        )
    parser.config_option.help = "read name=value settings from FILE, as in conf/mtd.conf"


def parse_script_arguments(parser: ToolParser) -> argparse.Namespace:
    """Parse as Kaldi's scripts do: every option takes the next word as its value, even one that starts with "-"."""
    arguments, unknown = parser.parse_known_intermixed_args(list(_join_option_values(parser.argv, parser)))
    if unknown and unknown[0].startswith("-"):
        parser.error(f"unknown option {unknown[0].partition('=')[0]}")
    if unknown:
        parser.error(f"unexpected argument '{unknown[0]}'")
    return arguments


def load_layers(arguments: argparse.Namespace, overrides: OptionTexts | None = None) -> ConfigLayers:
    texts = {name: getattr(arguments, name) for name in OPTIONS if getattr(arguments, name) is not None}
    return load_config_layers(texts | (overrides or {}), [Path(name) for name in arguments.config or ()], Path.cwd())


@contextmanager
def use_relative_paths(recipe_root: Path) -> Iterator[None]:
    """Show the paths in log messages and errors relative to the recipe."""

    def shorten_record(record: logging.LogRecord) -> bool:
        record.msg = shorten_paths(record.getMessage(), recipe_root)
        record.args = None
        return True

    handlers = list(logging.getLogger("kaldi_mtd").handlers)
    for handler in handlers:
        handler.addFilter(shorten_record)
    try:
        yield
    except InputError as error:
        raise InputError(shorten_paths(str(error), recipe_root)) from error
    finally:
        for handler in handlers:
            handler.removeFilter(shorten_record)


def report_exit_status(outcome: RunOutcome, alarm: float | None) -> int:
    """Log the sets that raised the alarm or failed, and return the exit status."""
    for name in outcome.alarms:
        logger.info("alarm: %s is not predicted to be within %.1f%%", name, 100 * (alarm or 0))
    if outcome.errors:
        logger.error("these sets failed, for the reasons above: %s", " ".join(outcome.errors))
        return FAILURE_STATUS
    return ALARM_STATUS if outcome.alarms else 0


def _join_option_values(argv: Sequence[str], parser: ToolParser) -> Iterator[str]:
    words = iter(argv)
    for word in words:
        if not word.startswith("--") or word == "--help":
            yield word
            continue
        name, separator, attached_value = word.partition("=")
        value = attached_value if separator else next(words, None)
        if value is None:
            parser.error(f"{name} needs a value")
        yield f"{name.replace('_', '-')}={value}"
