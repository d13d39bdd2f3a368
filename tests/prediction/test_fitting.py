import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import InputError, calibrate
from kaldi_mtd.prediction.fitting import fit_calibration


@pytest.mark.parametrize("group", [pytest.param("s100", id="speaker"), pytest.param("rain", id="noise")])
def test_held_out_predictions_are_independent_of_own_group_errors(corpus, group):
    in_group = corpus.errors["utt"].str.contains(group)
    modified_errors = corpus.errors.assign(errors=corpus.errors["errors"].mask(in_group, 0))
    original = fit_calibration(corpus.measures, corpus.errors, "per").held_out_predictions
    modified = fit_calibration(corpus.measures, modified_errors, "per").held_out_predictions
    differences = original["predicted"] - modified["predicted"]
    is_group_prediction = original["utt"].str.contains(group)
    assert (differences[is_group_prediction] == 0).all()
    assert differences[~is_group_prediction].mean() > 0.005


def test_calibrate_reports_low_accuracy_for_measures_that_only_identify_speakers(corpus):
    rng = np.random.default_rng(0)
    speakers, speaker_names = pd.factorize(corpus.errors["speaker"])

    def draw_speaker_values():
        return rng.random(len(speaker_names))[speakers]

    measures = corpus.measures.copy()
    for name in measures.select_dtypes("number").columns.drop("duration"):
        measures[name] = draw_speaker_values() + 0.01 * rng.random(len(measures))
    errors = corpus.errors.assign(errors=(corpus.errors["length"] * draw_speaker_values()).round())
    assert calibrate(measures, errors).predictors[0].accuracy.held_out.r < 0.45


def test_calibrate_without_speakers_fits_but_reports_no_accuracy(corpus):
    calibration = calibrate(corpus.measures, corpus.errors[["utt", "errors", "length"]])
    actual_rates = corpus.errors["errors"] / corpus.errors["length"]
    assert calibration.predictors[0].accuracy.held_out is None
    assert calibration.predict(corpus.measures)["predicted"].corr(actual_rates) > 0.85


@pytest.mark.parametrize(
    ("modify_errors", "message"),
    [
        (lambda errors: errors.head(10), "needs 20 utterances"),
        (lambda errors: errors.assign(utt="x" + errors["utt"]), "no utterance has both"),
        (lambda errors: errors.assign(errors=errors["errors"] / errors["length"]), "whole counts"),
        (lambda errors: errors.assign(errors=-1), "whole counts"),
        (lambda errors: pd.concat([errors, errors.head(1)]), "listed twice"),
        (lambda errors: errors.drop(columns="length"), "lack the column length"),
        (lambda errors: errors.assign(utt=errors["utt"].mask(errors.index == 2)), "row 3 has no id"),
    ],
)
def test_calibrate_rejects_invalid_errors(corpus, modify_errors, message):
    with pytest.raises(InputError, match=message):
        calibrate(corpus.measures, modify_errors(corpus.errors))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [0, 1, 2])
def test_calibrate_fits_constant_rates_at_and_beyond_bounds(corpus, rate):
    errors = corpus.errors.head(100).assign(errors=rate * corpus.errors["length"])
    predictions = calibrate(corpus.measures, errors).predict(corpus.measures.head(100))
    assert predictions["predicted"].mean() == pytest.approx(rate, abs=0.05)
