"""mtd-join."""

from pathlib import Path

import pytest

import tiny
from support import read_rows

MISSING = -1
TABLES = {
    "utt2mu": ["u1 100", "u2 200"],
    "mu.tsv": ["utt\tmu", "u1\t100", "u2\t200"],
    "other_mu.tsv": ["utt\tmu", "u1\t300", "u2\t400"],
    "errors.tsv": ["utt\terrors\tlength", "u1\t1\t5", "u2\t2\t5"],
    "other_errors.tsv": ["utt\terrors\tlength", "u1\t3\t5", "u2\t4\t5"],
    "annotated.tsv": ["utt\tmu\tcomment", "u1\t100\tclipped"],
    "accents.csv": ["utt,accent", "u1,north", "u2,south"],
    "set/utt2spk": ["u1 ann", "u2 bob"],
    "set/utt2snr": ["u1 0", "u2 5"],
}


@pytest.fixture(autouse=True)
def write_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in TABLES.items():
        tiny.write(tmp_path / name, lines)


def test_join_keeps_every_row_and_maps_copies_to_original_speakers(run_tool, tmp_path):
    tiny.write(tmp_path / "data/clean/utt2spk", ["007 ann", "008 bob", "009 bob"])
    tiny.write(tmp_path / "data/noisy/utt2spk", ["n7 ann-rain", "n8 bob-rain", "n9 bob-none"])
    tiny.write(tmp_path / "data/noisy/utt2uniq", ["n7 007", "n8 008", "n9 009"])
    tiny.write(tmp_path / "data/noisy/utt2snr", ["n7 5", "n8 0"])
    tiny.write(tmp_path / "data/noisy/spk2age", ["bob-rain 9"])
    tiny.write(tmp_path / "utt2mu", ["n9 3.5", "n7 1.5"])
    tiny.write(tmp_path / "errors.tsv", ["utt\terrors\tlength", "n8\t1\t4", "n7\t2\t0"])
    (tmp_path / "speakers.csv").write_bytes(b"\xef\xbb\xbfOur speakers;\r\nSpeaker;Height\r\nbob;1,8\r\n;\r\n")

    run_tool("mtd-join", "--data=data/noisy", "utt2mu", "errors.tsv", "speakers.csv", "joined.tsv")

    rows = read_rows("joined.tsv").sort_index().fillna(MISSING)
    assert rows[["mu", "rate", "Height", "age", "speaker", "condition"]].values.tolist() == [
        [1.5, MISSING, MISSING, MISSING, "ann", "5"],
        [MISSING, 0.25, 1.8, 9, "bob", "0"],
        [3.5, MISSING, 1.8, MISSING, "bob", "clean"],
    ]


def test_join_rejects_table_without_common_key(run_tool, tmp_path):
    tiny.write(tmp_path / "other.csv", ["utt,x", "zz,1"])
    result = run_tool("mtd-join", "utt2mu", "other.csv", "joined.tsv", ok=False)
    assert "other.csv: none of its" in result.stderr


def test_join_preserves_non_utf8_key_on_every_run(run_tool, tmp_path):
    (tmp_path / "utt2mu").write_bytes(b"caf\xe9 100\n")
    (tmp_path / "accents.csv").write_bytes(b"utt,r\xe9gion\ncaf\xe9,north\n")
    for _ in range(2):
        run_tool("mtd-join", "utt2mu", "accents.csv", "joined.tsv")
        assert (tmp_path / "joined.tsv").read_bytes() == b"utt\tmu\tr\xe9gion\ncaf\xe9\t100\tnorth\n"


@pytest.mark.parametrize("output", ["./errors.tsv", "set/utt2snr"])
def test_join_does_not_overwrite_input(run_tool, output):
    content = Path(output).read_bytes()
    result = run_tool("mtd-join", "--data=set", "utt2mu", "errors.tsv", output, ok=False)
    assert "also an input" in result.stderr
    assert Path(output).read_bytes() == content


@pytest.mark.parametrize(
    "tables",
    [
        ["utt2mu", "errors.tsv", "accents.csv"],
        ["utt2mu", "errors.tsv"],
        ["errors.tsv", "utt2mu"],
        ["utt2mu", "annotated.tsv"],
        ["mu.tsv", "other_mu.tsv"],
        ["utt2mu", "errors.tsv", "other_errors.tsv"],
        ["errors.tsv", "utt2mu", "other_errors.tsv"],
    ],
    ids=" ".join,
)
def test_join_keeps_last_table_when_output_argument_is_omitted(run_tool, tables):
    result = run_tool("mtd-join", *tables, ok=False)
    assert "add the output file as the last argument" in result.stderr
    assert Path(tables[-1]).read_text().splitlines() == TABLES[tables[-1]]


def test_join_rejects_specifier_as_output(run_tool):
    result = run_tool("mtd-join", "errors.tsv", "ark:utt2mu", ok=False)
    assert "must be the output file" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [["utt2mu"], ["utt2mu", "errors.tsv", "accents.csv"], ["--data=set", "utt2mu", "errors.tsv"]],
    ids=" ".join,
)
def test_join_replaces_own_output_after_input_changes(run_tool, tmp_path, arguments):
    run_tool("mtd-join", *arguments, "joined.tsv")
    tiny.write(tmp_path / "utt2mu", ["u1 7", "u2 8"])
    run_tool("mtd-join", *arguments, "joined.tsv")
    assert read_rows("joined.tsv")["mu"].tolist() == [7, 8]


def test_join_replaces_own_copy_of_single_table(run_tool):
    for _ in range(2):
        run_tool("mtd-join", "mu.tsv", "joined.tsv")
    assert read_rows("joined.tsv")["mu"].tolist() == [100, 200]


def test_join_replaces_own_output_when_table_is_added(run_tool):
    run_tool("mtd-join", "utt2mu", "errors.tsv", "joined.tsv")
    run_tool("mtd-join", "utt2mu", "errors.tsv", "accents.csv", "joined.tsv")
    assert list(read_rows("joined.tsv")) == ["mu", "errors", "length", "accent", "rate"]


def test_join_replaces_empty_file(run_tool):
    Path("joined.tsv").touch()
    run_tool("mtd-join", "utt2mu", "joined.tsv")
    assert list(read_rows("joined.tsv")) == ["mu"]
