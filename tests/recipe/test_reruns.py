"""A result reflects the current inputs and options, and a rerun repeats only what is out of date."""

import os
import shutil
import sys

import numpy as np
import pytest
import soundfile

import kaldi_mtd
from support import ROOT, get_summary_line, parse_error_totals, read_numbers, read_rows

DECODE = "exp/tdnn/decode_test_noisy"
RESULTS = f"{DECODE}/scoring_mtd"
NEW_AUDIO_OPTIONS = ("--stage", 3, "--stop-stage", 3, "--train-data", "none", "--model-dir", "exp/mono")


@pytest.fixture(scope="module")
def analysed_example(run_sh, tmp_path_factory):
    recipe = shutil.copytree(ROOT / "example", tmp_path_factory.mktemp("example") / "recipe")
    run_sh(recipe, "--stage", 3)
    return recipe


@pytest.fixture
def example(analysed_example, tmp_path):
    return shutil.copytree(analysed_example, tmp_path / "recipe")


def get_record_times(recipe):
    return {path: path.stat().st_mtime_ns for path in recipe.glob("exp/**/.cache/*.json")}


def list_repeated_tasks(recipe, run):
    """Return the names of the stages and shard tasks that `run` executes."""
    before = get_record_times(recipe)
    run()
    names = {path.stem for path, modified in get_record_times(recipe).items() if before.get(path) != modified}
    return {name for name in names if name.startswith(("stage", "measure", "calibration"))}


def make_hypotheses_perfect(recipe):
    shutil.copy(recipe / "data/test_noisy/text", recipe / DECODE / "hyp.txt")


def write_new_audio(recipe, name, entry_format):
    (recipe / name).mkdir(parents=True)
    keys = [f"t0-{index}" for index in range(4)]
    (recipe / name / "wav.scp").write_text("".join(f"{key} {entry_format.format(key)}\n" for key in keys))
    return [recipe / f"audio/{key}.wav" for key in keys]


def test_rerun_repeats_only_outdated_stages(example, run_sh):
    def rerun_pipeline(*options):
        return list_repeated_tasks(example, lambda: run_sh(example, "--stage", 3, *options))

    assert rerun_pipeline("--nj", 1) == set()
    assert rerun_pipeline("--tree-criterion", "mdl") == {"stage6", "stage8"}
    (example / RESULTS / "errors/counts.tsv").unlink()
    assert rerun_pipeline("--stop-stage", 5) == {"stage4", "stage5"}
    os.utime(example / "exp/tdnn/posteriors/test_noisy.ark")
    assert rerun_pipeline("--stop-stage", 5) == {
        "measure.1",
        "measure.2",
    }  # their outputs are identical, so no stage follows


def test_code_change_repeats_no_model_pass(example, run_tool, tmp_path):
    package = shutil.copytree(ROOT / "utils_mtd/kaldi_mtd", tmp_path / "library/kaldi_mtd")

    def rerun_pipeline():
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        command = (sys.executable, "-m", "kaldi_mtd", "analyze", "--plugin-dir", ROOT, "--stage", 3)
        return list_repeated_tasks(example, lambda: run_tool(*command, cwd=example, env=environment))

    with (package / "report/templates/page.css").open("a") as stylesheet:
        stylesheet.write(".edited-rule { color: red }\n")
    assert rerun_pipeline() == {"stage8"}
    assert ".edited-rule" in (example / RESULTS / "report.html").read_text()
    with (package / "pipeline/stages/diagnosis.py").open("a") as module:
        module.write("DiagnosisTask.version += 1\n")
    assert rerun_pipeline() == {"stage6", "stage8"}


def test_later_stage_reruns_outdated_earlier_stage_and_says_so(example, run_sh):
    make_hypotheses_perfect(example)
    completed = run_sh(example, "--stage", 5, "--stop-stage", 5)
    assert "stage 4 has not run or is out of date, so it runs now" in completed.stderr
    assert "stage 3 has not run" not in completed.stderr
    assert get_summary_line(example / RESULTS, "WER").startswith("%WER 0.00 ")
    for name in ("tree_words.txt", "predictions.tsv", "report.html"):
        assert not (example / RESULTS / name).exists()


def test_earlier_stop_stage_does_not_print_outdated_error_rate(example, run_sh):
    assert "69.13" in run_sh(example, "--stage", 3, "--stop-stage", 3).stdout
    make_hypotheses_perfect(example)
    assert "69.13" not in run_sh(example, "--stage", 3, "--stop-stage", 3).stdout
    assert "%WER" not in (example / RESULTS / "summary").read_text()


def test_step_uses_saved_options_unless_overridden(example, run_sh, run_tool):
    keys = read_rows(example / RESULTS / "per_utt.tsv").index
    (example / "rooms.csv").write_text("utt,room\n" + "".join(f"{key},hall\n" for key in keys))
    run_sh(example, "--stage", 3, "--stop-stage", 5, "--metadata", "rooms.csv", "--floor", "1e-6")
    make_hypotheses_perfect(example)
    for step, directory in (("count_errors", DECODE), ("correlate", RESULTS)):
        run_tool(ROOT / f"steps_mtd/{step}.sh", directory, cwd=example)
    assert get_summary_line(example / RESULTS, "MU_POST").startswith("%MU_POST 241.3 ")
    assert set(read_rows(example / RESULTS / "per_utt.tsv").room) == {"hall"}
    run_tool(ROOT / "steps_mtd/correlate.sh", "--floor", "0.001", DECODE, cwd=example)
    assert get_summary_line(example / RESULTS, "MU_POST").startswith("%MU_POST 231.5 ")


def test_decode_options_apply_and_path_script_variables_do_not(example, run_sh):
    (example / "path.sh").write_text("floor=0.5\nexport stage=8 data=gone seed=x\n")
    with (example / DECODE / "mtd.conf").open("a") as options:
        options.write("--floor=1e-6\n")
    run_sh(example, "--stage", 3, "--stop-stage", 3)
    assert get_summary_line(example / RESULTS, "MU_POST").startswith("%MU_POST 241.3 ")


def test_boolean_option_is_not_executed(example, run_tool):
    completed = run_tool(ROOT / "steps_mtd/compute_mtd.sh", "--align", "yes", DECODE, cwd=example, ok=False, timeout=60)
    assert "expected true or false" in completed.stderr


def test_model_with_two_spellings_does_not_deadlock(example, run_sh):
    shutil.copytree(example / DECODE, example / f"{DECODE}_b", ignore=shutil.ignore_patterns("scoring_mtd"))
    (example / "exp/best").symlink_to("tdnn")
    options = ("--stop-stage", 4, "--decode-dir", "exp/best/decode_test_noisy", "--decode-dir", f"{DECODE}_b")
    log = run_sh(example, *options, timeout=120).stderr
    assert "measuring" not in log


def test_calibration_follows_changed_set_that_the_run_does_not_name(example, run_sh):
    other = example / "exp/tdnn/decode_other"
    other.mkdir()
    shutil.copy(example / DECODE / "mtd.conf", other)
    (other / "mtd.conf").write_text((other / "mtd.conf").read_text().replace(f"{DECODE}/hyp.txt", "other.txt"))
    shutil.copy(example / DECODE / "hyp.txt", example / "other.txt")
    make_hypotheses_perfect(example)
    log = run_sh(example, "--stage", 3, "--stop-stage", 7, "--decode-dir", other).stderr
    assert f"{DECODE}: stage 4 has not run or is out of date" in log
    assert parse_error_totals(get_summary_line(example / RESULTS, "WER"))[0] == 0


def test_user_files_among_results_survive_rerun(example, run_sh):
    directory = example / RESULTS
    user_files = [directory / "predictions_january.tsv", directory / "plots/my_figure.pdf", directory / "errors/notes"]
    for path in user_files:
        path.write_text("mine")
    (directory / "per_utt.csv").write_text("annotated")
    make_hypotheses_perfect(example)
    run_sh(example, "--stage", 3)
    assert [path.read_text() for path in user_files] == ["mine"] * 3
    assert [path.read_text() for path in directory.glob("mtd_backup/*/*")] == ["annotated"]


def test_result_file_named_as_input_is_refused_before_any_change(example, run_sh):
    before = {path: path.read_bytes() for path in (example / RESULTS).rglob("*") if path.is_file()}
    completed = run_sh(example, "--stage", 3, "--metadata", f"{RESULTS}/per_utt.csv", ok=False)
    assert "per_utt.csv is an input of this run and also one of its outputs" in completed.stderr
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("entry_format", ["audio/{}.wav", "cat audio/{}.wav |", "bash fetch.sh {} |"])
def test_changed_audio_is_measured_again(tiny_recipe, run_sh, entry_format):
    (tiny_recipe / "fetch.sh").write_text('cat "audio/$1.wav"\n')
    audio_files = write_new_audio(tiny_recipe, "data/new", entry_format)
    mu_table = tiny_recipe / "exp/mono/mtd_new/scoring_mtd/post/utt2mu"
    run_sh(tiny_recipe, *NEW_AUDIO_OPTIONS, "--data", "data/new")
    before = read_numbers(mu_table)
    assert "measuring" not in run_sh(tiny_recipe, *NEW_AUDIO_OPTIONS, "--data", "data/new").stderr
    samples, sample_rate = soundfile.read(audio_files[0])
    soundfile.write(audio_files[0], samples + np.random.default_rng(0).normal(0, 0.2, len(samples)), sample_rate)
    run_sh(tiny_recipe, *NEW_AUDIO_OPTIONS, "--data", "data/new")
    after = read_numbers(mu_table)
    assert after["t0-0"] < 0.8 * before["t0-0"]
    assert after["t0-1"] == before["t0-1"]


def test_data_directories_with_one_name_get_separate_results(tiny_recipe):
    names = {}
    for day in ("mon", "tue"):
        write_new_audio(tiny_recipe, f"data/{day}/new", "audio/{}.wav")
    for day in ("mon", "tue", "tue", "mon"):
        result = kaldi_mtd.analyze(recipe=tiny_recipe, model_dir="exp/mono", data=f"data/{day}/new", stop_stage=0)
        names.setdefault(day, set()).update(result.sets)
    assert names == {"mon": {"exp/mono/mtd_new"}, "tue": {"exp/mono/mtd_tue_new"}}


def test_named_training_data_is_the_feature_template(tiny_recipe, run_sh):
    (tiny_recipe / "nonenglish").mkdir()
    (tiny_recipe / "data/train").rename(tiny_recipe / "nonenglish/train")
    for script in (tiny_recipe / "nonenglish/train").glob("*.scp"):
        script.write_text(script.read_text().replace("data/train", "nonenglish/train"))
    write_new_audio(tiny_recipe, "new", "audio/{}.wav")
    shutil.rmtree(tiny_recipe / "data/test")
    run_sh(tiny_recipe, *NEW_AUDIO_OPTIONS, "--data", "new", "--train-data", "nonenglish/train")
    assert get_summary_line(tiny_recipe / "exp/mono/mtd_new/scoring_mtd", "DEGRADATION_POST")
