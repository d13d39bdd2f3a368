"""Everything that the stages need to know about one set. All paths are absolute."""

from pathlib import Path

import msgspec

from kaldi_mtd.config.analysis import AnalysisConfig
from kaldi_mtd.corpus.types import AnyCorpus
from kaldi_mtd.recognizers.kaldi.alignment import KaldiAligner
from kaldi_mtd.recognizers.kaldi.features import FeatureExtraction
from kaldi_mtd.recognizers.kaldi.ivectors import IvectorExtraction
from kaldi_mtd.recognizers.types import AnyRecognizer
from kaldi_mtd.scoring.token_type import TokenType


class InferencePlan(msgspec.Struct, frozen=True, kw_only=True):
    """One pass of a recogniser over a corpus. All decodes of that corpus by one model share it."""

    directory: Path  # <model-dir>/mtd/passes/<name>-<hash of the other fields>
    corpus: AnyCorpus  # as the user named it
    feature_extraction: FeatureExtraction | None = None  # set if the model's features have to be computed
    ivector_extraction: IvectorExtraction | None = None  # likewise
    cmvn_directory: Path | None = None  # set if CMVN statistics have to be computed
    has_features: bool  # whether there are features to measure
    feature_shift: float | None  # seconds between them; None for a manifest, which stores it
    recognizer: AnyRecognizer | None  # None if there are no posteriors
    aligner: KaldiAligner | None = None
    floor: float
    sample_size: int | None = None  # set for a training reference: at most this many utterances are measured
    training_reference: InferencePlan | None = None

    @property
    def measured_corpus(self) -> AnyCorpus:
        """The corpus whose features the recogniser reads."""
        return self.feature_extraction.output_corpus if self.feature_extraction else self.corpus


class DecodingSetup(msgspec.Struct, frozen=True, kw_only=True):
    """A decode directory, and the graph and weights of its hypotheses."""

    directory: Path
    graph_directory: Path | None  # holds the words.txt of the lattices
    lattice_files: tuple[Path, ...]  # empty if there are none, or Kaldi is not there to read them
    lm_weight: str | None  # as spelled in the scoring's file names; None without lattices
    insertion_penalty: str
    search_options: dict[str, str]  # the logged beams and acoustic scale, such as {"beam": "13"}


class ScoringSource(msgspec.Struct, frozen=True, kw_only=True):
    """Where references and hypotheses come from. A str is a specifier, or a path for ShellContext to resolve."""

    token_type: TokenType  # PHONE for a phone loop
    decode_directory: Path | None
    graph_directory: Path | None
    lang_directory: Path | None
    phone_table: Path | None  # the phones.txt of the model's alignments and lattices
    reference: str | None  # --ref
    hypothesis: str | None  # --hyp, or icefall's recogs file
    reference_phones: str | None  # --ref-phones
    hypothesis_phones: str | None  # --hyp-phones
    lexicon: Path | None
    training_text: Path | None  # for the number of times that training saw each word
    ignored_words: tuple[str, ...]


class EvaluationSet(msgspec.Struct, frozen=True, kw_only=True):
    """A set to report on: usually a decode directory, or else a model with audio that was never decoded."""

    name: str
    output_directory: Path  # its scoring_mtd
    model_directory: Path
    model_output_directory: Path  # <model-dir>/mtd
    config: AnalysisConfig  # with the decode's own mtd.conf applied
    inference: InferencePlan
    original_inference: InferencePlan | None  # for a set of augmented copies: the pass that aligns their originals
    decoding: DecodingSetup | None
    lang_directory: Path | None
    token_type: TokenType
    scoring: ScoringSource | None  # None unless there are both transcripts and hypotheses
    warnings: tuple[str, ...]

    @property
    def data_directory(self) -> Path:
        """The Kaldi tables of speakers, transcripts and metadata; for a cut manifest, its index."""
        return self.inference.corpus.table_directory
