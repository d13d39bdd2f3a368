"""What is known of the transcribed utterances: their error counts, speakers, conditions and noises."""

import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

from kaldi_mtd.arrays import Array

CLEAN_NOISE_NAMES = ("", "all", "clean", "none")  # noise names that mean no noise
NO_GROUP = -1  # the code of an unknown speaker, and the noise code of clean speech

_SNR_SUFFIX = r"(snr)?[\W_]*\d+(\.\d+)?[\W_]*(db)?$"
_SNR_PREFIX = r"^(snr)?[\W_]*\d+(\.\d+)?(db)?"
_SNR_PATTERN = re.compile(f"{_SNR_SUFFIX}|{_SNR_PREFIX}", re.IGNORECASE)


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels:
    """Parallel arrays with an element per utterance. Speakers, conditions and noises are integer codes."""

    durations: Array
    errors: Array
    lengths: Array  # reference tokens
    speakers: Array
    conditions: Array
    noises: Array

    def __len__(self) -> int:
        return len(self.errors)

    @property
    def rates(self) -> Array:
        """The actual error rates. Every length must be positive."""
        return self.errors / self.lengths

    def select_rows(self, rows: Array) -> Self:
        """Return the labels of `rows`, which are indices or a mask."""
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})


def derive_noise_names(table: pd.DataFrame) -> pd.Series[str]:
    """Return each row's noise in lower case: its `noise` value, or else its `condition` without the SNR.

    The conditions babble05, babble_5dB and babble/5 all give "babble". A row with neither value gives "".
    """
    labels = table.reindex(columns=["condition", "noise"]).astype("string")
    noise_by_condition = {
        condition: _SNR_PATTERN.sub("", condition).strip("_-/ ") for condition in labels["condition"].dropna().unique()
    }
    derived_names = labels["condition"].map(noise_by_condition).astype("string")
    return labels["noise"].fillna(derived_names).fillna("").str.lower()


def encode_noises(table: pd.DataFrame) -> Array:
    """Return each row's noise code. It is `NO_GROUP` for clean speech, and for all rows if there is only one noise."""
    names = derive_noise_names(table)
    codes, distinct_names = pd.factorize(names.mask(names.isin(CLEAN_NOISE_NAMES)), sort=True)
    if len(distinct_names) < 2:
        codes[:] = NO_GROUP
    return codes
