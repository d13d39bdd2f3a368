"""mtd-errors."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tiny
from support import parse_error_totals, read_rows

RECOGS = ["u1:\tref=[\"IT'S\", 'café']", "u1:\thyp=[\"IT'S\", '⁇', 'cafe']"]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def generate_transcript_lines(random, count):
    """Few distinct words give many ties. Kaldi does not split at the non-ASCII spaces in two of them."""
    vocabulary = ["a", "b", "c\u00a0d", "é\u3000", "***"]
    return [f"u{index:03} {' '.join(random.choice(vocabulary, random.integers(0, 9)))}" for index in range(count)]


def test_errors_equal_compute_wer_with_ties_empty_lines_and_unicode_spaces(run_tool, run_kaldi, tmp_path):
    random = np.random.default_rng(0)
    tiny.write(tmp_path / "ref", generate_transcript_lines(random, 200))
    tiny.write(tmp_path / "hyp", generate_transcript_lines(random, 200)[1:])

    result = run_tool("mtd-errors", "ref", "hyp", "errors.tsv")

    expected = parse_error_totals(run_kaldi("compute-wer --text --mode=present ark:ref ark:hyp"))
    assert parse_error_totals(result.stdout) == expected
    assert tuple(read_rows("errors.tsv").sum()) == expected
    assert "left out u000: it has no hypothesis" in result.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "%WER 100.00 [ 2 / 2,"),
        (["--ignore=⁇"], "%WER 50.00 [ 1 / 2,"),
        (["--unit=char"], "%CER 25.00 [ 2 / 8,"),
    ],
)
def test_errors_scores_recogs_file_in_c_locale(run_tool, tmp_path, options, expected):
    tiny.write(tmp_path / "recogs", RECOGS)
    result = run_tool("mtd-errors", *options, "recogs", "recogs", "errors.tsv", env=os.environ | {"LC_ALL": "C"})
    assert result.stdout.startswith(expected)


@pytest.mark.parametrize("gap", ["***", "'***'"])
def test_errors_realigns_per_utt_file_as_compute_wer_does(run_tool, tmp_path, gap):
    """For u1, align-text counts two substitutions, whereas compute-wer counts an insertion and a deletion."""
    first_entry = ["u1 ref a b", "u1 hyp b c", "u1 op S S", "u1 #csid 0 2 0 0"]
    second_entry = [f"u2 ref a {gap}", "u2 hyp a b", "u2 op C I", "u2 #csid 1 0 1 0"]
    tiny.write(tmp_path / "per_utt", first_entry + second_entry)
    result = run_tool("mtd-errors", "per_utt", "per_utt", "errors.tsv")
    assert parse_error_totals(result.stdout) == (3, 3, 2, 1, 0)


@pytest.mark.parametrize(
    ("hypothesis_lines", "message"),
    [
        (["x1 a"], "none of its 1 keys (such as x1)"),
        (["u1 a", "u1 b"], "line 2: key u1 appears twice"),
        (["ref=['a']", "hyp=['a']"], "no utterance id"),
        (["u1:\tref=['a']", "u1:\thyp=['a"], "line 2"),
        ([], "hyp: the table is empty"),
    ],
)
def test_errors_rejects_invalid_hypotheses(run_tool, tmp_path, hypothesis_lines, message):
    tiny.write(tmp_path / "ref", ["u1 a"])
    tiny.write(tmp_path / "hyp", hypothesis_lines)
    result = run_tool("mtd-errors", "ref", "hyp", "errors.tsv", ok=False)
    assert message in result.stderr
    assert not (tmp_path / "errors.tsv").exists()


def test_errors_adds_speaker_and_condition_for_non_utf8_key(run_tool, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/text").write_bytes(b"caf\xe9 a b\n")
    (tmp_path / "set/utt2spk").write_bytes(b"caf\xe9 ann\n")
    (tmp_path / "set/utt2snr").write_bytes(b"caf\xe9 5\n")
    (tmp_path / "hyp").write_bytes(b"caf\xe9 a\n")
    run_tool("mtd-errors", "--data=set", "set/text", "hyp", "errors.tsv")
    assert (tmp_path / "errors.tsv").read_bytes().splitlines() == [
        b"utt\terrors\tlength\tinsertions\tdeletions\tsubstitutions\tspeaker\tcondition",
        b"caf\xe9\t1\t2\t0\t1\t0\tann\t5",
    ]


@pytest.mark.parametrize("output", ["ref", "./hyp", "set/utt2spk"])
def test_errors_does_not_overwrite_input(run_tool, tmp_path, output):
    for name in ("ref", "hyp", "set/utt2spk"):
        tiny.write(tmp_path / name, ["u1 a"])
    result = run_tool("mtd-errors", "--data=set", "ref", "ark:hyp", output, ok=False)
    assert "also an input" in result.stderr
    assert Path(output).read_text() == "u1 a\n"


def test_errors_does_not_import_pandas_without_data_option(tmp_path):
    tiny.write(tmp_path / "text", ["u1 a"])
    script = "import sys, kaldi_mtd.cli.errors as tool; tool.main(['text', 'text', 'errors.tsv']); print('pandas' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["%WER 0.00 [ 0 / 1, 0 ins, 0 del, 0 sub ]", "False"]
