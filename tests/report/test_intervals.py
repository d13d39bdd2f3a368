"""Confidence intervals of pooled error rates."""

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd.report.intervals import compute_rate_intervals

POPULATION_RATE = 0.3  # the mean of Beta(3, 7)


@pytest.mark.parametrize("speaker_count", [1, 5, 40])
def test_intervals_cover_the_population_rate(speaker_count):
    """Speakers differ widely, so an interval that assumed independent words would cover far less than 95%."""
    random = np.random.default_rng(0)
    group_count = 1000
    shape = (group_count, speaker_count, 12)
    lengths = random.integers(4, 20, shape)
    cluster_shape = (group_count, speaker_count, 1) if speaker_count > 1 else shape
    errors = random.binomial(lengths, random.beta(3, 7, cluster_shape))
    groups, speakers, _ = np.indices(shape)

    intervals = compute_rate_intervals(
        errors=pd.Series(errors.ravel()),
        lengths=pd.Series(lengths.ravel()),
        speakers=pd.Series(speakers.ravel()),
        groups=pd.Series(groups.ravel()),
    )

    np.testing.assert_allclose(intervals["rate"], errors.sum((1, 2)) / lengths.sum((1, 2)))
    is_covered = (intervals["low"] <= POPULATION_RATE) & (intervals["high"] >= POPULATION_RATE)
    assert 0.92 < is_covered.mean() < 0.975


def test_intervals_of_groups_without_errors_words_or_variance():
    rows = [
        (0, 10, "first", "no errors"),
        (0, 20, "second", "no errors"),
        (2, 0, "first", "no words"),
        (3, 4, "first", "one scored utterance"),
        (None, None, "second", "one scored utterance"),
    ]
    frame = pd.DataFrame(rows, columns=["errors", "lengths", "speakers", "groups"])
    intervals = compute_rate_intervals(**frame)
    np.testing.assert_allclose(intervals.loc["no errors"], [0, 0, 3 / 30])
    np.testing.assert_allclose(intervals.loc["no words"], [np.nan, np.nan, np.nan])
    np.testing.assert_allclose(intervals.loc["one scored utterance"], [0.75, np.nan, np.nan])
