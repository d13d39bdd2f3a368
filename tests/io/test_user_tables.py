import gzip

import numpy as np
import pytest

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.tables import read_table


@pytest.fixture
def parse_table(tmp_path):
    """Writes text or bytes to a file and returns the result of read_table."""

    def write_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        "utt,wer,noise\n007,0.5,none\nNA,,rain\n",
        "utt\twer\tnoise\n007\t0.5\tnone\nNA\tn/a\train",
        "\ufeffUTT ; wer;noise\r\n007;0,5;none \r\n;;\r\n\r\nNA;NA;rain\r\n",
        'My results,,,\n,,,\nutt,wer,noise,\n"007","0,5",none,\nNA,?,rain,\n',
        "sep=|\nutt|wer|noise\r007|0.5|none\rNA||rain\r",
        "utt  wer  noise\n007  0.5  none\nNA   nan  rain\n",
    ],
)
def test_read_table_gives_same_frame_for_every_layout(parse_table, content):
    frame = parse_table(content, text_columns=["utt"])
    assert list(frame) == ["utt", "wer", "noise"]
    assert list(frame["utt"]) == ["007", "NA"]
    assert list(frame["noise"]) == ["none", "rain"]
    np.testing.assert_array_equal(frame["wer"], [0.5, np.nan])


@pytest.mark.parametrize("content", ["a;b\n1.400;0,5\n7;1.234,5\n", "a\tb\n1 400\t0.5\n7\t1,234.5\n"])
def test_read_table_removes_thousands_separators(parse_table, content):
    assert parse_table(content).to_numpy().tolist() == [[1400, 0.5], [7, 1234.5]]


def test_read_table_names_unnamed_index_column(parse_table):
    assert parse_table(",wer\na,0.5\nb,1\n").to_dict("list") == {"column_1": ["a", "b"], "wer": [0.5, 1]}


def test_read_table_keeps_keys_that_are_not_utf8(parse_table):
    frame = parse_table(b"utt,noise\ncaf\xe9,\xe9t\xe9\n", text_columns=["utt"])
    assert frame.to_dict("list") == {"utt": ["caf\udce9"], "noise": ["\udce9t\udce9"]}


def test_read_table_keeps_column_as_text_when_first_text_value_is_late(parse_table):
    content = gzip.compress(("a,b\n" + "01,1\n" * 300_000 + "x,2\n").encode())
    assert set(parse_table(content, "table.csv.gz")["a"]) == {"01", "x"}


def test_read_table_rejects_truncated_gzip(parse_table):
    content = gzip.compress(("a,b\n" + "01,1\n" * 300_000).encode())
    with pytest.raises(InputError, match="cannot read"):
        parse_table(content[:-20], "table.csv.gz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\nx,p,1\ny,q,2\nTotal,,3\n", "totals"),
        ("a,a\n1,2\n", "two columns"),
        ("b,c\n1,2\n", "no column 'a'"),
        ("a,b,c\n1,2,3\n1,2,3\n4,5", "line 4 has 2 fields"),
        ("a,b\n1,2,3\n1,2\n4,5\n", "line 2 has 3 fields"),
        ("a\tb\n1,234\t2\n", "decimal or thousands"),
        ('a\tb\n1\t"x\n2\ty"\n', "quote"),
        ("a,b\n\xe9,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_read_table_names_cause_of_invalid_table(parse_table, content, message):
    with pytest.raises(InputError, match=message):
        parse_table(content, required=["a"])
