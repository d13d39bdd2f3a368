"""The baseline for compute-mtd: kaldiio, and a NumPy loop over lags that is vectorised over frames.

It computes in the archive's float32.

usage: python peer.py symmetric-kl|euclidean RSPECIFIER WSPECIFIER
"""

import sys

import kaldiio
import numpy as np

LAG_COUNT = 80
FLOOR = 1e-3


def compute_curve_by_loop(frames, distance):
    """Return M(dt) at each lag, by the definition."""
    lags = range(1, min(LAG_COUNT + 1, len(frames)))
    if distance == "euclidean":
        return [np.sqrt(((frames[lag:] - frames[:-lag]) ** 2).sum(axis=1)).mean() for lag in lags]
    floored = np.maximum(frames, FLOOR)
    logs = np.log(floored)
    return [((floored[lag:] - floored[:-lag]) * (logs[lag:] - logs[:-lag])).sum(axis=1).mean() for lag in lags]


def main(distance, rspecifier, wspecifier):
    with kaldiio.ReadHelper(rspecifier) as reader, kaldiio.WriteHelper(wspecifier) as writer:
        for key, frames in reader:
            writer(key, np.array(compute_curve_by_loop(frames, distance), np.float32))


if __name__ == "__main__":
    main(*sys.argv[1:])
