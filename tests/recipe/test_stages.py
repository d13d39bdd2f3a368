"""run.sh on the tiny recipe: the results of `--stage 3`, and a step on its own."""

import json
import shutil
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

import numpy as np
import pytest

from support import (
    MU_LAGS,
    ROOT,
    compute_reference_curve,
    get_summary_line,
    parse_error_totals,
    read_numbers,
    read_rows,
    take_snapshot,
)
from tiny_reference import compute_kaldi_posteriors, compute_utterance_mu

DECODE = "exp/mono/decode_test"
RESULTS = f"{DECODE}/scoring_mtd"
LEADING_COLUMNS = [
    *("speaker", "duration", "mu_feats", "mu_post"),
    *("phone_errors", "phones", "per"),
    *("word_errors", "words", "wer"),
]


class Run(NamedTuple):
    recipe: Path
    process: CompletedProcess
    snapshot_before: dict
    snapshot_after: dict


@pytest.fixture(scope="module")
def run(built_recipe, run_sh, tmp_path_factory):
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("stages") / "recipe")
    snapshot = take_snapshot(recipe)
    process = run_sh(recipe, "--stage", 3)
    return Run(recipe, process, snapshot_before=snapshot, snapshot_after=take_snapshot(recipe))


@pytest.fixture(scope="module")
def results(run):
    return run.recipe / RESULTS


@pytest.fixture(scope="module")
def rows(results):
    return read_rows(results / "per_utt.tsv")


def test_run_changes_no_file_of_recipe(run, results):
    assert run.snapshot_after == run.snapshot_before
    assert not list(results.rglob("wer_*"))  # Kaldi's best_wer.sh would pick them up


def test_run_prints_training_reference_and_result(run):
    assert "data/train" in run.process.stderr
    assert DECODE in run.process.stdout


@pytest.mark.parametrize("name", ["tree_phones.json", "report.html"])
def test_run_continues_through_last_stage(results, name):
    assert (results / name).is_file()


def test_table_has_leading_columns_and_metadata(rows):
    assert list(rows)[: len(LEADING_COLUMNS)] == LEADING_COLUMNS
    assert set(rows.gender) == {"f", "m"}
    assert rows.condition.nunique() == 4


def test_word_errors_equal_best_wer(results, rows):
    expected = parse_error_totals((results.parent / "scoring_kaldi/best_wer").read_text())
    assert parse_error_totals(get_summary_line(results, "WER")) == expected
    assert rows.word_errors.sum() == expected.errors
    assert rows.words.sum() == expected.reference_length


def test_phone_errors_equal_those_of_compute_wer(results, rows, run_kaldi):
    report = run_kaldi("compute-wer --text ark:errors/phones.ref ark:errors/phones.hyp", cwd=results)
    expected = parse_error_totals(report)
    assert parse_error_totals(get_summary_line(results, "PER")) == expected
    assert rows.phone_errors.sum() == expected.errors
    assert rows.phones.sum() == expected.reference_length


def test_mu_equals_that_of_kaldi_posteriors(run, results, run_kaldi):
    expected = compute_utterance_mu(compute_kaldi_posteriors(run_kaldi, run.recipe, "test"))
    assert read_numbers(results / "post/utt2mu") == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("program", "script"), [("copy-vector", "feats/mu.scp"), ("feat-to-len", "post/mtd.scp")])
def test_kaldi_reads_result_tables(run, run_kaldi, program, script):
    output = run_kaldi(f"{program} scp:{RESULTS}/{script} ark,t:-", cwd=run.recipe)
    assert len(output.splitlines()) == 64


def test_degradation_is_relative_to_pooled_training_curve(run, rows, run_kaldi):
    training_posteriors = compute_kaldi_posteriors(run_kaldi, run.recipe, "train").values()
    pair_counts = [len(frames) - np.arange(1, 81) for frames in training_posteriors]
    curves = [compute_reference_curve(frames, "symmetric-kl") for frames in training_posteriors]
    mu_train = np.average(curves, axis=0, weights=pair_counts)[MU_LAGS].sum()
    np.testing.assert_allclose(rows.degradation_post, 1 - rows.mu_post / mu_train, atol=1e-3)


def test_pooled_correlation_equals_that_of_table(results, rows):
    records = json.loads((results / "correlation.json").read_text())["correlations"]
    pearson = next(
        record["pearson"]
        for record in records
        if (record["measure"], record["target"], record["group"]) == ("mu_post", "wer", "pooled")
    )
    assert pearson["r"] == pytest.approx(rows.mu_post.corr(rows.wer), abs=1e-5)
    assert pearson["high"] < 0


def test_steps_in_order_give_table_of_run_sh(tiny_recipe, run_tool, rows):
    for step in ("compute_mtd", "count_errors", "correlate"):
        run_tool(ROOT / f"steps_mtd/{step}.sh", DECODE, cwd=tiny_recipe)
    step_rows = read_rows(tiny_recipe / RESULTS / "per_utt.tsv")
    assert step_rows.per.notna().all()
    assert step_rows.equals(rows)


def test_step_runs_missing_earlier_stages_and_logs_them(tiny_recipe, run_tool, rows):
    process = run_tool(ROOT / "steps_mtd/correlate.sh", DECODE, cwd=tiny_recipe)
    assert "stage 3 has not run" in process.stderr
    assert "stage 4 has not run" in process.stderr
    assert read_rows(tiny_recipe / RESULTS / "per_utt.tsv").equals(rows)
