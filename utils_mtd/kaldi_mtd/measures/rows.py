"""The columns that several measures share: duration, curve summaries, per-dimension details and settings."""

from collections.abc import Mapping
from functools import cache

from kaldi_mtd.arrays import Array
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.measures.protocol import ColumnRole, ColumnTransform, MeasureColumn, MeasureSource
from kaldi_mtd.mtd.curve import Curve, mu
from kaldi_mtd.mtd.shape import RISE_LAGS_MS, compute_rise_ratios

# Increment it when a measure changes its meaning: older calibrations then refuse the new values.
MEASURE_VERSION = 1
MAX_DETAIL_COLUMNS = 100  # a wider input gets no measure per class or feature dimension

DURATION_COLUMN = MeasureColumn("duration", None, ColumnRole.CAUSE, ColumnTransform.LOG)


@cache
def declare_curve_columns(source: MeasureSource) -> tuple[MeasureColumn, ...]:
    """Return the columns of `build_curve_cells`."""
    names = [f"mu_{source}"]
    names += [f"rise_{lag_ms}ms_{source}" for lag_ms in RISE_LAGS_MS]
    return tuple(MeasureColumn(name, source) for name in names)


def declare_detail_columns(source: MeasureSource) -> tuple[MeasureColumn, ...]:
    """Return the columns of `build_detail_cells`."""
    return tuple(MeasureColumn(name, source) for name in _list_detail_names(source))


def declare_settings_column(source: MeasureSource) -> MeasureColumn:
    """Return the column that holds the text of `format_settings`."""
    return MeasureColumn(f"settings_{source}", source)


def build_curve_cells(curve: Curve, source: MeasureSource) -> MeasureRow:
    """Return mu, and M at four short lags as a fraction of the plateau."""
    mu_value = mu(curve)
    values = [mu_value, *compute_rise_ratios(curve, mu_value)]
    return {column.name: value for column, value in zip(declare_curve_columns(source), values, strict=True)}


def build_detail_cells(values: Array, source: MeasureSource) -> MeasureRow:
    """Return a cell per class or feature dimension, or no cells if there are over MAX_DETAIL_COLUMNS."""
    if len(values) > MAX_DETAIL_COLUMNS:
        return {}
    return dict(zip(_list_detail_names(source), values.tolist(), strict=False))


def format_settings(settings: Mapping[str, object]) -> str:
    """Return the text of a `settings_<source>` cell: `version=1;name=value;...`."""
    versioned_settings = {"version": MEASURE_VERSION, **settings}
    return ";".join([f"{name}={value}" for name, value in versioned_settings.items()])


@cache
def _list_detail_names(source: MeasureSource) -> tuple[str, ...]:
    return tuple(f"column{index}_{source}" for index in range(MAX_DETAIL_COLUMNS))
