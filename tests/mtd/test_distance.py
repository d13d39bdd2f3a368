"""M(dt) from the kernels, against the definition in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kaldi_mtd import InputError, mean_temporal_distance
from support import compute_reference_curve, make_posteriors

DISTANCES = ["euclidean", "symmetric-kl"]
# On both sides of the block length (16), the lag count (80) and the ends of the first two chunks (1968, 3856).
FRAME_COUNTS = [2, 3, 16, 17, 80, 81, 82, 300, 1968, 1969, 1970, 3856, 3857, 100_000]


def assert_matches_definition(frames, distance, floor=1e-3, lag_count=80):
    curve = mean_temporal_distance(frames, distance=distance, floor=floor, max_lag=lag_count / 100)
    expected_values = compute_reference_curve(frames, distance, lag_count, floor)
    np.testing.assert_allclose(curve.values, expected_values, rtol=1e-4, atol=0)
    assert curve.pairs.tolist() == [len(frames) - lag for lag in range(1, len(curve.lags) + 1)]


@pytest.mark.parametrize("frame_count", FRAME_COUNTS)
def test_symmetric_kl_matches_definition(frame_count):
    class_count = 12 if frame_count > 5000 else 41
    assert_matches_definition(make_posteriors(frame_count, class_count), "symmetric-kl")


@pytest.mark.parametrize("frame_count", FRAME_COUNTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_euclidean_matches_definition_with_large_offset(frame_count, dtype):
    features = np.random.default_rng(frame_count).normal(size=(frame_count, 13)) + 1e5
    assert_matches_definition(features.astype(dtype), "euclidean")


@given(
    frame_count=st.integers(2, 400),
    dimension=st.sampled_from([1, 2, 13, 41, 300]),
    noise_scale=st.sampled_from([1e-7, 1e-4, 1e-2, 0.1, 1, 10]),
    run_length=st.sampled_from([1, 7, 200]),
    floor=st.sampled_from([0, 1e-10, 1e-3]),
    lag_count=st.sampled_from([1, 26, 80, 150]),
)
def test_kernels_match_definition_on_nearly_equal_frames(
    frame_count, dimension, noise_scale, run_length, floor, lag_count
):
    generator = np.random.default_rng(frame_count)
    levels = 3 * generator.normal(size=(frame_count, dimension))
    scores = np.repeat(levels, run_length, axis=0)[:frame_count]
    scores += noise_scale * generator.normal(size=scores.shape)
    probabilities = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)

    assert_matches_definition(scores.astype(np.float32), "euclidean", lag_count=lag_count)
    assert_matches_definition(scores.cumsum(axis=0), "euclidean", lag_count=lag_count)
    assert_matches_definition(probabilities, "symmetric-kl", floor=floor, lag_count=lag_count)


@pytest.mark.parametrize("scale", [1e-25, 1e-12, 1e25])
def test_euclidean_matches_definition_at_extreme_scales(scale):
    features = scale * np.random.default_rng(0).normal(size=(120, 5))
    assert_matches_definition(features.astype(np.float32), "euclidean")


@pytest.mark.parametrize("sharpness", [0, 4, 8, 14])
@pytest.mark.parametrize("floor", [1e-3, 0.01, 0.5])
def test_symmetric_kl_matches_definition_with_most_classes_below_floor(sharpness, floor):
    assert_matches_definition(make_posteriors(90, 3000, sharpness=sharpness), "symmetric-kl", floor=floor)


@pytest.mark.parametrize("frame_count", [2, 49, 130])
def test_euclidean_matches_definition_on_wide_features(frame_count):
    features = np.random.default_rng(0).normal(size=(130, 1200)).astype(np.float32) + 50
    features[40:60] = features[40]
    assert_matches_definition(features[:frame_count], "euclidean")


def test_kernels_match_definition_on_float16():
    posteriors = make_posteriors(200)
    assert_matches_definition(posteriors.astype(np.float16), "symmetric-kl")
    assert_matches_definition((900 * posteriors + 100).astype(np.float16), "euclidean")


def test_euclidean_matches_definition_on_integers_with_digital_silence():
    features = np.random.default_rng(0).integers(-100, 100, size=(500, 13)).astype(np.int8)
    features[100:400] = -128
    assert_matches_definition(features, "euclidean")


@pytest.mark.parametrize("distance", DISTANCES)
def test_mean_temporal_distance_is_zero_for_constant_frames(distance):
    curve = mean_temporal_distance(np.full((2500, 4), 0.25), distance=distance)
    assert curve.values.tolist() == [0] * 80


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("frame_count", [1, 50, 4000])
def test_mean_temporal_distance_rejects_non_finite_values(distance, value, frame_count):
    frames = make_posteriors(frame_count, 5)
    frames[frame_count // 2, 1] = value
    with pytest.raises(InputError):
        mean_temporal_distance(frames, distance=distance)


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (np.ones(5), {}, r"must be a matrix with a row per frame, got shape \(5,\)"),
        (np.ones((5, 0)), {}, "at least one column"),
        (np.eye(3, dtype=complex), {}, "real numbers, got dtype complex128"),
        (np.log(make_posteriors(9)), {}, "negative"),
        (np.eye(3), {"floor": 0}, "floor above 0"),
        (np.eye(3), {"floor": 1.5}, r"floor must be in \[0, 1\), got 1.5"),
        (np.eye(3), {"frame_shift": 10}, "frame shift .* seconds, got 10"),
        (np.eye(3), {"max_lag": 800}, "max lag .* seconds .* got 800"),
        (np.eye(3), {"distance": "cosine"}, "one of symmetric-kl, euclidean, got 'cosine'"),
    ],
)
def test_mean_temporal_distance_names_invalid_argument(frames, options, message):
    with pytest.raises(InputError, match=message):
        mean_temporal_distance(frames, **{"distance": "symmetric-kl", **options})
