"""A synthetic scored corpus: at lower SNRs its posteriors are flatter and its error rates higher."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from kaldi_mtd import measure_features, measure_posteriors
from support import make_posteriors

CLASS_COUNT = 8
SILENCE_COLUMNS = (0,)

_SPEAKER_COUNT = 20
_SNRS = (0, 10, 20)
_UTTERANCES_PER_CONDITION = 4  # of one speaker
_FRAMES_PER_TOKEN = 8
_FEATURE_DIMENSION = 3


class SyntheticCorpus(NamedTuple):
    """The tables have the same rows. All three fields are cached, so a test must not modify them."""

    posteriors: dict[str, np.ndarray]
    measures: pd.DataFrame  # of the posteriors, and of features derived from them
    errors: pd.DataFrame  # utt, errors, length, speaker, condition


def make_training_corpus():
    return _make_corpus(seed=1, noises=("hum", "rain", "wind"))


def make_test_corpus():
    """Return a corpus that shares neither speakers nor noises with the training corpus."""
    return _make_corpus(seed=2, noises=("car", "cafe"))


def measure_utterance(key, posteriors, **options):
    """Return a table with one row of measures. Unless `options` override them, the settings are the corpus's."""
    options = {"silence_columns": SILENCE_COLUMNS, **options}
    return pd.DataFrame([{"utt": key, **measure_posteriors(posteriors, **options)}])


@cache
def _make_corpus(seed, noises):
    rng = np.random.default_rng(seed)
    posteriors_by_key = {}
    measure_rows = []
    error_rows = []
    for speaker_index in range(_SPEAKER_COUNT):
        speaker = f"s{seed}{speaker_index:02}"
        speaker_effect = rng.normal(0, 0.03)
        for noise, snr, utterance_index in product(noises, _SNRS, range(_UTTERANCES_PER_CONDITION)):
            condition = f"{noise}{snr:02}"
            key = f"{speaker}-{condition}-{utterance_index}"
            frame_count = int(rng.integers(100, 300))
            sharpness = 2.5 + snr / 7 + rng.normal(0, 0.4)
            posteriors = make_posteriors(frame_count, CLASS_COUNT, rng.integers(1 << 30), sharpness)
            posteriors_by_key[key] = posteriors

            posterior_row = measure_posteriors(posteriors, silence_columns=SILENCE_COLUMNS)
            feature_row = measure_features(np.log(posteriors[:, :_FEATURE_DIMENSION]))
            measure_rows.append({"utt": key, **posterior_row, **feature_row})

            length = frame_count // _FRAMES_PER_TOKEN
            error_probability = np.clip(1.2 - sharpness / 6 + speaker_effect, 0.02, 0.98)
            errors = rng.binomial(length, error_probability)
            error_rows.append(
                {"utt": key, "errors": errors, "length": length, "speaker": speaker, "condition": condition}
            )
    return SyntheticCorpus(posteriors_by_key, pd.DataFrame(measure_rows), pd.DataFrame(error_rows))
