import numpy as np
import pytest
import torch

from kaldi_mtd import InputError, StreamScorer, select_streams
from streams_support import fit_calibration, make_pause, make_speech
from support import compute_reference_curve


@pytest.mark.parametrize("score", ["swing", "mu", "inverse-entropy", "calibration"])
@pytest.mark.parametrize("length", [15, 250])
def test_selection_prefers_least_noisy_stream(score, length):
    scorer = StreamScorer(calibration=fit_calibration()) if score == "calibration" else StreamScorer(score)
    streams = [make_speech(length, 0.6), None, make_speech(length + 2, 0.1), make_speech(length, 0.9)]
    selection = select_streams(streams, scorer)
    assert selection.best.tolist() == [2]
    assert np.isnan(selection.scores[0]).tolist() == [False, True, False, False]


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_selection_prefers_noisy_speech_to_dead_channel(is_calibrated):
    scorer = StreamScorer(calibration=fit_calibration() if is_calibrated else None)
    assert select_streams([make_pause(250), make_speech(250, 0.8)], scorer).best.tolist() == [1]


@pytest.mark.parametrize("frames", [np.log(make_speech(99)), make_speech(99) * np.nan, make_speech(99)[:, 0]])
def test_selection_rejects_frames_that_are_not_probabilities(frames):
    with pytest.raises(InputError, match="probabilities"):
        select_streams([make_speech(99), frames])


def test_train_mu_compensates_for_sharper_model():
    clean_frames = make_speech(300, sharpness=4)
    noisy_sharp_frames = make_speech(100, 0.3, sharpness=12, class_count=20)
    streams = [clean_frames, noisy_sharp_frames]
    absolute = select_streams(streams, [StreamScorer("mu"), StreamScorer("mu", frame_shift=0.03)])
    relative = select_streams(streams, [StreamScorer(train_mu=190), StreamScorer(train_mu=800, frame_shift=0.03)])
    expected_score = compute_reference_curve(clean_frames, "symmetric-kl")[19:].sum() / 190
    assert absolute.best.tolist() == [1]
    assert relative.best.tolist() == [0]
    assert relative.scores[0, 0] == pytest.approx(expected_score, rel=1e-4)


def test_windowed_selection_follows_noise_and_keeps_choice_in_pause():
    first = np.vstack([make_speech(400, 0.9), make_speech(400), make_pause(400), make_speech(350, 0.9)])
    second = np.vstack([make_speech(400), make_speech(400, 0.9), make_speech(400, 0.95), make_speech(350)])
    selection = select_streams([first, second], window=2)
    expected_frames = np.vstack([second[:400], first[400:1200], second[1200:]])
    assert selection.best.tolist() == [1, 1, 0, 0, 0, 0, 1, 1]
    np.testing.assert_array_equal(selection.fuse([first, second]), expected_frames)


def test_weights_cover_only_best_streams():
    selection = select_streams([make_speech(200, 0.5), make_speech(200, 0.9), None, make_speech(200)])
    scores = selection.scores[0]
    cubed_scores = np.array([scores[0] ** 3, 0, 0, scores[3] ** 3])
    assert selection.weights(1).tolist() == [[0, 0, 0, 1]]
    assert selection.weights(2, 3)[0] == pytest.approx(cubed_scores / cubed_scores.sum())
    assert selection.weights(9, 0)[0] == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3])


def test_fuse_pads_shorter_stream_with_its_last_frame():
    streams = [make_speech(203), make_speech(200, 0.2)]
    padded = np.pad(streams[1], ((0, 3), (0, 0)), "edge")
    fused = select_streams(streams).fuse(streams, 2, 0)
    np.testing.assert_allclose(fused, (streams[0] + padded) / 2, rtol=1e-6)


def test_fuse_rejects_missing_matrix_of_selected_stream():
    streams = [make_speech(200, 0.9), make_speech(200)]
    with pytest.raises(InputError, match=r"matrices\[1\] is missing"):
        select_streams(streams).fuse([streams[0], None])


@pytest.mark.parametrize("length", [0, 1])
@pytest.mark.parametrize("window", [None, 1])
def test_selection_takes_first_present_stream_when_too_short_to_score(length, window):
    frames = make_speech(1)[:length]
    streams = [None, frames, frames]
    selection = select_streams(streams, window=window)
    assert selection.best.tolist() == [1]
    assert selection.fuse(streams, 2).shape == (length, 40)


def test_selection_limits_length_difference():
    select_streams([make_speech(200), make_speech(205)])
    with pytest.raises(InputError, match="200 in stream 1, 206 in stream 2"):
        select_streams([make_speech(200), make_speech(206)])


def test_selection_requires_one_stream():
    with pytest.raises(InputError, match="at least one stream"):
        select_streams([None, None])


def test_selection_requires_one_scorer_per_stream():
    with pytest.raises(InputError, match="each of the 2 streams, got 1"):
        select_streams([make_speech(50), make_speech(50)], [StreamScorer()])


def test_selection_and_fusion_accept_tensors():
    arrays = np.stack([make_speech(300, 0.5), make_speech(300, 0.2)])
    tensors = torch.tensor(arrays, requires_grad=True)  # np.asarray rejects a tensor that requires gradients
    log_priors = np.linspace(-5, -2, 40, dtype=np.float32)
    expected = select_streams(arrays, window=1)
    selection = select_streams(tensors, window=1)
    np.testing.assert_array_equal(selection.scores, expected.scores)
    np.testing.assert_array_equal(selection.fuse(tensors, 2), expected.fuse(arrays, 2))
    np.testing.assert_allclose(
        selection.fuse(tensors.log(), 2, log_priors=torch.tensor(log_priors, requires_grad=True)),
        expected.fuse(np.log(arrays), 2, log_priors=log_priors),
        atol=1e-5,
    )


def test_selection_accepts_bfloat16_tensors():
    streams = [torch.tensor(make_speech(300, noise), dtype=torch.bfloat16) for noise in (0.5, 0.2)]
    assert select_streams(streams).best.tolist() == [1]
