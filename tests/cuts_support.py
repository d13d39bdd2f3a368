"""Building Lhotse cuts for tests. Importing this module skips the importing tests if Lhotse is not installed."""

import dataclasses

import numpy as np
import pytest

import tiny
from support import make_posteriors

lhotse = pytest.importorskip("lhotse")

FBANK = lhotse.Fbank(lhotse.FbankConfig(sampling_rate=tiny.RATE, num_filters=23))
POSTERIOR_SHIFT = 0.04


def make_audio_cut(directory, cut_id="rec", *, seed=0, words=("SEE", "COOK", "MOO") * 4):
    """Synthesise `words` into a WAV file in `directory`, and return a cut of the whole recording."""
    path = directory / f"{cut_id}.wav"
    tiny.write_wav(path, tiny.synthesize_speech(words, 1, 20, np.random.default_rng(seed)))
    return lhotse.Recording.from_file(path).to_cut().with_id(cut_id)


def make_log_posteriors(cut):
    return np.log(make_posteriors(round(cut.duration / POSTERIOR_SHIFT)))


def attach_posteriors(cut, writer, values, *, temporal_dim=0):
    """Return `cut` with `values` stored as its custom array `ctc`."""
    array = writer.store_array(f"{cut.id}-post", values.copy(), frame_shift=POSTERIOR_SHIFT, temporal_dim=temporal_dim)
    return dataclasses.replace(cut, custom={**(cut.custom or {}), "ctc": array})
