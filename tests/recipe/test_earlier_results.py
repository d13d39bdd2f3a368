"""Results that earlier runs, or release 0.1.0, left in a recipe."""

import shutil

import numpy as np
import pytest

import tiny
from kaldi_mtd.io.text import read_map
from support import ROOT, get_summary_line, read_rows

DECODE = "exp/mono/decode_test"
SWEEP = "exp/mono/mtd/decode_test_sweep"
CALIBRATION = "exp/mono/mtd/calibration.json"
SWEEP_OPTIONS = ("--decode-dir", DECODE, "--noises", "hiss.wav", "--snrs", 0, "--metadata", "rooms.csv")
NEW_AUDIO_OPTIONS = ("--stage", 3, "--stop-stage", 7, "--model-dir", "exp/mono", "--data", "data/new", "--floor", 0.01)


@pytest.fixture(scope="module")
def calibrated_recipe(built_recipe, run_sh, tmp_path_factory):
    """Calibrated on a decode with its own --floor, and on its sweep. The audio comes from a script."""
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("calibrated") / "recipe")
    tiny.write_wav(recipe / "hiss.wav", np.random.default_rng(0).normal(0, 1000, 5 * tiny.RATE))
    recordings = read_map(recipe / "data/test/wav.scp")
    tiny.write(recipe / "read.sh", ['cat "$1"'])
    tiny.write(recipe / "data/test/wav.scp", [f"{key} bash read.sh {path} |" for key, path in recordings.items()])
    tiny.write(recipe / "data/new/wav.scp", [f"{key} {path}" for key, path in list(recordings.items())[:8]])
    tiny.write(recipe / "rooms.csv", ["utt,room", *(f"{key},hall" for key in recordings)])
    tiny.write(recipe / DECODE / "mtd.conf", ["--floor=0.01"])
    run_sh(recipe, *SWEEP_OPTIONS, "--stop-stage", 7)
    return recipe


@pytest.fixture
def recipe(calibrated_recipe, tmp_path):
    return shutil.copytree(calibrated_recipe, tmp_path / "recipe")


def convert_to_first_release(directory):
    """Leave the outputs, but with the working state of release 0.1.0 instead of ours."""
    for cache_directory in list(directory.rglob(".cache")):
        shutil.rmtree(cache_directory, ignore_errors=True)
    for name in ("setup.json", "config.json"):
        (directory / name).unlink(missing_ok=True)
    tiny.write(directory / "stamps/3", ["stamp"])


def test_sweep_inherits_options_of_its_decode(recipe):
    assert SWEEP in (recipe / "exp/mono/mtd/calibration.sets.json").read_text()
    assert "floor=0.01;" in read_rows(recipe / SWEEP / "scoring_mtd/measures.tsv").settings_post.iloc[0]


def test_unchanged_audio_from_script_keeps_sweep_results(recipe, run_sh):
    table = recipe / SWEEP / "scoring_mtd/per_utt.tsv"
    modified_ns = table.stat().st_mtime_ns
    log = run_sh(recipe, *SWEEP_OPTIONS, "--stop-stage", 7).stderr
    assert "making noisy copies of data/test" in log
    assert "measuring" not in log
    assert table.stat().st_mtime_ns == modified_ns


@pytest.mark.parametrize("deleted_name", ["data/test/cmvn.ark", "data/test/feats.ark", "rooms.csv"])
def test_prediction_keeps_results_of_set_whose_input_was_deleted(recipe, run_sh, deleted_name):
    paths = [recipe / CALIBRATION, recipe / DECODE / "scoring_mtd/per_utt.tsv"]
    before = [path.read_bytes() for path in paths]
    (recipe / deleted_name).unlink()
    run_sh(recipe, *NEW_AUDIO_OPTIONS)
    assert [path.read_bytes() for path in paths] == before
    assert get_summary_line(recipe / "exp/mono/mtd_new/scoring_mtd", "PREDICTED WER")


def test_calibration_is_kept_until_its_unreadable_set_is_removed(recipe, run_sh):
    before = (recipe / CALIBRATION).read_bytes()
    convert_to_first_release(recipe / SWEEP / "scoring_mtd")
    run_sh(recipe, "--stop-stage", 7, "--decode-dir", DECODE)
    assert (recipe / CALIBRATION).read_bytes() == before
    assert f"not refitted, because {SWEEP}" in (recipe / DECODE / "scoring_mtd/summary").read_text()
    shutil.rmtree(recipe / SWEEP / "scoring_mtd")
    run_sh(recipe, "--stop-stage", 7, "--decode-dir", DECODE)
    assert (recipe / CALIBRATION).read_bytes() != before


def test_results_of_first_release_are_backed_up_and_not_shown(recipe, run_sh):
    directory = recipe / DECODE / "scoring_mtd"
    convert_to_first_release(directory)
    for name in ("FAILED", "my_notes.txt"):
        tiny.write(directory / name, ["text"])
    run_sh(recipe, "--stop-stage", 4, "--decode-dir", DECODE)
    assert "%PREDICTED" not in (directory / "summary").read_text()
    assert not (directory / "FAILED").exists()
    assert (directory / "my_notes.txt").is_file()
    assert len(list(directory.glob("mtd_backup/*/tree_words.json"))) == 1


def test_scoring_of_first_release_does_not_describe_new_copies(recipe, run_sh):
    convert_to_first_release(recipe / SWEEP)
    shutil.copytree(recipe / "exp/mono/graph", recipe / "exp/mono/graph_copy")
    run_sh(recipe, *SWEEP_OPTIONS, "--snrs", 30, "--sweep-graph", "exp/mono/graph_copy", "--stop-stage", 4)
    assert not (recipe / SWEEP / "scoring_kaldi").exists()
    assert "never scored" in (recipe / SWEEP / "scoring_mtd/summary").read_text()


def test_step_on_copied_decode_leaves_the_original_alone(recipe, run_tool):
    original_table = recipe / DECODE / "scoring_mtd/per_utt.tsv"
    before = original_table.read_bytes()
    shutil.copytree(recipe / DECODE, recipe / "exp/mono/decode_copy")
    run_tool(ROOT / "steps_mtd/correlate.sh", "--condition-by", "gender", "exp/mono/decode_copy", cwd=recipe)
    assert original_table.read_bytes() == before
    assert set(read_rows(recipe / "exp/mono/decode_copy/scoring_mtd/per_utt.tsv").condition) == {"f", "m"}


def test_config_file_named_in_model_options_is_an_input(tiny_recipe, run_sh):
    tiny.write(tiny_recipe / "exp/mono/cmvn_opts", ["--config=conf/cmvn.conf"])
    lines = set()
    for value in ("false", "true"):
        tiny.write(tiny_recipe / "conf/cmvn.conf", [f"--norm-vars={value}"])
        run_sh(tiny_recipe, "--stop-stage", 3, "--train-data", "none")
        lines.add(get_summary_line(tiny_recipe / DECODE / "scoring_mtd", "MU_POST"))
    assert len(lines) == 2
