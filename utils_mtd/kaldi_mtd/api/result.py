"""The results of an analysis, as returned by `analyze` and `load_results`."""

import os
from dataclasses import dataclass
from pathlib import Path

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.report.terminal import format_results_html, format_results_table
from kaldi_mtd.results.search import find_set_results
from kaldi_mtd.results.set_result import SetResult


@dataclass(frozen=True, repr=False)
class AnalysisResult:
    """The results of every set of an analysis. It prints, and shows in a notebook, as the table that ends a run.

    Attributes:
        sets: The results of each set by its name, such as "exp/tdnn/decode_test".
        overview: The page of all sets, if this analysis wrote one.
        alarms: The names of the sets that triggered `--alarm`.
    """

    sets: dict[str, SetResult]
    overview: Path | None = None
    alarms: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return format_results_table(list(self.sets.values()))

    def _repr_html_(self) -> str:
        return format_results_html(list(self.sets.values()))


def load_results(directory: str | os.PathLike[str]) -> AnalysisResult:
    """Read the results that `analyze`, `mtd-analyze` or `run.sh` wrote. Tables are read on first use.

    Args:
        directory: A recipe, an --out-dir, a model directory, a decode directory or a scoring_mtd directory.

    Raises:
        InputError: If `directory` contains no results, or results of two sets with the same name.
    """
    sets: dict[str, SetResult] = {}
    for result in find_set_results(Path(directory)):
        first_result = sets.setdefault(result.name, result)
        if first_result is not result:
            raise InputError(
                f"{directory}: both {first_result.directory} and {result.directory} have results for {result.name}; "
                "pass a directory that contains only one of them"
            )
    if not sets:
        raise InputError(f"{directory}: no results found; pass the recipe or the --out-dir of a finished analysis")
    return AnalysisResult(sets)
