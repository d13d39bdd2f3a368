"""The measures' column declarations, against the rows that they compute."""

import pytest

from kaldi_mtd.measures.columns import HEADLINE_MEASURES
from kaldi_mtd.measures.feature import FeatureMeasure
from kaldi_mtd.measures.lattice import ConfusionBin, LatticeMeasure
from kaldi_mtd.measures.posterior import PosteriorMeasure
from kaldi_mtd.measures.protocol import ColumnTransform, FrameSequence, MeasureSource
from kaldi_mtd.measures.registry import describe_column
from kaldi_mtd.measures.rows import MAX_DETAIL_COLUMNS
from kaldi_mtd.measures.training import TrainingStatistics
from support import make_posteriors

POSTERIORS = make_posteriors(90, MAX_DETAIL_COLUMNS)
TRAINING = TrainingStatistics.from_posteriors(POSTERIORS)
COLUMNS = (*PosteriorMeasure.columns, *FeatureMeasure.columns, *LatticeMeasure.columns)


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        (PosteriorMeasure(training=TRAINING), FrameSequence.from_posteriors(POSTERIORS)),
        (FeatureMeasure(), FrameSequence.from_features(POSTERIORS)),
        (LatticeMeasure(), [ConfusionBin([5], [1.0])]),
    ],
)
def test_measure_declares_exactly_its_columns(measure, value):
    assert sorted(measure.compute(value)) == sorted(column.name for column in measure.columns)


def test_column_source_is_suffix_of_name():
    for column in COLUMNS:
        suffix = column.name.rpartition("_")[2]
        assert column.source == (suffix if suffix in MeasureSource else None)


def test_log_transform_applies_to_counts_and_durations():
    """A change to this set changes the meaning of stored calibrations."""
    assert {column.name for column in COLUMNS if column.transform is ColumnTransform.LOG} == {
        "duration",
        "speech_seconds_post",
        "span_seconds_post",
        "segments_post",
        "faint_segments_post",
        "fair_segments_post",
        "firm_segments_post",
        "sure_segments_post",
        "words_lat",
        "sure_words_lat",
    }


@pytest.mark.parametrize("name", HEADLINE_MEASURES)
def test_describe_column_finds_headline_measure(name):
    assert describe_column(name).is_headline


@pytest.mark.parametrize(("name", "is_detail"), [("column12_post", True), ("settings_lat", True), ("top_post", False)])
def test_describe_column_marks_detail_columns(name, is_detail):
    assert describe_column(name).is_detail == is_detail


def test_describe_column_returns_none_for_undeclared_name():
    assert describe_column("snr") is None
