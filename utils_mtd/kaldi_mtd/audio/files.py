"""Audio files, and Kaldi's archives of WAV files."""

import io
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from kaldi_mtd.audio.protocol import FULL_SCALE, Waveform
from kaldi_mtd.exceptions import InputError

_RIFF_HEADER_BYTES = 8  # "RIFF" and the size of the rest


def read_audio_file(path: Path) -> Waveform:
    """Return the first channel of a file in any format that libsndfile reads."""
    try:
        samples, sample_rate = soundfile.read(path, always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: not audio that can be read ({error.error_string}); save it as WAV") from error
    return Waveform(samples[:, 0] * FULL_SCALE, sample_rate)


def read_wave_record(stream: io.BufferedReader) -> Waveform:
    """Return the first channel of the next recording in an archive that Kaldi wrote."""
    header = stream.read(_RIFF_HEADER_BYTES)
    content = header + stream.read(int.from_bytes(header[4:], "little"))
    try:
        samples, sample_rate = soundfile.read(io.BytesIO(content), dtype="int16", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"not a complete WAV record ({error.error_string})") from error
    return Waveform(samples[:, 0].astype(np.float64), sample_rate)


def write_wave_record(stream: IO[bytes], waveform: Waveform) -> None:
    content = io.BytesIO()
    samples = waveform.samples.round().clip(-FULL_SCALE - 1, FULL_SCALE).astype(np.int16)
    soundfile.write(content, samples, waveform.sample_rate, "PCM_16", format="WAV")
    stream.write(content.getvalue())
