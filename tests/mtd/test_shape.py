import numpy as np
import pytest

from kaldi_mtd import Curve, curve_shape

LAGS = np.arange(1, 81) / 100


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.minimum(LAGS / 0.15, 1), "no peak, flat from 150 ms"),
        (np.interp(LAGS, [0, 0.07, 0.2], [0, 1.1, 1]), "peak at 70 ms, flat from 140 ms"),
        (LAGS, "no peak, never flat"),
    ],
)
def test_curve_shape_finds_peak_and_plateau(values, expected):
    offset = 1e-9  # so that rounding does not decide a change that equals the threshold
    assert str(curve_shape(Curve(LAGS, values + offset, np.ones(80)))) == expected


def test_curve_shape_is_undefined_for_zero_curve():
    assert str(curve_shape(Curve(LAGS, np.zeros(80), np.ones(80)))) == "no peak, never flat"
