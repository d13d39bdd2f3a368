"""The table and the curve shapes of the paper's experiment, from the results of a set's noisy copies."""

import math

import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.columns import HEADLINE_MEASURES
from kaldi_mtd.measures.curves import read_curves
from kaldi_mtd.mtd.curve import pool
from kaldi_mtd.mtd.shape import curve_shape
from kaldi_mtd.results.set_result import SetResult

_DURATION_RANGES = {"<2 s": (0, 2), "2-3 s": (2, 3), "3-4 s": (3, 4), ">4 s": (4, math.inf)}  # the paper's groups
_LABEL_WIDTH = 22
_COLUMN_WIDTH = 8


def format_paper_results(result: SetResult) -> str:
    """Return each headline measure's correlation with the phone error rate, and the shapes of the clean curves."""
    utterances = result.utterances
    if "mu_plp" not in utterances or "noise" not in utterances:
        raise InputError(f"{result.directory}: not the results of noisy copies; name a decode_*_sweep directory")
    scored = utterances.dropna(subset="per")
    if scored.empty:
        raise InputError(f"{result.directory}: no utterance has a phone error rate; see the notes in its summary")
    return "\n".join([*_format_correlation_table(scored), *_format_curve_shapes(result, scored)])


def _group_utterances(utterances: pd.DataFrame, columns: list[str]) -> dict[str, pd.DataFrame]:
    """Return `columns` for each heading of the table. "within" has each condition's mean subtracted."""
    values = utterances[columns]
    condition_means = values.groupby(utterances["condition"]).transform("mean")
    groups = {"all": values, "within": values - condition_means}
    for heading, (minimum, maximum) in _DURATION_RANGES.items():
        groups[heading] = values[utterances["duration"].between(minimum, maximum, inclusive="left")]
    return groups


def _format_correlation_table(utterances: pd.DataFrame) -> list[str]:
    measures = [name for name in HEADLINE_MEASURES if name in utterances and utterances[name].notna().any()]
    groups = _group_utterances(utterances, [*measures, "per"])
    lines = [
        f"Size of Pearson r with PER: {len(utterances)} utterances, {utterances['condition'].nunique()} conditions",
        _format_row("", list(groups)),
        _format_row("utterances", [str(len(group)) for group in groups.values()]),
    ]
    for measure in measures:
        correlations = [group[[measure, "per"]].corr().to_numpy()[0, 1] for group in groups.values()]
        lines.append(_format_row(measure, ["-" if math.isnan(r) else f"{abs(r):.3f}" for r in correlations]))
    return lines


def _format_row(label: str, cells: list[str]) -> str:
    return label.ljust(_LABEL_WIDTH) + "".join(cell.rjust(_COLUMN_WIDTH) for cell in cells)


def _format_curve_shapes(result: SetResult, utterances: pd.DataFrame) -> list[str]:
    clean_ids = set(utterances.loc[utterances["noise"] == "clean", "utt"])
    scripts = {
        "PLP": result.resolve_path(result.description.data_directory) / "mtd_plp.scp",
        "posterior": result.directory / "post/mtd.scp",
    }
    recipe_context = ShellContext(result.resolve_path("."))  # the scp entries are relative to the recipe
    lines = []
    for label, script in scripts.items():
        curves = read_curves(f"scp:{script}", context=recipe_context)
        pooled_curve = pool(curve for key, curve in curves if key in clean_ids)
        lines.append(f"clean {label} curve: {curve_shape(pooled_curve)}")
    return lines
