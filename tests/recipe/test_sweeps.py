"""Stages 1 and 2 on the tiny recipe: noisy copies, their decode, and the decoder's hook."""

import shutil

import numpy as np
import pytest

import tiny
from kaldi_mtd.io.text import read_map
from support import ROOT, get_summary_line, parse_error_totals, read_rows, take_snapshot

DECODE = "exp/mono/decode_test"
SWEEP = "exp/mono/mtd/decode_test_sweep"
SWEEP_OPTIONS = ("--noises", "noises", "--snrs", "0")
RUN_OPTIONS = (*SWEEP_OPTIONS, "--train-data", "none", "--stop-stage", "5")

# local/decode.sh of the first release, with a user's edits: it records its variables, and drops one utterance.
EDITED_RELEASED_HOOK = r"""#!/usr/bin/env bash
. "$(dirname "$0")/../utils_mtd/common.sh"
. "$mtd_root/utils_mtd/model.sh"
# shellcheck source=/dev/null
. "$2/source.sh" # sets $model, $model_kind, $data and $ivectors
part=$1 graph_dir=$3
shift 3

echo "$model $model_kind $data ivectors=$ivectors $graph_dir $*" >hook_arguments
model_features "$part" | feat-to-len ark:- ark,t:- >>hook_feature_lengths

# Chain lattices are stored ten times as sharp, so that the usual LM weights suit them.
scale=1.0
[ "$model_kind" != chain ] || scale=10.0
model_scores "$part" |
  latgen-faster-mapped --allow-partial=true "$@" "$model" "$graph_dir/HCLG.fst" ark:- ark:- |
  lattice-scale --acoustic-scale=$scale ark:- ark:- | lattice-copy --exclude=<(echo t0-0) ark:- ark:-
"""


def write_noise(recipe):
    tiny.write_wav(recipe / "noises/hiss.wav", np.random.default_rng(0).normal(0, 1000, 5 * tiny.RATE))


@pytest.fixture(scope="module")
def analyzed_recipe(built_recipe, run_sh, tmp_path_factory):
    """The tiny recipe after run.sh with RUN_OPTIONS. Its wav.scp has commands."""
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("sweep") / "recipe")
    write_noise(recipe)
    recordings = read_map(recipe / "data/test/wav.scp")
    tiny.write(recipe / "data/test/wav.scp", [f"{key} cat {path} |" for key, path in recordings.items()])
    snapshot = take_snapshot(recipe)
    run_sh(recipe, *RUN_OPTIONS)
    assert take_snapshot(recipe) == snapshot
    return recipe


@pytest.fixture
def recipe(analyzed_recipe, tmp_path):
    return shutil.copytree(analyzed_recipe, tmp_path / "analyzed")


@pytest.fixture
def run_step(run_tool):
    def run(recipe, name, *arguments, **options):
        return run_tool(ROOT / f"steps_mtd/{name}.sh", *arguments, DECODE, cwd=recipe, **options)

    return run


def read_hypotheses(sweep_directory):
    (path,) = sweep_directory.glob("scoring_kaldi/penalty_*/*.txt")
    return read_map(path)


def read_modification_times(directory):
    """Return the time of each file, except the saved options, which every run may write."""
    paths = [path for path in directory.rglob("*") if path.is_file() and not path.name.startswith("config.json")]
    return {path: path.stat().st_mtime_ns for path in paths}


def test_sweep_is_scored_at_best_weights_of_its_set(analyzed_recipe):
    sweep = analyzed_recipe / SWEEP
    best_report_name = (analyzed_recipe / DECODE / "scoring_kaldi/best_wer").read_text().strip().rpartition("/")[2]
    totals = parse_error_totals((sweep / best_report_name).read_text())
    assert parse_error_totals(get_summary_line(sweep / "scoring_mtd", "WER")) == totals

    rows = read_rows(sweep / "scoring_mtd/per_utt.tsv")
    errors_by_noise = rows.groupby("noise").word_errors.sum()
    assert rows.noise.value_counts().to_dict() == {"clean": 64, "hiss": 64}
    assert errors_by_noise["hiss"] > 2 * errors_by_noise["clean"]
    assert rows.mu_plp.notna().all()
    assert rows.per.notna().all()


def test_steps_alone_give_hypotheses_of_run_sh(analyzed_recipe, tiny_recipe, run_step):
    write_noise(tiny_recipe)
    run_step(tiny_recipe, "make_noisy", *SWEEP_OPTIONS)
    assert len(read_map(tiny_recipe / SWEEP / "data/feats.scp")) == 128
    assert not list((tiny_recipe / SWEEP).glob("lat.*.gz"))
    run_step(tiny_recipe, "decode_noisy")
    assert read_hypotheses(tiny_recipe / SWEEP) == read_hypotheses(analyzed_recipe / SWEEP)


def test_step_without_noises_names_the_option(tiny_recipe, run_step):
    assert "--noises" in run_step(tiny_recipe, "make_noisy", ok=False).stderr


def test_rerun_repeats_no_task(recipe, run_sh):
    modification_times = read_modification_times(recipe / SWEEP)
    run_sh(recipe, *RUN_OPTIONS)
    assert read_modification_times(recipe / SWEEP) == modification_times


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--noises", "missing"], "missing"),
        (["--noises", "silent.wav"], "empty or silent"),
        (["--noises", "text.wav"], "not audio"),
        (["--snrs", "5dB"], "number"),
        (["--snrs", "90"], "got 90"),
    ],
)
def test_invalid_noise_or_snr_keeps_previous_sweep(recipe, run_step, options, message):
    tiny.write_wav(recipe / "silent.wav", np.zeros(800))
    tiny.write(recipe / "text.wav", ["no audio here"])
    modification_times = read_modification_times(recipe / SWEEP)
    assert message in run_step(recipe, "make_noisy", *options, ok=False).stderr
    assert read_modification_times(recipe / SWEEP) == modification_times


def test_new_seed_removes_decode_and_results_of_previous_copies(recipe, run_step):
    previous_hypotheses = read_hypotheses(recipe / SWEEP)
    run_step(recipe, "make_noisy", "--seed", 1)
    for name in ("lat.1.gz", "scoring_kaldi", "scoring_mtd/per_utt.tsv", "scoring_mtd/summary"):
        assert not (recipe / SWEEP / name).exists()
    assert (recipe / DECODE / "scoring_mtd/per_utt.tsv").is_file()

    run_step(recipe, "decode_noisy")
    hypotheses = read_hypotheses(recipe / SWEEP)
    changed_ids = {key for key in hypotheses if hypotheses[key] != previous_hypotheses[key]}
    assert {key.partition("-")[0] for key in changed_ids} == {"hiss_0dB"}


def test_changed_audio_behind_command_is_decoded_again(recipe, run_sh):
    previous_hypotheses = read_hypotheses(recipe / SWEEP)
    assert previous_hypotheses["t1-0"] != previous_hypotheses["t1-4"]
    shutil.copyfile(recipe / "audio/t1-4.wav", recipe / "audio/t1-0.wav")
    run_sh(recipe, *SWEEP_OPTIONS, "--stop-stage", 2)
    hypotheses = read_hypotheses(recipe / SWEEP)
    assert hypotheses["t1-0"] == hypotheses["t1-4"]


def test_out_dir_holds_the_sweep(analyzed_recipe, tiny_recipe, run_sh, tmp_path):
    write_noise(tiny_recipe)
    recipe_paths = set(tiny_recipe.rglob("*"))
    output_directory = tmp_path / "my results"
    run_sh(tiny_recipe, *RUN_OPTIONS, "--out-dir", output_directory)
    assert set(tiny_recipe.rglob("*")) == recipe_paths
    rows = read_rows(output_directory / SWEEP / "scoring_mtd/per_utt.tsv")
    assert rows.equals(read_rows(analyzed_recipe / SWEEP / "scoring_mtd/per_utt.tsv"))


def test_edited_hook_of_first_release_decodes_the_copies(recipe, run_tool):
    expected_hypotheses = read_hypotheses(recipe / SWEEP)
    del expected_hypotheses["t0-0"]
    run_tool("mtd-install", recipe)
    (recipe / "mtd/local/decode.sh").write_text(EDITED_RELEASED_HOOK)
    run_tool("mtd/steps_mtd/decode_noisy.sh", "--decode-options", "--min-active=200", DECODE, cwd=recipe)

    assert read_hypotheses(recipe / SWEEP) == expected_hypotheses
    assert len(read_map(recipe / "hook_feature_lengths")) == 128
    *variables, search_options = (recipe / "hook_arguments").read_text().split(maxsplit=5)
    assert variables == ["exp/mono/final.mdl", "gmm", f"{SWEEP}/data", "ivectors=", "exp/mono/graph"]
    assert "--min-active=200" in search_options.split()


def test_sets_of_one_model_get_separate_sweeps(tiny_recipe, run_sh):
    model_directory = tiny_recipe / "exp/mono"
    for name in ("beam13/decode_test", "test"):
        shutil.copytree(model_directory / "decode_test", model_directory / name)
    decodes = [f"--decode-dir=exp/mono/{name}" for name in ("decode_test", "beam13/decode_test", "test")]
    run_sh(tiny_recipe, "--stop-stage", 1, "--noises", "audio/a0-0.wav", "--snrs", 5, *decodes)
    sweeps = {path.name for path in model_directory.glob("mtd/*_sweep")}
    assert sweeps == {"decode_test_sweep", "decode_beam13_decode_test_sweep", "decode_mtd_test_sweep"}
