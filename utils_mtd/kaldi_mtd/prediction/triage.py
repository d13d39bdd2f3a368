"""Selects the utterances with the lowest or the highest predicted error rates."""

import numpy as np
import pandas as pd

from kaldi_mtd.io.files import encode_text
from kaldi_mtd.prediction.columns import get_numeric_matrix, require_unique_keys


def select_by_predicted_error(predictions: pd.DataFrame, count: int, *, worst: bool) -> list[str]:
    """Return the ids of up to `count` utterances, in Kaldi's sort order.

    Args:
        predictions: A table with the columns utt, predicted, low and high.
        count: The number of utterances to select.
        worst: Select the highest rates. Otherwise select the lowest, ignoring utterances whose interval is 0 to 1.
    """
    require_unique_keys(predictions)
    rates, low, high = get_numeric_matrix(predictions, ["predicted", "low", "high"]).T
    is_eligible = np.isfinite(rates)
    if not worst:
        is_eligible &= (low > 0) | (high < 1)
    ranking = np.argsort(-rates if worst else rates, kind="stable")
    selected_rows = ranking[is_eligible[ranking]][:count]
    return sorted(predictions["utt"].iloc[selected_rows], key=encode_text)
