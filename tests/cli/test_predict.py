"""mtd-calibrate, mtd-predict, mtd-triage and mtd-correlate, with tables from mtd-measures."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from kaldi_mtd.io.tables import read_table
from kaldi_mtd.measures.lattice import read_lattice_measures
from support import make_posteriors, write_ark
from synthetic_corpus import CLASS_COUNT, make_test_corpus, make_training_corpus

SILENCE_OPTION = "--silence-columns=0"


@pytest.fixture(scope="module")
def directory(tmp_path_factory, run_tool):
    """Holds model.json, fitted on the set "dev", and the posteriors, measures and predictions of the set "new"."""
    directory = tmp_path_factory.mktemp("predict")
    for name, corpus in (("dev", make_training_corpus()), ("new", make_test_corpus())):
        rspecifier = write_ark(directory / f"{name}.ark", corpus.posteriors)
        corpus.errors.to_csv(directory / f"{name}_errors.tsv", sep="\t", index=False)
        run_tool("mtd-measures", SILENCE_OPTION, rspecifier, f"{name}.tsv", cwd=directory)
    make_test_corpus().errors[["utt", "speaker"]].to_csv(directory / "utt2spk", sep=" ", index=False, header=False)
    log = run_tool("mtd-calibrate", "dev.tsv", "dev_errors.tsv", "model.json", cwd=directory).stderr
    (directory / "calibrate.log").write_text(log)
    run_tool("mtd-predict", "model.json", "new.tsv", "predictions.tsv", cwd=directory)
    return directory


def test_calibrate_logs_held_out_groups(directory):
    assert "20 speakers and 3 noises held out" in (directory / "calibrate.log").read_text()


def test_predict_writes_utterances_speakers_and_set_interval(directory, run_tool, tmp_path):
    options = ["--utt2spk=utt2spk", f"--speakers={tmp_path}/speakers.tsv"]
    process = run_tool("mtd-predict", *options, "model.json", "new.tsv", tmp_path / "out.tsv", cwd=directory)
    errors = make_test_corpus().errors
    predicted, low, high = map(float, re.findall(r"0\.\d+", process.stdout))
    assert low < errors["errors"].sum() / errors["length"].sum() < high
    assert high < predicted + 0.03
    assert list(read_table(tmp_path / "out.tsv")) == ["utt", "predicted", "low", "high"]
    assert len(read_table(tmp_path / "speakers.tsv")) == 20


@pytest.mark.parametrize(("threshold", "expected_status"), [("0.3", 3), ("0.7", 0), ("35", 2)])
def test_predict_alarm_sets_exit_status(directory, run_tool, tmp_path, threshold, expected_status):
    arguments = [f"--alarm={threshold}", "model.json", "new.tsv", tmp_path / "out.tsv"]
    assert run_tool("mtd-predict", *arguments, cwd=directory, ok=None).returncode == expected_status


def test_predict_keeps_unusual_ids_and_lists_short_utterances(directory, run_tool, tmp_path):
    posteriors = {
        "007": np.zeros((0, 0), np.float32),
        "=1+1": make_posteriors(5, CLASS_COUNT),
        '"a': make_posteriors(200, CLASS_COUNT, sharpness=4),
        "NA": make_posteriors(1, CLASS_COUNT),
    }
    rspecifier = write_ark(tmp_path / "post.ark", posteriors)
    process = run_tool("mtd-measures", SILENCE_OPTION, rspecifier, "measures.tsv", cwd=tmp_path)
    assert "3 are too short" in process.stderr
    run_tool(
        "mtd-predict", "--out-of-range=outliers", directory / "model.json", "measures.tsv", "out.tsv", cwd=tmp_path
    )
    assert (tmp_path / "outliers").read_text().split() == ["007", "=1+1", "NA"]
    run_tool("mtd-triage", "--best=100%", "out.tsv", "best", cwd=tmp_path)
    assert (tmp_path / "best").read_text() == '"a\n'


def test_predict_raises_alarm_for_out_of_range_set(directory, run_tool, tmp_path):
    subsampled = {f"u{seed}": make_posteriors(900, CLASS_COUNT, seed)[::7] for seed in range(9)}
    run_tool("mtd-measures", SILENCE_OPTION, write_ark(tmp_path / "post.ark", subsampled), "measures.tsv", cwd=tmp_path)
    arguments = ["--alarm=1", directory / "model.json", "measures.tsv", "out.tsv"]
    process = run_tool("mtd-predict", *arguments, cwd=tmp_path, ok=False)
    assert process.returncode == 3
    assert process.stdout.startswith("out of range")


def test_predict_rejects_other_settings_without_writing(directory, run_tool, tmp_path):
    run_tool("mtd-measures", SILENCE_OPTION, "--floor=0.01", f"ark:{directory}/new.ark", "measures.tsv", cwd=tmp_path)
    process = run_tool("mtd-predict", directory / "model.json", "measures.tsv", "out.tsv", cwd=tmp_path, ok=False)
    assert "floor=0.01" in process.stderr
    assert not (tmp_path / "out.tsv").exists()


@pytest.mark.parametrize(
    ("option", "expected_count", "expected_rate"), [("--worst=10%", 48, 0.85), ("--best=30", 30, 0.2)]
)
def test_triage_selects_extreme_rates(directory, run_tool, tmp_path, option, expected_count, expected_rate):
    run_tool("mtd-triage", option, directory / "predictions.tsv", tmp_path / "list")
    keys = (tmp_path / "list").read_text().split()
    errors = make_test_corpus().errors.set_index("utt").loc[keys]
    assert len(keys) == expected_count
    assert keys == sorted(keys)
    assert (errors["errors"] / errors["length"]).mean() == pytest.approx(expected_rate, abs=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "exactly one of"), (["--best=1", "--worst=1"], "exactly one of"), (["--best=0.1"], "got '0.1'")],
)
def test_triage_rejects_invalid_amount(run_tool, tmp_path, options, message):
    process = run_tool("mtd-triage", *options, "predictions.tsv", "list", cwd=tmp_path, ok=False)
    assert process.returncode == 2
    assert message in process.stderr


def test_triage_filters_cut_manifest(run_tool, tmp_path):
    lhotse = pytest.importorskip("lhotse")
    lhotse.CutSet(lhotse.MonoCut(name, 0, 1, 0) for name in "abc").to_file(tmp_path / "cuts.jsonl.gz")
    predictions = pd.DataFrame({"utt": list("abc"), "predicted": [0.5, 0.1, 0.7], "low": 0.05, "high": 0.9})
    predictions.to_csv(tmp_path / "predictions.csv")
    run_tool("mtd-triage", "--worst=2", "--cuts=cuts.jsonl.gz", "predictions.csv", "worst.jsonl.gz", cwd=tmp_path)
    assert [cut.id for cut in lhotse.load_manifest(tmp_path / "worst.jsonl.gz")] == ["a", "c"]


@pytest.mark.parametrize(
    ("command", "input_name"),
    [
        ("mtd-calibrate dev.tsv dev_errors.tsv ./dev.tsv", "dev.tsv"),
        ("mtd-calibrate dev.tsv dev_errors.tsv dev_errors.tsv", "dev_errors.tsv"),
        ("mtd-predict model.json new.tsv new.tsv", "new.tsv"),
        ("mtd-predict --out-of-range=model.json model.json new.tsv out.tsv", "model.json"),
        ("mtd-predict --utt2spk=utt2spk --speakers=utt2spk model.json new.tsv out.tsv", "utt2spk"),
        ("mtd-triage --best=5 predictions.tsv predictions.tsv", "predictions.tsv"),
        ("mtd-triage --best=5 --cuts=cuts.jsonl predictions.tsv cuts.jsonl", "cuts.jsonl"),
        ("mtd-correlate --targets=predicted correlation.txt .", "correlation.txt"),
    ],
)
def test_tool_refuses_to_overwrite_input(directory, run_tool, tmp_path, command, input_name):
    shutil.copytree(directory, tmp_path, ignore=shutil.ignore_patterns("*.ark"), dirs_exist_ok=True)
    shutil.copy(tmp_path / "predictions.tsv", tmp_path / "correlation.txt")
    (tmp_path / "cuts.jsonl").write_text("{}\n")
    original_content = (tmp_path / input_name).read_bytes()
    process = run_tool(*command.split(), cwd=tmp_path, ok=False)
    assert "the output is also an input" in process.stderr
    assert (tmp_path / input_name).read_bytes() == original_content
    assert not (tmp_path / "out.tsv").exists()


def test_measures_adds_optional_sources_without_importing_pandas(directory, run_tool, tmp_path):
    arguments = ["--train=ark:dev.ark", "--features=ark:new.ark", "ark:new.ark", tmp_path / "measures.tsv"]
    process = run_tool("mtd-measures", *arguments, cwd=directory, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in imported_modules
    assert "pandas" not in imported_modules
    assert "scipy" not in imported_modules
    measures = read_table(tmp_path / "measures.tsv")
    assert measures[["mu_post", "mu_feats", "mu_sd", "m_delta"]].notna().all(axis=None)


def test_measures_rejects_features_of_other_utterances(directory, run_tool, tmp_path):
    arguments = ["--features=ark:dev.ark", "ark:new.ark", tmp_path / "measures.tsv"]
    process = run_tool("mtd-measures", *arguments, cwd=directory, ok=False)
    assert "not in --features" in process.stderr
    assert not (tmp_path / "measures.tsv").exists()


def test_lattice_confidence_matches_lattice_to_ctm_conf(built_recipe, run_kaldi):
    rspecifier = f"ark:gunzip -c {built_recipe}/exp/mono/decode_test/lat.*.gz |"
    ctm = run_kaldi(
        f"lattice-prune --acoustic-scale=0.1 --beam=5 '{rspecifier}' ark:- | "
        "lattice-to-ctm-conf --acoustic-scale=0.1 --confidence-digits=4 ark:- -"
    )
    ctm_columns = ["utt", "channel", "start", "duration", "word", "confidence"]
    words = pd.DataFrame([line.split() for line in ctm.splitlines()], columns=ctm_columns)
    confidences_by_key = words["confidence"].astype(float).groupby(words["utt"])
    assert confidences_by_key.mean().min() < 0.9
    rows = dict(read_lattice_measures(rspecifier))
    for key, confidences in confidences_by_key:
        assert rows[key]["confidence_lat"] == pytest.approx(confidences.mean(), abs=1e-3)
        assert rows[key]["words_lat"] == len(confidences)
