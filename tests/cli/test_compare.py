import pytest

from diagnosis.planted_errors import write_scoring_directory
from kaldi_mtd import compare_decodes
from kaldi_mtd.trees.records import read_diagnosis


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    root = tmp_path_factory.mktemp("recipe")
    write_scoring_directory(root / "gmm/scoring_mtd")
    write_scoring_directory(root / "tdnn/scoring_mtd", failing_snr=20)
    return root


def test_compare_writes_and_prints_api_result(recipe, tmp_path, run_tool):
    process = run_tool("mtd-compare", recipe / "gmm", recipe / "tdnn", tmp_path)

    expected = compare_decodes(recipe / "gmm", recipe / "tdnn")
    assert read_diagnosis(tmp_path / "compare_phones.json") == expected.phones
    assert read_diagnosis(tmp_path / "compare_words.json") == expected.words
    assert expected.words.summary in process.stdout


def test_compare_removes_only_its_stale_outputs_when_errors_are_identical(recipe, tmp_path, run_tool):
    for name in ("compare_phones.txt", "compare_words.json", "compare_words.dot", "compare_kinds.txt"):
        (tmp_path / name).touch()

    process = run_tool("mtd-compare", recipe / "gmm", recipe / "gmm", tmp_path)

    assert "same errors" in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["compare_kinds.txt"]


def test_compare_rejects_decodes_of_different_sets(recipe, tmp_path, run_tool):
    write_scoring_directory(tmp_path / "other", ["words"], word_prefix="")

    process = run_tool("mtd-compare", recipe / "gmm", tmp_path / "other", tmp_path / "out", ok=False)

    assert "one set" in process.stderr


def test_compare_does_not_overwrite_input(recipe, tmp_path, run_tool):
    classes_path = tmp_path / "compare_phones.txt"
    classes_path.write_text("S fricative\n")

    process = run_tool(
        "mtd-compare", f"--phone-classes={classes_path}", recipe / "gmm", recipe / "tdnn", tmp_path, ok=False
    )

    assert "also an input" in process.stderr
    assert classes_path.read_text() == "S fricative\n"
