"""Forced alignment of a shard's transcripts, from a stream of log-likelihoods."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from kaldi_mtd.arrays import Array
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map, read_tokens, write_map
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.model import ModelType
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer
from kaldi_mtd.scoring.lexicon import read_oov_word

_SEARCH_OPTIONS = "--transition-scale=1.0 --beam=20 --retry-beam=200"


class KaldiAligner(msgspec.Struct, frozen=True):
    recognizer: KaldiRecognizer
    lang_directory: Path

    def list_dependencies(self, shard: Shard) -> Iterable[Dependency]:
        """Return what the aligner reads, apart from what its recogniser does."""
        yield shard.get_path("text")
        yield from (self.lang_directory / name for name in ("L.fst", "words.txt", "oov.txt"))

    @contextmanager
    def open_input(self, shard: Shard, ctm_file: Path, shell: ShellContext) -> Iterator[Callable[[str, Array], None]]:
        """Yield a function that takes an utterance's id and log-likelihoods.

        On exit, `ctm_file` holds the phone ids of each utterance that could be aligned.
        """
        word_ids = self._convert_transcripts(shard)
        word_id_file = ctm_file.with_name("text.int")
        write_map(word_id_file, word_ids)
        with TableWriter(f"ark:| {self._format_command(word_id_file, ctm_file, shell)}", context=shell) as table:

            def align_utterance(key: str, log_likelihoods: Array) -> None:
                if key in word_ids:
                    table.write(key, log_likelihoods)

            yield align_utterance

    def _convert_transcripts(self, shard: Shard) -> dict[str, list[str]]:
        """Return word ids. A transcript with an unknown word is left out if the lang has no word to stand for it."""
        id_by_word = read_map(self.lang_directory / "words.txt")
        oov_id = id_by_word.get(read_oov_word(self.lang_directory) or "")
        return {
            key: [id_by_word.get(word) or str(oov_id) for word in words]
            for key, words in read_tokens(shard.get_path("text")).items()
            if oov_id is not None or all(word in id_by_word for word in words)
        }

    def _format_command(self, word_id_file: Path, ctm_file: Path, shell: ShellContext) -> str:
        model = quote_path(self.recognizer.model_file, shell)
        tree = quote_path(self.recognizer.model_file.with_name("tree"), shell)
        lexicon = quote_path(self.lang_directory / "L.fst", shell)
        scale = "1.0" if self.recognizer.model.type == ModelType.CHAIN else "0.1"
        align = (
            f"align-mapped --acoustic-scale={scale} --self-loop-scale={scale} {_SEARCH_OPTIONS} "
            f"{tree} {model} {lexicon} ark:- {quote_path(word_id_file, shell, prefix='ark:')} ark:-"
        )
        convert = f"ali-to-phones --ctm-output --frame-shift={self.recognizer.frame_shift} {model} ark:- -"
        # Status 1 only says that none of the shard's utterances could be aligned.
        return f"{{ {align} || [ $? -eq 1 ]; }} | {convert} >{quote_path(ctm_file, shell)}"
