"""The error rates that stage 7 calibrates and predicts."""

from typing import NamedTuple

from kaldi_mtd.scoring.token_type import TokenType


class Target(NamedTuple):
    """An error rate, with the columns of per_utt.tsv that hold its counts."""

    name: str
    title: str
    errors_column: str
    length_column: str


_WER = Target("wer", "WER", "word_errors", "words")
_CER = Target("cer", "CER", "word_errors", "words")
_PER = Target("per", "PER", "phone_errors", "phones")
# A phone loop makes other phone errors than a word decode does, so its PER is a separate target.
_LOOP_PER = Target("loop_per", "phone-loop PER", "phone_errors", "phones")

TARGETS = (_WER, _CER, _PER, _LOOP_PER)  # in the order of a calibration's predictors
TARGETS_BY_TOKEN_TYPE = {
    TokenType.WORD: (_WER, _PER),
    TokenType.CHARACTER: (_CER, _PER),
    TokenType.PHONE: (_LOOP_PER,),
}


def get_target_title(name: str) -> str:
    """Return the display name of a target. A name from `mtd-calibrate --target` may be its own."""
    return next((target.title for target in TARGETS if target.name == name), name)
