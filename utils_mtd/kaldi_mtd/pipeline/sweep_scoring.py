"""Scores a sweep's lattices at its original set's best weights, in Kaldi's scoring_kaldi layout."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.discovery.sweeps import Sweep
from kaldi_mtd.io.files import decode_text, write_text
from kaldi_mtd.io.text import read_map, read_symbols, write_map
from kaldi_mtd.pipeline.task import TaskContext
from kaldi_mtd.recognizers.commands import quote_path, run_command
from kaldi_mtd.recognizers.kaldi.lattices import format_best_path_command, format_lattice_command
from kaldi_mtd.scoring.layouts import find_reference_file
from kaldi_mtd.scoring.token_type import TokenType


class SweepScoring(msgspec.Struct, frozen=True, kw_only=True):
    reference_file: Path  # keyed by the originals
    utt2uniq_file: Path
    word_table: Path
    lm_weight: str
    insertion_penalty: str

    def list_inputs(self) -> list[Path]:
        return [self.reference_file, self.utt2uniq_file, self.word_table]

    def score_lattices(self, lattice_files: Sequence[Path], context: TaskContext) -> None:
        shell = context.shell
        scoring_directory = context.staging_directory / "scoring_kaldi"
        reference_file = scoring_directory / "test_filt.txt"
        original_references = read_map(self.reference_file)
        originals = read_map(self.utt2uniq_file)
        references = {
            key: original_references[originals[key]] for key in originals if originals[key] in original_references
        }
        write_map(reference_file, references)

        hypothesis_file = scoring_directory / f"penalty_{self.insertion_penalty}/{self.lm_weight}.txt"
        best_path = format_best_path_command(self.lm_weight, self.insertion_penalty)
        word_ids = run_command(f"{format_lattice_command(lattice_files, shell)} | {best_path} ark,t:-", shell)
        write_map(hypothesis_file, self._convert_word_ids(decode_text(word_ids)))

        tables = " ".join(quote_path(path, shell, prefix="ark:") for path in (reference_file, hypothesis_file))
        report = decode_text(run_command(f"compute-wer --text --mode=present {tables}", shell))
        report_file = context.staging_directory / f"wer_{self.lm_weight}_{self.insertion_penalty}"
        write_text(report_file, report)
        wer_line = re.findall(r"%WER.*", report)[0]
        write_text(scoring_directory / "best_wer", f"{wer_line} {context.format_final_path(report_file)}\n")

    def _convert_word_ids(self, table_text: str) -> dict[str, list[str]]:
        """Return each utterance's words, without the unknown word."""
        words = read_symbols(self.word_table)
        hypotheses = {}
        for line in table_text.split("\n")[:-1]:
            key, _, word_ids = line.partition(" ")
            symbols = (words[int(word_id)] for word_id in word_ids.split())
            hypotheses[key] = [symbol for symbol in symbols if symbol.lower() != "<unk>"]
        return hypotheses


def plan_sweep_scoring(evaluation_set: EvaluationSet, sweep: Sweep, graph_directory: Path) -> SweepScoring | None:
    """Return None if the set's weights do not apply, as with another graph. Stage 4 then uses the decoder's."""
    decoding = evaluation_set.decoding
    if decoding is None or decoding.lm_weight is None or evaluation_set.token_type != TokenType.WORD:
        return None
    if decoding.graph_directory is None or not graph_directory.samefile(decoding.graph_directory):
        return None
    return SweepScoring(
        reference_file=find_reference_file(decoding.directory) or evaluation_set.data_directory / "text",
        utt2uniq_file=sweep.data_directory / "utt2uniq",
        word_table=graph_directory / "words.txt",
        lm_weight=decoding.lm_weight,
        insertion_penalty=decoding.insertion_penalty,
    )
