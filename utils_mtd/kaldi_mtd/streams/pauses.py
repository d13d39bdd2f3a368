"""Pause detection from posteriors, shared by the monitor and by windowed selection."""

from collections.abc import Sequence

import numpy as np

from kaldi_mtd.arrays import Array

# A window with a larger fraction of silence frames is a pause.
MAX_PAUSE_FRACTION = 0.6
# Noise also makes silence the most probable class, but rarely with a probability this high.
DEFAULT_SILENCE_THRESHOLD = 0.8


def compute_pause_fraction(
    probabilities: Array, silence_columns: Sequence[int] = (), silence_threshold: float = DEFAULT_SILENCE_THRESHOLD
) -> float:
    """Return the fraction of frames whose probability of silence exceeds `silence_threshold`.

    If `silence_columns` is empty, the class with the largest total probability is taken to be silence.
    """
    columns = list(silence_columns)
    if not columns:
        # A matrix product is several times faster than sum(axis=0) on a matrix this narrow.
        class_totals = np.ones(len(probabilities), np.float32) @ probabilities
        columns = [int(class_totals.argmax())]
    silence_probabilities = probabilities[:, columns].sum(axis=1)
    return np.count_nonzero(silence_probabilities > silence_threshold) / len(probabilities)
