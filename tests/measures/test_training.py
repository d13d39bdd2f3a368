import json

import numpy as np
import pytest

from kaldi_mtd import Curve, InputError
from kaldi_mtd.measures.posterior import PosteriorMeasure
from kaldi_mtd.measures.protocol import FrameSequence
from kaldi_mtd.measures.training import TrainingStatistics
from support import make_posteriors

UTTERANCES = [make_posteriors(120), make_posteriors(50, seed=1)]


@pytest.fixture(scope="module")
def statistics():
    """The statistics of UTTERANCES, merged and then restored from JSON."""
    merged = TrainingStatistics.from_posteriors(UTTERANCES[0]) + TrainingStatistics.from_posteriors(UTTERANCES[1])
    return TrainingStatistics.from_json(json.loads(json.dumps(merged.to_json())))


@pytest.mark.parametrize("lag", [1, 7, 60])
def test_statistics_count_pairs_within_utterances(statistics, lag):
    label_sequences = [posteriors.argmax(axis=1) for posteriors in UTTERANCES]
    matches = np.concatenate([labels[lag:] == labels[:-lag] for labels in label_sequences])
    assert statistics.same_class_counts[lag - 1] == matches.sum()
    assert statistics.pair_counts[lag - 1] == len(matches)


def test_to_json_keeps_version_1_keys(statistics):
    expected = ["format", "version", "classes", "frame_shift", "floor", "products", "pairs", "same"]
    assert list(statistics.to_json()) == expected


def test_from_json_rejects_other_version(statistics):
    with pytest.raises(InputError, match="not version 1"):
        TrainingStatistics.from_json(statistics.to_json() | {"version": 2})


def test_mu_sd_is_zero_for_training_data(statistics):
    assert statistics.compute_mu_sd(np.vstack(UTTERANCES)) == pytest.approx(0, abs=1e-6)


def test_mu_sd_is_larger_for_mismatched_data(statistics):
    silence = np.full((100, 40), 0.01 / 39, np.float32)
    silence[:, 0] = 0.99
    assert statistics.compute_mu_sd(silence) > 10 * statistics.compute_mu_sd(make_posteriors(900, seed=2))


def test_m_delta_recovers_difference_between_levels():
    statistics = TrainingStatistics.from_posteriors(make_posteriors(3000))
    same_class_fractions = statistics.same_class_counts / statistics.pair_counts
    values = 1.5 * same_class_fractions + 9 * (1 - same_class_fractions)
    curve = Curve(np.arange(1, 81) / 100, values, statistics.pair_counts)
    assert statistics.compute_m_delta(curve) == pytest.approx(7.5)


@pytest.mark.parametrize(
    ("class_count", "frame_shift", "floor", "message"),
    [
        (30, 0.01, 1e-3, "30 classes, but the training reference has 40"),
        (40, 0.03, 1e-3, "frame shift is 0.03 s, but the training reference has 0.01 s"),
        (40, 0.01, 0.01, "floor is 0.01, but the training reference has 0.001"),
    ],
)
def test_posterior_measure_rejects_incompatible_statistics(statistics, class_count, frame_shift, floor, message):
    frames = FrameSequence.from_posteriors(make_posteriors(50, class_count), frame_shift, floor)
    with pytest.raises(InputError, match=message):
        PosteriorMeasure(floor=floor, training=statistics).compute(frames)
