import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.text import read_ctm, read_lexicon, read_map, read_numbers, read_tokens, require_overlap, write_map


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.mark.parametrize("read", [read_map, read_tokens])
@pytest.mark.parametrize("line_terminator", ["\n", "\r\n", "\r"])
def test_table_readers_name_line_of_duplicate_key(path, read, line_terminator):
    path.write_bytes(line_terminator.join(["a 1", "", "b", " a 2", "b 3"]).encode())
    with pytest.raises(InputError, match="line 4: key a appears twice"):
        read(path)


@pytest.mark.parametrize("read", [read_map, read_tokens])
def test_table_readers_reject_utf16(path, read):
    path.write_text("a 1\n", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-16"):
        read(path)


def test_read_tokens_splits_at_ascii_white_space_only(path):
    path.write_text("\ufeffa  x\u00a0y\tz\u3000w \nb\n", encoding="utf-8")
    assert read_tokens(path) == {"a": ["x\u00a0y", "z\u3000w"], "b": []}


@pytest.mark.parametrize("value", ["abc", "nan", "inf", ""])
def test_read_numbers_rejects_value_that_is_not_finite_number(path, value):
    path.write_text(f"a 1.5\nb {value}\n")
    with pytest.raises(InputError, match="key b: expected a number"):
        read_numbers(path)


def test_read_ctm_sorts_by_start_time(path):
    path.write_text(";; comment\nu 1 0.5 0.25 b 0.9\nu 1 0 0.5 a\n")
    alignment = read_ctm(path)["u"]
    assert alignment.symbols == ["a", "b"]
    assert list(alignment.starts) == [0, 0.5]
    assert list(alignment.durations) == [0.5, 0.25]


def test_read_ctm_names_line_with_too_few_fields(path):
    path.write_text("u 1 0 0.5 a\nu 1 0.5 b\n")
    with pytest.raises(InputError, match="line 2: a CTM line"):
        read_ctm(path)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("A ah\nA ey\nB b iy\n", id="lexicon"),
        pytest.param("A 1.0 ah\nA 0.5 ey\nB 1 b iy\n", id="lexiconp"),
        pytest.param("A A ah\nA A ey\nB B b iy\n", id="align_lexicon"),
        pytest.param(";;; comment\nA  ah\nA(2)  ey\nB  b iy\n", id="cmudict"),
    ],
)
def test_read_lexicon_gives_same_pronunciations_for_every_format(path, content):
    path.write_text(content)
    assert read_lexicon(path) == {"A": [["ah"], ["ey"]], "B": [["b", "iy"]]}


def test_write_map_sorts_by_bytes_and_writes_one_line_per_key(path):
    write_map(path, {"é": "x\ty\nz", "\udc80": [1, 2], "a": [], "B": 0.5})
    assert path.read_bytes() == b"B 0.5\na\n\x80 1 2\n\xc3\xa9 x y z\n"


@pytest.mark.parametrize(
    ("keys", "other_keys", "message"),
    [([], ["a"], "first: the table is empty"), (["a"], [], "second: the table is empty"), (["a"], ["b"], "none of")],
)
def test_require_overlap_rejects_empty_or_disjoint_tables(keys, other_keys, message):
    with pytest.raises(InputError, match=message):
        require_overlap(keys, "first", other_keys, "second")
