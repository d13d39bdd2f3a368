import gzip
import json
import os
from pathlib import Path

import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.shell import ShellContext

MESSAGE = "the output is also an input"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Contains feats.ark, files that refer to it, and the unrelated other.ark."""
    monkeypatch.chdir(tmp_path)
    Path("feats.ark").write_text("a [ 1 ]\n")
    Path("other.ark").write_text("a [ 2 ]\n")
    Path("symlink").symlink_to("feats.ark")
    Path("hardlink").hardlink_to("feats.ark")
    Path("feats.scp").write_text("a missing.ark:2\n\nb feats.ark:2\n")
    Path("ranges").write_text("a feats.ark:2[0:9,0:1]\n")
    Path("commands.scp").write_text("a copy-matrix 'feats.ark:2' - |\n")
    Path("recursive.scp").write_text("a copy-feats scp:recursive.scp ark:- |\n")
    cut = {"id": "a", "features": {"storage_type": "kaldiio", "storage_path": "feats.ark:2"}}
    Path("cuts.jsonl.gz").write_bytes(gzip.compress(json.dumps(cut).encode()))


@pytest.mark.parametrize(
    "input_name",
    [
        Path("feats.ark"),
        "./feats.ark",
        "symlink",
        "hardlink",
        "feats.ark:2",
        "ark,s,cs:feats.ark",
        "scp:feats.scp",
        "scp:ranges",
        "scp:commands.scp",
        "scp:head -n 2 feats.scp |",
        "ark:cat <feats.ark|",
        "ark:cat f*.ark |",
        "ark:copy-feats scp:ranges ark:- |",
        "ark:apply-cmvn --utt2spk=ark:feats.ark a b ark:- |",
        "ark:copy-feats 'ark:cat feats.ark |' ark:- |",
        "cuts.jsonl.gz",
        "cuts,features,1:cuts.jsonl.gz",
    ],
)
def test_require_distinct_output_finds_files_that_input_reads(input_name):
    require_distinct_output("other.ark", [input_name])
    with pytest.raises(InputError, match=f"feats.ark: {MESSAGE}"):
        require_distinct_output("feats.ark", [None, "other.ark", input_name])


@pytest.mark.parametrize(
    "output",
    [
        Path("feats.ark"),
        "symlink",
        "hardlink",
        "ark,t:feats.ark",
        "ark,scp:feats.ark,new.scp",
        "ark,scp:new.ark,feats.scp",
        "ark:| gzip -c >feats.ark",
        "ark:| copy-feats ark:- ark:feats.ark",
    ],
)
def test_require_distinct_output_finds_files_that_output_writes(output):
    with pytest.raises(InputError, match=MESSAGE):
        require_distinct_output(output, ["scp:feats.scp"])


def test_require_distinct_output_rejects_cut_manifest():
    with pytest.raises(InputError, match=MESSAGE):
        require_distinct_output("cuts.jsonl.gz", ["cuts,ctc_output:cuts.jsonl.gz"])


def test_require_distinct_output_rejects_file_in_shar_directory():
    Path("shar").mkdir()
    Path("shar/cuts.000000.jsonl.gz").touch()
    Path("shar/features.000000.tar").touch()
    with pytest.raises(InputError, match=MESSAGE):
        require_distinct_output("shar/features.000000.tar", ["shar"])


@pytest.mark.parametrize(
    ("output", "input_name"),
    [
        (None, "feats.ark"),
        ("new.ark", "new.ark"),
        ("ark:/dev/null", "ark:/dev/null"),
        ("ark:-", "ark:feats.ark"),
        ("other.ark", "scp:recursive.scp"),
        ("other.ark", "scp:missing.scp"),
        ("other.ark", "scp:feats.ark"),
        ("other.ark", "ark:echo 'unbalanced |"),
        ("other.ark", "."),
        ("ark:| transform-feats feats.ark ark:- ark:new.ark", "feats.ark"),
    ],
)
def test_require_distinct_output_accepts_output_that_replaces_no_input(output, input_name):
    require_distinct_output(output, [input_name])


def test_require_distinct_output_runs_no_command():
    require_distinct_output("other.ark", ["scp:touch marker |"])
    assert not Path("marker").exists()


def test_require_distinct_output_does_not_read_named_pipe():
    os.mkfifo("pipe.scp")  # opening it would block, since it has no writer
    require_distinct_output("other.ark", ["scp:pipe.scp"])


def test_require_distinct_output_resolves_paths_against_context(tmp_path, monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(InputError, match=MESSAGE):
        require_distinct_output("ark:feats.ark", ["scp:feats.scp"], ShellContext(tmp_path))
