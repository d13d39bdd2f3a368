"""The Augmentation protocol."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from kaldi_mtd.arrays import Array

FULL_SCALE = 32767  # Kaldi reads 16-bit audio, and computes features on that scale


@dataclass(frozen=True, eq=False, slots=True)
class Waveform:
    samples: Array  # one channel, as floats from -FULL_SCALE to FULL_SCALE
    sample_rate: int

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate


class Augmentation(Protocol):
    @property
    def name(self) -> str:
        """Unique among a set's augmentations. It is the prefix of its copies' ids."""

    @property
    def metadata(self) -> dict[str, str]:
        """Its parameters. Each becomes a table utt2<name> of the copies, and so a column of the results."""

    def list_files(self) -> list[Path]:
        """Return the files that `apply` reads."""

    def apply(self, waveform: Waveform, random: np.random.Generator) -> Waveform:
        """Return a degraded copy, drawing only from `random`."""
