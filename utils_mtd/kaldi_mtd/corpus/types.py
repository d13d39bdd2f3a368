"""Every implementation of Corpus, as the tagged union that task files store."""

from kaldi_mtd.corpus.kaldi import KaldiCorpus, TableCorpus
from kaldi_mtd.corpus.lhotse import LhotseCorpus

type AnyCorpus = KaldiCorpus | LhotseCorpus | TableCorpus
