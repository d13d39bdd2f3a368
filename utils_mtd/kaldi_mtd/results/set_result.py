"""One set's results, read from its scoring_mtd directory."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kaldi_mtd.discovery.targets import RESULTS_DIRECTORY_NAME
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import read_record
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.prediction.records import PooledPrediction, PredictionReport, read_prediction_report
from kaldi_mtd.results.stages import Stage
from kaldi_mtd.results.summaries import (
    DESCRIPTION_NAME,
    CorrelationSummary,
    DiagnosisSummary,
    ErrorSummary,
    MeasureSummary,
    PredictionSummary,
    SetDescription,
    SourceMetrics,
    StageSummary,
)
from kaldi_mtd.trees.records import Diagnosis, Finding, read_diagnosis

if TYPE_CHECKING:
    import pandas as pd

_CAUSE_VIEWS = ("without_mu", "words", "phones")  # the first has causes that a user can act on
_TEXT_COLUMNS = ("utt", "speaker", "condition", "uniq")


def find_results_directory(path: Path) -> Path:
    """Return the scoring_mtd directory of a decode directory; any other path is returned as it is."""
    candidate = path / RESULTS_DIRECTORY_NAME
    return candidate if candidate.is_dir() else path


class SetResult:
    """The results of one evaluation set. A stage that has not run gives None. Tables are read on first use."""

    def __init__(self, directory: Path) -> None:
        self.directory = Path(os.path.abspath(directory))
        self.description = read_record(self.directory / DESCRIPTION_NAME, SetDescription)
        self.measure_summary = self._read_summary(MeasureSummary)
        self.error_summary = self._read_summary(ErrorSummary)
        self.correlation_summary = self._read_summary(CorrelationSummary)
        self.diagnosis_summary = self._read_summary(DiagnosisSummary)
        self.prediction_summary = self._read_summary(PredictionSummary)

    def __repr__(self) -> str:
        pooled = self.pooled_prediction
        predicted = pooled.predicted if pooled and pooled.in_range else None
        values = {"wer": self.wer, "per": self.per, "mu": self.mu, "predicted": predicted}
        fields = [f"{name}={value:.4g}" for name, value in values.items() if value is not None]
        return f"SetResult({', '.join([repr(self.name), *fields])})"

    @property
    def name(self) -> str:
        """The decode directory, such as exp/tdnn/decode_test."""
        return self.description.name

    @property
    def wer(self) -> float | None:
        """The word (or character) error rate as a fraction."""
        totals = self.error_summary.words if self.error_summary else None
        return totals.counts.error_rate if totals else None

    @property
    def per(self) -> float | None:
        """The phone error rate as a fraction."""
        totals = self.error_summary.phones if self.error_summary else None
        return totals.counts.error_rate if totals else None

    @property
    def primary_source(self) -> MeasureSource:
        """Posteriors if they gave a mu, else features."""
        has_posterior_mu = self.get_metrics(MeasureSource.POSTERIORS).mu is not None
        return MeasureSource.POSTERIORS if has_posterior_mu else MeasureSource.FEATURES

    @property
    def mu(self) -> float | None:
        """mu of the pooled curve of the primary source."""
        return self.get_metrics(self.primary_source).mu

    @property
    def degradation(self) -> float | None:
        """(mu_train - mu) / mu_train for the primary source."""
        return self.get_metrics(self.primary_source).degradation

    @property
    def summaries(self) -> list[StageSummary]:
        """The summaries of the stages that have run, in order."""
        summaries = (
            self.measure_summary,
            self.error_summary,
            self.correlation_summary,
            self.diagnosis_summary,
            self.prediction_summary,
        )
        return [summary for summary in summaries if summary is not None]

    @property
    def warnings(self) -> list[str]:
        """What was missing or left out: the "note:" lines of `summary`."""
        return [*self.description.warnings, *(warning for summary in self.summaries for warning in summary.warnings)]

    @cached_property
    def utterances(self) -> pd.DataFrame:
        """per_utt.tsv: a row per utterance, with its measures, errors and metadata."""
        from kaldi_mtd.io.tables import read_result_table

        self.require_stage(Stage.CORRELATE)
        return read_result_table(self.directory / "per_utt.tsv", text_columns=_TEXT_COLUMNS)

    @cached_property
    def cause_diagnoses(self) -> list[Diagnosis]:
        """The trees of what causes errors. The tree without mu comes first, if it has a finding."""
        diagnoses = []
        for view in _CAUSE_VIEWS:
            diagnosis = self.read_diagnosis(view)
            if diagnosis is not None and (view != "without_mu" or diagnosis.findings):
                diagnoses.append(diagnosis)
        return diagnoses

    @property
    def findings(self) -> list[Finding]:
        """The findings of `cause_diagnoses`, each tree's in order of rank."""
        return [finding for diagnosis in self.cause_diagnoses for finding in diagnosis.findings]

    @cached_property
    def prediction(self) -> PredictionReport | None:
        """prediction.json; None if no error rate was predicted."""
        if self.prediction_summary is None:
            return None
        report = read_prediction_report(self.directory / "prediction.json")
        return report if report.targets else None

    @property
    def pooled_prediction(self) -> PooledPrediction | None:
        """The whole set's prediction for the first predicted rate."""
        return next(iter(self.prediction.targets.values())).set if self.prediction else None

    def get_metrics(self, source: MeasureSource) -> SourceMetrics:
        metrics = self.measure_summary.metrics if self.measure_summary else {}
        return metrics.get(source, SourceMetrics(mu=None, mu_train=None, degradation=None))

    def has_stage(self, stage: Stage) -> bool:
        return any(summary.stage == stage for summary in self.summaries)

    def require_stage(self, stage: Stage) -> None:
        if not self.has_stage(stage):
            raise InputError(f"{self.directory}: stage {stage} has not run; run run.sh through stage {stage}")

    def resolve_path(self, path: str) -> Path:
        """Return the location of a path of `description`, or of one that an scp file of the results holds."""
        return (self.directory / self.description.recipe_root).resolve() / path

    def read_diagnosis(self, view: str) -> Diagnosis | None:
        """Return tree_<view>.json, if stage 6 wrote it."""
        path = self.directory / f"tree_{view}.json"
        return read_diagnosis(path) if self.diagnosis_summary is not None and path.is_file() else None

    def _read_summary[T: StageSummary](self, summary_type: type[T]) -> T | None:
        # Summaries of another version count as absent, so that they can be replaced.
        try:
            return read_record(self.directory / summary_type.stage.summary_name, summary_type)
        except InputError:
            return None
