"""Errors that are correlated within utterances and speakers are not counted as independent evidence."""

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd import fit_tree

GROUPS = ["utt", "speaker"]
UTTERANCES_PER_SPEAKER = 12


def generate_clustered_table(rng, speaker_count=40):
    """Return errors with speaker and utterance effects, and attributes that are independent of them.

    Three speakers have much longer utterances, and account for half of the rows if there are 40 speakers.
    """
    speaker_by_utterance = np.arange(speaker_count).repeat(UTTERANCES_PER_SPEAKER)
    utterance_count = len(speaker_by_utterance)
    utterances = np.arange(utterance_count).repeat(np.where(speaker_by_utterance < 3, 150, 12))
    speakers = speaker_by_utterance[utterances]
    row_count = len(utterances)

    speaker_effects = 0.6 * rng.normal(size=speaker_count)
    utterance_effects = 0.6 * rng.normal(size=utterance_count)
    logits = -1 + speaker_effects[speakers] + utterance_effects[utterances]
    return pd.DataFrame(
        {
            "utt": utterances,
            "speaker": speakers,
            "error": rng.random(row_count) < 1 / (1 + np.exp(-logits)),
            "utterance_label": rng.integers(4, size=utterance_count).astype(str)[utterances],
            "speaker_value": rng.normal(size=speaker_count)[speakers],
            "noisy_speaker_value": rng.normal(size=speaker_count)[speakers] + 0.1 * rng.normal(size=row_count),
        }
    )


def inject_errors(frame, is_affected, *, rate, rng):
    frame["error"] |= is_affected & (rng.random(len(frame)) < rate)


@pytest.mark.parametrize("seed", range(20))
def test_fit_with_groups_ignores_random_group_attributes(seed):
    frame = generate_clustered_table(np.random.default_rng(seed))
    assert fit_tree(frame, "error", groups=GROUPS).attributes == set()


@pytest.mark.parametrize("seed", range(4))
def test_fit_without_groups_splits_on_random_group_attributes(seed):
    frame = generate_clustered_table(np.random.default_rng(seed))
    assert fit_tree(frame.drop(columns=GROUPS), "error").attributes


def test_fit_with_groups_detects_injected_utterance_effect():
    detection_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frame = generate_clustered_table(rng)
        inject_errors(frame, frame["utterance_label"] == "0", rate=0.25, rng=rng)
        if "utterance_label" in fit_tree(frame, "error", groups=GROUPS).attributes:
            detection_count += 1
    assert detection_count >= 18


def test_fit_with_groups_detects_trend_within_speakers():
    rng = np.random.default_rng(5)
    speaker_count = 12
    frame = generate_clustered_table(rng, speaker_count)
    speaker_rates = rng.normal(size=speaker_count)
    utterance_offsets = rng.normal(size=speaker_count * UTTERANCES_PER_SPEAKER)
    frame["speaking_rate"] = (speaker_rates[frame["speaker"]] + utterance_offsets[frame["utt"]]).round(1)
    assert fit_tree(frame, "error", groups=GROUPS).attributes == set()

    inject_errors(frame, frame["speaking_rate"] > 0, rate=0.3, rng=rng)
    assert fit_tree(frame, "error", groups=GROUPS).attributes == {"speaking_rate"}


@pytest.fixture
def token_table():
    rng = np.random.default_rng(0)
    frame = generate_clustered_table(rng)
    inject_errors(frame, frame["utterance_label"] == "0", rate=0.3, rng=rng)
    return frame


@pytest.fixture
def utterance_table(token_table):
    errors_by_utterance = token_table.groupby(["utt", "utterance_label"])["error"]
    return errors_by_utterance.agg(errors="sum", length="size").reset_index()


def test_count_target_is_equivalent_to_grouped_rows(token_table, utterance_table):
    count_tree = fit_tree(utterance_table, "errors", out_of="length", attributes=["utterance_label"])
    row_tree = fit_tree(token_table, "error", groups=["utt"], attributes=["utterance_label"])
    assert count_tree.n_leaves == 2
    assert count_tree.bits_saved == pytest.approx(row_tree.bits_saved)


@pytest.mark.parametrize("scale", [pytest.param(1, id="fraction"), pytest.param(100, id="percentage")])
def test_rate_target_is_equivalent_to_count_target(utterance_table, scale):
    utterance_table["rate"] = scale * utterance_table["errors"] / utterance_table["length"]
    count_tree = fit_tree(utterance_table, "errors", out_of="length", attributes=["utterance_label"])
    rate_tree = fit_tree(utterance_table, "rate", out_of="length", attributes=[])
    assert rate_tree.root.counts == count_tree.root.counts
