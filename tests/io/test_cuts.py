"""Reading frames from cut manifests that Lhotse itself wrote."""

import dataclasses
import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import kaldi_mtd
import tiny
from cuts_support import FBANK, POSTERIOR_SHIFT, attach_posteriors, lhotse, make_audio_cut, make_log_posteriors
from kaldi_mtd import InputError
from kaldi_mtd.measures.frames import FrameReader
from support import compute_reference_curve, require_dependency

WINDOW_FEATURE_ROWS = slice(100, 300)  # of the fixture `window`, from 1 s to 3 s
WINDOW_POSTERIOR_ROWS = slice(25, 75)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def writer(tmp_path):
    with lhotse.NumpyFilesWriter(tmp_path / "store") as numpy_writer:
        yield numpy_writer


@pytest.fixture
def audio_cut(tmp_path):
    return make_audio_cut(tmp_path)


@pytest.fixture
def log_posteriors(audio_cut):
    return make_log_posteriors(audio_cut)


@pytest.fixture
def stored_cut(audio_cut, log_posteriors, writer):
    """A cut with stored features and posteriors."""
    return attach_posteriors(audio_cut.compute_and_store_features(FBANK, writer), writer, log_posteriors)


@pytest.fixture
def window(stored_cut):
    return stored_cut.truncate(offset=1, duration=2).with_id("window")


@pytest.fixture
def noise_cut(tmp_path, writer):
    return make_audio_cut(tmp_path, "noise", seed=1, words=["KEYS"] * 9).compute_and_store_features(FBANK, writer)


@pytest.fixture
def stereo_cut():
    """Channel 0 is clean, and channel 1 is the same speech at 0 dB SNR."""
    import soundfile

    channels = [tiny.synthesize_speech(["SEE", "COOK"] * 4, 1, snr, np.random.default_rng(0)) for snr in (30, 0)]
    soundfile.write("stereo.wav", np.array(channels).T / 32768, tiny.RATE)
    return lhotse.Recording.from_file("stereo.wav").to_cut().with_id("stereo")


def create_reader(*cuts, prefix="cuts", **options):
    lhotse.CutSet.from_cuts(cuts).to_file("cuts.jsonl.gz")
    return FrameReader(f"{prefix}:cuts.jsonl.gz", **options)


def read_frames(cut, **options):
    return dict(create_reader(cut, **options))[cut.id]


def compute_mu(cut, **options):
    reader = create_reader(cut, **options)
    return kaldi_mtd.mu(reader.compute_curve(cut.id, dict(reader)[cut.id]))


def compute_expected_mu(log_posteriors):
    """mu sums 61 lags of 10 ms, from 200 to 800 ms. At a frame shift of 40 ms, those are lags 5 to 20."""
    return 61 * compute_reference_curve(np.exp(log_posteriors), "symmetric-kl", 20)[4:].mean()


def replace_features(cut, **changes):
    return dataclasses.replace(cut, features=dataclasses.replace(cut.features, **changes))


def require_lilcom():
    require_dependency(find_spec("lilcom"), "lilcom, which has no wheel for Python 3.15: pip install lilcom builds it")


@pytest.mark.parametrize(
    ("writer_name", "tolerance"), [("NumpyFilesWriter", 1e-5), ("LilcomChunkyWriter", 0.03), ("KaldiWriter", 0.03)]
)
def test_posteriors_give_mu_at_their_own_frame_shift(tmp_path, audio_cut, log_posteriors, writer_name, tolerance):
    if writer_name == "LilcomChunkyWriter":
        require_lilcom()
    with getattr(lhotse.features.io, writer_name)(tmp_path / "store") as writer:
        cut = attach_posteriors(audio_cut, writer, log_posteriors)
    assert compute_mu(cut) == pytest.approx(compute_expected_mu(log_posteriors), rel=tolerance)
    with pytest.raises(InputError, match=f"{POSTERIOR_SHIFT} s apart, not 0.01"):
        read_frames(cut, frame_shift=0.01)


def test_lilcom_probabilities_are_rejected_with_remedy(tmp_path, audio_cut, log_posteriors):
    require_lilcom()
    with lhotse.LilcomChunkyWriter(tmp_path / "store") as writer:
        cut = attach_posteriors(audio_cut, writer, np.exp(log_posteriors))
    with pytest.raises(InputError, match="key rec.*store log-posteriors"):
        read_frames(cut)


@pytest.mark.parametrize("is_padded", [False, True])
def test_cut_reads_its_window_without_padding(stored_cut, log_posteriors, window, is_padded):
    cut = window.pad(duration=5, direction="both") if is_padded else window
    np.testing.assert_array_equal(read_frames(cut), stored_cut.load_features()[WINDOW_FEATURE_ROWS])
    expected_mu = compute_expected_mu(log_posteriors[WINDOW_POSTERIOR_ROWS])
    assert compute_mu(cut, require_posteriors=True) == pytest.approx(expected_mu, rel=1e-5)


def test_padding_cut_has_no_mu(window):
    padding = window.pad(duration=5).tracks[-1].cut
    reader = create_reader(window, padding)
    assert np.isnan(kaldi_mtd.mu(reader.compute_curve(padding.id, dict(reader)[padding.id])))


@pytest.mark.parametrize("array_start", [425.0, -3.0])
def test_window_outside_stored_array_is_rejected(window, array_start):
    with pytest.raises(InputError, match="key window.*outside its array"):
        read_frames(replace_features(window, start=array_start))


def test_posteriors_may_have_time_as_last_axis(audio_cut, log_posteriors, writer):
    cut = attach_posteriors(audio_cut, writer, log_posteriors.T, temporal_dim=1).truncate(offset=1, duration=2)
    assert compute_mu(cut) == pytest.approx(compute_expected_mu(log_posteriors[WINDOW_POSTERIOR_ROWS]), rel=1e-5)


def test_mixed_cut_features_are_mixed_by_lhotse(stored_cut, noise_cut):
    mixed = stored_cut.mix(noise_cut, snr=0)
    np.testing.assert_allclose(read_frames(mixed), mixed.load_features(), rtol=1e-6)


def test_mixed_cut_posteriors_are_rejected(stored_cut, noise_cut):
    with pytest.raises(InputError, match="key mixed.*one track"):
        read_frames(stored_cut.mix(noise_cut, snr=0).with_id("mixed"), prefix="cuts,ctc")


def test_mixed_cut_with_imported_kaldi_features_is_rejected(stored_cut, noise_cut):
    imported = replace_features(stored_cut, type="kaldi_native_io")
    mixed = imported.mix(dataclasses.replace(noise_cut, features=imported.features), snr=0)
    with pytest.raises(InputError, match="key mixed.*mix the features"):
        read_frames(mixed.with_id("mixed"))


def test_cut_without_features_gets_default_filterbank(audio_cut):
    assert read_frames(audio_cut).shape == (round(audio_cut.duration * 100), 80)


def test_cut_without_features_is_rejected_after_cut_with_features(noise_cut, audio_cut):
    with pytest.raises(InputError, match="key rec: this cut has no features"):
        list(create_reader(noise_cut, audio_cut))


def store_all_channels(cut, writer):
    """Return `cut` with features of the shape (channels, frames, bins), and those features."""
    features = np.stack([FBANK.extract(samples, tiny.RATE) for samples in cut.load_audio()])
    stored = cut.compute_and_store_features(FBANK, writer)
    return replace_features(stored, storage_key=writer.write("channels", features)), features


@pytest.mark.parametrize("is_stored", [False, True])
def test_multi_cut_combines_all_channels(stereo_cut, writer, is_stored):
    cut = store_all_channels(stereo_cut, writer)[0] if is_stored else stereo_cut
    assert compute_mu(cut, prefix="cuts,0") > compute_mu(cut) > compute_mu(cut, prefix="cuts,1")


def test_multi_cut_reads_requested_stored_channel(stereo_cut, writer):
    cut, features = store_all_channels(stereo_cut, writer)
    np.testing.assert_array_equal(read_frames(cut, prefix="cuts,1"), features[1])


def test_multi_cut_computes_channel_that_lhotse_did_not_store(stereo_cut, writer):
    stored = stereo_cut.compute_and_store_features(FBANK, writer)
    assert compute_mu(stored, prefix="cuts,1") == compute_mu(stereo_cut, prefix="cuts,1")


def test_shar_directory_gives_features_and_posteriors(tmp_path, stored_cut, log_posteriors):
    require_lilcom()
    (tmp_path / "shar").mkdir()
    lhotse.CutSet.from_cuts([stored_cut]).to_shar(tmp_path / "shar", fields={"features": "numpy", "ctc": "lilcom"})
    np.testing.assert_array_equal(dict(FrameReader("shar"))["rec"], stored_cut.load_features())
    np.testing.assert_allclose(np.log(dict(FrameReader("cuts,ctc:shar"))["rec"]), log_posteriors, atol=0.02)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda line: line.replace("numpy_files", "memory_raw"), "pickle"),
        (lambda line: line.replace("/store", "/missing"), "key noise: Lhotse cannot load"),
        (lambda line: line * 2, "distinct"),
        (lambda line: line.replace('"noise"', '"a b"', 1), "white space"),
        (lambda line: line + line[:50], "cannot read cut 2"),
        (lambda line: json.dumps(json.loads(line)["recording"]), "not cuts"),
        (lambda line: "", "empty"),
    ],
)
def test_invalid_manifest_is_rejected_with_cause(noise_cut, corrupt, message):
    Path("invalid.jsonl").write_text(corrupt(json.dumps(noise_cut.to_dict()) + "\n"))
    with pytest.raises(InputError, match=f"invalid.jsonl.*{message}"):
        list(FrameReader("invalid.jsonl"))
