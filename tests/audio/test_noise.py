import numpy as np
import pytest
import soundfile

from kaldi_mtd import InputError
from kaldi_mtd.audio.noise import AdditiveNoise, create_noise_grid, load_noise
from kaldi_mtd.audio.protocol import Waveform

SAMPLE_RATE = 16000
TONE = Waveform(np.round(2000 * np.sin(np.arange(SAMPLE_RATE) / 9)), SAMPLE_RATE)


@pytest.fixture
def noise_file(tmp_path):
    path = tmp_path / "hiss.wav"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 5000), SAMPLE_RATE)
    return path


def apply_noise(path, waveform, seed=0):
    return AdditiveNoise("noise", path, snr=5).apply(waveform, np.random.default_rng(seed)).samples


def test_noise_shorter_than_utterance_covers_all_of_it(noise_file):
    noise = apply_noise(noise_file, TONE) - TONE.samples
    quarter_powers = np.mean(noise.reshape(4, -1) ** 2, axis=1)
    np.testing.assert_allclose(quarter_powers, np.mean(TONE.samples**2) * 10**-0.5, rtol=0.1)


def test_copy_depends_only_on_random_generator(noise_file):
    first_copy = apply_noise(noise_file, TONE, seed=1)
    assert np.array_equal(apply_noise(noise_file, TONE, seed=1), first_copy)
    assert not np.array_equal(apply_noise(noise_file, TONE, seed=2), first_copy)


@pytest.mark.parametrize("sample_count", [0, 100])
def test_silent_utterance_stays_silent(noise_file, sample_count):
    silence = Waveform(np.zeros(sample_count), SAMPLE_RATE)
    assert np.array_equal(apply_noise(noise_file, silence), silence.samples)


def test_resampled_noise_keeps_its_frequency(tmp_path):
    soundfile.write(tmp_path / "hum.wav", 0.5 * np.sin(2 * np.pi * 440 * np.arange(44100) / 44100), 44100)
    samples = load_noise(tmp_path / "hum.wav", 8000)
    assert len(samples) == 8000
    assert np.abs(np.fft.rfft(samples)).argmax() == 440


def test_grid_has_each_noise_at_each_snr(noise_file):
    noise_file.copy(noise_file.with_name("it's rain.WAV"))
    noise_file.copy(noise_file.with_name("._hiss.wav"))
    noise_file.with_name("README").write_text("not a noise")
    names = [augmentation.name for augmentation in create_noise_grid([noise_file.parent], [-5, 2.5])]
    assert names == ["hiss_-5dB", "hiss_2.5dB", "it_s_rain_-5dB", "it_s_rain_2.5dB"]


@pytest.mark.parametrize(
    ("snrs", "message"),
    [pytest.param(np.arange(201) / 10, "201 times", id="too many copies"), ([60], "from -50 to 50 dB, got 60")],
)
def test_grid_rejects_invalid_snrs(noise_file, snrs, message):
    with pytest.raises(InputError, match=message):
        create_noise_grid([noise_file], snrs)


def test_grid_rejects_directory_without_audio(tmp_path):
    with pytest.raises(InputError, match="not a WAV"):
        create_noise_grid([tmp_path], [5])


@pytest.mark.parametrize("file_name", ["hiss.flac", "clean.wav"])
def test_grid_rejects_name_that_is_taken(noise_file, file_name):
    other_file = noise_file.copy(noise_file.with_name(file_name))
    with pytest.raises(InputError, match="already taken"):
        create_noise_grid([noise_file, other_file], [5])


def test_load_noise_rejects_silence(tmp_path):
    soundfile.write(tmp_path / "zeros.wav", np.zeros(800), 8000)
    with pytest.raises(InputError, match="empty or silent"):
        load_noise(tmp_path / "zeros.wav")


def test_load_noise_rejects_text_file(tmp_path):
    (tmp_path / "text.wav").write_text("no audio here")
    with pytest.raises(InputError, match="not audio"):
        load_noise(tmp_path / "text.wav")
