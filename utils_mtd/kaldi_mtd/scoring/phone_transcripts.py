"""Deriving reference and hypothesis phones from word transcripts, forced alignments and a lexicon."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate

import msgspec

from kaldi_mtd.io.text import Alignment
from kaldi_mtd.scoring.alignment import assign_phones_to_words, find_matching_positions
from kaldi_mtd.scoring.lexicon import PhoneLexicon
from kaldi_mtd.scoring.normalization import Transcripts
from kaldi_mtd.scoring.phone_names import WORD_INITIAL_SUFFIXES, get_base_phone
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import TranscriptPair

_OOV_PHONE = "<unk>"  # the pronunciation of a hypothesis word that is not in the lexicon


class ReferencePhones(msgspec.Struct, frozen=True, kw_only=True):
    """One utterance's reference phones, as parallel sequences."""

    phones: list[str]
    starts: Sequence[float | None]  # in seconds; None for phones from the lexicon
    durations: Sequence[float | None]
    word_indices: Sequence[int | None]  # into the scored reference; None if the word is unknown or was filtered out


class PhoneTranscripts(msgspec.Struct, frozen=True, kw_only=True):
    """A set's phone transcripts. An utterance may have only one side, or neither."""

    references: dict[str, ReferencePhones]
    hypotheses: Transcripts
    hypotheses_from_lexicon: bool

    def to_pair(self) -> TranscriptPair:
        references = {utterance_id: reference.phones for utterance_id, reference in self.references.items()}
        return TranscriptPair(references, self.hypotheses)


def build_phone_transcripts(
    words: TranscriptPair,
    *,
    token_type: TokenType,
    lexicon: PhoneLexicon,
    alignments: Mapping[str, Alignment],
    aligned_words: Transcripts,
    recognized_phones: Transcripts,
) -> PhoneTranscripts:
    """Derive phones from the best evidence available, falling back to the lexicon on either side.

    Args:
        words: The scored word transcripts.
        token_type: The unit of `words`. Characters cannot be looked up in the lexicon.
        lexicon: The pronunciations and silence phones.
        alignments: The forced alignments of the references; empty if the set has none.
        aligned_words: The transcripts that were aligned, that is, before the recipe's scoring filters.
        recognized_phones: The phone symbols that the recogniser output; empty if they are not available.
    """
    if alignments:
        references = _extract_reference_phones(
            alignments, aligned_words=aligned_words, references=words.references, lexicon=lexicon
        )
    elif token_type != TokenType.CHARACTER and not lexicon.is_empty:
        references = _look_up_reference_phones(words.references, lexicon)
    else:
        references = {}

    use_lexicon = not recognized_phones and token_type == TokenType.WORD and not lexicon.is_empty
    if use_lexicon:
        hypotheses = _look_up_hypothesis_phones(words, references, lexicon)
    else:
        hypotheses = {
            utterance_id: lexicon.normalize_phones(symbols) for utterance_id, symbols in recognized_phones.items()
        }
    return PhoneTranscripts(references=references, hypotheses=hypotheses, hypotheses_from_lexicon=use_lexicon)


def _extract_reference_phones(
    alignments: Mapping[str, Alignment], *, aligned_words: Transcripts, references: Transcripts, lexicon: PhoneLexicon
) -> dict[str, ReferencePhones]:
    return {
        utterance_id: _extract_utterance_phones(
            alignments[utterance_id],
            aligned_words=aligned_words.get(utterance_id, reference),
            reference=reference,
            lexicon=lexicon,
        )
        for utterance_id, reference in references.items()
        if utterance_id in alignments
    }


def _extract_utterance_phones(
    alignment: Alignment, *, aligned_words: list[str], reference: list[str], lexicon: PhoneLexicon
) -> ReferencePhones:
    scored_indices = [
        index for index, symbol in enumerate(alignment.symbols) if lexicon.is_scored(get_base_phone(symbol))
    ]
    scored = alignment.select_positions(scored_indices)
    phones = list(map(get_base_phone, scored.symbols))
    pronunciations = {word: lexicon.get_alignment_pronunciations(word) for word in aligned_words}
    aligned_word_indices = assign_phones_to_words(aligned_words, phones, pronunciations)
    if aligned_word_indices is None:
        aligned_word_indices = _assign_phones_by_suffix(scored.symbols, word_count=len(aligned_words))

    word_indices: list[int | None]
    if aligned_word_indices is None:
        word_indices = [None] * len(phones)
    else:
        reference_indices = find_matching_positions(aligned_words, reference)
        word_indices = [reference_indices.get(index) for index in aligned_word_indices]
    return ReferencePhones(phones=phones, starts=scored.starts, durations=scored.durations, word_indices=word_indices)


def _assign_phones_by_suffix(symbols: list[str], word_count: int) -> list[int] | None:
    """Return each phone's word index from the word-position suffixes, or None unless they mark `word_count` words."""
    is_word_initial = [symbol.endswith(WORD_INITIAL_SUFFIXES) for symbol in symbols]
    if sum(is_word_initial) != word_count:
        return None
    return [started_word_count - 1 for started_word_count in accumulate(is_word_initial)]


def _look_up_reference_phones(references: Transcripts, lexicon: PhoneLexicon) -> dict[str, ReferencePhones]:
    """Take each word's first pronunciation. References with an OOV word are omitted."""
    reference_phones = {}
    for utterance_id, words in references.items():
        pronunciations = [lexicon.get_pronunciations(word) for word in words]
        if not all(pronunciations):
            continue
        phones = []
        word_indices = []
        for word_index, (pronunciation, *_) in enumerate(pronunciations):
            phones += pronunciation
            word_indices += [word_index] * len(pronunciation)
        no_times = [None] * len(phones)
        reference_phones[utterance_id] = ReferencePhones(
            phones=phones, starts=no_times, durations=no_times, word_indices=word_indices
        )
    return reference_phones


def _look_up_hypothesis_phones(
    words: TranscriptPair, reference_phones: Mapping[str, ReferencePhones], lexicon: PhoneLexicon
) -> Transcripts:
    """Convert hypothesis words to phones, for the utterances that have reference phones.

    A correct word takes the phones of its reference word, so that a pronunciation variant is not an error.
    """
    hypothesis_phones = {}
    for utterance_id, reference in reference_phones.items():
        hypothesis = words.hypotheses.get(utterance_id)
        if hypothesis is None:
            continue
        phones_by_word = _group_phones_by_word(reference)
        reference_indices = find_matching_positions(hypothesis, words.references[utterance_id])
        phones = []
        for index, word in enumerate(hypothesis):
            if index in reference_indices and reference_indices[index] in phones_by_word:
                phones += phones_by_word[reference_indices[index]]
            else:
                pronunciations = lexicon.get_pronunciations(word)
                phones += pronunciations[0] if pronunciations else [_OOV_PHONE]
        hypothesis_phones[utterance_id] = phones
    return hypothesis_phones


def _group_phones_by_word(reference: ReferencePhones) -> dict[int | None, list[str]]:
    phones_by_word = defaultdict(list)
    for phone, word_index in zip(reference.phones, reference.word_indices, strict=True):
        phones_by_word[word_index].append(phone)
    return phones_by_word
