"""Option precedence: defaults, then conf/mtd.conf, then <decode>/mtd.conf, then the command line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from kaldi_mtd.config.analysis import OPTIONS, RUN_OPTION_NAMES, AnalysisConfig, format_option_name
from kaldi_mtd.config.files import OptionTexts, read_decode_options
from kaldi_mtd.config.values import PathLocator
from kaldi_mtd.exceptions import InputError, add_error_context

DECODE_OPTIONS_NAME = "mtd.conf"

# Parsed values by field name. Any, because they are passed to AnalysisConfig as keywords of different types.
type OptionValues = Mapping[str, Any]


def parse_options(texts: OptionTexts, locator: PathLocator) -> OptionValues:
    """Parse and check each option. An empty value stands for the default."""
    defaults = AnalysisConfig()
    parsed = {}
    for name, occurrences in texts.items():
        if name not in OPTIONS:
            raise InputError(f"unknown option {format_option_name(name)}; see --help")
        option = OPTIONS[name]
        given = [text for text in (occurrences if option.is_repeatable else occurrences[-1:]) if text]
        try:
            elements = tuple(option.parser(text, locator) for text in given)
        except ValueError as error:
            raise InputError(f"{format_option_name(name)}: {error}") from None
        if not elements:
            parsed[name] = getattr(defaults, name)
        else:
            parsed[name] = elements if option.is_repeatable else elements[0]
    return parsed


@dataclass(frozen=True)
class ConfigLayers:
    """The options that apply to every set of a run. Environment variables are never options."""

    locator: PathLocator
    file_options: OptionValues  # conf/mtd.conf
    explicit_options: OptionValues  # the command line with its --config files, or analyze()'s keywords

    def resolve_config(self, decode_directory: Path | None = None) -> AnalysisConfig:
        """Return the configuration of the run or, with `decode_directory`, of that decode."""
        layers = (self.file_options, self._read_decode_layer(decode_directory), self.explicit_options)
        merged = {name: value for layer in layers for name, value in layer.items()}
        merged["metadata"] = tuple(dict.fromkeys(source for layer in layers for source in layer.get("metadata", ())))
        config = AnalysisConfig(**merged)
        if config.stage > config.stop_stage:
            raise InputError(f"--stage {config.stage} is after --stop-stage {config.stop_stage}")
        return config

    def remove_options(self, names: Iterable[str]) -> Self:
        removed = set(names)
        return replace(
            self,
            file_options={name: value for name, value in self.file_options.items() if name not in removed},
            explicit_options={name: value for name, value in self.explicit_options.items() if name not in removed},
        )

    def _read_decode_layer(self, decode_directory: Path | None) -> OptionValues:
        if decode_directory is None or not (decode_directory / DECODE_OPTIONS_NAME).is_file():
            return {}
        path = decode_directory / DECODE_OPTIONS_NAME
        texts = read_decode_options(path)
        with add_error_context(path):
            for name in sorted(RUN_OPTION_NAMES & texts.keys()):
                raise InputError(f"{format_option_name(name)} applies to a whole run; move it to conf/mtd.conf")
            # The command line's value wins, so an overridden path need not exist.
            effective = {
                name: text for name, text in texts.items() if name == "metadata" or name not in self.explicit_options
            }
            return parse_options(effective, self.locator)
