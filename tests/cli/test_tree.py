import shutil
import subprocess

import numpy as np
import pytest

from diagnosis.planted_errors import HALL, generate_room_table
from kaldi_mtd.trees.records import read_diagnosis

COUNT_OPTIONS = ("--target=word_errors", "--out-of=words")


@pytest.fixture(scope="module")
def frame():
    return generate_room_table(seed=0, hall_effect=0.3)


@pytest.fixture(scope="module")
def output_directory(frame, tmp_path_factory, run_tool):
    """The outputs for a table with semicolons, decimal commas and a column that leaks the target."""
    directory = tmp_path_factory.mktemp("tree")
    frame.assign(wer=frame["word_errors"] / 20).to_csv(directory / "in.csv", sep=";", decimal=",", index=False)
    run_tool("mtd-tree", *COUNT_OPTIONS, directory / "in.csv", directory / "out")
    return directory / "out"


def test_tree_writes_four_files(output_directory):
    assert {path.name for path in output_directory.iterdir()} == {"tree.txt", "tree.json", "tree.dot", "tree.html"}


def test_tree_infers_groups_and_attributes(output_directory):
    diagnosis = read_diagnosis(output_directory / "tree.json")
    assert diagnosis.attributes == ["room"]
    assert diagnosis.groups == ["utt", "speaker"]


def test_tree_reports_rate_and_examples_of_planted_cause(output_directory, frame):
    diagnosis = read_diagnosis(output_directory / "tree.json")
    hall_rows = frame[frame["room"] == HALL]
    assert diagnosis.findings[0].rate == pytest.approx(hall_rows["word_errors"].mean() / 20)
    assert set(diagnosis.findings[0].examples) < set(hall_rows["utt"])
    assert np.sum(diagnosis.reliability.confusion) == frame["words"].sum()


@pytest.mark.skipif(shutil.which("dot") is None, reason="needs Graphviz")
def test_tree_escapes_labels_for_graphviz(output_directory):
    svg = subprocess.check_output(["dot", "-Tsvg", output_directory / "tree.dot"], text=True)
    assert "room is &quot;hall&quot; \\" in svg


def test_tree_reports_no_cause_without_effect(tmp_path, run_tool):
    generate_room_table(seed=0, hall_effect=0).to_csv(tmp_path / "in.csv", index=False)

    run_tool("mtd-tree", *COUNT_OPTIONS, tmp_path / "in.csv", tmp_path / "out")

    assert "No cause found" in (tmp_path / "out/tree.txt").read_text()


def test_tree_rejects_unknown_target(frame, tmp_path, run_tool):
    frame.to_csv(tmp_path / "in.csv", index=False)

    process = run_tool("mtd-tree", "--target=wer", tmp_path / "in.csv", tmp_path / "out", ok=False)

    assert "no column 'wer'" in process.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["tree.txt", "tree.html"])
def test_tree_does_not_overwrite_input(frame, tmp_path, run_tool, name):
    content = frame.to_csv(index=False)
    (tmp_path / name).write_text(content)

    process = run_tool("mtd-tree", *COUNT_OPTIONS, tmp_path / name, tmp_path, ok=False)

    assert "also an input" in process.stderr
    assert (tmp_path / name).read_text() == content
