"""Synthetic streams for the tests of selection and monitoring."""

from functools import cache

import numpy as np
import pandas as pd

import kaldi_mtd
from support import make_posteriors

CLASS_COUNT = 40
NOISE_SEED_OFFSET = 1000


def make_speech(frame_count, noise=0.0, *, seed=0, sharpness=6.0, class_count=CLASS_COUNT):
    """Return the posteriors of one sentence per `seed`, mixed with a fraction `noise` of random posteriors."""
    speech = make_posteriors(frame_count, class_count, seed, sharpness)
    random_posteriors = make_posteriors(frame_count, class_count, seed + NOISE_SEED_OFFSET, 0)
    return (1 - noise) * speech + noise * random_posteriors


def make_pause(frame_count):
    """Return posteriors that give class 0 a probability of almost 1."""
    silence = np.eye(CLASS_COUNT, dtype=np.float32)[0]
    return 0.9995 * silence + 0.0005 * make_speech(frame_count, noise=1)


@cache
def make_recording():
    """Return 29 s of posteriors, with noise from 6 to 10 s and a pause from 16 to 24 s."""
    return np.vstack(
        [
            make_speech(600),
            make_speech(400, noise=0.9, seed=1),
            make_speech(600, seed=2),
            make_pause(800),
            make_speech(500, seed=3),
        ]
    )


@cache
def fit_calibration():
    """Return a calibration whose predicted error rate is the `noise` of make_speech."""
    rows = []
    for seed, noise in enumerate(np.linspace(0, 1, 150)):
        frames = make_speech(180 + seed % 7 * 20, noise, seed=seed)
        curve = kaldi_mtd.mean_temporal_distance(frames, distance="symmetric-kl")
        measures = kaldi_mtd.posterior_measures(frames, curve, silence=[0])
        rows.append({"utt": f"u{seed}", "speaker": seed % 10, "errors": round(40 * noise), "length": 40} | measures)
    table = pd.DataFrame(rows)
    return kaldi_mtd.calibrate(table, table)
