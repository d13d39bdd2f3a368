"""kaldi_mtd.score_transcripts."""

import pytest

import tiny
from kaldi_mtd import ErrorCounts, InputError, score_transcripts

REFERENCES = {"u1": "the cat sat", "u2": ["on", "it"], "u3": "no hypothesis"}
HYPOTHESES = {"u1": ["the", "hat"], "u2": " on  it\ttoo ", "u4": "no reference"}


def test_score_transcripts_counts_strings_and_token_lists():
    result = score_transcripts(REFERENCES, HYPOTHESES)
    assert result.counts == ErrorCounts(5, insertions=1, deletions=1, substitutions=1)
    assert result.error_rate == 0.6
    assert result.utterance_counts == {
        "u1": ErrorCounts(3, deletions=1, substitutions=1),
        "u2": ErrorCounts(2, insertions=1),
    }
    assert result.left_out == {"u3": "no hypothesis", "u4": "no reference"}


def test_scoring_result_repr_shows_totals():
    expected = "<ScoringResult %WER 60.00 [ 3 / 5, 1 ins, 1 del, 1 sub ], 2 utterances, 2 left out>"
    assert repr(score_transcripts(REFERENCES, HYPOTHESES)) == expected


def test_scoring_result_frame_equals_table_of_mtd_errors(run_tool, tmp_path):
    tiny.write(tmp_path / "ref", ["u1 the cat sat", "u2"])
    tiny.write(tmp_path / "hyp", ["u1 the hat", "u2 oh"])
    run_tool("mtd-errors", "ref", "hyp", "errors.tsv", cwd=tmp_path)
    frame = score_transcripts(tmp_path / "ref", str(tmp_path / "hyp")).to_frame()
    assert frame.to_csv(sep="\t", index=False) == (tmp_path / "errors.tsv").read_text()


def test_scoring_result_frame_accepts_non_utf8_id():
    transcripts = {"caf\udce9": "a"}
    assert score_transcripts(transcripts, transcripts).to_frame()["utt"].tolist() == ["caf\udce9"]


def test_score_transcripts_splits_strings_as_files_are_split(tmp_path):
    tiny.write(tmp_path / "ref", ["u1 a\u00a0b c"])
    assert score_transcripts(tmp_path / "ref", {"u1": "a\u00a0b c"}).counts == ErrorCounts(2)


def test_score_transcripts_counts_characters_and_keeps_tags():
    result = score_transcripts({"u1": "ab <unk>"}, {"u1": "a b"}, unit="char")
    assert result.format_line() == "%CER 33.33 [ 1 / 3, 0 ins, 1 del, 0 sub ]"


@pytest.mark.parametrize("ignore", [["<unk>", "uh"], "<unk> uh"])
def test_score_transcripts_removes_ignored_words_from_both_sides(ignore):
    assert score_transcripts({"u1": "uh u"}, {"u1": "u <unk>"}, ignore=ignore).counts == ErrorCounts(1)


def test_score_transcripts_has_no_rate_for_empty_references():
    assert score_transcripts({"u1": ""}, {"u1": "a"}).error_rate is None


@pytest.mark.parametrize(
    ("hypotheses", "options", "message"),
    [
        ({"x1": "a"}, {}, "hypotheses: none of its 1 keys"),
        ({}, {}, "hypotheses: the table is empty"),
        ({"u1": None}, {}, "hypotheses: key u1: expected a string or a list of tokens, got None"),
        (["the cat"], {}, "hypotheses must be a path or a mapping"),
        ("absent.txt", {}, "absent.txt: No such file"),
        (HYPOTHESES, {"unit": "letter"}, "unit must be one of word, char, phone, got 'letter'"),
    ],
)
def test_score_transcripts_rejects_invalid_input(hypotheses, options, message):
    with pytest.raises(InputError, match=message):
        score_transcripts(REFERENCES, hypotheses, **options)
