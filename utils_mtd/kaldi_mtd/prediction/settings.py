"""Compares the `settings_<source>` cells, which record how measures were computed. It does not import pandas."""

from collections.abc import Iterable

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.protocol import MeasureSource


def describe_sources(sources: Iterable[MeasureSource]) -> str:
    """Return the value of the `evidence` column for `sources`, such as "posteriors and lattices"."""
    return " and ".join(source.name.lower() for source in sources)


def parse_settings(text: str) -> dict[str, str]:
    """Parse `name=value;name=value`."""
    settings = {}
    for assignment in text.split(";"):
        name, _, value = assignment.partition("=")
        settings[name] = value
    return settings


def require_matching_settings(source: MeasureSource, expected_text: str, actual_text: str) -> None:
    """Raise InputError if a setting differs. One that only one side records is ignored, unless it is `version`."""
    if actual_text == expected_text:
        return
    actual = parse_settings(actual_text)
    for name, expected_value in parse_settings(expected_text).items():
        if name not in actual and name != "version":
            continue
        if actual.get(name) != expected_value:
            raise InputError(
                f"these {describe_sources([source])} were measured with {name}={actual.get(name)}, but the "
                f"calibration's with {name}={expected_value}; measure with the same settings, or calibrate again"
            )
