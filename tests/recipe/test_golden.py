"""The small recipes give the results of the first release. test_real_recipes.py checks run.sh on the real ones."""

import shutil

import pytest

import kaldi_mtd
from golden import MU_TOLERANCE, assert_golden_results, load_golden_results, summarize_recipe
from support import ROOT


@pytest.fixture(params=["example", "if6081"])
def recipe(request, tmp_path):
    """A copy of a small recipe, in a directory that has its name in the golden results."""
    if request.param == "example":
        return shutil.copytree(ROOT / "example", tmp_path / "example")
    source = request.getfixturevalue("shared") / "outside/if6081"
    recipe = shutil.copytree(source, tmp_path / "if6081")
    request.getfixturevalue("run_kaldi")("chmod -R u+w .", cwd=recipe)
    return recipe


def get_error_rate(totals):
    return totals["errors"] / totals["reference_length"]


def assert_golden_attributes(result, recipe_name):
    expected_summaries = load_golden_results(recipe_name)
    assert result.sets.keys() == expected_summaries.keys()
    for name, expected in expected_summaries.items():
        assert result.sets[name].wer == get_error_rate(expected["error_totals"]["%WER"])
        assert result.sets[name].per == get_error_rate(expected["error_totals"]["%PER"])
        assert result.sets[name].mu == pytest.approx(expected["pooled_mu"]["post/test"], rel=MU_TOLERANCE)


def test_run_sh_gives_golden_results_for_example(run_sh, tmp_path):
    recipe = shutil.copytree(ROOT / "example", tmp_path / "example")
    run_sh(recipe, "--stage", 3)
    assert_golden_results(summarize_recipe(recipe), "example")


def test_analyze_gives_golden_results_twice_from_another_directory(recipe, tmp_path, monkeypatch):
    working_directory = tmp_path / "elsewhere"
    working_directory.mkdir()
    monkeypatch.chdir(working_directory)
    for _ in range(2):
        result = kaldi_mtd.analyze(recipe=recipe, stage=3)
        assert_golden_results(summarize_recipe(recipe), recipe.name)
        assert_golden_attributes(result, recipe.name)
    assert not list(working_directory.iterdir())
