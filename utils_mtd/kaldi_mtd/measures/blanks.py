"""The treatments of a CTC model's blank frames. None deletes a frame, which would distort the time axis."""

from enum import StrEnum

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.measures.input_types import sum_rows

_MIN_TOKEN_PROBABILITY = 1e-30  # a frame that is entirely blank becomes uniform over the tokens


class BlankHandling(StrEnum):
    """The values of `compute-mtd --blank`."""

    KEEP = "keep"
    HOLD = "hold"  # a blank frame repeats the last token frame
    RENORMALISE = "renormalise"  # the blank column is removed


def handle_blank(probabilities: Array, blank_column: int, handling: BlankHandling) -> Array:
    """Return CTC posteriors with `handling` applied to their blanks."""
    if handling is BlankHandling.KEEP or probabilities.size == 0:
        return probabilities
    frame_count, class_count = probabilities.shape
    if not 0 <= blank_column < class_count:
        raise InputError(f"the blank column must be in 0 to {class_count - 1}, got {blank_column}")
    if handling is BlankHandling.RENORMALISE:
        token_probabilities = np.maximum(np.delete(probabilities, blank_column, axis=1), _MIN_TOKEN_PROBABILITY)
        return np.asarray(token_probabilities / sum_rows(token_probabilities)[:, None])
    is_token = probabilities.argmax(axis=1) != blank_column
    first_token_index = is_token.argmax()  # leading blanks repeat the first token frame
    token_indices = np.where(is_token, np.arange(frame_count), first_token_index)
    return np.asarray(probabilities[np.maximum.accumulate(token_indices)])
