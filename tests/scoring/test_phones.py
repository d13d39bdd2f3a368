"""Phone names, lexicons and the derivation of phone transcripts."""

from array import array

import pytest

import tiny
from kaldi_mtd.io.text import Alignment, read_lexicon
from kaldi_mtd.scoring.alignment import assign_phones_to_words, find_matching_positions
from kaldi_mtd.scoring.lexicon import PhoneLexicon, read_silence_phones
from kaldi_mtd.scoring.phone_names import get_base_phone
from kaldi_mtd.scoring.phone_transcripts import build_phone_transcripts
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import TranscriptPair

ENTRIES = {"A": [["x", "y"], ["x"]], "B": [["y"]]}


def make_alignment(symbols):
    """Each phone lasts one second."""
    return Alignment(symbols, array("d", range(len(symbols))), array("d", [1] * len(symbols)))


def build_phones(reference, hypothesis, **options):
    defaults = {
        "token_type": TokenType.WORD,
        "lexicon": PhoneLexicon(ENTRIES),
        "alignments": {},
        "aligned_words": {},
        "recognized_phones": {},
    }
    words = TranscriptPair({"u1": reference.split()}, {"u1": hypothesis.split()})
    return build_phone_transcripts(words, **defaults | options)


@pytest.mark.parametrize(("symbol", "expected"), [("AH0_B", "AH"), ("a1_E", "a1"), ("S", "S"), ("_S", "_S")])
def test_get_base_phone_strips_position_and_arpabet_stress(symbol, expected):
    assert get_base_phone(symbol) == expected


@pytest.mark.parametrize(
    "lines",
    [["A x y", "A(2) x", "B y"], ["A A x y", "A A x", "B B y"], ["A 1.0 x y", "A 0.5 x", "B 1 y"]],
    ids=["cmudict", "align_lexicon", "lexiconp"],
)
def test_read_lexicon_accepts_each_format(tmp_path, lines):
    tiny.write(tmp_path / "lexicon", lines)
    assert read_lexicon(tmp_path / "lexicon") == ENTRIES


def test_read_silence_phones_prefers_silence_csl_to_conventional_names(tmp_path):
    tiny.write(tmp_path / "phones.txt", ["<eps> 0", "sil 1", "noise_S 2", "x 3", "#0 4"])
    tiny.write(tmp_path / "lang/phones/silence.csl", ["1:2"])
    assert read_silence_phones(tmp_path / "phones.txt", []) == {"sil"}
    assert read_silence_phones(tmp_path / "phones.txt", [tmp_path / "graph", tmp_path / "lang"]) == {"sil", "noise"}


def test_assign_phones_to_words_backtracks_over_variants():
    assert assign_phones_to_words(["A", "B", "A"], ["x", "y", "x", "y"], ENTRIES) == [0, 1, 2, 2]


def test_assign_phones_to_words_returns_none_without_matching_pronunciation():
    assert assign_phones_to_words(["B"], ["x"], ENTRIES) is None


def test_find_matching_positions_ignores_case_and_skips_gaps():
    assert find_matching_positions(["uh", "A", "B"], ["a", "b", "c"]) == {1: 0, 2: 1}


def test_lookup_uses_first_pronunciation_and_marks_oov_hypothesis_word():
    phones = build_phones("a B", "A C")
    assert phones.references["u1"].phones == ["x", "y", "y"]
    assert phones.references["u1"].word_indices == [0, 0, 1]
    assert phones.hypotheses == {"u1": ["x", "y", "<unk>"]}


def test_lookup_omits_reference_with_oov_word():
    assert build_phones("A C", "A").references == {}


def test_lookup_is_not_applied_to_characters():
    assert build_phones("A", "A", token_type=TokenType.CHARACTER).references == {}


def test_correct_word_takes_aligned_pronunciation_variant():
    phones = build_phones("A", "A", alignments={"u1": make_alignment(["sil", "x_S"])})
    assert phones.hypotheses == {"u1": ["x"]}
    assert list(phones.references["u1"].starts) == [1]


def test_recognized_phones_take_precedence_over_lexicon():
    phones = build_phones("A", "A", alignments={"u1": make_alignment(["x"])}, recognized_phones={"u1": ["sil", "y_S"]})
    assert phones.hypotheses == {"u1": ["y"]}
    assert not phones.hypotheses_from_lexicon


def test_phone_of_oov_word_is_scored_although_it_is_silence():
    lexicon = PhoneLexicon(ENTRIES | {"<UNK>": [["spn_S"]]}, oov_word="<UNK>", silence_phones={"sil", "spn"})
    phones = build_phones("C B", "B", lexicon=lexicon, alignments={"u1": make_alignment(["sil", "spn_S", "y_S"])})
    assert phones.references["u1"].phones == ["spn", "y"]
    assert phones.references["u1"].word_indices == [0, 1]


def test_word_indices_come_from_position_suffixes_and_skip_filtered_words():
    alignments = {"u1": make_alignment(["p_S", "q_B", "r_E"])}
    phones = build_phones("D", "D", alignments=alignments, aligned_words={"u1": ["UH", "D"]})
    assert phones.references["u1"].word_indices == [None, 0, 0]
