"""analyze(): run.sh as a function."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from kaldi_mtd.api.result import AnalysisResult
from kaldi_mtd.config.analysis import OPTIONS
from kaldi_mtd.config.recipe import load_config_layers
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import shorten_paths
from kaldi_mtd.pipeline.analysis import run_analysis

type StrPath = str | os.PathLike[str]


class AnalysisOptions(TypedDict, total=False):
    """The keywords of analyze(), for editors. AnalysisConfig declares what they mean; a test keeps the two equal."""

    config: StrPath | None
    stage: int | None
    stop_stage: int | None
    recipe: StrPath | None
    plugin_dir: StrPath | None
    out_dir: StrPath | None
    cmd: str | None
    nj: int | None
    shard_size: int | None
    decode_dir: StrPath | Sequence[StrPath] | None
    model_dir: StrPath | None
    data: StrPath | None
    lang: StrPath | None
    graph: StrPath | None
    ivectors: StrPath | None
    extractor: StrPath | None
    train_data: StrPath | None
    train_utts: int | None
    noises: StrPath | Sequence[StrPath] | None
    snrs: str | float | Sequence[float] | None
    seed: int | None
    sweep_graph: StrPath | None
    decode_options: str | None
    posteriors: StrPath | None
    train_posteriors: StrPath | None
    input: Literal["auto", "posteriors", "log-posteriors", "logits"] | None
    frame_shift: float | None
    silence_columns: str | int | Sequence[int] | None
    floor: float | None
    ref: StrPath | None
    hyp: StrPath | None
    ref_phones: StrPath | None
    hyp_phones: StrPath | None
    lexicon: StrPath | None
    unit: Literal["word", "char"] | None
    ignore: str | Sequence[str] | None
    metadata: StrPath | Sequence[StrPath] | None
    condition_by: str | Sequence[str] | None
    phone_classes: StrPath | None
    tree_criterion: Literal["mml", "mdl"] | None
    calibration: StrPath | None
    alarm: float | None


def analyze(**options: Unpack[AnalysisOptions]) -> AnalysisResult:
    """Run the pipeline of run.sh, and return each set's results.

    The keywords are run.sh's options with underscores, such as `recipe=`, `decode_dir=` and `stop_stage=`. An option
    that takes several values also takes a list, and None leaves an option unset. A relative path starts at the
    recipe or, if it is not there, at the current directory. Progress is logged to the logger "kaldi_mtd".

    Raises:
        InputError: An option or an input is invalid. If one set fails, the others are finished first.
    """
    texts = {name: _format_option(name, value) for name, value in options.items() if value is not None}
    config_files = [Path(name) for name in texts.pop("config", [])]
    layers = load_config_layers(texts, config_files, Path.cwd())
    outcome = run_analysis(layers)
    if outcome.errors:
        message = "; ".join(f"{name}: {error}" for name, error in outcome.errors.items())
        raise InputError(shorten_paths(message, layers.locator.recipe_root))
    return AnalysisResult({result.name: result for result in outcome.results}, outcome.overview, tuple(outcome.alarms))


def _format_option(name: str, value: object) -> list[str]:
    """Return a keyword's value as a command line would give it."""
    if name not in AnalysisOptions.__annotations__:
        raise TypeError(f"analyze() got an unexpected keyword argument {name!r}")
    elements = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    texts = [os.fspath(element) if isinstance(element, os.PathLike) else str(element) for element in elements]
    return texts if name in OPTIONS and OPTIONS[name].is_repeatable else [",".join(texts)]
