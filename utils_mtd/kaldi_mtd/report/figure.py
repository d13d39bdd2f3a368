"""The layout, colours and file formats that all figures share. A figure is one panel with its own legend."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType, LineStyleType

from kaldi_mtd.io.files import open_atomic
from kaldi_mtd.report.conditions import group_by_family
from kaldi_mtd.report.fonts import find_fonts, measure_text_width, shorten_label

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^vP<>Xph*"
MAX_SERIES = len(MARKERS)
FIGURE_WIDTH_INCHES = 4.4

_DARKEST_SHADE = -0.5  # a negative shade is a fraction of the way to black, a positive one of the way to white
_LIGHTEST_SHADE = 0.45

# The margins are fixed, because a layout engine would draw every figure twice more.
_PANEL_HEIGHT_INCHES = 3.2
_AXES_BOTTOM_INCHES = 0.52
_VERTICAL_MARGINS_INCHES = 0.82
_AXES_LEFT_FRACTION = 0.14
_AXES_WIDTH_FRACTION = 0.83
_X_LABEL_POSITION = (0.5, -0.12)
_Y_LABEL_POSITION = (-0.115, 0.5)
_TITLE_WIDTH_EMS = 27

_LEGEND_ROW_INCHES = 0.18
_LEGEND_WIDTH_EMS = 36
_LEGEND_HANDLE_EMS = 3.5
_LEGEND_LABEL_EMS = _LEGEND_WIDTH_EMS - _LEGEND_HANDLE_EMS - 1
_MAX_LEGEND_COLUMNS = 4

_PNG_DPI = 200
_PNG_COMPRESSION_LEVEL = 3  # a quarter faster to encode than the default of 6, and 3% larger
_RC_PARAMS = {
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titley": 1,
    "font.size": 9,
    "legend.borderpad": 0,
    "legend.columnspacing": 1,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.labelspacing": 0.4,
    "lines.markersize": 5,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "mtd",  # the same data gives the same file
    "text.parse_math": False,  # a user's label may contain $
}


class SeriesStyle(TypedDict):
    """Keyword arguments of `Axes.plot`."""

    color: ColorType
    marker: NotRequired[str]
    linestyle: NotRequired[LineStyleType]


type Legend = Mapping[str, SeriesStyle]


@dataclass(frozen=True)
class FigureLabels:
    title: str
    x_axis: str
    y_axis: str


def assign_series_styles(names: Sequence[str]) -> Legend:
    """Give each name its own hue and marker, so that no meaning depends on colour alone."""
    return _assign_styles([[name] for name in names])


def assign_condition_styles(conditions: Sequence[str]) -> Legend:
    """Give each family of sorted `conditions` a hue, lighter as the level rises, and each condition a marker."""
    return _assign_styles(group_by_family(conditions))


def _assign_styles(families: Sequence[Sequence[str]]) -> Legend:
    styles: dict[str, SeriesStyle] = {}
    for family_index, names in enumerate(families):
        hue = PALETTE[family_index % len(PALETTE)]
        shades = np.linspace(_DARKEST_SHADE, _LIGHTEST_SHADE, len(names)).tolist() if len(names) > 1 else [0.0]
        for name, shade in zip(names, shades, strict=True):
            marker = MARKERS[len(styles) % len(MARKERS)]
            styles[name] = SeriesStyle(color=_apply_shade(hue, shade), marker=marker)
    return styles


def _apply_shade(hue: str, shade: float) -> ColorType:
    target = 0 if shade < 0 else 1
    red, green, blue = (channel + abs(shade) * (target - channel) for channel in to_rgb(hue))
    return red, green, blue


@contextmanager
def open_figure(stem: Path, labels: FigureLabels, legend: Legend, *, other_text: str = "") -> Iterator[Axes]:
    """Yield the axes to draw on, then save them as `<stem>.svg` and `<stem>.png`.

    `other_text` is any further text that the caller draws, so that fonts can be found for it.
    """
    # Without the leading space, matplotlib would hide an entry that starts with an underscore.
    legend_labels = [f" {shorten_label(name, _LEGEND_LABEL_EMS)}" for name in legend]
    entry_width = _LEGEND_HANDLE_EMS + max(map(measure_text_width, legend_labels), default=0)
    column_count = min(_MAX_LEGEND_COLUMNS, int(_LEGEND_WIDTH_EMS / entry_width))
    legend_height = _LEGEND_ROW_INCHES * math.ceil(len(legend) / column_count)
    font_names = find_fonts("".join([labels.title, *legend_labels, other_text]))
    rc_params = {**_RC_PARAMS, "font.family": ["sans-serif", *font_names]}

    with matplotlib.style.context(["default", rc_params]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG keeps such characters for its viewer's fonts
        figure = Figure((FIGURE_WIDTH_INCHES, _PANEL_HEIGHT_INCHES + legend_height))
        yield _add_axes(figure, labels, legend_height)
        if legend:
            handles = [Line2D([], [], **style) for style in legend.values()]
            figure.legend(handles, legend_labels, loc="lower center", ncols=column_count)
        _save_figure(figure, stem)


def _add_axes(figure: Figure, labels: FigureLabels, legend_height: float) -> Axes:
    figure_height = figure.get_figheight()
    bottom = (legend_height + _AXES_BOTTOM_INCHES) / figure_height
    height = (_PANEL_HEIGHT_INCHES - _VERTICAL_MARGINS_INCHES) / figure_height
    axes = figure.add_axes((_AXES_LEFT_FRACTION, bottom, _AXES_WIDTH_FRACTION, height))
    axes.set(title=shorten_label(labels.title, _TITLE_WIDTH_EMS), xlabel=labels.x_axis, ylabel=labels.y_axis)
    axes.xaxis.set_label_coords(*_X_LABEL_POSITION)
    axes.yaxis.set_label_coords(*_Y_LABEL_POSITION)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return axes


def _save_figure(figure: Figure, stem: Path) -> None:
    svg_buffer = io.BytesIO()
    figure.savefig(svg_buffer, format="svg", metadata={"Date": None})
    png_buffer = io.BytesIO()
    figure.savefig(png_buffer, format="png", dpi=_PNG_DPI, pil_kwargs={"compress_level": _PNG_COMPRESSION_LEVEL})
    for extension, buffer in (("svg", svg_buffer), ("png", png_buffer)):
        with open_atomic(f"{stem}.{extension}") as stream:
            stream.write(buffer.getvalue())
