"""How wrong a speech recogniser is on untranscribed audio, and where and why it fails.

Public names are imported on first use, so that a tool in a pipe does not import pandas or SciPy. Editors and type
checkers read __init__.pyi instead.
"""

from importlib import import_module

_MODULE_BY_NAME = {
    "AnalysisConfig": "config.analysis",
    "AnalysisResult": "api.result",
    "Calibration": "prediction.calibration",
    "Curve": "mtd.curve",
    "ErrorCounts": "scoring.error_counts",
    "Finding": "trees.findings",
    "InputError": "exceptions",
    "Monitor": "streams.monitor",
    "ScoringResult": "api.scoring",
    "SetResult": "results.set_result",
    "StreamScorer": "streams.scorer",
    "Tree": "trees.tree",
    "analyze": "api.analysis",
    "calibrate": "prediction.fitting",
    "compare_decodes": "api.comparison",
    "curve_shape": "mtd.shape",
    "degradation": "mtd.curve",
    "degraded_stretches": "streams.monitor",
    "diagnose_table": "trees.analysis",
    "feature_measures": "measures.feature",
    "fit_tree": "trees.search",
    "load_calibration": "prediction.storage",
    "load_results": "api.result",
    "load_tree": "trees.tree",
    "mean_temporal_distance": "mtd.distance",
    "measure_features": "measures.feature",
    "measure_posteriors": "measures.posterior",
    "mu": "mtd.curve",
    "pool": "mtd.curve",
    "posterior_measures": "measures.posterior",
    "save_calibration": "prediction.storage",
    "score_transcripts": "api.scoring",
    "select_streams": "streams.selection",
}

__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_MODULE_BY_NAME[name]}")
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
