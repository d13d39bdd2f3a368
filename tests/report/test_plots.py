"""The geometry and layout of figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.report import plots
from kaldi_mtd.report.conditions import sort_conditions, split_into_batches
from kaldi_mtd.report.figure import MAX_SERIES, FigureLabels, assign_condition_styles

LABELS = FigureLabels("title", "x", "y")


@pytest.fixture
def text_boxes_by_figure(monkeypatch):
    """Each figure that is saved, with the bounding boxes of its title, axis labels and legend entries."""
    boxes_by_figure = {}
    original_savefig = Figure.savefig

    def save_and_measure(figure, *args, **options):
        original_savefig(figure, *args, **options)
        figure.draw_without_rendering()
        [axes] = figure.axes
        titles = [text for text in axes.findobj(Text) if text.get_text() == axes.get_title("left")]
        texts = [axes.xaxis.label, axes.yaxis.label, *titles]
        for legend in figure.legends:
            texts += legend.texts
        boxes_by_figure[figure] = [text.get_window_extent() for text in texts]

    monkeypatch.setattr(Figure, "savefig", save_and_measure)
    return boxes_by_figure


def make_flat_curve(value, lag_count=80):
    return Curve(np.arange(1, lag_count + 1) / 100, np.full(lag_count, float(value)), np.ones(lag_count, int))


def test_conditions_are_split_between_figures_by_noise():
    names = ["clean"]
    for noise in "abcde":
        names += [f"{noise} {snr}" for snr in (10, -5, 0, 5, 20)]
    batches = split_into_batches(sort_conditions(names), MAX_SERIES)
    assert batches[0][:5] == ["a -5", "a 0", "a 5", "a 10", "a 20"]
    expected_families = [{"a", "b"}, {"c", "d"}, {"e", "clean"}]
    for batch, families in zip(batches, expected_families, strict=True):
        assert {name.split()[0] for name in batch} == families
        assert len({style["marker"] for style in assign_condition_styles(batch).values()}) == len(batch)


def test_curves_share_one_divisor_and_show_standard_deviation(text_boxes_by_figure, tmp_path):
    curves = [make_flat_curve(1), make_flat_curve(3), make_flat_curve(2, lag_count=5)]
    plots.plot_curves(tmp_path / "curves", "title", {"noisy": curves}, training_curve=make_flat_curve(8), divisor=8)
    [figure] = text_boxes_by_figure
    [axes] = figure.axes
    assert [set(line.get_ydata()) for line in axes.lines] == [{0.25}, {1}]
    assert {tuple(bar[:, 1]) for bar in axes.collections[0].get_segments()} == {(0.125, 0.375)}


def test_ellipse_encloses_80_percent_of_gaussian(text_boxes_by_figure, tmp_path):
    samples = np.random.default_rng(0).multivariate_normal([-20, 50], [[90, -80], [-80, 100]], 5000)
    points = pd.DataFrame(samples, columns=["x", "y"]).assign(condition="all")
    plots.plot_ellipses(tmp_path / "change", LABELS, points, ["all"])
    [figure] = text_boxes_by_figure
    scatter, ellipse, _ = figure.axes[0].lines
    assert len(scatter.get_xdata()) == plots.MAX_POINTS
    assert ellipse.get_path().contains_points(samples).mean() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("name", ["babble", "WIDEMMWW" * 12, "very_long_name/" * 9, "雨" * 9, "\x01\udce9"], ids=ascii)
def test_text_neither_overlaps_nor_leaves_figure(text_boxes_by_figure, tmp_path, name):
    points = pd.DataFrame({"x": [0, 5], "y": [10, 20], "low": 5, "high": 25})
    series = {f"{name} {index}": points for index in range(MAX_SERIES)}
    plots.plot_series(tmp_path / "lines", FigureLabels(name, "x", "y"), series, is_connected=True)
    [(figure, boxes)] = text_boxes_by_figure.items()
    assert len(boxes) == MAX_SERIES + 3
    for box in boxes:
        assert figure.bbox.contains(*box.min)
        assert figure.bbox.contains(*box.max)
        assert box.count_overlaps(boxes) == 1
