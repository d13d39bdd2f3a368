"""The input of a diagnosis: references, hypotheses and everything known about the utterances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.scoring.transcripts import TranscriptPair

type Transcripts = Mapping[str, Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class ScoredSet:
    """A decoded set with references.

    Attributes:
        utterances: A row per utterance, with the columns utt, speaker, condition and the utterance's attributes.
        transcripts: The references and hypotheses at each level that was scored.
        phone_timings: A row per reference phone, with the columns utt, duration and word_index.
        vocabulary: A row per word, with the columns word, train_count and oov.
        phone_classes: The class of each phone. If None, the classes are inferred from the phones.
        is_scored_by_character: Whether the tokens of `TokenLevel.WORDS` are characters.
        notes: What was excluded or sampled.
    """

    utterances: pd.DataFrame
    transcripts: Mapping[TokenLevel, TranscriptPair]
    phone_timings: pd.DataFrame | None = None
    vocabulary: pd.DataFrame | None = None
    phone_classes: Mapping[str, str] | None = None
    is_scored_by_character: bool = False
    notes: Sequence[str] = ()

    def get_references(self, level: TokenLevel) -> Transcripts:
        """Return the references at `level`, which are empty if that level was not scored."""
        return self.transcripts[level].references if level in self.transcripts else {}

    def get_token_noun(self, level: TokenLevel) -> str:
        """Return "phone", "word" or "character"."""
        if level is TokenLevel.PHONES:
            return "phone"
        return "character" if self.is_scored_by_character else "word"
