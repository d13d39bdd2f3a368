"""Merges the shards' choices, and scores the result beside each stream and the oracle."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import override

import msgspec

from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_tokens, write_lines, write_map
from kaldi_mtd.pipeline.stages.errors import ERROR_DIRECTORY_NAME
from kaldi_mtd.pipeline.stream_selection_jobs import CHOICES_NAME, PHONE_IDS_NAME, WORD_IDS_NAME
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.kaldi.phones import PhoneSet
from kaldi_mtd.scoring.error_counts import ErrorCounts, count_errors, sum_error_counts
from kaldi_mtd.scoring.lexicon import OOV_FILE, SILENCE_IDS_FILE, read_oov_word
from kaldi_mtd.scoring.normalization import map_ids_to_symbols, remove_tokens, split_characters
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.streams.channels import list_channel_tables, merge_channels
from kaldi_mtd.streams.data_writer import warn_about_outdated_tables

SUMMARY_NAME = "summary"
DATA_DIRECTORY_NAME = "data"

type Transcripts = dict[str, list[str]]


class ScoredStream(msgspec.Struct, frozen=True):
    name: str
    results_directory: Path  # its scoring_mtd

    def get_transcript_file(self, file_name: str) -> Path:
        """Return the path of a file of stage 4, such as words.ref or phones.hyp."""
        return self.results_directory / ERROR_DIRECTORY_NAME / file_name


class FusedVocabulary(msgspec.Struct, frozen=True, kw_only=True):
    """Converts the ids that the decoder wrote to the tokens that stage 4 scores."""

    word_table: Path
    phone_table: Path
    lang_directory: Path | None
    ignored_words: tuple[str, ...]

    def list_dependencies(self) -> list[Path]:
        paths = [self.word_table, self.phone_table]
        if self.lang_directory is not None:
            paths += [self.lang_directory / OOV_FILE, self.lang_directory / SILENCE_IDS_FILE]
        return paths

    def convert_word_ids(self, word_ids: Transcripts, token_type: TokenType) -> Transcripts:
        """Return words, or their characters, without the ignored words and the out-of-vocabulary word."""
        removed_words = set(self.ignored_words)
        oov_word = read_oov_word(self.lang_directory)
        if oov_word is not None:
            removed_words.add(oov_word)
        words = remove_tokens(map_ids_to_symbols(word_ids, self.word_table, "the fused decode"), removed_words)
        return split_characters(words) if token_type == TokenType.CHARACTER else words

    def convert_phone_ids(self, phone_ids: Transcripts, references: Transcripts) -> Transcripts:
        """Return base phones without silence. A silence phone that is in `references`, such as SPN, is kept."""
        phone_set = PhoneSet(self.phone_table, [] if self.lang_directory is None else [self.lang_directory])
        phones = {key: [phone_set.by_id[int(phone_id)] for phone_id in ids] for key, ids in phone_ids.items()}
        return remove_tokens(phones, set(phone_set.silence).difference(*references.values()))


class SelectionScoringTask(Task, frozen=True, kw_only=True):
    """Writes choices, summary, words.hyp, phones.hyp and data/."""

    name = SUMMARY_NAME

    shards: tuple[Shard, ...]
    streams: tuple[ScoredStream, ...]
    token_type: TokenType
    channel_directories: tuple[Path, ...]  # the sources of data/; empty if it is not written
    fused_vocabulary: FusedVocabulary | None  # None if the hypotheses are the selected streams' own

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (shard.directory for shard in self.shards)
        for stream in self.streams:
            yield from map(stream.get_transcript_file, ("words.ref", "words.hyp", "phones.ref", "phones.hyp"))
        for directory in self.channel_directories:
            yield from list_channel_tables(directory)
        if self.fused_vocabulary is not None:
            yield from self.fused_vocabulary.list_dependencies()

    @override
    def run(self, context: TaskContext) -> None:
        directory = context.staging_directory
        stream_numbers = self._read_shard_tables(CHOICES_NAME)  # one per window, counted from 1
        write_map(directory / CHOICES_NAME, stream_numbers)
        choices = {key: int(numbers[0]) - 1 for key, numbers in stream_numbers.items()}
        if self.channel_directories:
            tables = merge_channels(self.channel_directories, choices)
            for name, table in tables.items():
                write_map(directory / DATA_DIRECTORY_NAME / name, table)
            warn_about_outdated_tables(context.output_directory / DATA_DIRECTORY_NAME, tables.keys())

        selected_counts = Counter(int(number) for numbers in stream_numbers.values() for number in numbers)
        lines = [
            f"stream {number}: {stream.name}, chosen {selected_counts[number]} times"
            for number, stream in enumerate(self.streams, 1)
        ]
        word_unit = TokenType.CHARACTER if self.token_type == TokenType.CHARACTER else TokenType.WORD
        for unit in (word_unit, TokenType.PHONE):
            lines += self._score_unit(unit, choices, directory)
        write_lines(directory / SUMMARY_NAME, lines)

    def _read_shard_tables(self, name: str) -> Transcripts:
        table: Transcripts = {}
        for shard in self.shards:
            table |= read_tokens(shard.get_path(name))
        return table

    def _score_unit(self, unit: TokenType, choices: Mapping[str, int], directory: Path) -> list[str]:
        """Write the result's hypotheses in `unit` into `directory`, and return the lines of the summary."""
        stem = "phones" if unit == TokenType.PHONE else "words"
        hypothesis_files = [stream.get_transcript_file(f"{stem}.hyp") for stream in self.streams]
        if not all(path.is_file() for path in hypothesis_files):
            return [f"note: no {unit.rate_label}: not every stream has scored {stem}"]
        references = self._read_references(f"{stem}.ref", choices)
        stream_hypotheses = [read_tokens(path) for path in hypothesis_files]
        if self.fused_vocabulary is None:
            result_name = "selected"
            hypotheses = {
                key: stream_hypotheses[index][key] for key, index in choices.items() if key in stream_hypotheses[index]
            }
        else:
            result_name = "fused"
            hypotheses = self._read_fused_hypotheses(self.fused_vocabulary, unit, references)
        write_map(directory / f"{stem}.hyp", hypotheses)

        stream_counts = [_count_all_errors(references, transcripts) for transcripts in stream_hypotheses]
        counts_by_name = {f"stream {number}": counts for number, counts in enumerate(stream_counts, 1)}
        counts_by_name[result_name] = _count_all_errors(references, hypotheses)
        counts_by_name["oracle"] = _select_oracle_counts(stream_counts)
        lines = [
            f"{sum_error_counts(counts).format_line(unit.rate_label)} {name}" for name, counts in counts_by_name.items()
        ]
        unscored_count = len(choices) - len(references)
        if unscored_count:
            lines.append(f"note: {unit.rate_label} leaves out {unscored_count} utterances that no stream has scored")
        return lines

    def _read_references(self, file_name: str, choices: Mapping[str, int]) -> Transcripts:
        """Return each utterance's reference from the first stream that has one.

        All streams are scored against it, because their own alignments may choose different pronunciations.
        """
        references: Transcripts = {}
        for stream in reversed(self.streams):
            references |= read_tokens(stream.get_transcript_file(file_name))
        return {key: tokens for key, tokens in references.items() if key in choices}

    def _read_fused_hypotheses(
        self, vocabulary: FusedVocabulary, unit: TokenType, references: Transcripts
    ) -> Transcripts:
        if unit == TokenType.PHONE:
            return vocabulary.convert_phone_ids(self._read_shard_tables(PHONE_IDS_NAME), references)
        return vocabulary.convert_word_ids(self._read_shard_tables(WORD_IDS_NAME), unit)


def _count_all_errors(references: Transcripts, hypotheses: Transcripts) -> list[ErrorCounts]:
    """Return the counts of every reference, in order. A missing hypothesis counts as empty."""
    complete_hypotheses = {key: hypotheses.get(key, []) for key in references}
    return list(count_errors(references, complete_hypotheses).values())


def _select_oracle_counts(stream_counts: Sequence[Sequence[ErrorCounts]]) -> list[ErrorCounts]:
    """Return, for each utterance, the counts of the stream with the fewest errors."""
    return [min(candidates, key=attrgetter("errors")) for candidates in zip(*stream_counts, strict=True)]
