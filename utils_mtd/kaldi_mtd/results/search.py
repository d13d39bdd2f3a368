"""Finds the results that earlier runs left."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kaldi_mtd.discovery.targets import RESULTS_DIRECTORY_NAME
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.results.set_result import SetResult

_SKIPPED_DIRECTORY = re.compile(r"\..*|scoring(_kaldi)?|score_.*|split\d.*|egs.*|log|q|passes|shards|mtd_backup")
_MAX_DEPTH = 8


def find_results_directories(top: Path) -> list[Path]:
    """Return every scoring_mtd at or below `top`, each once, however many links lead to it."""
    directories = []
    visited = set()
    for directory, child_names, _ in os.walk(top, followlinks=True):
        path = Path(directory)
        real_path = path.resolve()
        is_results = path.name == RESULTS_DIRECTORY_NAME
        if is_results and real_path not in visited:
            directories.append(path)
        # A clone of the plugin inside a recipe may hold the results of the example.
        is_nested_plugin = path != top and "steps_mtd" in child_names
        if is_results or is_nested_plugin or real_path in visited or len(path.parts) - len(top.parts) >= _MAX_DEPTH:
            child_names.clear()
        child_names[:] = sorted(name for name in child_names if not _SKIPPED_DIRECTORY.fullmatch(name))
        visited.add(real_path)
    return directories


def find_set_results(*tops: Path) -> list[SetResult]:
    """Return the readable results below `tops`, in order of name. Unfinished ones, and older formats, are skipped."""
    result_by_real_path: dict[Path, SetResult] = {}
    for top in tops:
        for directory in find_results_directories(top):
            with suppress(InputError):
                result_by_real_path.setdefault(directory.resolve(), SetResult(directory))
    return sorted(result_by_real_path.values(), key=lambda result: result.name)
