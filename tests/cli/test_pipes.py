"""compute-mtd, mtd-to-mu and mtd-measures as processes."""

import os
import pty
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import kaldiio
import numpy as np
import pytest

from kaldi_mtd import measure_features, measure_posteriors
from kaldi_mtd.io.parallel import can_parallelize
from support import ROOT, compute_reference_curve, make_posteriors, read_rows, write_ark

POSTERIORS = {f"u{index}": make_posteriors(100 + 40 * index, seed=index) for index in range(4)}
LAST_POSTERIORS = POSTERIORS["u3"]
TOOL_NAMES = list(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])
FIRST_MU_LAG_INDEX = 19  # 200 ms


class MuResult(NamedTuple):
    mu_by_key: dict[str, float]
    log: str  # of compute-mtd


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_mu_pipeline(run_tool, *arguments):
    log = run_tool("compute-mtd", *arguments, "ark:curves.ark").stderr
    lines = run_tool("mtd-to-mu", "ark:curves.ark", "ark,t:-").stdout.splitlines()
    return MuResult({key: float(value) for key, value in map(str.split, lines)}, log)


def compute_expected_mu(table, distance="symmetric-kl"):
    return {key: compute_reference_curve(frames, distance)[FIRST_MU_LAG_INDEX:].sum() for key, frames in table.items()}


def convert_to_logits(posteriors):
    frame_offsets = np.arange(len(posteriors), dtype=np.float32) / 9
    return np.log(posteriors) + frame_offsets[:, None]


def corrupt_last_record(value):
    corrupted = LAST_POSTERIORS.copy()
    corrupted[1, 37] = value
    return POSTERIORS | {"u3": corrupted}


@pytest.mark.parametrize(
    ("input_type", "convert", "options"),
    [
        ("posteriors", np.asarray, []),
        ("log-posteriors", np.log, []),
        ("log-posteriors", lambda posteriors: np.log(posteriors).astype(np.float64), ["--input=log-posteriors"]),
        ("logits", convert_to_logits, ["--input=logits"]),
    ],
)
def test_compute_mtd_gives_same_mu_for_every_posterior_type(run_tool, input_type, convert, options):
    table = {key: convert(posteriors) for key, posteriors in POSTERIORS.items()}
    result = run_mu_pipeline(run_tool, *options, write_ark("in.ark", table))
    assert result.mu_by_key == pytest.approx(compute_expected_mu(POSTERIORS), rel=1e-4)
    assert f" {input_type};" in result.log
    assert result.log.splitlines()[-1] == "compute-mtd: done 4 utterances"


@pytest.mark.parametrize(
    "features",
    [
        pytest.param(np.random.default_rng(0).normal(size=(90, 13)), id="centered"),
        pytest.param(np.random.default_rng(0).normal(-9, 1, (90, 40)), id="all negative"),
        pytest.param(np.random.default_rng(0).random((90, 40)), id="unit interval"),
    ],
)
def test_compute_mtd_detects_features(run_tool, features):
    table = {"u": features}
    result = run_mu_pipeline(run_tool, write_ark("in.ark", table))
    assert result.mu_by_key == pytest.approx(compute_expected_mu(table, "euclidean"), rel=1e-4)
    assert "features" in result.log


@pytest.mark.parametrize("class_count", [41, 700])
@pytest.mark.parametrize("compression_method", [2, 3, 5])
@pytest.mark.parametrize("convert", [np.asarray, np.log])
def test_kaldi_compression_changes_mu_by_under_3_percent(run_tool, class_count, compression_method, convert):
    posteriors = make_posteriors(300, class_count, sharpness=9)
    rspecifier = write_ark("in.ark", {"u": convert(posteriors)}, compression_method=compression_method)
    result = run_mu_pipeline(run_tool, rspecifier)
    assert result.mu_by_key == pytest.approx(compute_expected_mu({"u": posteriors}), rel=0.03)


def test_kaldi_reads_curves_and_mu_through_pipes(run_kaldi):
    write_ark("in.ark", POSTERIORS | {"v": make_posteriors(1), "w": make_posteriors(9)})
    run_kaldi("copy-feats ark:in.ark ark:- | compute-mtd --frame-shift=0.03 ark:- ark:- | copy-feats ark:- ark:mtd.ark")
    lags, values, pair_counts = dict(kaldiio.load_ark("mtd.ark"))["u0"].T
    np.testing.assert_allclose(lags, 0.03 * np.arange(1, 27), rtol=1e-6)
    np.testing.assert_allclose(values, compute_reference_curve(POSTERIORS["u0"], "symmetric-kl", 26), rtol=1e-4)
    assert pair_counts.tolist() == list(range(99, 73, -1))

    lines = run_kaldi("mtd-to-mu --format=vector ark:mtd.ark ark:- 2>log | copy-vector ark:- ark,t:-").splitlines()
    log_lines = Path("log").read_text().splitlines()
    assert len(lines) == 5
    assert float(lines[0].split()[2]) == pytest.approx(61 * values[6:].mean(), rel=1e-5)
    assert "left out v" in log_lines[0]
    assert log_lines[-1].endswith("done 5 utterances, left out 1")


def test_command_line_overrides_config_files(run_tool):
    Path("user.conf").write_bytes(b"# settings\r\n--frame_shift=0.02  # 20 ms\r\n\r\n--max-lag='0.1'\r\n")
    options = ["--max-lag=0.2", f"--config={ROOT}/conf/compute_mtd.conf", "--config=user.conf"]
    run_tool("compute-mtd", *options, write_ark("in.ark", POSTERIORS), "ark:out.ark")
    lags = dict(kaldiio.load_ark("out.ark"))["u0"][:, 0]
    assert lags == pytest.approx(0.02 * np.arange(1, 11))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (corrupt_last_record(np.nan), [], "NaN"),
        (corrupt_last_record(np.nan), ["--input=features"], "NaN"),
        (corrupt_last_record(np.inf), ["--input=logits"], "NaN"),
        (POSTERIORS | {"u3": np.log(LAST_POSTERIORS)}, [], "earlier records were posteriors"),
        (POSTERIORS | {"u3": 0.8 * LAST_POSTERIORS}, [], "sums to 0.8"),
        ({"u3": np.log(LAST_POSTERIORS)}, ["--input=posteriors"], "looks like log-posteriors"),
        ({"u3": np.log(LAST_POSTERIORS) + 2}, ["--input=log-posteriors"], "--input=logits"),
        ({"u3": np.log(LAST_POSTERIORS) + 2}, ["--distance=symmetric-kl"], "--input=logits"),
        ({"u3": np.pad(np.log(LAST_POSTERIORS), ((0, 9), (0, 0)))}, [], "padding"),
        ({"u3": LAST_POSTERIORS.round(2)}, [], "store log-posteriors"),
    ],
)
def test_compute_mtd_reports_invalid_record_in_one_line_and_writes_nothing(run_tool, table, options, message):
    result = run_tool("compute-mtd", *options, write_ark("in.ark", table), "ark,scp:out.ark,out.scp", ok=False)
    (error_line,) = result.stderr.splitlines()
    assert "in.ark: key u3" in error_line
    assert message in error_line
    assert os.listdir() == ["in.ark"]


@pytest.mark.parametrize("table_format", ["ark", "ark,t"])
@pytest.mark.parametrize("consumer", ["mtd-to-mu ark:- ark,t:utt2mu", "copy-feats ark:- ark:/dev/null"])
@pytest.mark.usefixtures("run_kaldi")
def test_compute_mtd_failure_propagates_through_pipe(table_format, consumer):
    write_ark("in.ark", corrupt_last_record(np.nan))
    result = subprocess.run(f"compute-mtd ark:in.ark {table_format}:- | {consumer}", shell=True, capture_output=True)
    assert result.returncode != 0
    assert not Path("utt2mu").exists()


@pytest.fixture(scope="module")
def large_table():
    """Large enough for --second-core, and starting with utterances of 0, 5 and 10 frames."""
    table = {}
    for index in range(400):
        posteriors = make_posteriors(60 + index % 7 * 30, seed=index % 9)
        table[f"u{index:03}"] = posteriors[: 5 * index]
    return table


@pytest.mark.parametrize(("tool", "output_prefix"), [("compute-mtd", "ark:"), ("mtd-measures", "")])
def test_second_core_does_not_change_output(run_tool, large_table, tool, output_prefix):
    rspecifier = write_ark("in.ark", large_table)
    assert can_parallelize(rspecifier) == (len(os.sched_getaffinity(0)) > 1)
    assert not can_parallelize("ark:cat in.ark |")
    run_tool(tool, "--second-core=false", rspecifier, f"{output_prefix}serial")
    run_tool(tool, rspecifier, f"{output_prefix}parallel")
    assert Path("serial").read_bytes() == Path("parallel").read_bytes()


@pytest.mark.parametrize(("tool", "output"), [("compute-mtd", "ark:out.ark"), ("mtd-measures", "out.tsv")])
@pytest.mark.parametrize("key", ["u300", "u301"])  # one for each process
def test_second_core_does_not_change_errors(run_tool, large_table, tool, output, key):
    rspecifier = write_ark("in.ark", large_table | {key: np.eye(40, dtype=np.float32)})
    (error_line,) = run_tool(tool, "--floor=0", rspecifier, output, ok=False).stderr.splitlines()
    assert f"key {key}" in error_line
    assert os.listdir() == ["in.ark"]


def test_compute_mtd_reports_full_disk(run_tool, large_table):
    result = run_tool("compute-mtd", write_ark("in.ark", large_table), "ark:/dev/full", ok=False)
    assert "No space left" in result.stderr


def test_compute_mtd_reports_closed_pipe_in_one_line(run_tool):
    rspecifier = write_ark("in.ark", {f"u{index}": make_posteriors(90) for index in range(200)})
    result = run_tool("bash", "-o", "pipefail", "-c", f"compute-mtd {rspecifier} ark,t:- | head -1", ok=False)
    (error_line,) = result.stderr.splitlines()
    assert "closed the pipe" in error_line


@pytest.mark.parametrize(
    "command",
    [
        "compute-mtd ark:in.ark ark:./in.ark",
        "compute-mtd scp:in.scp ark:in.ark",
        "compute-mtd scp:in.scp ark,scp:out.ark,in.scp",
        "mtd-to-mu ark:in.ark ark,t:in.ark",
        "mtd-measures scp:in.scp in.scp",
        "mtd-measures --train=ark:in.ark ark:other.ark in.ark",
        "mtd-measures --features=ark:in.ark ark:other.ark in.ark",
        "mtd-measures --lattices=ark:in.ark ark:other.ark in.ark",
    ],
)
def test_tool_refuses_to_overwrite_input(run_tool, tmp_path, command):
    write_ark("in.ark", POSTERIORS, scp="in.scp")
    write_ark("other.ark", POSTERIORS)
    original_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run_tool(*command.split(), ok=False)
    assert "also an input" in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_files


def test_dump_ctc_posteriors_refuses_to_overwrite_input(run_tool):
    Path("hyp.txt").write_text("u1 HELLO\n")
    result = run_tool(sys.executable, ROOT / "local/dump_ctc_posteriors.py", "hyp.txt", ".", ok=False)
    assert "also an input" in result.stderr
    assert Path("hyp.txt").read_text() == "u1 HELLO\n"


def test_mtd_measures_row_equals_measure_posteriors(run_tool):
    logits = convert_to_logits(LAST_POSTERIORS)
    options = ["--input=logits", "--frame-shift=0.02", "--floor=0.01", "--silence-columns=0:1"]
    run_tool("mtd-measures", *options, write_ark("in.ark", {"u": logits}), "measures.tsv")
    expected = measure_posteriors(logits, input_type="logits", frame_shift=0.02, floor=0.01, silence_columns=[0, 1])
    row = read_rows("measures.tsv").loc["u"].to_dict()
    assert row.pop("settings_post") == expected.pop("settings_post")
    assert row == pytest.approx(expected, rel=1e-5)


def test_mtd_measures_row_equals_measure_features(run_tool):
    features = np.random.default_rng(0).normal(size=(90, 13)).astype(np.float32)
    run_tool("mtd-measures", "--input=features", write_ark("in.ark", {"u": features}), "measures.tsv")
    expected = measure_features(features)
    row = read_rows("measures.tsv").loc["u"].to_dict()
    assert row.pop("settings_feats") == expected.pop("settings_feats")
    assert row == pytest.approx(expected, rel=1e-5)


def test_mtd_measures_counts_incomplete_rows(run_tool):
    rspecifier = write_ark("in.ark", POSTERIORS | {"v": make_posteriors(9)})
    features_rspecifier = write_ark("feats.ark", {key: POSTERIORS[key] for key in ("u0", "u1")})
    result = run_tool("mtd-measures", f"--features={features_rspecifier}", rspecifier, "measures.tsv")
    assert result.stderr == "mtd-measures: done 5 utterances; 1 are too short for mu; 3 are not in --features\n"


def test_keys_keep_their_bytes_in_c_locale(run_kaldi):
    keys = ["语\u3000音".encode(), b"caf\xe9"]
    write_ark("in.ark", {"KEY1": POSTERIORS["u0"], "KEY2": POSTERIORS["u1"]})
    archive = Path("in.ark")
    archive.write_bytes(archive.read_bytes().replace(b"KEY1", keys[0]).replace(b"KEY2", keys[1]))
    run_kaldi("export LC_ALL=C PYTHONUTF8=0; compute-mtd ark:in.ark ark,scp:c.ark,c.scp; mtd-to-mu scp:c.scp ark,t:mu")
    assert [line.split()[0] for line in Path("mu").read_bytes().splitlines()] == keys


PROGRESS_COMMAND = [
    sys.executable,
    "-c",
    "import time\nfrom kaldi_mtd.cli.common import show_progress\nfor _ in show_progress(range(4)): time.sleep(0.2)",
]


def test_progress_bar_is_shown_on_terminal():
    controller, terminal = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "9"}
    subprocess.run(PROGRESS_COMMAND, stderr=terminal, check=True, env=environment)
    os.write(terminal, b"end")  # so that the read does not block if there was no bar
    output = os.read(controller, 9999)
    os.close(terminal)
    os.close(controller)
    assert b"utt/s" in output


def test_progress_bar_is_hidden_in_log():
    assert subprocess.run(PROGRESS_COMMAND, capture_output=True, check=True).stderr == b""


def test_pipe_tools_import_no_heavy_library():
    script = "import sys, kaldi_mtd.cli.compute_mtd, kaldi_mtd.cli.to_mu; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in modules
    assert {"pandas", "scipy", "matplotlib", "lhotse", "tqdm", "msgspec", "torch"}.isdisjoint(modules)


@pytest.mark.parametrize("tool", TOOL_NAMES)
def test_help_shows_example(run_tool, tool):
    assert run_tool(tool, "--help").stdout.count(f"{tool} ") > 1  # the first is in the usage line
