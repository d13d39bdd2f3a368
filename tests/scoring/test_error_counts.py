"""ErrorCounts and count_errors. tests/cli/test_errors.py compares the counts with compute-wer's."""

import pytest

from kaldi_mtd import InputError
from kaldi_mtd.scoring.error_counts import MAX_TOKENS, ErrorCounts, count_errors, sum_error_counts


def test_error_counts_pool_by_addition():
    total = ErrorCounts(8, deletions=1, substitutions=2) + ErrorCounts(0, insertions=1)
    assert total == ErrorCounts(8, insertions=1, deletions=1, substitutions=2)
    assert total.error_rate == 0.5


def test_error_counts_have_no_rate_for_empty_reference():
    counts = ErrorCounts(0, insertions=2)
    assert counts.error_rate is None
    assert counts.format_line("WER") == "%WER undefined [ 2 / 0, 2 ins, 0 del, 0 sub ]"


def test_sum_error_counts_is_zero_for_no_utterances():
    assert sum_error_counts([]) == ErrorCounts()


def test_count_errors_handles_empty_sides_and_skips_unpaired_ids():
    counts = count_errors({"u1": [], "u2": ["a", "b"], "u3": ["a"]}, {"u1": ["a"], "u2": [], "u4": ["a"]})
    assert counts == {"u1": ErrorCounts(0, insertions=1), "u2": ErrorCounts(2, deletions=2)}


def test_count_errors_rejects_utterance_above_token_limit():
    with pytest.raises(InputError, match=f"key u1: over {MAX_TOKENS} tokens"):
        count_errors({"u1": ["a"]}, {"u1": ["a"] * (MAX_TOKENS + 1)})
