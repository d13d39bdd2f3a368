"""Locating a decode directory's best score, references and hypotheses in the scoring layouts of Kaldi's recipes."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from kaldi_mtd.io.files import read_text
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.token_type import TokenType

# compute-wer's summary line. In best_wer, it ends with the path of the file that it was copied from.
_SUMMARY_LINE = re.compile(
    r"%WER \S+ \[ \d+ / (?P<reference_length>\d+), "
    r"(?P<insertions>\d+) ins, (?P<deletions>\d+) del, (?P<substitutions>\d+) sub \](?P<path>.*)"
)
_RESULT_NAME = re.compile(r"(?:wer|cer|score)_(?P<lm_weight>\d+(?:\.\d+)?)(?:_(?P<insertion_penalty>-?[\d.]+))?")
# The total row of a .sys file: sentences, words | correct, substitutions, deletions, insertions, errors (in percent).
_SCLITE_TOTAL_ROW = re.compile(
    r"Sum/Avg *\| *\d+ +(?P<word_count>\d+) *\|(?: *[\d.]+){4} +(?P<error_percentage>[\d.]+)"
)
_SCLITE_SUMMARY_PATTERN = "score_*/*.sys"
_SCORE_FILE_PATTERNS = ("scoring_kaldi/best_[wc]er", "[wc]er_*", _SCLITE_SUMMARY_PATTERN)
_WORD_REFERENCE_FILES = ("scoring_kaldi/test_filt.txt", "scoring/test_filt.txt", "scoring/text.filt")
_CHARACTER_REFERENCE_FILE = "scoring_kaldi/test_filt.chars.txt"


class BestScore(msgspec.Struct, frozen=True, kw_only=True):
    """The LM weight and insertion penalty with the lowest error rate, spelled as in the recipe's file names."""

    path: Path  # best_wer, wer_N_P, their cer equivalents, or sclite's .sys file
    lm_weight: str
    insertion_penalty: str | None  # None if the recipe does not vary it
    token_type: TokenType  # WORD or CHARACTER: a phone recogniser's phones are scored as words
    counts: ErrorCounts | None  # None for sclite, whose summary has only percentages


def find_best_score(decode_directory: Path, token_type: TokenType | None = None) -> BestScore | None:
    """Return the decode's best score, or None if it has none for `token_type`.

    Unless `token_type` is WORD or CHARACTER, both are accepted and word scores take precedence.
    """
    best = None
    if token_type != TokenType.CHARACTER:
        best = _find_best_kaldi_score(decode_directory, TokenType.WORD)
    if best is None and token_type != TokenType.WORD:
        best = _find_best_kaldi_score(decode_directory, TokenType.CHARACTER)
    if best is None and token_type != TokenType.CHARACTER:
        best = _find_best_sclite_score(decode_directory)
    return best


def list_score_files(decode_directory: Path) -> list[Path]:
    """List the files that find_best_score may read."""
    return [path for pattern in _SCORE_FILE_PATTERNS for path in decode_directory.glob(pattern)]


def find_reference_file(decode_directory: Path, token_type: TokenType = TokenType.WORD) -> Path | None:
    """Return the file with the references as the recipe filtered them, if it exists."""
    names = [_CHARACTER_REFERENCE_FILE] if token_type == TokenType.CHARACTER else _WORD_REFERENCE_FILES
    return _find_first_file(decode_directory / name for name in names)


def find_hypothesis_file(decode_directory: Path, best: BestScore) -> Path | None:
    """Return the file with the hypotheses that gave `best`, if it exists."""
    if best.counts is None:
        return _find_first_file([best.path.with_suffix(".sgml"), best.path.with_suffix(".pra")])
    penalty_directory = f"scoring_kaldi/penalty_{best.insertion_penalty or ''}"
    if best.token_type == TokenType.CHARACTER:
        names = [f"{penalty_directory}/{best.lm_weight}.chars.txt", "scoring_kaldi/cer_details/per_utt"]
    else:
        stem = best.lm_weight if best.insertion_penalty is None else f"{best.lm_weight}.{best.insertion_penalty}"
        names = [
            f"{penalty_directory}/{best.lm_weight}.txt",
            f"scoring/{stem}.txt",
            f"scoring/{stem}.tra",
            "scoring_kaldi/wer_details/per_utt",
        ]
    return _find_first_file(decode_directory / name for name in names)


def _find_first_file(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def _find_best_kaldi_score(decode_directory: Path, token_type: TokenType) -> BestScore | None:
    """Use the recipe's own choice in best_wer or best_cer, otherwise compare the wer_* or cer_* files."""
    prefix = token_type.rate_label.lower()
    best_path = decode_directory / "scoring_kaldi" / f"best_{prefix}"
    summary = _read_summary_line(best_path)
    if summary is not None:
        result_name = summary["path"].strip().rpartition("/")[2]  # the directory may have been moved since
        return _parse_kaldi_score(summary, path=best_path, result_name=result_name, token_type=token_type)

    scores = []
    for path in sorted(decode_directory.glob(f"{prefix}_*")):
        summary = _read_summary_line(path)
        if summary is not None:
            scores.append(_parse_kaldi_score(summary, path=path, result_name=path.name, token_type=token_type))
    return min(filter(None, scores), key=_get_error_rate, default=None)


def _read_summary_line(path: Path) -> re.Match[str] | None:
    return _SUMMARY_LINE.search(read_text(path)) if path.is_file() else None


def _parse_kaldi_score(
    summary: re.Match[str], *, path: Path, result_name: str, token_type: TokenType
) -> BestScore | None:
    weights = _RESULT_NAME.fullmatch(result_name)
    if weights is None:
        return None
    return BestScore(
        path=path,
        lm_weight=weights["lm_weight"],
        insertion_penalty=weights["insertion_penalty"],
        token_type=token_type,
        counts=ErrorCounts(
            reference_length=int(summary["reference_length"]),
            insertions=int(summary["insertions"]),
            deletions=int(summary["deletions"]),
            substitutions=int(summary["substitutions"]),
        ),
    )


def _get_error_rate(score: BestScore) -> float:
    assert score.counts is not None
    return score.counts.errors / max(score.counts.reference_length, 1)


def _find_best_sclite_score(decode_directory: Path) -> BestScore | None:
    scores = {}
    sort_keys = {}
    for path in sorted(decode_directory.glob(_SCLITE_SUMMARY_PATTERN)):
        weights = _RESULT_NAME.fullmatch(path.parent.name)
        total_row = _SCLITE_TOTAL_ROW.search(read_text(path)) if weights else None
        if weights is None or total_row is None:
            continue
        scores[path] = BestScore(
            path=path,
            lm_weight=weights["lm_weight"],
            insertion_penalty=weights["insertion_penalty"],
            token_type=TokenType.WORD,
            counts=None,
        )
        # The full set has the shortest file name; subsets such as swbd and callhm add a suffix.
        sort_keys[path] = (len(path.name), float(total_row["error_percentage"]), -int(total_row["word_count"]))
    return min(scores.values(), key=lambda score: sort_keys[score.path], default=None)
