from pathlib import Path

import kaldiio
import lhotse
import numpy as np
import pytest
import soundfile

import tiny
from kaldi_mtd import save_calibration
from kaldi_mtd.io.text import read_map, write_map
from kaldi_mtd.streams.data_writer import MANIFEST_NAME
from streams_support import fit_calibration, make_speech

NOISE_LEVELS = {"a": (0.1, 0.5, 0.8), "b": (0.7, 0.4, 0.1), "c": (0.6, 0.2, 0.9)}
RSPECIFIERS = ["ark:0.ark", "ark:1.ark", "ark:2.ark"]
EXPECTED_CHOICES = "a 1\nb 3\nc 2\n"
SPEAKERS = {"a": "a", "b": "b", "c": "b"}
GENDERS = {"a": "f", "b": "m"}


def make_stream(index):
    return {key: make_speech(250 + index, levels[index], seed=ord(key)) for key, levels in NOISE_LEVELS.items()}


STREAMS = [make_stream(index) for index in range(3)]


def read_archive(path):
    return dict(kaldiio.load_ark(path))


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def stream_archives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, stream in enumerate(STREAMS):
        kaldiio.save_ark(f"{index}.ark", stream)


@pytest.fixture
def data_options(stream_archives):
    """The --data options of three channels of one recording. The first channel has no feats.scp."""
    for index in range(3):
        directory = Path(f"ch{index}")
        write_map(directory / "utt2spk", SPEAKERS)
        write_map(directory / "segments", {key: f"talk {start} {start + 2.5}" for start, key in enumerate(SPEAKERS)})
        write_map(directory / "wav.scp", {"talk": f"sox talk.wav -t wav - remix {index + 1} |"})
        write_map(directory / "spk2gender", GENDERS)
        write_map(directory / "cmvn.scp", {"a": "cmvn.ark:2"})
        (directory / "frame_shift").write_text("0.01\n")
        if index > 0:
            write_map(directory / "feats.scp", dict.fromkeys(SPEAKERS, "x.ark:2"))
    return [f"--data=ch{index}" for index in range(3)]


def test_select_writes_choice_per_utterance(run_tool):
    assert run_tool("mtd-select", *RSPECIFIERS, "ark,t:-").stdout == EXPECTED_CHOICES


def test_select_writes_choice_per_window(run_tool):
    assert run_tool("mtd-select", "--window=1", *RSPECIFIERS, "ark,t:-").stdout == "a 1 1 1\nb 3 3 3\nc 2 2 2\n"


def test_kaldi_reads_choices_and_matrices(run_kaldi):
    run_kaldi(f"mtd-select --write-matrices=ark:- {' '.join(RSPECIFIERS)} ark:choices | copy-feats ark:- ark:best.ark")
    assert run_kaldi("copy-int-vector ark:choices ark,t:-").split() == EXPECTED_CHOICES.split()
    for (key, matrix), stream_index in zip(kaldiio.load_ark("best.ark"), (0, 2, 1), strict=True):
        np.testing.assert_array_equal(matrix, STREAMS[stream_index][key])


def test_select_pairs_unordered_piped_and_incomplete_streams(run_tool):
    kaldiio.save_ark("0.ark", {key: STREAMS[0][key] for key in "bc"})
    kaldiio.save_ark("1.ark", {key: np.log(STREAMS[1][key]) for key in "cab"})
    rspecifiers = ["ark:0.ark", "ark:cat 1.ark |", "ark:-"]
    with open("2.ark", "rb") as stdin:
        result = run_tool("mtd-select", "--write-scores=ark:scores", *rspecifiers, "ark,t:-", stdin=stdin)
    assert result.stdout == "a 2\nb 3\nc 2\n"
    assert "stream 1 lacks 1 utterances" in result.stderr
    assert read_archive("scores")["a"][0, 0] == -1


def test_logarithms_are_fused_as_probabilities(run_tool):
    run_tool("mtd-select", "--fuse=3", "--power=1", "--write-matrices=ark:linear", *RSPECIFIERS, "ark:choices")
    for index, stream in enumerate(STREAMS):
        kaldiio.save_ark(f"{index}.ark", {key: np.log(matrix) for key, matrix in stream.items()})
    run_tool("mtd-select", "--fuse=3", "--power=1", "--write-matrices=ark:log", *RSPECIFIERS, "ark:choices")
    fused_probabilities = read_archive("linear")["b"]
    np.testing.assert_allclose(np.exp(read_archive("log")["b"]), fused_probabilities, rtol=1e-3)
    assert not np.allclose(fused_probabilities, STREAMS[2]["b"], rtol=0.1)


def test_sparse_posteriors_of_different_widths_are_fused(run_tool):
    for name, class_count, peak in (("0.post", 3, 0.6), ("1.post", 5, 0.9)):
        frames = [f"[ {frame_index // 8 % class_count} {peak} 1 {1 - peak} ]" for frame_index in range(100)]
        Path(name).write_text(f"a {' '.join(frames)} \n")
    result = run_tool("mtd-select", "--fuse=2", "--write-matrices=ark:fused", "ark:0.post", "ark:1.post", "ark,t:-")
    assert result.stdout == "a 2\n"
    assert read_archive("fused")["a"].sum(axis=1) == pytest.approx(np.ones(100))


def test_calibration_selects_lowest_predicted_error(run_tool):
    save_calibration(fit_calibration(), "model.json")
    result = run_tool("mtd-select", "--calibration=model.json", "--write-scores=ark:scores", *RSPECIFIERS, "ark,t:-")
    assert result.stdout == EXPECTED_CHOICES
    assert 1 - read_archive("scores")["b"][0] == pytest.approx(NOISE_LEVELS["b"], abs=0.1)


def test_different_models_require_train_mu(run_tool):
    kaldiio.save_ark("chain.ark", {key: make_speech(83, 0.1, class_count=20, sharpness=12) for key in NOISE_LEVELS})
    arguments = ["--stream-shift=0.01", "--stream-shift=0.03", "ark:0.ark", "ark:chain.ark", "ark,t:-"]
    assert "--train-mu" in run_tool("mtd-select", *arguments, ok=False).stderr
    assert run_tool("mtd-select", "--train-mu=300", "--train-mu=800", *arguments).stdout == "a 1\nb 2\nc 2\n"


def test_model_option_rejects_log_posteriors(run_tool, built_recipe):
    kaldiio.save_ark("uniform.ark", {"a": np.log(np.full((50, 24), 1 / 24))})
    model_option = f"--model={built_recipe}/exp/mono/final.mdl"
    result = run_tool("mtd-select", model_option, "ark:uniform.ark", "ark:uniform.ark", "ark,t:-", ok=False)
    assert "--use-priors=true" in result.stderr


@pytest.mark.parametrize(
    ("second_stream", "options", "message"),
    [
        ({"a": make_speech(250), "c": make_speech(300)}, [], "key c: the lengths differ"),
        ({"x": make_speech(250)}, [], "no other stream has any of its keys"),
        ({"a": make_speech(250) * 50 - 9}, [], "different scales"),
        ({"a": make_speech(250) * np.nan}, [], "invalid.ark: key a: the frames hold NaN"),
        ({"a": np.log(make_speech(250))}, ["--write-matrices=ark:out.ark"], "one table cannot hold both"),
        (STREAMS[1], ["--fuse=2"], "requires --write-matrices"),
        (STREAMS[1], ["--train-mu=1"] * 3, "once for each"),
        (STREAMS[1], ["--write-scores=ark:out"], "its own destination"),
        (STREAMS[1], ["--window=0"], "window must be"),
        (STREAMS[1], ["--data=ch0"], "--data requires --write-data"),
        (STREAMS[1], ["--write-data=out_data"], "one --data for each"),
        (STREAMS[1], ["--write-data=out_data", "--window=1"], "cannot be combined with --window"),
    ],
)
def test_invalid_input_leaves_no_output(run_tool, second_stream, options, message):
    kaldiio.save_ark("invalid.ark", second_stream)
    result = run_tool("mtd-select", *options, "ark:0.ark", "ark:invalid.ark", "ark,t:out", ok=False)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(Path().glob("*out*"))


def test_omitted_output_does_not_overwrite_last_stream(run_tool):
    expected = read_files(".")
    assert "name the output last" in run_tool("mtd-select", *RSPECIFIERS, ok=False).stderr
    assert read_files(".") == expected


def test_rerun_replaces_previous_choices(run_tool):
    run_tool("mtd-select", *reversed(RSPECIFIERS), "ark:choices")
    run_tool("mtd-select", *RSPECIFIERS, "ark,t:choices")
    assert Path("choices").read_text() == EXPECTED_CHOICES


@pytest.mark.parametrize(
    "outputs",
    [
        ["--write-matrices=ark:0.ark", "ark,t:choices"],
        ["--write-scores=ark:./1.ark", "ark,t:choices"],
        ["ark,t:ch1/utt2spk"],
        ["ark,t:model.json"],
    ],
)
def test_select_does_not_overwrite_input(run_tool, data_options, outputs):
    save_calibration(fit_calibration(), "model.json")
    expected = read_files(".")
    options = ["--calibration=model.json", *data_options, "--write-data=best"]
    run_tool("mtd-select", *options, *RSPECIFIERS, *outputs, ok=False)
    assert read_files(".") == expected


def test_write_data_merges_selected_channels(run_tool, data_options):
    for _ in range(2):
        run_tool("mtd-select", *data_options, "--write-data=best", *RSPECIFIERS, "ark,t:choices")
    assert {path.name: read_map(path) for path in Path("best").iterdir() if path.name != MANIFEST_NAME} == {
        "utt2spk": SPEAKERS,
        "spk2utt": {"a": "a", "b": "b c"},
        "segments": {"a": "talk-1 0 2.5", "b": "talk-3 1 3.5", "c": "talk-2 2 4.5"},
        "wav.scp": {f"talk-{channel}": f"sox talk.wav -t wav - remix {channel} |" for channel in (1, 2, 3)},
        "spk2gender": GENDERS,
        "frame_shift": {"0.01": ""},
        "utt2stream": {"a": "1", "b": "3", "c": "2"},
    }


@pytest.mark.parametrize(("directory", "message"), [("ch1", "one of the channels"), (".", "name a new directory")])
def test_write_data_rejects_directory_with_user_files(run_tool, data_options, directory, message):
    result = run_tool("mtd-select", *data_options, f"--write-data={directory}", *RSPECIFIERS, "ark:choices", ok=False)
    assert message in result.stderr


def test_write_data_keeps_tables_that_user_added(run_tool, data_options):
    run_tool("mtd-select", *data_options, "--write-data=best", *RSPECIFIERS, "ark,t:choices")
    Path("best/cmvn.scp").write_text("a user.ark:2\n")
    result = run_tool("mtd-select", *data_options, "--write-data=best", *reversed(RSPECIFIERS), "ark,t:choices")
    assert Path("best/cmvn.scp").read_text() == "a user.ark:2\n"
    assert "best/cmvn.scp predates this selection" in result.stderr


def test_single_manifest_is_expanded_into_channels(run_tool):
    random = np.random.default_rng(0)
    cuts = []
    for key, levels in NOISE_LEVELS.items():
        speech = tiny.synthesize_speech(["KEYS", "COOK", "MOO", "SAW"], 1, 60, random) / 32768
        noise = 0.1 * random.normal(size=(len(speech), 3)) * levels
        soundfile.write(f"{key}.wav", speech[:, None] + noise, tiny.RATE)
        cut = lhotse.Recording.from_file(f"{key}.wav").to_cut()
        posteriors = np.stack([make_speech(round(100 * cut.duration), level) for level in reversed(levels)], axis=1)
        with lhotse.NumpyFilesWriter("arrays") as writer:
            cut.post = writer.store_array(key, posteriors, frame_shift=0.01, temporal_dim=0)
        cuts.append(cut)
    lhotse.CutSet(cuts).to_file("cuts.jsonl.gz")
    assert run_tool("mtd-select", "cuts,features:cuts.jsonl.gz", "ark,t:-").stdout == EXPECTED_CHOICES
    assert run_tool("mtd-select", "cuts.jsonl.gz", "ark,t:-").stdout == "a 3\nb 1\nc 2\n"
