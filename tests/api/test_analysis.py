"""analyze(), load_results() and mtd-analyze."""

import os
import shutil

import pytest

import kaldi_mtd
from support import ROOT, parse_error_totals

EXAMPLE_SET = "exp/tdnn/decode_test_noisy"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return shutil.copytree(ROOT / "example", tmp_path_factory.mktemp("api") / "recipe")


@pytest.fixture(scope="module")
def result(example):
    return kaldi_mtd.analyze(recipe=example, stage=3)


def test_result_has_typed_summaries_and_tables(result):
    set_result = result.sets[EXAMPLE_SET]
    utterances = set_result.utterances
    assert set_result.wer == utterances.word_errors.sum() / utterances.words.sum()
    assert set_result.per == utterances.phone_errors.sum() / utterances.phones.sum()
    assert set_result.findings[0].rule == "snr <= 7.5"
    pooled = set_result.prediction.targets["wer"].set
    assert pooled.low < set_result.wer < pooled.high
    assert result.overview.is_file()


def test_result_views_show_the_error_rate(result):
    assert "69.13" in repr(result)
    assert "69.13" in result._repr_html_()
    assert repr(result.sets[EXAMPLE_SET]).startswith(f"SetResult('{EXAMPLE_SET}', wer=0.6913, ")


@pytest.mark.parametrize("directory", ["", "exp/tdnn", EXAMPLE_SET, f"{EXAMPLE_SET}/scoring_mtd"])
def test_load_results_reads_any_enclosing_directory(result, example, directory):
    loaded = kaldi_mtd.load_results(example / directory)
    assert list(loaded.sets) == [EXAMPLE_SET]
    assert loaded.sets[EXAMPLE_SET].wer == result.sets[EXAMPLE_SET].wer


def test_alarm_is_reported_in_the_result(result, example):
    assert kaldi_mtd.analyze(recipe=example, stage=7, stop_stage=7, alarm=0.5).alarms == (EXAMPLE_SET,)
    assert kaldi_mtd.analyze(recipe=example, stage=7, stop_stage=7, alarm=0.9).alarms == ()


def test_second_call_sees_changed_recipe_and_leaves_the_process_alone(tiny_recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tiny_recipe / "path.sh").write_text("export FROM_PATH_SH=1\n")
    environment = dict(os.environ)
    first = kaldi_mtd.analyze(recipe="recipe", stop_stage=4)
    errors, word_count = parse_error_totals((tiny_recipe / "exp/mono/decode_test/scoring_kaldi/best_wer").read_text())[
        :2
    ]
    assert first.sets["exp/mono/decode_test"].wer == errors / word_count

    shutil.copytree(tiny_recipe / "exp/mono/decode_test", tiny_recipe / "exp/mono/decode_again")
    second = kaldi_mtd.analyze(recipe="recipe", stop_stage=4, ignore=["SEE", "SAW"])
    assert list(second.sets) == ["exp/mono/decode_again", "exp/mono/decode_test"]
    assert second.sets["exp/mono/decode_test"].error_summary.words.counts.reference_length < word_count
    assert os.getcwd() == str(tmp_path)
    assert dict(os.environ) == environment


def test_kaldi_is_found_through_path_script_alone(tiny_recipe, monkeypatch):
    kaldi_directory = os.path.dirname(shutil.which("copy-feats"))
    (tiny_recipe / "path.sh").write_text(f"export PATH={kaldi_directory}:$PATH\n")
    entries = [entry for entry in os.environ["PATH"].split(os.pathsep) if not os.path.exists(f"{entry}/copy-feats")]
    monkeypatch.setenv("PATH", os.pathsep.join(entries))
    (tiny_recipe / "data/test/feats.scp").unlink()
    result = kaldi_mtd.analyze(recipe=tiny_recipe, model_dir="exp/mono", data="data/test", stop_stage=3)
    assert result.sets["exp/mono/mtd_test"].mu > 0


def test_failed_set_raises_input_error(tiny_recipe):
    (tiny_recipe / "exp/mono/decode_test/scoring_kaldi/penalty_0.5/9.txt").write_text("t0-0 SEE\n")
    (tiny_recipe / "exp/mono/decode_test/scoring_kaldi/penalty_0.5/14.txt").write_text("t0-0 SEE\n")
    with pytest.raises(kaldi_mtd.InputError, match="^exp/mono/decode_test: "):
        kaldi_mtd.analyze(recipe=tiny_recipe, stop_stage=4)


def test_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="'stop'"):
        kaldi_mtd.analyze(stop=3)


def test_installed_command_needs_no_plugin_directory(run_tool, example, tmp_path):
    completed = run_tool(
        "mtd-analyze", "--recipe", example, "--out-dir", tmp_path / "out", "--stop_stage=4", cwd=tmp_path
    )
    assert completed.stdout.splitlines()[1].split()[:3] == [EXAMPLE_SET, "69.13", "59.86"]


def test_type_stub_declares_every_public_name():
    stub = (ROOT / "utils_mtd/kaldi_mtd/__init__.pyi").read_text()
    for name in kaldi_mtd.__all__:
        assert f"import {name} as {name}\n" in stub
        assert getattr(kaldi_mtd, name).__doc__
