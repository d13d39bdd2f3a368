"""Every implementation of Recognizer, as the tagged union that task files store."""

from kaldi_mtd.recognizers.kaldi.lattices import LatticeRecognizer
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer
from kaldi_mtd.recognizers.precomputed import HookRecognizer, ManifestRecognizer, TableRecognizer

type AnyRecognizer = KaldiRecognizer | LatticeRecognizer | TableRecognizer | ManifestRecognizer | HookRecognizer
