import math

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import InputError, calibrate, mean_temporal_distance, measure_posteriors, posterior_measures
from kaldi_mtd.measures.training import TrainingStatistics
from support import make_posteriors


def make_step_posteriors(labels, run_length=10, top_probability=0.9, class_count=6):
    """Return posteriors that stay on each of `labels` for `run_length` frames."""
    rows = np.full((len(labels), class_count), (1 - top_probability) / (class_count - 1), np.float32)
    rows[np.arange(len(labels)), labels] = top_probability
    return rows.repeat(run_length, axis=0)


def test_entropy_matches_definition():
    posteriors = make_posteriors(200)
    entropies = -(posteriors * np.log(posteriors)).sum(axis=1)
    speech_probabilities = 1 - posteriors[:, :2].sum(axis=1)
    row = measure_posteriors(posteriors, silence_columns=[0, 1])
    assert row["entropy_post"] == pytest.approx(entropies.mean(), rel=1e-4)
    assert row["speech_entropy_post"] == pytest.approx(np.average(entropies, weights=speech_probabilities), rel=0.01)


@pytest.mark.parametrize("frame_shift", [0.01, 0.02, 0.03, 0.04])
def test_segment_count_and_durations_are_independent_of_frame_shift(frame_shift):
    posteriors = make_step_posteriors([0, 1, 2, 3, 0, 4, 5, 0], round(0.24 / frame_shift), top_probability=0.999)
    row = measure_posteriors(posteriors, frame_shift=frame_shift, silence_columns=[0])
    assert row["segments_post"] == 5
    assert row["sure_segments_post"] == pytest.approx(5, abs=0.01)
    assert row["speech_seconds_post"] == pytest.approx(5 * 0.24, rel=0.01)
    assert row["duration"] == pytest.approx(8 * 0.24)


def test_silence_defaults_to_most_probable_class():
    posteriors = make_step_posteriors([3, 1, 3, 2, 3, 4, 3])
    default_row = measure_posteriors(posteriors)
    explicit_row = measure_posteriors(posteriors, silence_columns=[3])
    default_settings = default_row.pop("settings_post")
    explicit_settings = explicit_row.pop("settings_post")
    assert default_settings == "version=1;frame_shift=0.01;floor=0.001;classes=6;silence=commonest"
    assert explicit_settings == "version=1;frame_shift=0.01;floor=0.001;classes=6;silence=3"
    assert default_row == explicit_row


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "posteriors",
    [
        pytest.param(make_posteriors(1), id="one frame"),
        pytest.param(make_posteriors(2), id="two frames"),
        pytest.param(make_posteriors(15), id="short"),
        pytest.param(make_posteriors(60, 3000), id="wide"),
        pytest.param(make_step_posteriors([0], 99, top_probability=1.0), id="silence"),
        pytest.param(make_step_posteriors([1, 2], 30, top_probability=1.0), id="one-hot"),
    ],
)
def test_degenerate_posteriors_leave_only_curve_measures_undefined(posteriors):
    original = posteriors.copy()
    training = TrainingStatistics.from_posteriors(make_posteriors(90, posteriors.shape[1]))
    curve = mean_temporal_distance(posteriors, distance="symmetric-kl")
    row = posterior_measures(posteriors, curve, silence=[0], training=training)

    undefined_names = [name for name, value in row.items() if isinstance(value, float) and not math.isfinite(value)]
    assert all(name.startswith(("mu_post", "rise_", "m_delta")) for name in undefined_names)
    assert len(row) < 150
    np.testing.assert_array_equal(posteriors, original)


def test_measure_posteriors_returns_only_duration_without_frames():
    assert measure_posteriors(np.zeros((0, 40))) == {"duration": 0.0}


def test_measure_posteriors_equals_posterior_measures():
    posteriors = make_posteriors(150)
    curve = mean_temporal_distance(posteriors, distance="symmetric-kl", frame_shift=0.02, floor=0.01)
    expected = posterior_measures(posteriors, curve, frame_shift=0.02, floor=0.01, silence=[0, 1])
    assert measure_posteriors(posteriors, frame_shift=0.02, floor=0.01, silence_columns=np.arange(2)) == expected


@pytest.mark.parametrize(("input_type", "offset"), [("auto", 0), ("log-posteriors", 0), ("logits", 3)])
def test_measure_posteriors_converts_logs_and_logits(input_type, offset):
    posteriors = make_posteriors(150)
    row = measure_posteriors(np.log(posteriors) + offset, input_type=input_type)
    expected = measure_posteriors(posteriors)
    assert row.pop("settings_post") == expected.pop("settings_post")
    assert row == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_calibration_predicts_from_measure_posteriors_rows():
    def build_table(sharpness_by_key):
        rows = []
        for seed, (key, sharpness) in enumerate(sharpness_by_key.items()):
            posteriors = make_posteriors(200, 8, seed=seed, sharpness=sharpness)
            rows.append({"utt": key, **measure_posteriors(posteriors, silence_columns=[0])})
        return pd.DataFrame(rows)

    keys = [f"u{index}" for index in range(200)]
    sharpness_values = np.linspace(2, 6, len(keys))
    errors = pd.DataFrame({"utt": keys, "errors": np.round(25 * (6 - sharpness_values)).astype(int), "length": 100})
    calibration = calibrate(build_table(dict(zip(keys, sharpness_values, strict=True))), errors)
    predictions = calibration.predict(build_table({"noisy": 3, "clean": 5}))
    assert predictions["predicted"].tolist() == pytest.approx([0.75, 0.25], abs=0.1)


def test_posterior_measures_appends_notes_to_settings():
    posteriors = make_posteriors(50)
    curve = mean_temporal_distance(posteriors, distance="symmetric-kl")
    row = posterior_measures(posteriors, curve, notes={"model": "1a2b"})
    assert row["settings_post"].endswith(";model=1a2b")


@pytest.mark.parametrize(
    ("posteriors", "options", "message"),
    [
        (make_posteriors(50), {"silence_columns": [40]}, "0 to 39, got 40"),
        (make_posteriors(50), {"silence_columns": [-1]}, "0 to 39, got -1"),
        (make_posteriors(50), {"silence_columns": 0}, "sequence of integers, got 0"),
        (make_posteriors(50), {"input_type": "scores"}, "input_type must be one of"),
        (make_posteriors(50), {"input_type": "features"}, "call measure_features"),
        (make_posteriors(50), {"input_type": "log-posteriors"}, "looks like posteriors"),
        (make_posteriors(50)[None], {}, r"got shape \(1, 50, 40\)"),
        (np.log(make_posteriors(50)) + 3, {}, 'pass input_type="logits"'),
    ],
)
def test_measure_posteriors_names_invalid_argument(posteriors, options, message):
    with pytest.raises(InputError, match=message):
        measure_posteriors(posteriors, **options)
