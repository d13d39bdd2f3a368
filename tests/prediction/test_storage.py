import json
import math

import pandas as pd
import pytest

from kaldi_mtd import InputError, load_calibration, save_calibration
from support import ROOT, make_posteriors
from synthetic_corpus import CLASS_COUNT, measure_utterance

STORED_PATH = ROOT / "tests/stored/calibration-v1.json"


def test_save_and_load_preserve_predictions(calibration, corpus, tmp_path):
    save_calibration(calibration, tmp_path / "model.json")
    loaded = load_calibration(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.predict(corpus.measures), calibration.predict(corpus.measures))


def test_save_writes_version_1_document_unchanged(tmp_path):
    save_calibration(load_calibration(STORED_PATH), tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text()) == json.loads(STORED_PATH.read_text())


def test_stored_calibration_gives_recorded_prediction():
    """If a change to the measures breaks this, increment MEASURE_VERSION: users' calibrations are affected too."""
    measures = measure_utterance("a", make_posteriors(200, CLASS_COUNT, sharpness=4))
    prediction = load_calibration(STORED_PATH).predict(measures).iloc[0]
    assert prediction[["predicted", "low", "high"]].tolist() == pytest.approx([0.5596, 0.3845, 0.7432], abs=1e-3)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda document, predictor: document.update(version=2), "version 2"),
        (lambda document, predictor: document.update(format="tree"), "not a calibration"),
        (lambda document, predictor: document.update(predictors=[]), "damaged.*no predictors"),
        (lambda document, predictor: predictor.pop("band"), "damaged.*band"),
        (lambda document, predictor: predictor["basis"]["centres"].pop(), "damaged"),
        (lambda document, predictor: predictor["basis"].update(axes=1), "damaged"),
        (lambda document, predictor: predictor["basis"].update(axes={}), "damaged.*axes"),
        (lambda document, predictor: predictor["band"]["lows"].append(None), "damaged.*lows"),
        (lambda document, predictor: predictor["regression"].update(ceiling=None), "damaged.*ceiling"),
        (lambda document, predictor: predictor["variances"].update(set=math.nan), "damaged.*variances"),
        (lambda document, predictor: predictor["span"].pop(), "damaged.*span"),
        (lambda document, predictor: predictor.update(settings={"video": ""}), "damaged.*settings"),
    ],
)
def test_load_rejects_corrupt_document(tmp_path, corrupt, message):
    document = json.loads(STORED_PATH.read_text())
    corrupt(document, document["predictors"][0])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"model.json: .*{message}"):
        load_calibration(tmp_path / "model.json")
