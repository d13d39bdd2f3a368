"""Stages 1, 2 and 7, and untranscribed audio, through run.sh."""

import json
import shutil

import numpy as np
import pytest

import tiny
from kaldi_mtd.io.tables import read_result_table
from kaldi_mtd.io.text import read_map
from support import ROOT

CLEAN_SET = "exp/mono/decode_test"
AUGMENTED_SET = "exp/mono/mtd/decode_test_sweep"
NEW_SET = "exp/mono/mtd_new"
CALIBRATION = "exp/mono/mtd/calibration.json"
PREDICTION_STAGES = ("--stage", "3", "--stop-stage", "7")


@pytest.fixture(scope="module")
def recipe(built_recipe, tmp_path_factory, run_sh):
    """The tiny recipe, calibrated on its test set and on copies of that set with two noises."""
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("augmented") / "recipe")
    white_noise = np.random.default_rng(0).normal(0, 1000, 40_000)
    tiny.write_wav(recipe / "noises/hiss.wav", white_noise)
    tiny.write_wav(recipe / "noises/rumble.wav", np.convolve(white_noise, np.ones(4) / 2))
    run_sh(recipe, "--noises", "noises", "--snrs", "0", "--nj", "2", "--stop-stage", "7")
    return recipe


def read_prediction(decode_directory):
    return json.loads((decode_directory / "scoring_mtd/prediction.json").read_text())


def read_utterance_table(decode_directory, name):
    return read_result_table(decode_directory / "scoring_mtd" / name, text_columns=["utt"]).set_index("utt")


def write_untranscribed_set(recipe):
    """Write data/new: the audio of the test set without transcripts or features, and a clip shorter than a frame."""
    tiny.write_wav(recipe / "click.wav", np.ones(50))
    for name, click_line in (("wav.scp", "z click.wav"), ("utt2spk", "z z")):
        lines = (recipe / "data/test" / name).read_text().splitlines()
        tiny.write(recipe / "data/new" / name, [*lines, click_line])


def test_augmented_set_is_scored_like_clean_set(recipe):
    augmented = read_utterance_table(recipe / AUGMENTED_SET, "per_utt.tsv")
    clean = read_utterance_table(recipe / CLEAN_SET, "per_utt.tsv")
    assert augmented["condition"].value_counts().tolist() == [64, 64, 64]
    assert augmented["speaker"].nunique() == 8
    # The errors are not all equal, because the recipe's own features are compressed.
    assert (augmented["word_errors"][clean.index] == clean["word_errors"]).mean() > 0.9
    best_wer = (recipe / AUGMENTED_SET / "scoring_kaldi/best_wer").read_text()
    assert f"[ {augmented['word_errors'].sum()} / " in best_wer


@pytest.mark.parametrize(("column", "sign"), [("wer", 1), ("mu_post", -1), ("mu_plp", -1)])
def test_noise_raises_error_rate_and_lowers_mu(recipe, column, sign):
    means = sign * read_utterance_table(recipe / AUGMENTED_SET, "per_utt.tsv").groupby("noise")[column].mean()
    assert means["clean"] < means["hiss"]
    assert means["clean"] < means["rumble"]


def test_augmented_copy_uses_alignment_of_original(recipe):
    phones = read_utterance_table(recipe / AUGMENTED_SET, "errors/ref_phones.tsv")
    assert np.array_equal(phones.loc["hiss_0dB-t3-1"], phones.loc["t3-1"])


def test_training_sets_get_held_out_predictions(recipe, run_tool):
    report = read_prediction(recipe / AUGMENTED_SET)
    wer = report["targets"]["wer"]
    assert report["fitted_on"] == [CLEAN_SET, AUGMENTED_SET]
    assert wer["held_out"]
    assert wer["accuracy"]["noises_held_out"] == 2
    assert len(wer["speakers"]) == 8

    run_tool("mtd-predict", CALIBRATION, f"{AUGMENTED_SET}/scoring_mtd/measures.tsv", "in_sample.tsv", cwd=recipe)
    held_out = read_utterance_table(recipe / AUGMENTED_SET, "predictions.tsv")
    in_sample = read_result_table(recipe / "in_sample.tsv").set_index("utt")
    held_out_r = held_out["predicted"].corr(held_out["actual"])
    in_sample_r = in_sample["predicted"].corr(held_out["actual"])
    assert 0.5 < held_out_r < in_sample_r - 0.01


def test_untranscribed_audio_is_predicted_without_refitting(recipe, run_sh):
    write_untranscribed_set(recipe)
    calibration_mtime = (recipe / CALIBRATION).stat().st_mtime_ns
    options = ["--model-dir", "exp/mono", "--data", "data/new", "--nj", "1", "--alarm", "0.001"]
    process = run_sh(recipe, *PREDICTION_STAGES, *options, ok=False)
    assert process.returncode == 3, process.stderr
    assert "%PREDICTED WER from posteriors: predicted" in (recipe / NEW_SET / "scoring_mtd/summary").read_text()

    new_wer = read_prediction(recipe / NEW_SET)["targets"]["wer"]
    actual_rate = read_prediction(recipe / CLEAN_SET)["targets"]["wer"]["set"]["actual"]
    assert new_wer["set"]["low"] < actual_rate < new_wer["set"]["high"]
    assert new_wer["set"]["actual"] is None
    assert not new_wer["held_out"]
    assert read_utterance_table(recipe / NEW_SET, "predictions.tsv").loc["z", "evidence"] == "none"
    assert len(read_map(recipe / NEW_SET / "scoring_mtd/worst.list")) == 7
    assert sorted(path.name for path in (recipe / "data/new").iterdir()) == ["utt2spk", "wav.scp"]
    assert (recipe / CALIBRATION).stat().st_mtime_ns == calibration_mtime


def test_augment_keeps_previous_output_when_noise_path_is_invalid(recipe, run_tool):
    process = run_tool(ROOT / "steps_mtd/make_noisy.sh", "--noises", "nosies", CLEAN_SET, cwd=recipe, ok=False)
    assert "nosies" in process.stderr
    assert (recipe / AUGMENTED_SET / "lat.1.gz").exists()
    assert (recipe / AUGMENTED_SET / "data/feats.scp").exists()


def test_calibration_includes_sets_of_earlier_runs_under_out_dir(tiny_recipe, run_sh, tmp_path):
    rescored_set = "exp/mono/rescored/decode_test"
    shutil.copytree(tiny_recipe / CLEAN_SET, tiny_recipe / rescored_set)
    for name in (rescored_set, CLEAN_SET):
        run_sh(tiny_recipe, *PREDICTION_STAGES, "--decode-dir", name, "--out-dir", tmp_path / "out")
    assert read_prediction(tmp_path / "out" / CLEAN_SET)["fitted_on"] == [CLEAN_SET, rescored_set]


def test_set_with_other_settings_does_not_prevent_other_predictions(tiny_recipe, run_sh):
    lattice_decode = shutil.copytree(tiny_recipe / CLEAN_SET, tiny_recipe / "exp/mono/decode_a")
    (lattice_decode / "mtd.conf").write_text("--posteriors=lattice\n")
    run_sh(tiny_recipe, *PREDICTION_STAGES)

    clean_report = read_prediction(tiny_recipe / CLEAN_SET)
    assert clean_report["fitted_on"] == [CLEAN_SET]
    assert clean_report["targets"]
    lattice_report = read_prediction(lattice_decode)
    assert not lattice_report["targets"]
    assert "origin=lattices" in lattice_report["note"]
