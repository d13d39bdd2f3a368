"""Outputs of release 0.1.0. No task has a record of them, so they would otherwise stay and pass for current."""

from pathlib import Path

from kaldi_mtd.pipeline.cache import TaskCache

_MARKER_NAME = "stamps"  # moved last, so that an interrupted move is resumed
_TREE_VIEWS = ("phones", "words", "without_mu", "kinds", "confusion")
_RESULT_NAMES = (
    *("setup.sh", "stages", "summary", "FAILED", "left_out", "feats", "post", "measures.tsv", "errors"),
    *("per_utt.tsv", "correlation.txt", "correlation.json", "prediction.json", "best.list", "worst.list"),
    *(f"predictions{suffix}.tsv" for suffix in ("", "_wer", "_cer", "_per", "_loop_per")),
    *(f"tree_{view}.{suffix}" for view in _TREE_VIEWS for suffix in ("txt", "json", "dot")),
    *(f"compare_{view}.{suffix}" for view in ("phones", "words") for suffix in ("txt", "json", "dot")),
    *("report.html", "plots", "per_utt.csv"),
)
_SWEEP_PATTERNS = ("mtd.conf", "num_jobs", "lat.*.gz", "wer_*", "scoring_kaldi", "data", "ivectors", "pass", "log")


def back_up_old_results(results_directory: Path, cache: TaskCache) -> None:
    _back_up_outputs(results_directory, _RESULT_NAMES, cache)


def back_up_old_sweep(sweep_directory: Path, cache: TaskCache) -> None:
    _back_up_outputs(sweep_directory, _SWEEP_PATTERNS, cache)


def _back_up_outputs(directory: Path, patterns: tuple[str, ...], cache: TaskCache) -> None:
    if (directory / _MARKER_NAME).is_dir():
        names = [path.name for pattern in (*patterns, _MARKER_NAME) for path in directory.glob(pattern)]
        cache.back_up_paths(directory, names, "outputs of an earlier release")
