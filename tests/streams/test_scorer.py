import numpy as np
import pytest
import torch

from kaldi_mtd import InputError, StreamScorer
from streams_support import fit_calibration, make_speech
from support import compute_reference_curve


def test_swing_matches_its_definition():
    frames = make_speech(300, noise=0.3)
    moving_average = np.array([frames[start : start + 3].mean(axis=0) for start in range(1, 298)])
    expected = moving_average.std(axis=0).sum() ** 2
    assert StreamScorer(frame_shift=0.03)(frames) == pytest.approx(expected, rel=1e-4)


def test_inverse_entropy_matches_its_definition():
    frames = make_speech(100, noise=0.3)
    entropies = -(frames * np.log(frames)).sum(axis=1)
    assert StreamScorer("inverse-entropy")(frames) == pytest.approx(np.mean(1 / (entropies + 0.1)), rel=1e-4)


def test_relative_mu_is_mu_divided_by_train_mu():
    frames = make_speech(300, sharpness=4)
    expected = compute_reference_curve(frames, "symmetric-kl")[19:].sum() / 190
    assert StreamScorer(train_mu=190)(frames) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("options", "expected"), [({}, "swing"), ({"features": True}, "mu"), ({"train_mu": 1}, "mu")])
def test_default_score_depends_on_input_and_train_mu(options, expected):
    assert StreamScorer(**options).score == expected


def test_scorer_accepts_tensor():
    frames = make_speech(100)
    assert StreamScorer()(torch.tensor(frames, requires_grad=True)) == StreamScorer()(frames)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "loudness"}, "score must be one of swing, mu, inverse-entropy, got 'loudness'"),
        ({"score": "predicted accuracy"}, "score must be one of"),
        ({"score": "swing", "features": True}, "score must be mu"),
        ({"score": "swing", "train_mu": 400}, "score must be mu"),
        ({"train_mu": 0}, "train_mu must be positive and finite, got 0"),
    ],
)
def test_scorer_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        StreamScorer(**options)


@pytest.mark.parametrize(("name", "value"), [("score", "mu"), ("train_mu", 400)])
def test_calibration_excludes_other_scores(name, value):
    with pytest.raises(InputError, match=f"omit {name}"):
        StreamScorer(calibration=fit_calibration(), **{name: value})
