"""The files of a scoring_mtd directory that a diagnosis reads. This module does not import pandas."""

from pathlib import Path

from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import DESCRIPTION_NAME

PHONE_TIMINGS_NAME = "errors/ref_phones.tsv"
VOCABULARY_NAME = "errors/vocabulary.tsv"


def get_transcript_paths(directory: Path, level: TokenLevel) -> tuple[Path, Path]:
    """Return the paths of the references and of the hypotheses."""
    return directory / f"errors/{level}.ref", directory / f"errors/{level}.hyp"


def list_scored_files(directory: Path) -> list[Path]:
    """Return every file in `directory` that affects the result of `read_scored_sets`. Some may not exist."""
    names = [
        DESCRIPTION_NAME,
        Stage.COUNT_ERRORS.summary_name,
        Stage.CORRELATE.summary_name,
        "per_utt.tsv",
        PHONE_TIMINGS_NAME,
        VOCABULARY_NAME,
    ]
    paths = [directory / name for name in names]
    for level in TokenLevel:
        paths += get_transcript_paths(directory, level)
    return paths
