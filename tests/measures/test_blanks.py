import numpy as np
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.measures.blanks import BlankHandling, handle_blank

POSTERIORS = np.array([[0.8, 0.15, 0.05], [0.1, 0.9, 0], [0.6, 0.1, 0.3], [0, 0.2, 0.8]])


def test_hold_repeats_last_token_frame():
    np.testing.assert_array_equal(handle_blank(POSTERIORS, 0, BlankHandling.HOLD), POSTERIORS[[1, 1, 1, 3]])


def test_renormalise_removes_blank_column():
    expected = [[0.75, 0.25], [1, 0], [0.25, 0.75], [0.2, 0.8]]
    np.testing.assert_allclose(handle_blank(POSTERIORS, 0, BlankHandling.RENORMALISE), expected, atol=1e-9)


def test_handle_blank_rejects_column_out_of_range():
    with pytest.raises(InputError, match="blank column must be in 0 to 2, got 3"):
        handle_blank(POSTERIORS, 3, BlankHandling.HOLD)
