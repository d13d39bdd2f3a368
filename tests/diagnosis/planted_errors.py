"""Synthetic tables and scoring_mtd directories whose errors have known causes."""

import numpy as np
import pandas as pd

from kaldi_mtd.io.records import write_record
from kaldi_mtd.io.tables import write_table
from kaldi_mtd.io.text import write_map
from kaldi_mtd.results.summaries import DESCRIPTION_NAME, CorrelationSummary, SetDescription
from kaldi_mtd.scoring.error_counts import count_errors
from kaldi_mtd.scoring.token_type import TokenType

FRICATIVES = ["F", "S", "SH", "TH", "V", "Z"]
PHONES = [*FRICATIVES, "AA", "B", "D", "IY", "K", "M", "N", "UW"]
UTTERANCE_COUNT = 240
HALL = '"hall" \\'  # needs escaping in DOT and quoting in CSV

_VOCABULARY_SIZE = 40
_BASE_ERROR_RATE = 0.08
_PLANTED_ERROR_RATE = 0.7
_ERROR_COLUMNS = {"words": "word_errors", "phones": "phone_errors"}


def generate_room_table(seed, hall_effect):
    """Return 400 utterances of 40 speakers. The mean error rate is 0.15 in the booth, plus `hall_effect` in the hall."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame({"utt": [f"{index:04}" for index in range(400)], "Speaker": np.arange(400) // 10, "words": 20})
    frame["room"] = generator.choice([HALL, "booth"], 40)[frame["Speaker"]]
    error_rates = generator.uniform(0.05, 0.25, 40)[frame["Speaker"]]
    error_rates[frame["room"] == HALL] += hall_effect
    return frame.assign(word_errors=generator.binomial(20, error_rates))


def write_scoring_directory(directory, levels=("phones", "words"), *, failing_snr=0, word_prefix="word", id_prefix=""):
    """Write the outputs of stages 4 and 5, and return the table of per_utt.tsv.

    Half of the utterances have an SNR of 0 and half of 20. At `failing_snr`, fricatives and the words that start with
    one are mostly wrong. The metadata columns score, wav and kind derive from the errors, identify the utterance, and
    have a reserved name, respectively.
    """
    generator = np.random.default_rng(0)
    lexicon = {
        f"{word_prefix}{index}": list(generator.choice(PHONES, 1 + index % 3)) for index in range(_VOCABULARY_SIZE)
    }
    utterance_ids = [f"{id_prefix}{index:03}" for index in range(UTTERANCE_COUNT)]
    snrs = [0, 20] * (UTTERANCE_COUNT // 2)
    words = {utterance_id: list(generator.choice(list(lexicon), 6)) for utterance_id in utterance_ids}
    timings = _tabulate_phones(words, lexicon)
    phones = {utterance_id: [] for utterance_id in utterance_ids}
    for utterance_id, phone in zip(timings["utt"], timings["phone"], strict=True):
        phones[utterance_id].append(phone)

    utterances = pd.DataFrame({"utt": pd.Series(utterance_ids, dtype=object), "snr": snrs})
    for level in levels:
        references = words if level == "words" else phones
        hypotheses = {
            utterance_id: _corrupt_tokens(references[utterance_id], lexicon, generator, is_failing=snr == failing_snr)
            for utterance_id, snr in zip(utterance_ids, snrs, strict=True)
        }
        write_map(directory / f"errors/{level}.ref", references)
        write_map(directory / f"errors/{level}.hyp", hypotheses)
        utterances[_ERROR_COLUMNS[level]] = [counts.errors for counts in count_errors(references, hypotheses).values()]
    if "phones" in levels:
        write_table(timings, directory / "errors/ref_phones.tsv")
    vocabulary = pd.DataFrame({"word": list(lexicon), "train_count": range(_VOCABULARY_SIZE), "oov": 0})
    write_table(vocabulary, directory / "errors/vocabulary.tsv")

    utterances["speaker"] = np.arange(UTTERANCE_COUNT) // 10
    utterances["condition"] = snrs
    utterances["duration"] = generator.uniform(1, 3, UTTERANCE_COUNT)
    utterances["score"] = -utterances[_ERROR_COLUMNS[levels[0]]]
    utterances["wav"] = [f"{index}.wav" for index in range(UTTERANCE_COUNT)]
    utterances["kind"] = ["a", "a", "b"] * (UTTERANCE_COUNT // 3)
    write_table(utterances, directory / "per_utt.tsv")
    _write_summaries(directory, metadata_columns=("snr", "score", "wav", "kind"))
    return utterances


def _tabulate_phones(words, lexicon):
    rows = []
    for utterance_id, reference in words.items():
        for word_index, word in enumerate(reference):
            rows += [(utterance_id, phone, 0.0, 0.1, word_index) for phone in lexicon[word]]
    return pd.DataFrame(rows, columns=["utt", "phone", "start", "duration", "word_index"], dtype=object)


def _corrupt_tokens(reference, lexicon, generator, *, is_failing):
    """Return a hypothesis whose errors are substitutions, deletions and insertions in the ratio 2:1:1."""
    hypothesis = []
    for token in reference:
        first_phone = lexicon[token][0] if token in lexicon else token
        error_rate = _PLANTED_ERROR_RATE if is_failing and first_phone in FRICATIVES else _BASE_ERROR_RATE
        if generator.random() > error_rate:
            hypothesis.append(token)
        else:
            replacements = [["T"], ["T"], [], [token, "T"]]
            hypothesis += replacements[generator.integers(len(replacements))]
    return hypothesis


def _write_summaries(directory, metadata_columns):
    description = SetDescription(
        name="decode",
        recipe_root=".",
        data_directory="data",
        model_directory="model",
        model_output_directory="model/mtd",
        token_type=TokenType.WORD,
        is_scored=True,
    )
    write_record(directory / DESCRIPTION_NAME, description)
    CorrelationSummary(measure_columns=(), metadata_columns=metadata_columns).write(directory)
