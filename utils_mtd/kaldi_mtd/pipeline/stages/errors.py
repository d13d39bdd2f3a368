"""Stage 4: word errors as the recipe counted them, and phone errors against the aligned reference."""

from collections.abc import Iterable, Set
from pathlib import Path
from typing import override

import msgspec

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.io.data_directory import read_utterance_ids
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import write_map
from kaldi_mtd.pipeline.inference import run_alignment
from kaldi_mtd.pipeline.lattices import run_best_paths
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.stages.scoring_inputs import ScoringInputs
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import ErrorSummary, ErrorTotals, write_exclusions
from kaldi_mtd.scoring.error_counts import ErrorCounts, count_errors, sum_error_counts
from kaldi_mtd.scoring.error_tables import write_alignments, write_count_table, write_reference_phones, write_vocabulary
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import TranscriptPair

ERROR_DIRECTORY_NAME = "errors"
COUNT_TABLE_NAME = f"{ERROR_DIRECTORY_NAME}/counts.tsv"


class _UnitResult(msgspec.Struct, frozen=True, kw_only=True):
    """The errors in one unit, words or phones. The defaults stand for a unit that is not scored."""

    counts: dict[str, ErrorCounts] = {}
    totals: ErrorTotals | None = None
    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class _UnitScorer(msgspec.Struct, frozen=True, kw_only=True):
    """Counts a set's errors in one unit, and writes the scored transcripts and the excluded utterances."""

    directory: Path
    utterance_ids: Set[str]  # all of the set's utterances
    transcribed_ids: Set[str]
    missing_reference_reason: str  # why a transcribed utterance can have no reference phones

    def score_unit(self, name: str, label: str, transcripts: TranscriptPair) -> _UnitResult | None:
        """Return None if no utterance has both a reference and a hypothesis. `name` is "words" or "phones"."""
        counts = transcripts.counts or count_errors(transcripts.references, transcripts.hypotheses)
        if not counts:
            return None
        for suffix, side in (("ref", transcripts.references), ("hyp", transcripts.hypotheses)):
            scored_side = {utterance_id: side[utterance_id] for utterance_id in counts}
            write_map(self.directory / ERROR_DIRECTORY_NAME / f"{name}.{suffix}", scored_side)
        warnings = write_exclusions(self.directory, name, self._find_exclusion_reasons(transcripts, counts))

        total = sum_error_counts(counts.values())
        line = total.format_line(label)
        if len(counts) < len(self.utterance_ids):
            line += " [PARTIAL]"
        return _UnitResult(counts=counts, totals=ErrorTotals(label, total), lines=(line,), warnings=tuple(warnings))

    def _find_exclusion_reasons(self, transcripts: TranscriptPair, counts: dict[str, ErrorCounts]) -> dict[str, str]:
        reasons = {}
        for utterance_id in self.utterance_ids - counts.keys():
            if utterance_id not in self.transcribed_ids:
                reasons[utterance_id] = "no transcript"
            elif utterance_id in transcripts.references:
                reasons[utterance_id] = "no hypothesis"
            else:
                reasons[utterance_id] = self.missing_reference_reason
        for utterance_id in transcripts.missing_hypothesis_ids:
            reasons[utterance_id] = "no hypothesis; all deleted, as the recipe counts"
        for utterance_id, utterance_counts in counts.items():
            if utterance_counts.reference_length == 0:
                reasons[utterance_id] = "empty reference, so no rate of its own"
        return reasons


class ErrorTask(Task, frozen=True, kw_only=True):
    """Writes errors/, left_out/{words,phones} and an ErrorSummary."""

    inputs: ScoringInputs

    @property
    @override
    def name(self) -> str:
        return Stage.COUNT_ERRORS.task_name

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return self.inputs.list_dependencies(shell)

    @override
    def run(self, context: TaskContext) -> None:
        source = self.inputs.source
        error_directory = context.staging_directory / ERROR_DIRECTORY_NAME
        words = self.inputs.read_words(context.shell)
        alignments = self.inputs.read_alignments(words, context.shell)
        write_alignments(error_directory / "alignment.ctm", alignments)
        self._write_vocabulary(error_directory / "vocabulary.tsv", words)

        warnings = []
        if source.ignored_words:
            warnings.append(f"these words were ignored in scoring: {' '.join(source.ignored_words)}")
        if source.token_type == TokenType.PHONE and words.counts:
            # As in TIMIT: the recipe's tokens are phones already, mapped to its own scoring set.
            phone_pair = TranscriptPair(words.references, words.hypotheses, words.counts)
        else:
            phones = self.inputs.read_phones(words, alignments, context.shell)
            phone_pair = phones.to_pair()
            write_reference_phones(error_directory / "ref_phones.tsv", phones)
            if phones.hypotheses_from_lexicon:
                side = "recognised" if alignments else "all"
                warnings.append(context.shorten_paths(f"{side} phones are looked up in {source.lexicon}"))

        scorer = self._create_scorer(context.staging_directory, words, has_alignments=bool(alignments))
        word_result = self._score_words(scorer, words)
        phone_result = _score_phones(scorer, phone_pair)
        write_count_table(context.staging_directory / COUNT_TABLE_NAME, word_result.counts, phone_result.counts)
        summary = ErrorSummary(
            lines=word_result.lines + phone_result.lines,
            warnings=(*word_result.warnings, *phone_result.warnings, *warnings),
            words=word_result.totals,
            phones=phone_result.totals,
        )
        summary.write(context.staging_directory)

    def _create_scorer(self, directory: Path, words: TranscriptPair, *, has_alignments: bool) -> _UnitScorer:
        reason = "the reference could not be aligned" if has_alignments else "a word is not in the lexicon"
        return _UnitScorer(
            directory=directory,
            utterance_ids=read_utterance_ids(self.inputs.data_directory) | words.references.keys(),
            transcribed_ids=words.references.keys(),
            missing_reference_reason=reason,
        )

    def _score_words(self, scorer: _UnitScorer, words: TranscriptPair) -> _UnitResult:
        token_type = self.inputs.source.token_type
        if token_type == TokenType.PHONE and not words.counts:
            return _UnitResult()  # an unscored phone loop outputs phones, but its references are words
        label = "CER" if token_type == TokenType.CHARACTER else "WER"
        result = scorer.score_unit("words", label, words)
        return result or _UnitResult(warnings=("no word errors: no utterance has both a transcript and a hypothesis",))

    def _write_vocabulary(self, path: Path, words: TranscriptPair) -> None:
        has_words = self.inputs.source.token_type == TokenType.WORD
        write_vocabulary(
            path,
            words.references,
            training_text=self.inputs.source.training_text if has_words else None,
            word_symbols=self.inputs.word_symbols if has_words else None,
        )


def _score_phones(scorer: _UnitScorer, phones: TranscriptPair) -> _UnitResult:
    warning = "no phone errors: that takes lattices and a model that can align, or a lexicon (--lexicon)"
    return scorer.score_unit("phones", TokenType.PHONE.rate_label, phones) or _UnitResult(warnings=(warning,))


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
    if evaluation_set.scoring is None:
        runner.discard_task(evaluation_set.output_directory, Stage.COUNT_ERRORS.task_name)
        return
    best_paths = run_best_paths(evaluation_set, runner)
    aligned_inference = evaluation_set.original_inference or evaluation_set.inference
    inputs = ScoringInputs(
        source=evaluation_set.scoring,
        data_directory=evaluation_set.data_directory,
        alignment_files=run_alignment(aligned_inference, evaluation_set.config, runner),
        aligns_originals=evaluation_set.original_inference is not None,
        corpus_alignment=evaluation_set.inference.corpus.alignment_file,
        best_path_word_files=best_paths.word_files,
        best_path_phone_files=best_paths.phone_files,
    )
    runner.run(ErrorTask(output_directory=evaluation_set.output_directory, inputs=inputs))
