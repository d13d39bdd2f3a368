import math

import numpy as np
import pytest

from kaldi_mtd import Curve, InputError, degradation, mean_temporal_distance, mu, pool
from support import make_posteriors


@pytest.mark.parametrize(("frame_shift", "lag_count"), [(0.01, 61), (0.02, 31), (0.03, 20), (0.04, 16)])
def test_mu_is_61_times_mean_over_lag_range(frame_shift, lag_count):
    curve = mean_temporal_distance(make_posteriors(200), distance="symmetric-kl", frame_shift=frame_shift)
    stored_curve = Curve.from_matrix(curve.to_matrix())
    assert mu(curve) == pytest.approx(61 * curve.values[-lag_count:].mean())
    assert mu(stored_curve) == pytest.approx(mu(curve))


@pytest.mark.parametrize(("frame_count", "is_nan"), [(0, True), (1, True), (20, True), (21, False)])
def test_mu_requires_lag_of_200_ms(frame_count, is_nan):
    curve = mean_temporal_distance(make_posteriors(30)[:frame_count], distance="symmetric-kl")
    assert math.isnan(mu(curve)) == is_nan


def test_pool_weights_by_pair_count():
    utterances = [[[0.0], [3.0]], [[5.0]], [[0.0], [1.0], [2.0]]]
    pooled = pool(mean_temporal_distance(frames, distance="euclidean") for frames in utterances)
    assert pooled.values == pytest.approx([5 / 3, 2])
    assert pooled.pairs.tolist() == [3, 1]


def test_pool_rejects_different_frame_shifts():
    curves = [mean_temporal_distance(np.eye(3), distance="euclidean", frame_shift=shift) for shift in (0.01, 0.03)]
    with pytest.raises(InputError, match="frame shifts of 0.01 and 0.03 s"):
        pool(curves)


def test_degradation_is_relative_loss_of_mu():
    assert degradation(200, 150) == 0.25
    assert degradation(200, np.array([150, 300])).tolist() == [0.25, -0.5]


def test_degradation_is_nan_when_training_mu_is_zero():
    assert math.isnan(degradation(0, 150))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((4, 13)), "3 columns"),
        ([[0.01, np.nan, 5]], "NaN"),
        ([[0.01, -1, 5]], "negative"),
        ([[0.02, 1, 5], [0.01, 1, 4]], "not ascending"),
    ],
)
def test_from_matrix_rejects_other_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        Curve.from_matrix(matrix)
