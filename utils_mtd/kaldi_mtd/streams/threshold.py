"""The monitor's default threshold, which adapts to the stream's baseline level."""

import math

import numpy as np

from kaldi_mtd.mtd.distance import DEFAULT_FLOOR

# The threshold is interpolated between these points, which were tuned with the default floor.
# Models with sharp posteriors, such as GMMs, have a higher baseline and lose a smaller fraction of it in noise.
_BASELINE_LEVELS = np.array([420.0, 600.0, 1000.0])
_THRESHOLDS = np.array([185.0, 400.0, 670.0])

_INITIAL_WEIGHT_SECONDS = 1.0  # the weight of the initial baseline, in seconds of speech
_TIME_CONSTANT_SECONDS = 300.0  # the weight of past speech is capped at this value
_DEGRADED_WEIGHT = 0.2  # the weight of a degraded window, relative to a normal one


class AdaptiveThreshold:
    """A function of the baseline: the running mean of the level, which becomes an exponential moving average."""

    def __init__(self, floor: float) -> None:
        self._floor_scale = math.log(floor) / math.log(DEFAULT_FLOOR)  # distances are proportional to log(floor)
        self._baseline = float(_BASELINE_LEVELS[0])
        self._total_weight = _INITIAL_WEIGHT_SECONDS

    @property
    def value(self) -> float:
        return self._floor_scale * float(np.interp(self._baseline, _BASELINE_LEVELS, _THRESHOLDS))

    def update_baseline(self, level: float, duration: float, *, is_degraded: bool) -> None:
        """Add `duration` seconds of speech at `level` to the baseline."""
        weight = duration * _DEGRADED_WEIGHT if is_degraded else duration
        self._total_weight = min(self._total_weight, _TIME_CONSTANT_SECONDS) + weight
        deviation = level / self._floor_scale - self._baseline
        self._baseline += deviation * weight / self._total_weight
