"""One function per type of figure. Figure numbers are those of Hermansky and others (2013)."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from kaldi_mtd.arrays import Array
from kaldi_mtd.mtd.curve import Curve, pool
from kaldi_mtd.report.dataset import PREDICTION_COLUMNS
from kaldi_mtd.report.figure import (
    FIGURE_WIDTH_INCHES,
    PALETTE,
    FigureLabels,
    SeriesStyle,
    assign_condition_styles,
    assign_series_styles,
    open_figure,
)
from kaldi_mtd.report.fonts import shorten_label
from kaldi_mtd.statistics.correlation import DURATION_GROUPS
from kaldi_mtd.statistics.records import Coefficient

MAX_POINTS = 1000
_MIN_POINTS_PER_CONDITION = 20

_TRAINING_STYLE = SeriesStyle(color="black", linestyle="--")
_THIN_LINE_WIDTH = 0.8
_MILLISECONDS_PER_SECOND = 1000
_BARS_PER_CURVE = 3

_ELLIPSE_RELATIVE_DENSITY = 0.2  # of a Gaussian's peak; this contour encloses 80% of the distribution
_ELLIPSE_VERTEX_COUNT = 49
_MIN_ELLIPSE_POINTS = 3

_RATE_AXIS_MINIMUM = -3  # percent; below 0, so that points at 0 are not clipped
_MIN_RATE_AXIS_SPAN = 10.0
_RATE_AXIS_QUANTILE = 0.99
_RATE_AXIS_HEADROOM = 1.12

_MEASURES_RISING_WITH_ERRORS = ("mu_sd",)
_BAR_GROUP_SPAN = 0.8
_BAR_GROUP_FILL = 0.72
_CORRELATION_AXIS_MAXIMUM = 1.02

_MATRIX_AXES_BOUNDS = (0.14, 0.14, 0.78, 0.79)
_MATRIX_LABEL_EMS = 3
_MATRIX_SIDE_POINTS = 250
_MAX_MATRIX_FONT_SIZE = 9
_MATRIX_LABEL_OFFSET = 0.8  # in cells, from the centre of the outermost cell

_HISTOGRAM_BIN_COUNT = 30


def plot_curves(
    stem: Path,
    title: str,
    curves_by_condition: Mapping[str, Sequence[Curve]],
    *,
    training_curve: Curve | None,
    divisor: float,
) -> None:
    """Fig. 2: each condition's pooled curve with its standard deviation, all divided by `divisor`."""
    legend = dict(assign_condition_styles(list(curves_by_condition)))
    if training_curve is not None:
        legend["training"] = _TRAINING_STYLE
    labels = FigureLabels(title, "Time between frames, Δt (ms)", "M(Δt), normalised at 200 ms")
    with open_figure(stem, labels, legend) as axes:
        for condition_index, (condition, curves) in enumerate(curves_by_condition.items()):
            pooled_curve = pool(curves)
            lags = _MILLISECONDS_PER_SECOND * pooled_curve.lags
            values = pooled_curve.values / divisor
            bar_indices = _select_bar_indices(len(lags), condition_index, len(curves_by_condition))
            deviations = np.array([_compute_deviation(curves, index) for index in bar_indices]) / divisor
            lower_bounds = values[bar_indices] - deviations
            upper_bounds = values[bar_indices] + deviations
            style = legend[condition]
            axes.plot(lags, values, markevery=bar_indices, **style)
            axes.vlines(lags[bar_indices], lower_bounds, upper_bounds, style["color"], linewidth=_THIN_LINE_WIDTH)
        if training_curve is not None:
            training_lags = _MILLISECONDS_PER_SECOND * training_curve.lags
            axes.plot(training_lags, training_curve.values / divisor, **_TRAINING_STYLE)
        axes.set(xlim=(0, None), ylim=(0, None))


def _select_bar_indices(lag_count: int, curve_index: int, curve_count: int) -> list[int]:
    """Return the lags that get a bar. They are staggered between curves, since a dozen bands would hide each other."""
    step = max(1, lag_count // _BARS_PER_CURVE)
    first_index = step * (2 * curve_index + 1) // (2 * curve_count)
    return list(range(first_index, lag_count, step))


def _compute_deviation(curves: Sequence[Curve], lag_index: int) -> float:
    return float(np.std([curve.values[lag_index] for curve in curves if lag_index < len(curve.values)]))


def plot_ellipses(stem: Path, labels: FigureLabels, points: pd.DataFrame, conditions: Sequence[str]) -> None:
    """Figs. 3 to 5: the utterances of each of `conditions`, with their mean and the contour of a fitted Gaussian.

    `points` has the columns x, y (an error rate in percent) and condition.
    """
    styles = assign_condition_styles(conditions)
    with open_figure(stem, labels, styles if len(styles) > 1 else {}) as axes:
        for condition, condition_points in _split_points(points, conditions).items():
            style = styles[condition]
            _draw_point_sample(axes, condition_points, style, points["condition"].nunique())
            if len(condition_points) >= _MIN_ELLIPSE_POINTS:
                axes.plot(*_compute_ellipse(condition_points), color=style["color"], linewidth=0.9)
            mean_x, mean_y = condition_points.mean()
            _draw_condition_marker(axes, (mean_x, mean_y), style, zorder=3)
        axes.set_ylim(_RATE_AXIS_MINIMUM, _compute_rate_axis_maximum(points["y"]))


def _compute_ellipse(points: pd.DataFrame) -> Array:
    """Return the contour's vertices, with shape (2, vertices)."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTEX_COUNT)
    radius = math.sqrt(-2 * math.log(_ELLIPSE_RELATIVE_DENSITY))
    circle = radius * np.array([np.cos(angles), np.sin(angles)])
    variances, directions = np.linalg.eigh(points.cov().to_numpy())
    semi_axes = directions * np.sqrt(variances.clip(0))
    centre = points.mean().to_numpy()
    return np.asarray(centre[:, np.newaxis] + semi_axes @ circle)


def plot_predictions(stem: Path, rate_label: str, points: pd.DataFrame, pools: pd.DataFrame) -> None:
    """Predicted against measured error, for utterances and for their conditions.

    `points` has the columns x and y, in percent, and condition. `pools` has a row for each condition to draw.
    """
    conditions = list(pools.index)
    styles = assign_condition_styles(conditions)
    labels = FigureLabels(
        "Predicted against measured error", f"Measured {rate_label} (%)", f"Predicted {rate_label} (%)"
    )
    with open_figure(stem, labels, styles if len(styles) > 1 else {}) as axes:
        for condition, condition_points in _split_points(points, conditions).items():
            _draw_point_sample(axes, condition_points, styles[condition], points["condition"].nunique())
        percentages = 100 * pools[list(PREDICTION_COLUMNS)]
        for condition, predicted, low, high, actual in percentages.itertuples(name=None):
            axes.vlines(actual, low, high, styles[condition]["color"], zorder=3)
            _draw_condition_marker(axes, (actual, predicted), styles[condition], zorder=4)
        maximum = max(_compute_rate_axis_maximum(points["x"]), _compute_rate_axis_maximum(points["y"]))
        axes.plot([0, maximum], [0, maximum], color="black", linestyle=":", linewidth=_THIN_LINE_WIDTH)
        axes.set(xlim=(_RATE_AXIS_MINIMUM, maximum), ylim=(_RATE_AXIS_MINIMUM, maximum))


def _split_points(points: pd.DataFrame, conditions: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return the complete (x, y) rows of each condition that has any."""
    points_by_condition = {}
    for condition in conditions:
        condition_points = points.loc[points["condition"] == condition, ["x", "y"]].dropna()
        if not condition_points.empty:
            points_by_condition[condition] = condition_points
    return points_by_condition


def _draw_point_sample(axes: Axes, points: pd.DataFrame, style: SeriesStyle, condition_count: int) -> None:
    max_count = max(_MIN_POINTS_PER_CONDITION, MAX_POINTS // condition_count)
    sample = points.sample(min(len(points), max_count), random_state=0)
    axes.plot(sample["x"], sample["y"], ".", color=style["color"], markersize=4.5, markeredgewidth=0, alpha=0.4)


def _draw_condition_marker(axes: Axes, position: tuple[float, float], style: SeriesStyle, *, zorder: int) -> None:
    axes.plot(*position, markersize=8, markeredgecolor="white", markeredgewidth=0.5, zorder=zorder, **style)


def _compute_rate_axis_maximum(percentages: pd.Series[float]) -> float:
    """Cover all rates up to 100%, but not outliers above it: short utterances with many insertions."""
    quantile = float(percentages.quantile(_RATE_AXIS_QUANTILE))
    capped_maximum = min(100.0, float(percentages.max()))
    return _RATE_AXIS_HEADROOM * max(_MIN_RATE_AXIS_SPAN, quantile, capped_maximum)


def plot_duration_correlations(
    stem: Path, rate_label: str, coefficients_by_measure: Mapping[str, Mapping[str, Coefficient]]
) -> None:
    """Fig. 6: each measure's r by duration group. Measures that fall as errors rise are negated."""
    series = {}
    for measure, coefficient_by_group in coefficients_by_measure.items():
        values = _stack_coefficients(coefficient_by_group)
        if measure in _MEASURES_RISING_WITH_ERRORS:
            series[measure] = values
        else:
            series[f"−{measure}"] = -values
    legend = assign_series_styles(list(series))
    labels = FigureLabels("Correlation by utterance length", "Utterance length", f"r with {rate_label}")
    group_positions = np.arange(len(DURATION_GROUPS))
    with open_figure(stem, labels, legend) as axes:
        for series_index, (name, (correlations, lower_bounds, upper_bounds)) in enumerate(series.items()):
            color = legend[name]["color"]
            positions = group_positions + _BAR_GROUP_SPAN * ((series_index + 0.5) / len(series) - 0.5)
            axes.bar(positions, correlations, _BAR_GROUP_FILL / len(series), color=color, alpha=0.45)
            axes.vlines(positions, lower_bounds, upper_bounds, color)
            axes.plot(positions, correlations, linestyle="", color=color, marker=legend[name]["marker"])
        axes.set_xticks(group_positions, list(DURATION_GROUPS))
        axes.set(xlim=(-0.5, len(DURATION_GROUPS) - 0.5), ylim=(None, _CORRELATION_AXIS_MAXIMUM))


def _stack_coefficients(coefficient_by_group: Mapping[str, Coefficient]) -> Array:
    """Return the rows r, low and high, with a column per duration group and NaN for missing values."""
    missing = Coefficient(r=None, low=None, high=None)
    coefficients = [coefficient_by_group.get(group, missing) for group in DURATION_GROUPS]
    return np.array([(coefficient.r, coefficient.low, coefficient.high) for coefficient in coefficients], float).T


def plot_confusion_matrix(stem: Path, title: str, tokens: Sequence[str], row_fractions: Array) -> None:
    """`row_fractions` has a row and a column per token, then a row of insertions and a column of deletions."""
    token_labels = [shorten_label(token, _MATRIX_LABEL_EMS) for token in tokens]
    row_labels = [*token_labels, "ins."]
    column_labels = [*token_labels, "del."]
    font_size = min(_MAX_MATRIX_FONT_SIZE, _MATRIX_SIDE_POINTS / len(row_labels))
    column_label_y = len(row_labels) - 1 + _MATRIX_LABEL_OFFSET
    labels = FigureLabels(title, "Recognised", "Spoken")
    with open_figure(stem, labels, {}, other_text="".join(token_labels)) as axes:
        figure = axes.get_figure(root=True)
        assert figure is not None
        figure.set_size_inches(FIGURE_WIDTH_INCHES, FIGURE_WIDTH_INCHES)
        axes.set(xticks=[], yticks=[], position=_MATRIX_AXES_BOUNDS)
        square_root_norm = PowerNorm(gamma=0.5, vmin=0, vmax=100)
        image = axes.imshow(100 * row_fractions, "Blues", square_root_norm, aspect="auto", interpolation="none")
        figure.colorbar(image, pad=0.02, fraction=0.09, aspect=40, label="Share of the row (%)")
        # The labels are plain text, because ticks take four times as long to draw.
        for index, (row_label, column_label) in enumerate(zip(row_labels, column_labels, strict=True)):
            axes.text(-_MATRIX_LABEL_OFFSET, index, row_label, size=font_size, ha="right", va="center")
            axes.text(index, column_label_y, column_label, size=font_size, ha="center", va="top", rotation=90)


def plot_histogram(
    stem: Path, values: pd.Series[float], *, title: str, x_label: str, training_value: float | None = None
) -> None:
    """The distribution of `values` over utterances, on an axis that includes 0 and `training_value`."""
    legend = {"training": _TRAINING_STYLE} if training_value else {}
    minimum = min(0, values.min())
    maximum = max(values.max(), training_value or 0)
    counts, edges = np.histogram(values.dropna(), _HISTOGRAM_BIN_COUNT, (minimum, maximum))
    with open_figure(stem, FigureLabels(title, x_label, "Utterances"), legend) as axes:
        axes.stairs(counts, edges, fill=True, color=PALETTE[1])
        axes.locator_params("y", integer=True)
        if training_value:
            axes.axvline(training_value, **_TRAINING_STYLE)


def plot_series(stem: Path, labels: FigureLabels, series: Mapping[str, pd.DataFrame], *, is_connected: bool) -> None:
    """Points with intervals. Each frame of `series` has the columns x, y, low and high."""
    legend = assign_series_styles(list(series))
    linestyle = "-" if is_connected else ""
    with open_figure(stem, labels, legend) as axes:
        for name, points in series.items():
            color = legend[name]["color"]
            axes.vlines(points["x"], points["low"], points["high"], color, linewidth=_THIN_LINE_WIDTH)
            axes.plot(points["x"], points["y"], linestyle=linestyle, color=color, marker=legend[name]["marker"])
        axes.set_ylim(0, None)
