"""Finding and reproducing a decode's best score. tests/recipe/test_scoring.py does so with the real scorers."""

import pytest

import tiny
from kaldi_mtd import InputError
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.layouts import find_best_score
from kaldi_mtd.scoring.recipe_scoring import RecipeScoring, reproduce_scoring
from kaldi_mtd.scoring.token_type import TokenType


def write_score(path, *, suffix="", **errors):
    tiny.write(path, [ErrorCounts(4, **errors).format_line("WER") + suffix])


def make_scoring(directory, **options):
    return RecipeScoring(
        decode_directory=directory,
        best=find_best_score(directory),
        data_directory=directory,
        **{"word_symbols": None, "timit_phone_map": None} | options,
    )


def test_find_best_score_returns_none_for_unscored_decode(tmp_path):
    assert find_best_score(tmp_path) is None


def test_find_best_score_takes_lowest_rate(tmp_path):
    write_score(tmp_path / "wer_10", deletions=2)
    write_score(tmp_path / "wer_9", deletions=1)
    best = find_best_score(tmp_path)
    assert best.lm_weight == "9"
    assert best.insertion_penalty is None
    assert best.counts == ErrorCounts(4, deletions=1)


def test_find_best_score_prefers_best_wer_of_moved_directory(tmp_path):
    write_score(tmp_path / "wer_9_0.0", deletions=1)
    write_score(tmp_path / "scoring_kaldi/best_wer", deletions=2, suffix=" /moved/wer_12_-0.5")
    best = find_best_score(tmp_path)
    assert (best.lm_weight, best.insertion_penalty) == ("12", "-0.5")


@pytest.mark.parametrize(("requested", "expected"), [(None, "word"), ("word", "word"), ("char", "char")])
def test_find_best_score_selects_token_type(tmp_path, requested, expected):
    write_score(tmp_path / "wer_9_0.0", deletions=2)
    write_score(tmp_path / "cer_9_0.0", deletions=1)
    assert find_best_score(tmp_path, requested and TokenType(requested)).token_type == expected


def test_reproduce_scoring_folds_phones_with_given_timit_map(tmp_path):
    write_score(tmp_path / "wer_4", deletions=2)
    tiny.write(tmp_path / "text", ["u1 aa sil", "u2 aa aa"])
    tiny.write(tmp_path / "phones.map", ["ao ao aa", "bcl vcl sil", "q"])
    scoring = make_scoring(tmp_path, timit_phone_map=tmp_path / "phones.map")
    pair = reproduce_scoring(scoring, {"u1": ["ao", "q", "vcl"]})
    assert pair.hypotheses == {"u1": ["aa", "sil"], "u2": []}
    assert pair.missing_hypothesis_ids == {"u2"}


def test_reproduce_scoring_asks_for_graph_when_hypotheses_are_ids(tmp_path):
    write_score(tmp_path / "wer_4")
    tiny.write(tmp_path / "text", ["u1 a b c d"])
    tiny.write(tmp_path / "scoring/4.tra", ["u1 1 2 3 4"])
    with pytest.raises(InputError, match="4.tra.*--graph"):
        reproduce_scoring(make_scoring(tmp_path), {})
