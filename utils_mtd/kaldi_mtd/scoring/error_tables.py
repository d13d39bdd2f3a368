"""Writing the tables of a set's errors/ directory."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from kaldi_mtd.io.text import Alignment, read_optional_map, write_lines, write_rows
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.normalization import Transcripts
from kaldi_mtd.scoring.phone_transcripts import PhoneTranscripts


def write_count_table(
    path: Path, word_counts: Mapping[str, ErrorCounts], phone_counts: Mapping[str, ErrorCounts]
) -> None:
    """Write each utterance's errors and reference length. A unit without any counts has no columns."""
    header = ["utt"]
    if word_counts:
        header += ["word_errors", "words"]
    if phone_counts:
        header += ["phone_errors", "phones"]
    counts_by_unit = [counts for counts in (word_counts, phone_counts) if counts]
    rows: list[list[object]] = []
    for utterance_id in sorted(word_counts.keys() | phone_counts.keys()):
        row: list[object] = [utterance_id]
        for unit_counts in counts_by_unit:
            counts = unit_counts.get(utterance_id)
            row += [None, None] if counts is None else [counts.errors, counts.reference_length]
        rows.append(row)
    write_rows(path, [header, *rows])


def write_alignments(path: Path, alignments: Mapping[str, Alignment]) -> None:
    """Write a CTM file, in the format that --ref-phones accepts."""
    write_lines(path, _format_ctm_lines(alignments))


def _format_ctm_lines(alignments: Mapping[str, Alignment]) -> Iterator[str]:
    for utterance_id in sorted(alignments):
        alignment = alignments[utterance_id]
        for symbol, start, duration in zip(alignment.symbols, alignment.starts, alignment.durations, strict=True):
            yield f"{utterance_id} 1 {start:g} {duration:g} {symbol}"


def write_reference_phones(path: Path, phones: PhoneTranscripts) -> None:
    """Write each scored reference phone with its time and word index. If there is none, no file is written."""
    utterance_ids = sorted(
        utterance_id
        for utterance_id, reference in phones.references.items()
        if reference.phones and utterance_id in phones.hypotheses
    )
    if utterance_ids:
        write_rows(path, _generate_reference_phone_rows(utterance_ids, phones))


def _generate_reference_phone_rows(utterance_ids: list[str], phones: PhoneTranscripts) -> Iterator[tuple[object, ...]]:
    yield "utt", "phone", "start", "duration", "word_index"
    for utterance_id in utterance_ids:
        reference = phones.references[utterance_id]
        id_column = [utterance_id] * len(reference.phones)
        yield from zip(
            id_column, reference.phones, reference.starts, reference.durations, reference.word_indices, strict=True
        )


def write_vocabulary(
    path: Path, references: Transcripts, *, training_text: Path | None, word_symbols: Path | None
) -> None:
    """Write each reference word's count in `training_text`, and whether it is missing from `word_symbols`.

    Case is ignored, because scoring filters may change it. A column is empty if its file is None or absent.
    """
    training_counts: Counter[str] = Counter()
    if training_text is not None:
        for transcript in read_optional_map(training_text).values():
            training_counts.update(transcript.lower().split())
    graph_words = {word.lower() for word in read_optional_map(word_symbols)} if word_symbols else set()

    rows: list[tuple[object, ...]] = [("word", "train_count", "oov")]
    for word in sorted(set(chain.from_iterable(references.values()))):
        training_count = training_counts[word.lower()] if training_counts else None
        is_oov = int(word.lower() not in graph_words) if graph_words else None
        rows.append((word, training_count, is_oov))
    write_rows(path, rows)
