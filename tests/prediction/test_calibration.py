import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import InputError, calibrate
from kaldi_mtd.prediction.evaluation import evaluate_predictions
from support import make_posteriors
from synthetic_corpus import CLASS_COUNT, make_test_corpus, measure_utterance


@pytest.fixture(scope="module")
def test_errors():
    return make_test_corpus().errors


@pytest.fixture(scope="module")
def test_predictions(calibration):
    return calibration.predict(make_test_corpus().measures)


def test_predict_generalizes_to_new_speakers_and_noises(calibration, test_predictions, test_errors):
    metrics = evaluate_predictions(
        test_predictions,
        errors=test_errors["errors"],
        lengths=test_errors["length"],
        conditions=test_errors["condition"],
    )
    assert metrics.r > 0.85
    assert metrics.r == pytest.approx(calibration.predictors[0].accuracy.held_out.r, abs=0.03)
    assert metrics.set_error < 0.025
    assert 0.85 <= metrics.coverage <= 0.95
    assert test_predictions["in_range"].mean() > 0.97


def test_pool_gives_narrow_interval_that_covers_set_rate(calibration, test_predictions, test_errors):
    [pool] = calibration.pool(test_predictions, None, test_errors["speaker"]).itertuples()
    assert pool.Index == "all"
    assert pool.low < test_errors["errors"].sum() / test_errors["length"].sum() < pool.high
    assert pool.high - pool.low < 0.06


def test_pool_intervals_cover_most_speaker_rates(calibration, test_predictions, test_errors):
    pools = calibration.pool(test_predictions, by=test_errors["speaker"], speakers=test_errors["speaker"])
    totals = test_errors.groupby("speaker")[["errors", "length"]].sum()
    actual_rates = totals["errors"] / totals["length"]
    assert actual_rates.between(pools["low"], pools["high"]).mean() >= 0.75


@pytest.mark.parametrize("parameter", ["by", "speakers"])
def test_pool_rejects_labels_of_wrong_length(calibration, test_predictions, parameter):
    with pytest.raises(InputError, match=f"{parameter} must have a value for each of the 480 predictions"):
        calibration.pool(test_predictions, **{parameter: ["a", "b"]})


def test_predict_uses_sources_available_in_each_row(calibration, corpus):
    measures = corpus.measures.head(3).copy()
    measures.loc[1:, measures.filter(like="_post").columns] = np.nan
    measures.loc[2, measures.filter(like="_feats").columns] = np.nan
    predictions = calibration.predict(measures)
    assert list(predictions["evidence"]) == ["posteriors", "features", "none"]
    assert list(predictions["in_range"]) == [True, True, False]


def test_predict_retries_without_lattices_when_out_of_range(corpus):
    confidences = np.random.default_rng(0).uniform(0.8, 1, len(corpus.measures))
    measures = corpus.measures.assign(confidence_lat=confidences, settings_lat="version=1")
    calibration = calibrate(measures, corpus.errors)
    predictions = calibration.predict(measures.head(2).assign(confidence_lat=[0.9, -50]))
    assert list(predictions["evidence"]) == ["posteriors and lattices", "posteriors"]
    assert predictions["in_range"].all()


@pytest.mark.parametrize(
    "posteriors",
    [
        pytest.param(np.random.default_rng(0).permutation(make_posteriors(200, CLASS_COUNT)), id="shuffled"),
        pytest.param(np.full((200, CLASS_COUNT), 1 / CLASS_COUNT, np.float32), id="uniform"),
        pytest.param(make_posteriors(10, CLASS_COUNT), id="too short"),
        pytest.param(make_posteriors(20_000, CLASS_COUNT, sharpness=4), id="too long"),
    ],
)
def test_predict_marks_outliers_out_of_range(calibration, posteriors):
    predictions = calibration.predict(measure_utterance("outlier", posteriors))
    for table in (predictions, calibration.pool(predictions)):
        assert not table["in_range"].item()
        assert table["low"].item() == 0
        assert table["high"].item() >= 1


def test_pool_marks_uncalibrated_snrs_out_of_range(corpus):
    snrs = corpus.errors["condition"].str[-2:]
    calibration = calibrate(corpus.measures, corpus.errors[snrs == "20"])
    pools = calibration.pool(calibration.predict(corpus.measures), by=snrs, speakers=corpus.errors["speaker"])
    assert pools["in_range"].to_dict() == {"00": False, "10": False, "20": True}


@pytest.mark.parametrize(
    ("options", "setting"),
    [({"floor": 0.01}, "floor"), ({"frame_shift": 0.03}, "frame_shift"), ({"silence_columns": [1]}, "silence")],
)
def test_predict_and_calibrate_reject_mixed_settings(calibration, corpus, options, setting):
    other_row = measure_utterance("other", make_posteriors(200, CLASS_COUNT), **options)
    measures = pd.concat([corpus.measures, other_row])
    errors = pd.concat([corpus.errors, corpus.errors.head(1).assign(utt="other")])
    with pytest.raises(InputError, match=f"measured with {setting}="):
        calibration.predict(measures)
    with pytest.raises(InputError, match=f"measured with {setting}="):
        calibrate(measures, errors)


def test_predict_rejects_unknown_target(calibration, corpus):
    with pytest.raises(InputError, match="predicts error, not wer"):
        calibration.predict(corpus.measures, "wer")


def test_calibration_accepts_ids_that_are_not_utf8(corpus):
    def append_surrogate(column):
        return pd.Series([f"{value}\udce9" for value in column], dtype=object)

    keys = append_surrogate(corpus.errors["utt"])
    speakers = append_surrogate(corpus.errors["speaker"])
    measures = corpus.measures.assign(utt=keys)
    calibration = calibrate(measures, corpus.errors.assign(utt=keys, speaker=speakers))
    predictions = calibration.predict(measures)
    assert list(predictions["utt"]) == list(keys)
    assert list(calibration.pool(predictions, by=speakers).index) == sorted(set(speakers))


def test_calibration_repr_names_targets_and_sources(calibration):
    assert repr(calibration) == "<Calibration: error from posteriors, or from features>"
