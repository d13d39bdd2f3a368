"""Saves and loads calibrations as JSON."""

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.io.documents import DocumentFormat
from kaldi_mtd.io.files import PathLike
from kaldi_mtd.prediction.calibration import Calibration
from kaldi_mtd.prediction.predictor import Predictor

_FORMAT = DocumentFormat(
    name="kaldi-mtd calibration", version=1, description="calibration", writer="mtd-calibrate or stage 7"
)


def save_calibration(calibration: Calibration, path: PathLike) -> None:
    """Write `calibration` to the JSON file `path`, for `load_calibration` and `mtd-predict`."""
    predictors = msgspec.to_builtins(calibration.predictors, enc_hook=np.ndarray.tolist)
    _FORMAT.write(path, {"predictors": predictors})


def load_calibration(path: PathLike) -> Calibration:
    """Read the JSON file `path`, which `save_calibration`, `mtd-calibrate` or stage 7 wrote.

    Raises:
        InputError: The file is not a calibration, has another version, or is damaged.
    """
    with _FORMAT.open_document(path) as document:
        calibration = msgspec.convert(document, Calibration, dec_hook=_decode_array)
        _validate_calibration(calibration)
    return calibration


def _decode_array(_array_type: type, value: object) -> Array:
    """Convert nested lists to an array. msgspec adds the key's path to a TypeError or ValueError raised here."""
    array = np.array(value, np.float64)
    if not np.isfinite(array).all():
        raise ValueError("Expected finite numbers")
    return array


def _validate_calibration(calibration: Calibration) -> None:
    if not calibration.predictors:
        raise ValueError("it has no predictors")
    for predictor in calibration.predictors:
        _validate_shapes(predictor)


def _validate_shapes(predictor: Predictor) -> None:
    """Predict one row, which raises IndexError or ValueError if the shapes of the arrays are inconsistent."""
    predictions = predictor.predict_matrix(np.ones((1, len(predictor.transformer.columns))), np.ones(1))
    if predictions.high.shape != (1,):
        raise ValueError(f"a predictor of {predictor.target} has an array with too many dimensions")
