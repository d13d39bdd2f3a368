"""The small records of a scoring_mtd directory: a description of the set, and a summary per stage."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import msgspec

from kaldi_mtd.io.records import write_record
from kaldi_mtd.io.text import write_map
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.token_type import TokenType

DESCRIPTION_NAME = "setup.json"


class SetDescription(msgspec.Struct, frozen=True, kw_only=True):
    """What was analysed. The directories are relative to the recipe's root, or absolute."""

    name: str
    recipe_root: str  # relative to the scoring_mtd directory if that is inside the recipe, else absolute
    data_directory: str  # a Kaldi data directory; for a cut manifest, its index
    model_directory: str
    model_output_directory: str
    token_type: TokenType
    is_scored: bool  # whether the set has both transcripts and hypotheses
    has_lattice_posteriors: bool = False
    warnings: tuple[str, ...] = ()


class StageSummary(msgspec.Struct, frozen=True, kw_only=True):
    """`lines` go into the file `summary` as they are, and `warnings` as its "note:" lines."""

    stage: ClassVar[Stage]

    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def write(self, directory: Path) -> None:
        write_record(directory / self.stage.summary_name, self)


class SourceMetrics(msgspec.Struct, frozen=True):
    """mu of a set's pooled curve, for features or for posteriors. None stands for undefined."""

    mu: float | None
    mu_train: float | None
    degradation: float | None


class MeasureSummary(StageSummary, frozen=True, kw_only=True):
    stage = Stage.MEASURE

    utterance_count: int
    metrics: dict[MeasureSource, SourceMetrics]
    settings: dict[MeasureSource, str]  # the value of each settings_<source> column of measures.tsv


class ErrorTotals(msgspec.Struct, frozen=True):
    label: str  # WER, CER or PER
    counts: ErrorCounts


class ErrorSummary(StageSummary, frozen=True, kw_only=True):
    stage = Stage.COUNT_ERRORS

    words: ErrorTotals | None = None
    phones: ErrorTotals | None = None


class CorrelationSummary(StageSummary, frozen=True, kw_only=True):
    stage = Stage.CORRELATE

    measure_columns: tuple[str, ...]  # of per_utt.tsv
    metadata_columns: tuple[str, ...]


class DiagnosisSummary(StageSummary, frozen=True, kw_only=True):
    stage = Stage.DIAGNOSE


class PredictionSummary(StageSummary, frozen=True, kw_only=True):
    stage = Stage.PREDICT


def write_exclusions(directory: Path, quantity: str, reasons: Mapping[str, str]) -> list[str]:
    """List in left_out/ the utterances that have no `quantity`, and return a warning for each distinct reason."""
    write_map(directory / "left_out" / quantity, reasons)
    warnings = []
    for reason, count in sorted(Counter(reasons.values()).items()):
        noun = "utterance" if count == 1 else "utterances"
        warnings.append(f"{quantity}: {count} {noun}: {reason} (see left_out/{quantity})")
    return warnings
