"""The data directory of noisy copies, as Kaldi reads it."""

import kaldiio
import numpy as np
import pytest
import soundfile

import tiny
from kaldi_mtd import InputError
from kaldi_mtd.audio.noise import create_noise_grid
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.copies import run_augmentation
from kaldi_mtd.pipeline.executors import create_executor
from kaldi_mtd.pipeline.runner import TaskRunner

USUAL_AMPLITUDE = 2000
# The sample rate and the amplitude of each recording. Noise would clip the loud one, and vanish in the faint one.
RECORDINGS = {"faint": (16000, 15), "loud": (8000, 30000), "usual": (16000, USUAL_AMPLITUDE)}
SEGMENTS = {f"{name}-{start}": (name, start) for name in RECORDINGS for start in (0, 2)}
SEGMENT_DURATION = 1.5
OUTPUT_NAME = "the sweep/data"


def write_recording(recipe, name, amplitude):
    sample_rate, _ = RECORDINGS[name]
    samples = amplitude * np.sin(np.arange(4 * sample_rate) ** 1.1 / 9)
    soundfile.write(recipe / f"{name}.wav", samples.astype(np.int16), sample_rate)


@pytest.fixture
def recipe(tmp_path):
    """Segments of piped recordings in data/, and noises in other formats and at other rates in "my noises"."""
    for name, (_, amplitude) in RECORDINGS.items():
        write_recording(tmp_path, name, amplitude)
    segment_lines = [f"{key} {name} {start} {start + SEGMENT_DURATION}" for key, (name, start) in SEGMENTS.items()]
    tiny.write(tmp_path / "data/segments", segment_lines)
    tiny.write(tmp_path / "data/wav.scp", [f"{name} cat {name}.wav |" for name in RECORDINGS])
    tiny.write(tmp_path / "data/utt2spk", [f"{key} {name}" for key, (name, _) in SEGMENTS.items()])
    tiny.write(tmp_path / "data/spk2gender", ["faint f", "loud m", "usual f"])

    random = np.random.default_rng(0)
    envelope = np.maximum(np.linspace(-1, 1, 8 * 44100), 0) ** 3  # the first half is silent
    swelling = envelope * random.normal(size=len(envelope))
    (tmp_path / "my noises").mkdir()
    soundfile.write(tmp_path / "my noises/it's swelling.wav", np.column_stack([swelling, swelling]), 44100, "FLOAT")
    soundfile.write(tmp_path / "my noises/short.flac", random.normal(0, 0.1, 5000), 16000)
    return tmp_path


@pytest.fixture
def make_copies(recipe, run_kaldi):
    """A function that brings the copies up to date, and returns the samples that Kaldi reads for each id."""

    def run(snrs, seed=0, shard_size=4):
        shell = ShellContext(recipe)
        runner = TaskRunner(TaskCache(shell), create_executor(shell, None, 1))
        noises = create_noise_grid([recipe / "my noises"], snrs)
        run_augmentation(recipe / "data", recipe / OUTPUT_NAME, noises, runner, seed=seed, shard_size=shard_size)
        run_kaldi(f"wav-copy 'scp:{OUTPUT_NAME}/wav.scp' ark:all.ark", cwd=recipe)
        return {key: samples.astype(float) for key, (_, samples) in kaldiio.load_ark(str(recipe / "all.ark"))}

    return run


def read_segment(recipe, key):
    name, start = SEGMENTS[key]
    samples, sample_rate = soundfile.read(recipe / f"{name}.wav", dtype="int16")
    return samples[start * sample_rate : int((start + SEGMENT_DURATION) * sample_rate)].astype(float)


def estimate_gain(copy, *components):
    """Return the gain of the first component in the copy, by least squares."""
    return np.linalg.lstsq(np.column_stack(components), copy)[0][0]


def test_every_copy_has_requested_snr(recipe, make_copies):
    audio = make_copies([-5, 0, 20])
    snrs = read_map(recipe / OUTPUT_NAME / "utt2snr")
    original_ids = read_map(recipe / OUTPUT_NAME / "utt2uniq")
    assert len(audio) == 6 * 7
    assert len(snrs) == 6 * 6

    # A copy at the usual amplitude is not rescaled, so subtraction gives the noise that its id draws.
    for name in RECORDINGS:
        write_recording(recipe, name, USUAL_AMPLITUDE)
    unscaled_audio = make_copies([-5, 0, 20])
    for key, snr in snrs.items():
        original = audio[original_ids[key]]
        noise = unscaled_audio[key] - unscaled_audio[original_ids[key]]
        speech = original * estimate_gain(audio[key], original, noise)
        measured_snr = 10 * np.log10(np.mean(speech**2) / np.mean((audio[key] - speech) ** 2))
        assert measured_snr == pytest.approx(float(snr), abs=0.1), key


def test_level_changes_only_to_prevent_clipping_or_rounding(make_copies):
    audio = make_copies([20])
    gains = {name: estimate_gain(audio[f"short_20dB-{name}-0"], audio[f"{name}-0"]) for name in RECORDINGS}
    assert gains["usual"] == pytest.approx(1, abs=0.01)
    assert gains["loud"] < 0.95
    assert gains["faint"] > 100


def test_originals_are_unchanged_and_copies_inherit_metadata(recipe, make_copies):
    audio = make_copies([-5])
    for key in SEGMENTS:
        assert np.array_equal(audio[key], read_segment(recipe, key))
    assert read_map(recipe / OUTPUT_NAME / "spk2gender")["it_s_swelling_-5dB-loud"] == "m"
    assert set(read_map(recipe / OUTPUT_NAME / "utt2dur").values()) == {"1.5"}


def test_copy_depends_on_seed_but_not_on_other_snrs_or_shards(make_copies):
    key = "it_s_swelling_5dB-usual-0"
    expected = make_copies([5], seed=1)[key]
    assert np.array_equal(make_copies([0, 5], seed=1, shard_size=128)[key], expected)
    assert not np.array_equal(make_copies([5], seed=2)[key], expected)


def test_changed_audio_behind_command_is_copied_again(recipe, make_copies):
    previous_audio = make_copies([5])
    samples, sample_rate = soundfile.read(recipe / "usual.wav", dtype="int16")
    soundfile.write(recipe / "usual.wav", samples[::-1], sample_rate)
    audio = make_copies([5])
    assert np.array_equal(audio["usual-0"], read_segment(recipe, "usual-0"))
    assert not np.array_equal(audio["short_5dB-usual-0"], previous_audio["short_5dB-usual-0"])
    assert np.array_equal(audio["short_5dB-loud-0"], previous_audio["short_5dB-loud-0"])


def test_segment_outside_its_recording_is_an_error(recipe, make_copies):
    segments = recipe / "data/segments"
    segments.write_text(segments.read_text().replace("usual 2 3.5", "usual 20 21"))
    with pytest.raises(InputError, match="no audio for usual-2"):
        make_copies([5])
