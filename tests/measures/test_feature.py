import numpy as np
import pytest

from kaldi_mtd import feature_measures, mean_temporal_distance, measure_features

FEATURES = np.random.default_rng(0).normal(size=(150, 13)).astype(np.float32)


def test_measure_features_is_independent_of_mean():
    row = measure_features(FEATURES + 30)
    expected = measure_features(FEATURES)
    assert row.pop("settings_feats") == expected.pop("settings_feats")
    assert row == pytest.approx(expected, abs=1e-3, rel=1e-4)


def test_measure_features_matches_definitions():
    row = measure_features(FEATURES)
    first_dimension = FEATURES[:, 0] - FEATURES[:, 0].mean()
    assert row["level_25_feats"] == pytest.approx(np.quantile(first_dimension, 0.25, method="lower"), abs=1e-6)
    assert row["column7_feats"] == pytest.approx(np.log(FEATURES[:, 7].std()), abs=1e-6)
    assert row["settings_feats"] == "version=1;frame_shift=0.01;dim=13"


def test_measure_features_equals_feature_measures():
    curve = mean_temporal_distance(FEATURES, distance="euclidean", frame_shift=0.02)
    assert measure_features(FEATURES, frame_shift=0.02) == feature_measures(FEATURES, curve, frame_shift=0.02)


def test_measure_features_returns_only_duration_without_frames():
    assert measure_features(np.zeros((0, 0))) == {"duration": 0.0}
