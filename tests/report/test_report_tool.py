"""mtd-report: its outputs, and the files that it must not replace."""

import shutil
import subprocess
import sys

import pytest

from examples import DECODE, make_scaled_example
from kaldi_mtd.io.files import decode_text

RESULTS = f"{DECODE}/scoring_mtd"
LATIN1_SUFFIX = decode_text(b"-caf\xe9")


@pytest.fixture(scope="module")
def analysed_recipe(run_sh, tmp_path_factory):
    """A small recipe after stage 5. Its ids are not UTF-8, and its metadata has the name of one of our columns."""
    recipe = tmp_path_factory.mktemp("report_tool") / "recipe"
    make_scaled_example(recipe, 22, lambda table_name, key, value: (key + LATIN1_SUFFIX, value))
    (recipe / "data/test_noisy/utt2corpus").rename(recipe / "data/test_noisy/utt2predicted")
    run_sh(recipe, "--stop-stage", 5, "--nj", 1)
    return recipe


@pytest.fixture
def recipe(analysed_recipe, tmp_path):
    return shutil.copytree(analysed_recipe, tmp_path / "recipe")


def test_overview_replaces_named_file_and_links_the_page(recipe, run_tool, open_page, tmp_path):
    overview = tmp_path / "pages/all.html"
    overview.parent.mkdir()
    overview.write_text("an earlier page")
    process = run_tool("mtd-report", "--overview=all.html", recipe / DECODE, recipe / RESULTS, cwd=overview.parent)
    assert process.stdout.splitlines()[1].startswith(DECODE)
    assert sorted(path.name for path in overview.parent.iterdir()) == ["all.html", "all_plots"]
    with open_page(overview) as tab:
        assert tab.inner_text("h1") == "Overview of 1 set"
        tab.click(f"a:text-is('{DECODE}')")
        assert "stage 6 has not run" in tab.inner_text("#verdict")
        assert "-caf\ufffd" in tab.inner_text("#table-utterances")
        assert "predicted" in tab.locator("#table-utterances th.text").all_text_contents()


def test_report_preserves_users_files(recipe, run_tool):
    directory = recipe / RESULTS
    (directory / "plots").mkdir()
    (directory / "plots/custom.svg").write_text("a user's figure")
    (directory / "per_utt.csv").write_text("a user's table")
    run_tool("mtd-report", directory)
    assert (directory / "plots/custom.svg").read_text() == "a user's figure"
    assert [path.read_text() for path in directory.glob("mtd_backup/*/per_utt.csv")] == ["a user's table"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([f"--overview={RESULTS}/per_utt.tsv"], "the output is also an input"),
        (["--overview=classes.txt", "--phone-classes=classes.txt"], "the output is also an input"),
        ([f"--phone-classes={RESULTS}/per_utt.csv"], "the output is also an input"),
        ([f"--overview={RESULTS}/report.html"], f"names the page of {DECODE}"),
        (["--overview=exp"], "names a directory"),
    ],
)
def test_conflicting_output_is_refused_before_any_work(recipe, run_tool, options, message):
    (recipe / "classes.txt").write_text("AA vowel\n")
    (recipe / RESULTS / "per_utt.csv").write_text("phone,class\nAA,vowel\n")
    original_files = {path: path.read_bytes() for path in recipe.rglob("*") if path.is_file()}
    assert message in run_tool("mtd-report", *options, DECODE, cwd=recipe, ok=False).stderr
    assert {path: path.read_bytes() for path in recipe.rglob("*") if path.is_file()} == original_files


def test_unfinished_directory_is_refused(analysed_recipe, run_tool, tmp_path):
    assert "setup.json: missing" in run_tool("mtd-report", tmp_path, ok=False).stderr
    shutil.copy(analysed_recipe / RESULTS / "setup.json", tmp_path)
    assert "stage 5 has not run" in run_tool("mtd-report", tmp_path, ok=False).stderr
    assert not (tmp_path / "report.html").exists()


def test_table_without_a_required_column_is_refused(recipe, run_tool):
    path = recipe / RESULTS / "per_utt.tsv"
    path.write_bytes(path.read_bytes().replace(b"\tspeaker\t", b"\ttalker\t", 1))
    assert "the column 'speaker' is missing" in run_tool("mtd-report", recipe / DECODE, ok=False).stderr


def test_tool_imports_heavy_libraries_only_to_write_a_page():
    code = "import sys, kaldi_mtd.cli.report, kaldi_mtd.api.result; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pandas", "matplotlib", "jinja2"}.isdisjoint(modules)
