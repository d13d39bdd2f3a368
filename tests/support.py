"""Helper functions for tests and benchmarks."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import kaldiio
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
MU_LAGS = slice(19, 80)  # of a curve with lags of 10 ms: 200 to 800 ms
OUTPUT_DIRECTORY_NAMES = frozenset({"mtd", "scoring_mtd"})


class ErrorTotals(NamedTuple):
    errors: int
    reference_length: int
    insertions: int
    deletions: int
    substitutions: int


def make_posteriors(frames, classes=40, seed=0, sharpness=6.0):
    """Return a `frames` by `classes` matrix of posteriors whose top class changes about every eight frames."""
    random = np.random.default_rng(seed)
    segment_labels = random.integers(classes, size=frames)
    segment_lengths = random.integers(3, 14, size=frames)
    labels = np.repeat(segment_labels, segment_lengths)[:frames]
    logits = random.normal(size=(frames, classes)) + sharpness * np.eye(classes)[labels]
    weights = np.exp(logits)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def compute_reference_curve(frames, distance, max_lag=80, floor=1e-3):
    """Return M(dt) by the paper's definition, in float64."""
    values = np.asarray(frames, np.float64)
    lags = range(1, min(max_lag, len(values) - 1) + 1)
    if distance == "euclidean":
        return np.array([np.linalg.norm(values[lag:] - values[:-lag], axis=1).mean() for lag in lags])
    floored = np.maximum(values, floor)
    logs = np.log(floored)
    return np.array([((floored[lag:] - floored[:-lag]) * (logs[lag:] - logs[:-lag])).sum(1).mean() for lag in lags])


def compute_reference_mu(posteriors):
    """Return mu by the paper's definition, for at least 81 frames that are 10 ms apart."""
    return compute_reference_curve(posteriors, "symmetric-kl")[MU_LAGS].sum()


def write_ark(path, table, **options):
    """Write an archive with kaldiio, which is independent of this package's writer, and return its rspecifier."""
    kaldiio.save_ark(str(path), table, **options)
    return f"ark:{path}"


def read_rows(path):
    """Return a TSV file as a frame indexed by utterance."""
    return pd.read_csv(path, sep="\t", dtype={"utt": str}, keep_default_na=False, na_values=[""]).set_index("utt")


def read_numbers(path):
    """Return a Kaldi text table that has one number per key."""
    rows = (line.split() for line in path.read_text().splitlines())
    return {fields[0]: float(fields[1]) for fields in rows}


def take_snapshot(recipe):
    """Return the content and modification time of each file of a recipe, except the outputs of run.sh."""
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in recipe.rglob("*")
        if path.is_file() and OUTPUT_DIRECTORY_NAMES.isdisjoint(path.relative_to(recipe).parts)
    }


def parse_error_totals(text):
    """Return the counts of the first line in compute-wer's format."""
    match = re.search(r"\[ (\d+) / (\d+), (\d+) ins, (\d+) del, (\d+) sub \]", text)
    return ErrorTotals(*map(int, match.groups()))


def get_summary_line(results_directory, label):
    """Return the line of a scoring_mtd's summary that starts with %<label>."""
    lines = (results_directory / "summary").read_text().splitlines()
    return next(line for line in lines if line.startswith(f"%{label} "))


def require_dependency(is_present, description):
    """Skip the test if a dependency is missing, or fail it in CI."""
    if is_present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"needs {description}")
    pytest.skip(f"needs {description}")


def get_environment_without_kaldi():
    """Return the environment with Kaldi's binaries removed from the PATH."""
    directories = [entry for entry in os.environ["PATH"].split(os.pathsep) if not Path(entry, "copy-feats").exists()]
    return os.environ | {"PATH": os.pathsep.join(directories)}
