import os

import numpy as np
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.files import open_atomic, read_json, write_json, write_text


def test_open_atomic_keeps_previous_file_after_failure(tmp_path):
    path = tmp_path / "output"
    path.write_text("previous")
    with pytest.raises(InputError), open_atomic(path) as stream:
        stream.write(b"partial")
        raise InputError("failure")
    assert path.read_text() == "previous"
    assert os.listdir(tmp_path) == ["output"]


def test_open_atomic_writes_through_symlink(tmp_path):
    (tmp_path / "link").symlink_to("directory/target")
    write_text(tmp_path / "link", "content")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "directory/target").read_text() == "content"


def test_write_json_converts_numpy_and_non_finite_values(tmp_path):
    write_json(tmp_path / "out.json", {"array": np.array([1.5, np.nan]), "count": np.int64(2), "ratio": np.inf})
    assert read_json(tmp_path / "out.json") == {"array": [1.5, None], "count": 2, "ratio": None}


def test_read_json_names_invalid_file(tmp_path):
    (tmp_path / "in.json").write_text("{")
    with pytest.raises(InputError, match="in.json: not valid JSON"):
        read_json(tmp_path / "in.json")
