import pytest

from kaldi_mtd import InputError, calibrate, mean_temporal_distance
from kaldi_mtd.prediction.estimator import Estimator


def predict_first_utterance(calibration, corpus, floor=1e-3):
    posteriors = next(iter(corpus.posteriors.values()))
    curve = mean_temporal_distance(posteriors, distance="symmetric-kl", floor=floor)
    return Estimator(calibration, "post", 0.01, floor).predict(posteriors, curve)


def test_estimator_matches_table_prediction(calibration, corpus):
    expected = calibration.predict(corpus.measures.head(1)).iloc[0]
    estimate = predict_first_utterance(calibration, corpus)
    assert estimate[:3] == pytest.approx(expected[["predicted", "low", "high"]].tolist())
    assert estimate.in_range is True


def test_estimator_rejects_other_settings(calibration, corpus):
    with pytest.raises(InputError, match="measured with floor=0.01"):
        predict_first_utterance(calibration, corpus, floor=0.01)


def test_estimator_rejects_calibration_without_source(corpus):
    calibration = calibrate(corpus.measures.drop(columns="settings_post"), corpus.errors)
    with pytest.raises(InputError, match="cannot predict from posteriors alone"):
        predict_first_utterance(calibration, corpus)


def test_estimator_rejects_calibration_with_undeclared_column(corpus):
    calibration = calibrate(corpus.measures.assign(own_post=1.0), corpus.errors)
    with pytest.raises(InputError, match="needs own_post"):
        predict_first_utterance(calibration, corpus)
