from pathlib import Path

import kaldiio
import lhotse
import numpy as np
import pandas as pd
import pytest
import soundfile

from kaldi_mtd import Monitor, save_calibration
from streams_support import fit_calibration, make_recording, make_speech


@pytest.fixture(autouse=True)
def posterior_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kaldiio.save_ark("long.ark", {"talk": np.log(make_recording()), "clean": np.log(make_speech(900))})


def test_series_equals_api_readings(run_tool):
    result = run_tool("mtd-monitor", "ark:long.ark", "series.tsv")
    series = pd.read_csv("series.tsv", sep="\t")
    actual = series[series.utt == "talk"]
    monitor = Monitor()
    expected = pd.DataFrame(monitor.push(make_recording()) + monitor.finish())
    assert "1 degraded stretches" in result.stderr
    assert not result.stdout
    assert list(series) == ["utt", "start", "end", "state", "mu", "level", "threshold"]
    assert actual.state.tolist() == expected.state.tolist()
    assert actual.mu.tolist() == pytest.approx(expected.mu.tolist(), rel=1e-3, abs=1e-3)


def test_kaldi_reads_segments(run_tool, run_kaldi):
    run_tool("mtd-monitor", "--segments=segments", "ark:long.ark", "series.tsv")
    lengths = run_kaldi("extract-feature-segments ark:long.ark segments ark:- | feat-to-len ark:- ark,t:-")
    key, frame_count = lengths.split()
    assert key.startswith("talk-")
    assert 300 <= int(frame_count) <= 550


def test_calibration_adds_predictions_outside_pauses(run_tool):
    save_calibration(fit_calibration(), "calibration.json")
    run_tool("mtd-monitor", "--calibration=calibration.json", "ark:long.ark", "series.tsv")
    predictions = pd.read_csv("series.tsv", sep="\t").groupby("state").predicted
    assert predictions.median()["ok"] < 0.2
    assert predictions.median()["degraded"] > 0.7
    assert predictions.count()["pause"] == 0


def test_segments_use_recording_times_of_data_directory(run_tool):
    Path("segments").write_text("talk day 36000 36029\nclean day 0 9\n")
    run_tool("mtd-monitor", "--data=.", "--segments=degraded", "ark:long.ark", "series.tsv")
    _, recording_id, start, end = Path("degraded").read_text().split()
    assert recording_id == "day"
    assert (float(start), float(end)) == pytest.approx((36006, 36010), abs=0.8)


def test_data_directory_must_list_every_key(run_tool):
    Path("segments").write_text("talk day 36000 36029\n")
    result = run_tool("mtd-monitor", "--data=.", "ark:long.ark", "series.tsv", ok=False)
    assert "key clean: ./segments does not list this key" in result.stderr


def test_supervisions_use_recording_and_channel_of_cut(run_tool, tmp_path):
    soundfile.write("day.wav", np.zeros((8000 * 29, 2)), 8000)
    recording = lhotse.Recording.from_file("day.wav")
    cut = lhotse.MonoCut("excerpt", start=0, duration=29, channel=1, recording=recording)
    with lhotse.NumpyFilesWriter(tmp_path / "arrays") as writer:
        cut.post = writer.store_array("excerpt", make_recording(), frame_shift=0.01, temporal_dim=0)
    lhotse.CutSet([cut.truncate(offset=2)]).to_file("cuts.jsonl.gz")
    run_tool("mtd-monitor", "--supervisions=degraded.jsonl.gz", "cuts.jsonl.gz", "series.tsv")
    [supervision] = lhotse.load_manifest("degraded.jsonl.gz")
    lhotse.validate_recordings_and_supervisions(recording, supervision)
    assert supervision.channel == 1
    assert (supervision.start, supervision.end) == pytest.approx((6, 10), abs=0.8)


@pytest.mark.parametrize(
    ("archive", "message"),
    [("truncated.ark", "key clean"), ("feats.ark", "posteriors are"), ("empty.ark", "no recording has any frames")],
)
def test_invalid_input_leaves_no_output(run_tool, archive, message):
    Path("truncated.ark").write_bytes(Path("long.ark").read_bytes()[:-9])
    kaldiio.save_ark("feats.ark", {"a": np.random.default_rng(0).normal(size=(300, 13))})
    kaldiio.save_ark("empty.ark", {"a": np.zeros((0, 0), np.float32)})
    result = run_tool("mtd-monitor", "--segments=segments", f"ark:{archive}", "series.tsv", ok=False)
    assert message in result.stderr
    assert not list(Path().glob("se*"))


@pytest.mark.parametrize(
    "arguments",
    [
        ["ark:long.ark", "long.ark"],
        ["--segments=long.ark", "ark:long.ark", "series.tsv"],
        ["--data=.", "--segments=segments", "ark:long.ark", "series.tsv"],
        ["--segments=series.tsv", "ark:long.ark", "series.tsv"],
    ],
)
def test_monitor_does_not_overwrite_input_or_other_output(run_tool, arguments):
    Path("segments").write_text("talk day 36000 36029\nclean day 0 9\n")
    expected = {path: path.read_bytes() for path in Path().iterdir()}
    run_tool("mtd-monitor", *arguments, ok=False)
    assert {path: path.read_bytes() for path in Path().iterdir()} == expected
