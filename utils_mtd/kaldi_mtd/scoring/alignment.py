"""Index mappings between two word sequences, and between phones and their words."""

from collections.abc import Mapping, Sequence

import kaldialign

type Lexicon = Mapping[str, list[list[str]]]

_GAP = ""


def find_matching_positions(first: Sequence[str], second: Sequence[str]) -> dict[int, int]:
    """Map the index of each word of `first` to that of the equal word of `second` aligned with it, ignoring case."""
    if first == second:
        return {index: index for index in range(len(first))}
    pairs = kaldialign.align([word.lower() for word in first], [word.lower() for word in second], _GAP)
    matches = {}
    first_index = 0
    second_index = 0
    for first_word, second_word in pairs:
        if first_word == second_word:
            matches[first_index] = second_index
        if first_word != _GAP:
            first_index += 1
        if second_word != _GAP:
            second_index += 1
    return matches


def assign_phones_to_words(words: list[str], phones: list[str], lexicon: Lexicon) -> list[int] | None:
    """Return the word index of each phone, or None if `phones` is not a pronunciation of `words`."""
    # backpointers[i] maps each phone index at which word i can end to the index at which it then starts.
    backpointers: list[dict[int, int]] = []
    start_by_end = {0: 0}
    for word in words:
        possible_starts = start_by_end.keys()
        start_by_end = {}
        for start in possible_starts:
            for pronunciation in lexicon.get(word, ()):
                end = start + len(pronunciation)
                if phones[start:end] == pronunciation:
                    start_by_end[end] = start
        backpointers.append(start_by_end)

    end = len(phones)
    if end not in start_by_end:
        return None
    word_indices = [0] * end
    for word_index in reversed(range(len(words))):
        start = backpointers[word_index][end]
        word_indices[start:end] = [word_index] * (end - start)
        end = start
    return word_indices
