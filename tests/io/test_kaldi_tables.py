"""Specifiers, scp files, pipes and shell contexts."""

import os
from pathlib import Path

import numpy as np
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.kaldi_tables import ObjectReader, TableWriter, read_matrices
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from support import write_ark

MATRIX = np.arange(40, dtype=np.float32).reshape(10, 4)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Contains in.ark, in which MATRIX has the key m and the offset 2."""
    monkeypatch.chdir(tmp_path)
    write_ark("in.ark", {"m": MATRIX})


@pytest.fixture
def recipe_context(tmp_path):
    """A directory other than the working directory, with recipe.ark like in.ark, and its own environment."""
    directory = tmp_path / "recipe"
    directory.mkdir()
    write_ark(directory / "recipe.ark", {"m": MATRIX})
    return ShellContext(directory, {**os.environ, "ARCHIVE": "recipe.ark"})


def load_matrices(rspecifier, context=PROCESS_CONTEXT):
    return dict(read_matrices(rspecifier, context))


@pytest.mark.parametrize(
    "options", ["ark", "ark,t", "ark,b", "t,ark", "ark,s,cs", "ark,o,bg", "ark,ns,np,no,ncs", "ark,p"]
)
def test_read_matrices_accepts_specifier_options(options):
    write_ark("a b,c.ark", {f"k{index}": MATRIX for index in range(6)})
    assert len(load_matrices(f"{options}:a b,c.ark")) == 6


def test_read_matrices_matches_kaldi_for_scp_offsets_pipes_and_ranges(run_kaldi):
    Path("in.scp").write_text(
        "k9 in.ark:2\n"
        "k8 in.ark:2[2:5]\n"
        "k7 in.ark:2[8:11]\n"
        "k6 in.ark:2[:,0:3]\n"
        "k5 tail -c +3 in.ark |\n"
        "k4 tail -c +3 in.ark |\n"
        "k3 m.mat\n"
        "k2 m.mat[0:0]\n"
    )
    run_kaldi("copy-matrix in.ark:2 m.mat; copy-feats scp:in.scp ark:out.ark")
    np.testing.assert_equal(load_matrices("scp:in.scp"), load_matrices("ark:out.ark"))


def test_read_matrices_applies_row_and_column_range():
    Path("in.scp").write_bytes(b"k in.ark:2[1:2,1:2]\r\n\r\n")
    assert load_matrices("scp:in.scp")["k"].tolist() == [[5, 6], [9, 10]]


@pytest.mark.parametrize("matrix_range", ["[8:13]", "[20:30]", "[3:2]", "[0:1,0:4]"])
def test_read_matrices_rejects_range_outside_matrix(matrix_range):
    Path("in.scp").write_text(f"k in.ark:2{matrix_range}\n")
    with pytest.raises(InputError, match="key k.*outside"):
        load_matrices("scp:in.scp")


def test_read_matrices_skips_unreadable_scp_entry_with_warning_if_permissive(caplog):
    Path("in.scp").write_text("a in.ark:2\nb missing.ark:2\nc in.ark:2\n")
    assert list(load_matrices("scp,p:in.scp")) == ["a", "c"]
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    assert "key b" in caplog.text


def test_read_matrices_stops_at_truncated_record_with_warning_if_permissive(caplog):
    Path("in.ark").write_bytes(Path("in.ark").read_bytes() + b"n \0BFM ")
    assert list(load_matrices("ark,p:in.ark")) == ["m"]
    assert "key n" in caplog.text


@pytest.mark.parametrize("options", ["scp", "scp,p,np"])
def test_read_matrices_rejects_unreadable_scp_entry_unless_permissive(options):
    Path("in.scp").write_text("a in.ark:2\nb missing.ark:2\nc in.ark:2\n")
    with pytest.raises(InputError, match="key b.*missing.ark"):
        load_matrices(f"{options}:in.scp")


@pytest.mark.parametrize(
    ("rspecifier", "message"),
    [
        ("in.ark", "write ark:in.ark"),
        ("ark,x:in.ark", "unknown option"),
        ("ark,scp:in.ark", "not both"),
        ("ark:in.gz", "gunzip"),
        ("scp:in.ark", "is this an archive"),
        ("ark:gunzip -c missing.gz |", "failed with status"),
        ("ark:cat in.ark missing | cat |", "failed with status"),
        ("ark:cat in.ark in.ark |", "key m: it appears twice"),
        ("ark:/dev/null", "empty"),
        ("scp:echo k in.ark |", "key k.*whole archive"),
        ("scp:echo k in.ark:9 |", "key k: in.ark:9.*stale"),
        ("ark:tail -c +3 in.ark |", "single matrix"),
        ("ark:printf 'e \\0B<Nnet3Eg> <NumIo> ' |", "key e.*training example"),
        ("ark:echo 'a [ 1 2 ; 3 ]' |", "key a.*not a matrix"),
        ("ark:cat in.ark; echo 'n [ 1 2 3 ]' |", "key n: 3 columns"),
    ],
)
def test_read_matrices_names_cause_of_invalid_table(run_kaldi, rspecifier, message):
    run_kaldi("gzip <in.ark >in.gz")
    with pytest.raises(InputError, match=message):
        load_matrices(rspecifier)


def test_read_matrices_ignores_sigpipe_inside_pipeline():
    write_ark("in.ark", {f"k{index}": np.ones((500, 40), np.float32) for index in range(20)})
    first_record_bytes = 80018
    assert len(load_matrices(f"ark:cat in.ark | head -c {first_record_bytes} |")) == 1


@pytest.mark.parametrize("rspecifier", ["ark:recipe.ark", "ark:cat $ARCHIVE |", "scp:offset.scp", "scp:command.scp"])
def test_read_matrices_uses_context_directory_and_environment(recipe_context, rspecifier):
    (recipe_context.directory / "offset.scp").write_text("m recipe.ark:2\n")
    (recipe_context.directory / "command.scp").write_text("m tail -c +3 $ARCHIVE |\n")
    np.testing.assert_equal(load_matrices(rspecifier, recipe_context), {"m": MATRIX})


def test_read_matrices_names_context_directory_for_missing_file(recipe_context):
    with pytest.raises(InputError, match="cannot open in.ark") as error:
        load_matrices("ark:in.ark", recipe_context)
    assert str(recipe_context.directory) in str(error.value)


def test_object_reader_uses_context_directory(recipe_context):
    with ObjectReader(context=recipe_context) as reader:
        np.testing.assert_array_equal(reader.read("recipe.ark:2[0:1]"), MATRIX[:2])


def test_table_writer_uses_context_directory(recipe_context):
    with TableWriter("ark,scp:out.ark,out.scp", context=recipe_context) as writer:
        writer.write("m", MATRIX)
    np.testing.assert_equal(load_matrices("scp:out.scp", recipe_context), {"m": MATRIX})


def test_table_writer_writes_archive_reference_into_scp():
    with TableWriter("ark:temporary.ark", "out.scp", archive_reference="final.ark") as writer:
        writer.write("m", MATRIX)
    Path("temporary.ark").rename("final.ark")
    np.testing.assert_equal(load_matrices("scp:out.scp"), {"m": MATRIX})


@pytest.mark.parametrize(
    ("wspecifier", "message"),
    [
        ("scp:out.scp", "write to ark:FILE"),
        ("ark,scp:out.ark", "write to ark:FILE"),
        ("scp,ark:out.scp,out.ark", "write to ark:FILE"),
        ("ark,scp:-,out.scp", "cannot point into a pipe"),
        ("ark,scp:out,out", "the same file"),
    ],
)
def test_table_writer_rejects_invalid_wspecifier(wspecifier, message):
    with pytest.raises(InputError, match=message):
        TableWriter(wspecifier)


def test_table_writer_reports_failed_output_command():
    with pytest.raises(InputError, match="status 3"), TableWriter("ark:| cat >/dev/null; exit 3") as writer:
        writer.write("k", 1.0)


def test_table_writer_rejects_key_with_space_and_leaves_no_file():
    with pytest.raises(InputError, match="white space"), TableWriter("ark,scp:out.ark,out.scp") as writer:
        writer.write("a b", 1.0)
    assert os.listdir() == ["in.ark"]
