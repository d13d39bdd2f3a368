import pytest

from kaldi_mtd.measures.protocol import ColumnTransform, MeasureSource
from kaldi_mtd.prediction.columns import resolve_column, select_input_columns


@pytest.mark.parametrize(
    ("name", "source", "transform"),
    [
        ("own_score_post", MeasureSource.POSTERIORS, ColumnTransform.IDENTITY),
        ("rare_words_lat", MeasureSource.LATTICES, ColumnTransform.LOG),
        ("snr", None, ColumnTransform.IDENTITY),
    ],
)
def test_resolve_column_infers_undeclared_column_from_name(name, source, transform):
    column = resolve_column(name)
    assert column.source is source
    assert column.transform is transform


def test_select_input_columns_keeps_only_predictive_measures_of_sources():
    names = [
        "utt",
        0,
        "mu_post",
        "mu_sd",
        "rise_10ms_post",
        "degradation_post",
        "settings_post",
        "mu_feats",
        "own_post",
    ]
    assert select_input_columns(names, [MeasureSource.POSTERIORS]) == ["duration", "mu_post", "own_post"]
