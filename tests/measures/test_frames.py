import numpy as np
import pytest

from kaldi_mtd import mean_temporal_distance
from kaldi_mtd.io.cut_specifiers import CutSpecifier, parse_cut_specifier
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.curves import read_curves
from kaldi_mtd.measures.frames import FrameReader
from support import make_posteriors, write_ark

POSTERIORS = {"u1": make_posteriors(50), "u2": make_posteriors(60)}


@pytest.mark.parametrize(
    ("specifier", "expected"),
    [
        ("cuts,ctc_output,1:a.jsonl.gz", CutSpecifier("a.jsonl.gz", "ctc_output", 1)),
        ("cuts,0:a.jsonl", CutSpecifier("a.jsonl", channel=0)),
        ("a.jsonl.gz", CutSpecifier("a.jsonl.gz")),
        ("ark:a.json", None),
        ("feats.scp", None),
    ],
)
def test_parse_cut_specifier_splits_path_field_and_channel(specifier, expected):
    assert parse_cut_specifier(specifier) == expected


def test_read_stored_filters_by_key(tmp_path):
    reader = FrameReader(write_ark(tmp_path / "post.ark", POSTERIORS))
    assert [key for key, _ in reader.read_stored({"u2"})] == ["u2"]


def test_frame_reader_resolves_path_in_context(tmp_path):
    write_ark(tmp_path / "post.ark", POSTERIORS)
    frames = dict(FrameReader("ark:post.ark", context=ShellContext(tmp_path)))
    np.testing.assert_equal(frames, POSTERIORS)


def test_read_curves_resolves_path_in_context(tmp_path):
    matrix = mean_temporal_distance(POSTERIORS["u1"], distance="symmetric-kl").to_matrix()
    write_ark(tmp_path / "mtd.ark", {"u1": matrix})
    curves = dict(read_curves("ark:mtd.ark", context=ShellContext(tmp_path)))
    np.testing.assert_array_equal(curves["u1"].to_matrix(), matrix)
