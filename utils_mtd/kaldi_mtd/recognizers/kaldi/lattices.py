"""What is read from a decode's lattices: phone posteriors and best paths."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import override

from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.exceptions import add_error_context
from kaldi_mtd.io.data_directory import read_utterance_ids
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.posteriors import PhonePosteriorMapper
from kaldi_mtd.recognizers.protocol import Posteriors, Recognition, RecognizerBase


def format_lattice_command(lattice_files: Sequence[Path], shell: ShellContext) -> str:
    """Return the command that prints the lattices as one archive."""
    return " ".join(["gunzip -c", *(quote_path(path, shell) for path in lattice_files)])


def format_best_path_command(lm_weight: str, insertion_penalty: str) -> str:
    """Return the pipeline that reads lattices; the caller appends the wspecifiers of words and alignments."""
    return (
        f"lattice-scale --inv-acoustic-scale={lm_weight} ark:- ark:- | "
        f"lattice-add-penalty --word-ins-penalty={insertion_penalty} ark:- ark:- | lattice-best-path ark:-"
    )


class LatticeRecognizer(RecognizerBase, frozen=True, kw_only=True):
    """Posteriors from lattices, for a model that cannot be run. They are sparse and depend on the language model."""

    posterior_origin = "lattices"

    model_file: Path
    phone_table: Path
    frame_shift: float
    lattice_files: tuple[Path, ...]
    acoustic_scale: float
    data_directory: Path

    description = "lattice"

    @property
    @override
    def max_shard_count(self) -> int:
        return len(self.lattice_files)

    def list_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        return [self.model_file, self.phone_table, self.data_directory / "utt2spk", *self._select_files(shard)]

    def recognize(self, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        mapper = PhonePosteriorMapper.for_phone_ids(self.phone_table)
        corpus_ids = read_utterance_ids(self.data_directory)
        command = (
            f"{format_lattice_command(self._select_files(shard), shell)} | "
            f"lattice-to-post --acoustic-scale={self.acoustic_scale} ark:- ark:- | "
            f"post-to-phone-post {quote_path(self.model_file, shell)} ark:- ark:-"
        )
        for key, phone_weights in read_matrices(f"ark:{command} |", context=shell):
            if key in corpus_ids:
                with add_error_context(self.model_file, key):
                    probabilities = mapper.sum_phone_weights(phone_weights)
                yield Recognition(key, Posteriors(probabilities, self.frame_shift))

    def _select_files(self, shard: Shard) -> tuple[Path, ...]:
        """A shard takes whole lattice files, whatever their utterances, since a file can only be read in order."""
        return self.lattice_files[shard.number - 1 :: shard.count]
