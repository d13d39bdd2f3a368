"""Reading the words, phones and alignments that stage 4 scores."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from kaldi_mtd.discovery.evaluation_set import ScoringSource
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import UTTERANCE_ID_FILES, find_copies
from kaldi_mtd.io.dependencies import Dependency, list_source_dependencies
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import (
    Alignment,
    read_ctm,
    read_lexicon,
    read_optional_map,
    read_symbols,
    read_tokens,
    require_overlap,
)
from kaldi_mtd.scoring.layouts import find_best_score, find_hypothesis_file, find_reference_file, list_score_files
from kaldi_mtd.scoring.lexicon import OOV_FILE, SILENCE_IDS_FILE, PhoneLexicon, read_oov_word, read_silence_phones
from kaldi_mtd.scoring.normalization import Transcripts, map_ids_to_symbols, remove_tokens, split_characters
from kaldi_mtd.scoring.phone_transcripts import PhoneTranscripts, build_phone_transcripts
from kaldi_mtd.scoring.recipe_scoring import TIMIT_PHONE_MAP, RecipeScoring, reproduce_scoring
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import Side, TranscriptPair, contains_references, key_by_utterance, read_transcripts

_DATA_FILES = (*UTTERANCE_ID_FILES, "utt2dur", "utt2uniq", "reco2file_and_channel", "supervision2cut")


class ScoringInputs(msgspec.Struct, frozen=True, kw_only=True):
    """The files of one set that stage 4 reads. Any of the shard files may be empty."""

    source: ScoringSource
    data_directory: Path
    alignment_files: tuple[Path, ...]  # CTMs of phone ids, one per shard
    aligns_originals: bool  # if True, those are keyed by the originals of utt2uniq
    corpus_alignment: Path | None  # a CTM of phone symbols that came with the corpus, used if there is no other
    best_path_word_files: tuple[Path, ...]  # word ids, one file per lattice file
    best_path_phone_files: tuple[Path, ...]  # phone ids; none without a model and a phone table

    @property
    def word_symbols(self) -> Path | None:
        return self.source.graph_directory / "words.txt" if self.source.graph_directory else None

    def list_dependencies(self, shell: ShellContext) -> Iterator[Dependency]:
        """Yield every file that stage 4 reads or looks for."""
        source = self.source
        for name in (source.reference, source.hypothesis, source.reference_phones, source.hypothesis_phones):
            yield from list_source_dependencies(name, shell)
        yield from (self.data_directory / name for name in _DATA_FILES)
        yield from (*self.alignment_files, *self.best_path_word_files, *self.best_path_phone_files)
        for directory in self._list_symbol_directories():
            yield directory / SILENCE_IDS_FILE
        if source.lang_directory is not None:
            yield source.lang_directory / OOV_FILE

        paths = [self.corpus_alignment, self.word_symbols, source.phone_table, source.lexicon, source.training_text]
        recipe_scoring = self._find_recipe_scoring(shell)
        if recipe_scoring is not None:
            best = recipe_scoring.best
            paths += [*list_score_files(recipe_scoring.decode_directory), recipe_scoring.timit_phone_map]
            paths.append(find_reference_file(recipe_scoring.decode_directory, best.token_type))
            paths.append(find_hypothesis_file(recipe_scoring.decode_directory, best))
        yield from filter(None, paths)

    def read_words(self, shell: ShellContext) -> TranscriptPair:
        """Read the transcripts in the set's scoring unit, without the ignored words."""
        recipe_scoring = self._find_recipe_scoring(shell)
        if recipe_scoring is None:
            words = self._read_unscored_words(shell)
        else:
            words = reproduce_scoring(recipe_scoring, self._read_best_path_words())
        ignored_words = set(self.source.ignored_words)
        if not ignored_words:
            return words
        return TranscriptPair(  # without the recipe's counts, which no longer apply
            references=remove_tokens(words.references, ignored_words),
            hypotheses=remove_tokens(words.hypotheses, ignored_words),
            missing_hypothesis_ids=words.missing_hypothesis_ids,
        )

    def read_alignments(self, words: TranscriptPair, shell: ShellContext) -> dict[str, Alignment]:
        """Read the references' phone alignments: from --ref-phones, otherwise the model's, otherwise the corpus's."""
        original_ids = read_optional_map(self.data_directory / "utt2uniq")
        if self.source.reference_phones is not None:
            path = shell.resolve_path(self.source.reference_phones)
            provided = read_ctm(path)
            require_overlap(provided, path, [*words.references, *original_ids.values()], self.data_directory)
            available = _get_original_alignments(provided, original_ids) | provided
            return {key: alignment for key, alignment in available.items() if key in words.references}

        alignments = self._read_model_alignments()
        if self.aligns_originals:
            alignments = _get_original_alignments(alignments, original_ids)
        # Forced alignment is unreliable in heavy noise, so a copy uses the alignment of an original in the same set.
        alignments |= _get_original_alignments(alignments, find_copies(self.data_directory))
        if not alignments and self.corpus_alignment is not None:
            return read_ctm(self.corpus_alignment)
        return alignments

    def read_phones(
        self, words: TranscriptPair, alignments: dict[str, Alignment], shell: ShellContext
    ) -> PhoneTranscripts:
        text_path = self.data_directory / "text"
        return build_phone_transcripts(
            words,
            token_type=self.source.token_type,
            lexicon=self._read_lexicon(),
            alignments=alignments,
            aligned_words=read_tokens(text_path) if alignments and text_path.is_file() else {},
            recognized_phones=self._read_recognized_phones(shell, has_alignments=bool(alignments)),
        )

    def _find_recipe_scoring(self, shell: ShellContext) -> RecipeScoring | None:
        """Return the decode's own scoring, unless it has none or --ref or --hyp replaces it."""
        source = self.source
        if source.decode_directory is None or source.reference is not None or source.hypothesis is not None:
            return None
        token_type = TokenType.CHARACTER if source.token_type == TokenType.CHARACTER else TokenType.WORD
        best = find_best_score(source.decode_directory, token_type)
        if best is None:
            return None
        return RecipeScoring(
            decode_directory=source.decode_directory,
            best=best,
            data_directory=self.data_directory,
            word_symbols=self.word_symbols,
            timit_phone_map=shell.resolve_path(TIMIT_PHONE_MAP),
        )

    def _read_unscored_words(self, shell: ShellContext) -> TranscriptPair:
        source = self.source
        if source.hypothesis is not None:
            hypotheses = read_transcripts(source.hypothesis, context=shell)
        else:
            oov_word = read_oov_word(source.lang_directory)
            hypotheses = remove_tokens(self._read_best_path_words(), {oov_word} if oov_word else set())

        reference_source: str | Path = self.data_directory / "text"
        if source.reference is not None:
            reference_source = source.reference
        elif source.hypothesis is not None and contains_references(source.hypothesis, context=shell):
            reference_source = source.hypothesis
        references = read_transcripts(reference_source, Side.REFERENCE, context=shell)

        references = key_by_utterance(references, reference_source, self.data_directory)
        hypotheses = key_by_utterance(hypotheses, source.hypothesis or self._lattice_name, self.data_directory)
        if source.token_type == TokenType.CHARACTER:
            return TranscriptPair(split_characters(references), split_characters(hypotheses))
        return TranscriptPair(references, hypotheses)

    @property
    def _lattice_name(self) -> str:
        return f"{self.source.decode_directory}/lat.*.gz"

    def _read_best_path_words(self) -> Transcripts:
        word_ids = _read_shard_tokens(self.best_path_word_files)
        if not word_ids or self.word_symbols is None:
            return {}
        return map_ids_to_symbols(word_ids, self.word_symbols, self._lattice_name)

    def _read_recognized_phones(self, shell: ShellContext, *, has_alignments: bool) -> Transcripts:
        source = self.source
        if source.hypothesis_phones is not None:
            phones = read_transcripts(source.hypothesis_phones, context=shell)
            return key_by_utterance(phones, source.hypothesis_phones, self.data_directory)
        if not has_alignments and source.token_type != TokenType.PHONE:
            return {}  # against a reference from the lexicon, a pronunciation variant would count as an error
        symbols = self._read_phone_symbols()
        return {
            utterance_id: self._map_phone_ids(phone_ids, symbols)
            for utterance_id, phone_ids in _read_shard_tokens(self.best_path_phone_files).items()
        }

    def _read_model_alignments(self) -> dict[str, Alignment]:
        symbols = self._read_phone_symbols()
        alignments = {}
        for path in self.alignment_files:
            for utterance_id, alignment in read_ctm(path).items():
                phones = self._map_phone_ids(alignment.symbols, symbols)
                alignments[utterance_id] = Alignment(phones, alignment.starts, alignment.durations)
        return alignments

    def _read_phone_symbols(self) -> dict[str, str]:
        if self.source.phone_table is None:
            return {}
        return {str(phone_id): symbol for phone_id, symbol in read_symbols(self.source.phone_table).items()}

    def _map_phone_ids(self, phone_ids: list[str], symbols: dict[str, str]) -> list[str]:
        try:
            return [symbols[phone_id] for phone_id in phone_ids]
        except KeyError as error:
            raise InputError(
                f"{self.source.phone_table}: the model's phone id {error.args[0]} is missing; "
                "specify the model's own lang directory with --lang"
            ) from None

    def _read_lexicon(self) -> PhoneLexicon:
        source = self.source
        silence_phones: set[str] = set()
        if source.phone_table is not None:
            silence_phones = read_silence_phones(source.phone_table, self._list_symbol_directories())
        return PhoneLexicon(
            read_lexicon(source.lexicon) if source.lexicon else {},
            oov_word=read_oov_word(source.lang_directory),
            silence_phones=silence_phones,
        )

    def _list_symbol_directories(self) -> list[Path]:
        return list(filter(None, (self.source.lang_directory, self.source.graph_directory)))


def _read_shard_tokens(paths: tuple[Path, ...]) -> Transcripts:
    transcripts: Transcripts = {}
    for path in paths:
        transcripts |= read_tokens(path)
    return transcripts


def _get_original_alignments(alignments: dict[str, Alignment], original_ids: dict[str, str]) -> dict[str, Alignment]:
    """Give each copy in `original_ids` the alignment of its original, if that has one."""
    return {
        copy_id: alignments[original_id] for copy_id, original_id in original_ids.items() if original_id in alignments
    }
