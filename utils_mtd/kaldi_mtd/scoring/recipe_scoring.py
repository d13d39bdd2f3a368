"""Reproducing a recipe's own scoring per utterance, verified against the totals that the recipe recorded."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.text import read_tokens, require_overlap
from kaldi_mtd.scoring.error_counts import count_errors, sum_error_counts
from kaldi_mtd.scoring.layouts import BestScore, find_hypothesis_file, find_reference_file
from kaldi_mtd.scoring.normalization import Transcripts, is_tag, map_ids_to_symbols, remove_tokens
from kaldi_mtd.scoring.sclite import read_sclite
from kaldi_mtd.scoring.transcripts import TranscriptPair, read_transcripts

TIMIT_PHONE_MAP = "conf/phones.60-48-39.map"  # relative to the recipe root


class RecipeScoring(msgspec.Struct, frozen=True, kw_only=True):
    """A scored decode, and the files with which its hypotheses are interpreted."""

    decode_directory: Path
    best: BestScore
    data_directory: Path
    word_symbols: Path | None  # the graph's words.txt, for hypotheses that are stored as integers
    timit_phone_map: Path | None  # need not exist


def reproduce_scoring(scoring: RecipeScoring, lattice_hypotheses: Transcripts) -> TranscriptPair:
    """Return the transcripts and per-utterance counts that add up to the recipe's totals.

    Recipes filter hypotheses in a pipe and do not record how, so the common filters are tried until the totals match.
    `lattice_hypotheses` are the best paths of the lattices, which are used if the hypothesis file was deleted.
    """
    best = scoring.best
    hypothesis_path = find_hypothesis_file(scoring.decode_directory, best)
    if best.counts is None:
        if hypothesis_path is None:
            raise InputError(f"{best.path}: sclite kept no alignments beside it; score again with -o sgml")
        return read_sclite(hypothesis_path, scoring.data_directory)

    reference_path = find_reference_file(scoring.decode_directory, best.token_type) or scoring.data_directory / "text"
    references = read_tokens(reference_path)
    hypotheses = _read_hypotheses(hypothesis_path, scoring.word_symbols) if hypothesis_path else lattice_hypotheses
    hypothesis_source = hypothesis_path or f"{scoring.decode_directory}/lat.*.gz"
    require_overlap(hypotheses, hypothesis_source, references, reference_path)

    mismatched_totals = []
    for candidate in _generate_candidates(references, hypotheses, scoring.timit_phone_map):
        assert candidate.counts is not None
        total = sum_error_counts(candidate.counts.values())
        if total == best.counts:
            return candidate
        mismatched_totals.append(total)
    raise InputError(
        f"{best.path} says {best.counts.format_line('WER')}, but {hypothesis_path or 'the best path'} against "
        f"{reference_path} gives {mismatched_totals[0].format_line('WER')}; "
        "score the decode again, or specify the filtered files with --ref and --hyp"
    )


def _read_hypotheses(path: Path, word_symbols: Path | None) -> Transcripts:
    hypotheses = read_transcripts(path)
    if path.suffix != ".tra":
        return hypotheses
    if word_symbols is None:
        raise InputError(f"{path}: the file holds word ids, but no words.txt was found; specify the graph with --graph")
    return map_ids_to_symbols(hypotheses, word_symbols, path)


def _generate_candidates(
    references: Transcripts, hypotheses: Transcripts, timit_phone_map: Path | None
) -> Iterator[TranscriptPair]:
    """Score with each filter, as compute-wer does with --mode=present and then with --mode=all."""
    for filtered in _apply_common_filters(hypotheses, timit_phone_map):
        counts = count_errors(references, filtered)
        yield TranscriptPair(references, filtered, counts)

        empty: Transcripts = {utterance_id: [] for utterance_id in references if utterance_id not in filtered}
        if empty:
            yield TranscriptPair(
                references=references,
                hypotheses=filtered | empty,
                counts=counts | count_errors(references, empty),
                missing_hypothesis_ids=frozenset(empty),
            )


def _apply_common_filters(hypotheses: Transcripts, timit_phone_map: Path | None) -> Iterator[Transcripts]:
    """Yield the hypotheses as each common recipe would filter them, the most common first."""
    vocabulary = {word for words in hypotheses.values() for word in words}
    tags = frozenset(word for word in vocabulary if is_tag(word) or word.lower() == "%hesitation")
    unknown_tags = frozenset(tag for tag in tags if tag.lower() == "<unk>")
    token_sets = (unknown_tags, frozenset[str](), tags, tags - unknown_tags)
    for removed_tokens in dict.fromkeys(token_sets):  # without duplicates
        yield remove_tokens(hypotheses, removed_tokens)
    if timit_phone_map is not None and timit_phone_map.is_file():
        yield _fold_timit_phones(hypotheses, timit_phone_map)


def _fold_timit_phones(hypotheses: Transcripts, phone_map: Path) -> Transcripts:
    """Map TIMIT's 48 training phones to its 39 scoring phones, and drop those without a mapping."""
    scoring_phones = {columns[0]: columns[1] for columns in read_tokens(phone_map).values() if len(columns) == 2}
    return {
        utterance_id: [scoring_phones[phone] for phone in phones if phone in scoring_phones]
        for utterance_id, phones in hypotheses.items()
    }
