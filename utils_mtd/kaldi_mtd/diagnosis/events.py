"""Alignment events: a row for each step of the edit alignment of a reference with its hypothesis."""

from enum import StrEnum

import kaldialign
import numpy as np
import pandas as pd

from kaldi_mtd.diagnosis.scored_set import Transcripts

NO_TOKEN = "(none)"  # the missing side of an insertion or deletion, and the context at an utterance boundary
_EPSILON = " "  # cannot collide with a token, since tokens contain no space


class EventType(StrEnum):
    CORRECT = "correct"
    SUBSTITUTION = "substitution"
    DELETION = "deletion"
    INSERTION = "insertion"


def align_transcripts(references: Transcripts, hypotheses: Transcripts) -> pd.DataFrame:
    """Return a row per alignment step. The counts of each error type equal those of compute-wer.

    The columns are utt; index, the token's position in the reference; reference_token; hypothesis_token; kind, an
    `EventType` value; and error, which is 0 or 1. An insertion has the index of the preceding token, or else 0.
    """
    rows = []
    for utterance_id, reference in references.items():
        alignment = kaldialign.align(list(reference), list(hypotheses[utterance_id]), _EPSILON)
        token_index = -1
        for reference_token, hypothesis_token in alignment:
            if reference_token != _EPSILON:
                token_index += 1
            rows.append((utterance_id, max(token_index, 0), reference_token, hypothesis_token))
    events = pd.DataFrame(rows, columns=["utt", "index", "reference_token", "hypothesis_token"])

    reference_tokens = events["reference_token"].to_numpy()
    hypothesis_tokens = events["hypothesis_token"].to_numpy()
    is_error = reference_tokens != hypothesis_tokens
    # Masked assignment shares one string object per type; np.full and np.select would create one per row.
    event_types = np.empty(len(events), dtype=object)
    event_types[:] = EventType.CORRECT.value
    event_types[is_error] = EventType.SUBSTITUTION.value
    event_types[hypothesis_tokens == _EPSILON] = EventType.DELETION.value
    event_types[reference_tokens == _EPSILON] = EventType.INSERTION.value
    events["kind"] = event_types
    events["error"] = is_error.astype(int)
    return events.replace({"reference_token": _EPSILON, "hypothesis_token": _EPSILON}, NO_TOKEN)
