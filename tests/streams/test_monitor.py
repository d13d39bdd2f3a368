import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kaldi_mtd import InputError, Monitor, degraded_stretches, mean_temporal_distance, mu, posterior_measures
from streams_support import fit_calibration, make_pause, make_recording, make_speech
from support import compute_reference_curve


def run_monitor(frames, **options):
    monitor = Monitor(**options)
    return monitor.push(frames) + monitor.finish()


def list_stretches(frames, **options):
    return list(degraded_stretches(run_monitor(frames, **options)))


def collect_states(frames, **options):
    return {reading.state for reading in run_monitor(frames, **options)}


def compute_reference_mu(frames):
    return compute_reference_curve(frames, "symmetric-kl")[19:].sum()


def assert_same_readings(actual, expected):
    assert repr(actual) == repr(expected)  # readings contain NaN, which is not equal to itself


@given(st.lists(st.integers(0, 1500), max_size=40), st.sampled_from([(2, 0.5), (1, 1), (1.5, 0.07)]))
def test_readings_do_not_depend_on_chunk_sizes(boundaries, window_and_hop):
    window, hop = window_and_hop
    frames = make_recording()[400:1900]
    monitor = Monitor(window=window, hop=hop)
    readings = []
    for chunk in np.split(frames, sorted(boundaries)):
        readings += monitor.push(chunk)
    assert_same_readings(readings + monitor.finish(), run_monitor(frames, window=window, hop=hop))


@pytest.mark.parametrize("length", [1, 30, 199, 200, 201, 250, 777])
@pytest.mark.parametrize("hop", [0.5, 2])
def test_readings_partition_recording(length, hop):
    readings = run_monitor(make_speech(length), hop=hop)
    starts = [reading.start for reading in readings]
    ends = [reading.end for reading in readings]
    assert starts == [0, *ends[:-1]]
    assert ends[-1] == pytest.approx(length / 100)
    assert all(reading.end > reading.start for reading in readings)


def test_reading_has_mu_of_its_window():
    frames = make_speech(430)
    expected = [compute_reference_mu(frames[start : start + 200]) for start in (0, 50, 100, 150, 200, 230)]
    assert [reading.mu for reading in run_monitor(frames)] == pytest.approx(expected, rel=1e-4)


def test_reading_prints_state_as_text():
    assert "state='ok'" in repr(run_monitor(make_speech(200))[0])


@pytest.mark.parametrize("speech_fraction", [0, 1e-5, 1e-3, 0.05])
def test_mu_is_accurate_for_nearly_constant_frames(speech_fraction):
    constant_frame = make_speech(1, noise=1)
    frames = ((1 - speech_fraction) * constant_frame + speech_fraction * make_speech(200)).astype(np.float32)
    assert run_monitor(frames)[0].mu == pytest.approx(compute_reference_mu(frames), rel=1e-5, abs=0)


def test_monitor_flags_noise_but_not_pause():
    readings = run_monitor(make_recording())
    [stretch] = degraded_stretches(readings)
    assert stretch == pytest.approx((6, 10), abs=0.8)
    assert {reading.state for reading in readings if 17 < reading.start < 23} == {"pause"}
    assert not list(degraded_stretches(readings, min_duration=6))


def test_monitor_flags_noise_whose_best_class_is_silence():
    stationary_noise = 0.7 * make_pause(500) + 0.3 * make_speech(500, noise=1)
    assert len(list_stretches(np.vstack([make_speech(500), stationary_noise, make_speech(500)]))) == 1


def test_constant_signal_is_pause():
    assert collect_states(np.tile(make_speech(1, noise=1), (500, 1))) == {"pause"}


def test_silence_can_span_several_columns():
    frames = make_pause(400)
    frames[:, 1] = frames[:, 0] * np.random.default_rng(0).random(400)
    frames[:, 0] -= frames[:, 1]
    assert collect_states(frames) == {"degraded"}
    assert collect_states(frames, silence=[0, 1]) == {"pause"}


def test_threshold_adapts_to_sharp_model():
    mild_noise = make_speech(500, noise=0.3)
    assert not list_stretches(mild_noise)
    assert len(list_stretches(np.vstack([make_speech(1500, sharpness=12), mild_noise]))) == 1
    assert len(list_stretches(mild_noise, threshold=500)) == 1


@pytest.mark.parametrize("index", [2, 13])
def test_predictions_equal_those_of_calibration(index):
    calibration = fit_calibration()
    reading = run_monitor(make_recording(), calibration=calibration, max_error=0.5)[index]
    window = make_recording()[50 * index : 50 * index + 200]
    curve = mean_temporal_distance(window, distance="symmetric-kl")
    measures = pd.DataFrame([{"utt": "a"} | posterior_measures(window, curve, silence=[0])])
    expected = calibration.predict(measures).iloc[0]
    assert reading.mu == mu(curve)
    for column in ("predicted", "low", "high", "in_range"):
        assert getattr(reading, column) == pytest.approx(expected[column])


def test_max_error_decides_state_outside_pauses():
    readings = run_monitor(make_recording(), calibration=fit_calibration(), max_error=0.5)
    assert [readings[index].state for index in (2, 13, 38)] == ["ok", "degraded", "pause"]
    assert np.isnan(readings[38].predicted)


def test_monitor_rejects_calibration_with_different_frame_shift():
    with pytest.raises(InputError, match="frame_shift"):
        run_monitor(make_recording(), calibration=fit_calibration(), frame_shift=0.03)


def test_memory_is_constant():
    monitor = Monitor()
    frames = make_speech(1000)
    allocated_bytes = []
    tracemalloc.start()
    for _ in range(30):
        monitor.push(frames)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert allocated_bytes[-1] - allocated_bytes[9] < 4000


def test_push_accepts_tensor():
    frames = make_speech(400)
    assert_same_readings(run_monitor(torch.tensor(frames, requires_grad=True)), run_monitor(frames))


@pytest.mark.parametrize(
    "invalid_chunk",
    [np.log(make_speech(10)), make_speech(10) * np.nan, make_speech(10) * 3, make_speech(10)[0], np.full((10, 5), 0.2)],
)
def test_invalid_chunk_leaves_state_unchanged(invalid_chunk):
    monitor = Monitor()
    frames = make_speech(400)
    readings = monitor.push(frames[:195])
    with pytest.raises(InputError):
        monitor.push(invalid_chunk)
    readings += monitor.push(frames[195:])
    assert_same_readings(readings + monitor.finish(), run_monitor(frames))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0.1}, "window must be"),
        ({"window": 1e9}, "window must be"),
        ({"hop": 0}, "hop must be"),
        ({"hop": 3}, "hop must be"),
        ({"frame_shift": 10}, "frame.shift"),
        ({"max_error": 0.5}, "max_error requires a calibration"),
        ({"max_error": -1}, "max_error must be"),
        ({"floor": 0}, "floor must be"),
        ({"sure": 0}, "sure must be"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"silence": [40]}, r"silence columns must be in \[0, 39\], got 40"),
    ],
)
def test_monitor_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        run_monitor(make_speech(10), **options)
