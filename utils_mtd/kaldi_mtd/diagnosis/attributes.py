"""Attributes of reference words, reference phones and utterances that may explain errors.

`timings` always has a row per reference phone, with the columns utt, duration (in seconds) and word_index.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kaldi_mtd.diagnosis.events import NO_TOKEN
from kaldi_mtd.diagnosis.scored_set import Transcripts

TOKEN_KEY = ["utt", "index"]  # identifies a reference token

_WORD_ONLY_ATTRIBUTES = ["word", "position_in_utterance", "word_duration", "word_letters"]
_DURATION_TOLERANCE_SECONDS = 1e-4
_COLLAPSED_PHONE_FRACTION = 0.5


def compute_word_attributes(
    references: Transcripts, timings: pd.DataFrame | None, vocabulary: pd.DataFrame | None
) -> pd.DataFrame:
    """Return a row per reference word, identified by `TOKEN_KEY`."""
    words = _tabulate_tokens(references, "word")
    if not words["word"].str.isdigit().all():  # integer ids have no spelling
        words["word_letters"] = words["word"].str.len()
    if timings is not None:
        phone_durations = timings.rename(columns={"word_index": "index"}).groupby(TOKEN_KEY)["duration"]
        words = words.join(phone_durations.size().rename("word_phones"), on=TOKEN_KEY)
        words = words.join(phone_durations.sum(min_count=1).round(3).rename("word_duration"), on=TOKEN_KEY)
    if vocabulary is not None:
        entries = vocabulary.set_index("word").rename(columns={"train_count": "word_train_count"})
        entries["oov"] = entries["oov"].map({0: "no", 1: "yes"})
        words = words.join(entries, on="word")
    return words


def compute_phone_attributes(
    references: Transcripts,
    *,
    timings: pd.DataFrame | None,
    word_attributes: pd.DataFrame,
    phone_classes: Mapping[str, str],
) -> pd.DataFrame:
    """Return a row per reference phone, identified by `TOKEN_KEY`. With `timings`, it has its word's attributes too."""
    phones = _tabulate_tokens(references, "phone")
    phones["phone_class"] = phones["phone"].map(phone_classes)
    for prefix, shift in (("previous", 1), ("next", -1)):
        is_same_utterance = phones["utt"] == phones["utt"].shift(shift)
        neighbors = phones["phone"].shift(shift).where(is_same_utterance, NO_TOKEN)
        phones[f"{prefix}_phone"] = neighbors
        if phone_classes:
            phones[f"{prefix}_class"] = neighbors.map({**phone_classes, NO_TOKEN: NO_TOKEN})
    if timings is None:
        return phones

    indexed_timings = timings.assign(index=timings.groupby("utt").cumcount()).set_index(TOKEN_KEY)
    indexed_timings = indexed_timings.rename(columns={"duration": "phone_duration"})
    phones = phones.join(indexed_timings[["phone_duration", "word_index"]], on=TOKEN_KEY)
    phones["position_in_word"] = _compute_position_in_word(phones)
    inherited_attributes = word_attributes.drop(columns=_WORD_ONLY_ATTRIBUTES, errors="ignore").set_index(TOKEN_KEY)
    return phones.join(inherited_attributes, on=["utt", "word_index"])


def compute_speaking_rate(
    word_references: Transcripts, timings: pd.DataFrame | None, utterances: pd.DataFrame
) -> pd.Series[float]:
    """Return a series by utterance id: phones_per_second of speech if phones have durations, else words_per_second.

    `utterances` is indexed by utterance id. Without its duration column, words_per_second is NaN.
    """
    if timings is not None and timings["duration"].notna().any():
        mean_phone_durations = timings.groupby("utt")["duration"].mean()
        return (1 / mean_phone_durations).round(2).rename("phones_per_second")
    word_counts = pd.Series({utterance_id: len(words) for utterance_id, words in word_references.items()}, dtype=float)
    durations = utterances.get("duration", np.nan)
    return (word_counts / durations).round(2).rename("words_per_second")


def compute_collapsed_fraction(timings: pd.DataFrame) -> float:
    """Return the fraction of utterances in which most phones have the minimum duration that the aligner allows."""
    durations = timings["duration"]
    if durations.min() == durations.max():
        return 0.0
    has_minimum_duration = durations < durations.min() + _DURATION_TOLERANCE_SECONDS
    is_collapsed = has_minimum_duration.groupby(timings["utt"]).mean() > _COLLAPSED_PHONE_FRACTION
    return float(is_collapsed.mean())


def _compute_position_in_word(phones: pd.DataFrame) -> pd.Series[str]:
    """Return "first", "middle", "last" or "only" for each phone, or a missing value if it belongs to no word."""
    phones_by_word = phones.groupby(["utt", "word_index"])
    is_first = phones_by_word.cumcount() == 0
    is_last = phones_by_word.cumcount(ascending=False) == 0
    positions = pd.Series("middle", index=phones.index)
    positions[is_first] = "first"
    positions[is_last] = "last"
    positions[is_first & is_last] = "only"
    return positions.where(phones["word_index"].notna())


def _tabulate_tokens(transcripts: Transcripts, token_column: str) -> pd.DataFrame:
    """Return a row per token, with the columns utt, index, `token_column` and position_in_utterance (0 to 1)."""
    rows = []
    for utterance_id, tokens in transcripts.items():
        last_index = max(len(tokens) - 1, 1)
        rows += [(utterance_id, index, token, round(index / last_index, 2)) for index, token in enumerate(tokens)]
    table = pd.DataFrame(rows, columns=[*TOKEN_KEY, token_column, "position_in_utterance"])
    return table.astype({"index": int, token_column: str})
