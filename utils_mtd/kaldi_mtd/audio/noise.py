"""Additive noise at a given signal-to-noise ratio."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.audio.files import read_audio_file
from kaldi_mtd.audio.protocol import FULL_SCALE, Waveform
from kaldi_mtd.exceptions import InputError

CLEAN_NOISE_NAME = "clean"
MAX_CONDITION_COUNT = 200  # each is a copy of the set to store and to decode
MAX_ABSOLUTE_SNR = 50  # dB; beyond it, 16 bits cannot hold both the speech and the noise
_MAX_DRAW_COUNT = 100
_SNR_TOLERANCE = 0.05  # dB by which clipping and rounding may move the SNR before the copy's level is changed
_HEADROOM = 0.99


class AdditiveNoise(msgspec.Struct, frozen=True, tag=True, dict=True):
    noise_name: str
    path: Path
    snr: float  # dB, over the whole utterance

    @property
    def name(self) -> str:
        return f"{self.noise_name}_{self.snr:g}dB"

    @property
    def metadata(self) -> dict[str, str]:
        return {"noise": self.noise_name, "snr": f"{self.snr:g}"}

    def list_files(self) -> list[Path]:
        return [self.path]

    def apply(self, waveform: Waveform, random: np.random.Generator) -> Waveform:
        speech = waveform.samples
        noise_energy = (speech @ speech) * 10 ** (-self.snr / 10)
        if noise_energy == 0:
            return waveform
        noise = self._draw_segment(len(speech), waveform.sample_rate, random)
        mixture = speech + noise * math.sqrt(noise_energy / (noise @ noise))
        # The level is kept, unless 16 bits would then change the SNR by clipping a loud copy or rounding a faint noise.
        stored_noise = mixture.clip(-FULL_SCALE, FULL_SCALE).round() - speech
        if abs((stored_noise @ stored_noise) / noise_energy - 1) > 10 ** (_SNR_TOLERANCE / 10) - 1:
            mixture *= _HEADROOM * FULL_SCALE / np.abs(mixture).max()
        return Waveform(mixture, waveform.sample_rate)

    @cached_property
    def _samples_by_rate(self) -> dict[int, Array]:
        return {}

    def _draw_segment(self, length: int, sample_rate: int, random: np.random.Generator) -> Array:
        if sample_rate not in self._samples_by_rate:
            self._samples_by_rate[sample_rate] = load_noise(self.path, sample_rate)
        samples = self._samples_by_rate[sample_rate]
        if len(samples) < length:
            samples = np.resize(samples, len(samples) + length)  # repeats the noise
        for start in random.integers(len(samples) - length + 1, size=_MAX_DRAW_COUNT):
            segment = samples[start : start + length].astype(np.float64)
            if segment @ segment >= length:  # at least one quantisation step, so not digital silence
                return segment
        raise InputError(
            f"{self.path}: found only silence in {_MAX_DRAW_COUNT} segments; cut out this noise's silences"
        )


def load_noise(path: Path, sample_rate: int | None = None) -> Array:
    """Return a noise as 16-bit samples at full scale, at `sample_rate` or else at its own."""
    waveform = read_audio_file(path)
    samples = waveform.samples
    if not len(samples) or not 0 < np.ptp(samples) < np.inf:
        raise InputError(f"{path}: the noise is empty or silent; remove it")
    samples = samples - samples.mean()
    if sample_rate not in (None, waveform.sample_rate):
        from scipy.signal import resample_poly  # takes most of a second to import

        samples = resample_poly(samples, sample_rate, waveform.sample_rate)
    return np.asarray(np.round(samples * (FULL_SCALE / np.abs(samples).max())), np.int16)


def create_noise_grid(locations: Sequence[Path], snrs: Sequence[float]) -> list[AdditiveNoise]:
    """Return an augmentation for each SNR and each noise file in `locations`, which are files or directories."""
    for snr in snrs:
        if abs(snr) > MAX_ABSOLUTE_SNR:
            raise InputError(f"--snrs must be from -{MAX_ABSOLUTE_SNR} to {MAX_ABSOLUTE_SNR} dB, got {snr:g}")
    noises = _find_noise_files(locations)
    if len(noises) * len(snrs) > MAX_CONDITION_COUNT:
        raise InputError(
            f"{len(noises)} noises at {len(snrs)} SNRs would copy the set {len(noises) * len(snrs)} times, and the "
            f"limit is {MAX_CONDITION_COUNT}; each file is one noise, so concatenate similar ones, or name fewer"
        )
    return [AdditiveNoise(name, path, snr) for name, path in noises.items() for snr in snrs]


def _find_noise_files(locations: Sequence[Path]) -> dict[str, Path]:
    path_by_name: dict[str, Path] = {}
    for location in locations:
        candidates = sorted(location.iterdir()) if location.is_dir() else [location]
        paths = [path for path in candidates if _is_noise_file(path)]
        if not paths:
            raise InputError(f"{location}: not a WAV or FLAC file, nor a directory of them; check --noises")
        for path in paths:
            name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_") or f"noise{len(path_by_name) + 1}"
            if name in path_by_name or name.lower() == CLEAN_NOISE_NAME:
                raise InputError(f"{path}: the noise name {name} is already taken; rename the file")
            path_by_name[name] = path
    return path_by_name


def _is_noise_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".wav", ".flac") and not path.name.startswith(".")
