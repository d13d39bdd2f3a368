import numpy as np
import pandas as pd
import pytest

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.tables import read_result_table, read_table, write_table
from kaldi_mtd.io.text import write_rows


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.tsv"


@pytest.fixture
def frame():
    with use_python_strings():
        return pd.DataFrame(
            {
                "utt": ["=cmd()", "-a1", '"q\udce9'],
                "value": [0.1 + 0.2, np.nan, 1e-300],
                "label": ["a\tb\nc", None, "1_2"],
            }
        )


def test_write_table_writes_one_line_per_row(frame, path):
    write_table(frame, path)
    assert path.read_bytes().splitlines()[1:3] == [b"=cmd()\t0.30000000000000004\ta b c", b"-a1\t\t"]


def test_write_table_does_not_modify_frame(frame, path):
    write_table(frame, path)
    assert frame["label"][0] == "a\tb\nc"


@pytest.mark.parametrize("read", [read_table, read_result_table])
def test_write_table_round_trips_exactly(frame, path, read):
    write_table(frame, path)
    actual = read(path, text_columns=["utt"])
    pd.testing.assert_frame_equal(actual[["utt", "value"]], frame[["utt", "value"]], check_exact=True)


def test_read_result_table_treats_only_empty_cell_as_missing(path):
    write_rows(path, [["word", "count"], ["NA", 1], ["null", 2], [None, 3], ["total", None]])
    frame = read_result_table(path)
    assert frame["word"].fillna("<missing>").tolist() == ["NA", "null", "<missing>", "total"]
    np.testing.assert_array_equal(frame["count"], [1, 2, 3, np.nan])


def test_read_result_table_keeps_text_columns_and_ignores_absent_ones(path):
    write_rows(path, [["utt", "count"], ["007", 7]])
    assert read_result_table(path, text_columns=["utt", "absent"]).to_dict("list") == {"utt": ["007"], "count": [7]}


def test_read_result_table_accepts_header_only_table(path):
    write_rows(path, [["utt", "count"]])
    frame = read_result_table(path, text_columns=["utt"])
    assert len(frame) == 0
    assert frame.dtypes.astype(str).to_dict() == {"utt": "str", "count": "float64"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a\tb\n1\t2\n3\n", "line 3 has 1 fields, not 2"),
        ("a\tb\n1\t2\t3\n", "line 2 has 3 fields, not 2"),
        ("a\tb\n1\t2\n3\t4\t5\n", "line 3 has 3 fields, not 2"),
        ('a\tb\n1\t"x\n', "not a valid TSV"),
    ],
)
def test_read_result_table_rejects_corrupt_table(path, content, message):
    path.write_text(content)
    with pytest.raises(InputError, match=f"table.tsv: .*{message}"):
        read_result_table(path)


def test_read_result_table_names_missing_file(path):
    with pytest.raises(InputError, match="table.tsv: cannot read"):
        read_result_table(path)
