import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.option_files import read_option_file


def test_read_option_file_normalizes_options(tmp_path):
    path = tmp_path / "tool.conf"
    path.write_bytes(
        b"\xef\xbb\xbf# comment\r\n--Frame_Shift = 0.02  # 20 ms\r\n\r\n--flag\r\n--name='A_b=c'\r\n--empty="
    )
    assert read_option_file(path) == ["--frame-shift=0.02", "--flag=true", "--name=A_b=c", "--empty="]


def test_read_option_file_names_line_without_option(tmp_path):
    path = tmp_path / "tool.conf"
    path.write_text("--floor=0.1\nfloor=0.2\n")
    with pytest.raises(InputError, match="line 2: write options as --name=value"):
        read_option_file(path)
