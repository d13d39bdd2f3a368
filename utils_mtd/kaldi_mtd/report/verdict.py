"""The first section of a set's page: its error rates, its best and worst conditions, and its main findings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kaldi_mtd.prediction.records import TargetPrediction
from kaldi_mtd.report.dataset import ReportDataset
from kaldi_mtd.report.gallery import SOURCE_NAMES
from kaldi_mtd.report.headline import find_measured_rate
from kaldi_mtd.report.page_data import get_interval_columns
from kaldi_mtd.report.pooling import SET_POOL_NAME, Grouping, pool_utterances
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.summaries import SourceMetrics
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.trees.records import Diagnosis, Finding

_TOKEN_NOUNS = {"WER": "word", "CER": "character", "PER": "phone"}
_MIN_FINDING_SHARE = 0.05  # of all errors; smaller findings appear only with their trees
_MAX_FINDINGS_OF_ONLY_TREE = 4
_MAX_FINDINGS_PER_TREE = 2


@dataclass(frozen=True, kw_only=True)
class RateCard:
    """A measured rate. `interval` is None if there is one utterance."""

    label: str
    token_noun: str
    counts: ErrorCounts
    rate: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class ScoredName:
    """A condition or a decode, with its score as text, such as "WER 12.5%"."""

    name: str
    score: str


@dataclass(frozen=True, kw_only=True)
class ExtremeConditions:
    best: ScoredName
    worst: ScoredName


@dataclass(frozen=True)
class FindingGroup:
    diagnosis: Diagnosis
    findings: list[Finding]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    rate_cards: list[RateCard]
    predictions: list[TargetPrediction]
    metrics: SourceMetrics
    source_name: str
    extreme_conditions: ExtremeConditions | None
    baseline: ScoredName | None
    finding_groups: list[FindingGroup]

    @property
    def finding_attributes(self) -> list[str]:
        """The attributes that the findings test, for the glossary."""
        attributes = []
        for group in self.finding_groups:
            for finding in group.findings:
                attributes += finding.attributes
        return attributes


def build_verdict(dataset: ReportDataset, condition_pools: pd.DataFrame, baseline: SetResult | None) -> Verdict:
    result = dataset.result
    predictions = [] if result.prediction is None else list(result.prediction.targets.values())
    diagnoses = result.cause_diagnoses
    max_finding_count = _MAX_FINDINGS_OF_ONLY_TREE if len(diagnoses) == 1 else _MAX_FINDINGS_PER_TREE
    return Verdict(
        rate_cards=_build_rate_cards(dataset),
        predictions=predictions[:1] if dataset.rates else predictions,
        metrics=result.get_metrics(result.primary_source),
        source_name=SOURCE_NAMES[result.primary_source],
        extreme_conditions=_find_extreme_conditions(dataset, condition_pools),
        baseline=None if baseline is None else _describe_baseline(dataset, baseline),
        finding_groups=[
            FindingGroup(diagnosis, select_main_findings(diagnosis.findings, max_finding_count))
            for diagnosis in diagnoses
        ],
    )


def select_main_findings(findings: Sequence[Finding], max_count: int) -> list[Finding]:
    """Return the top finding, and further large ones that test other sets of attributes."""
    finding_by_attributes: dict[frozenset[str], Finding] = {}
    for rank, finding in enumerate(findings):
        if rank == 0 or finding.share >= _MIN_FINDING_SHARE:
            finding_by_attributes.setdefault(frozenset(finding.attributes), finding)
    return list(finding_by_attributes.values())[:max_count]


def _build_rate_cards(dataset: ReportDataset) -> list[RateCard]:
    set_pool = pool_utterances(dataset, Grouping.SET).to_dict("index")[SET_POOL_NAME]
    cards = []
    for rate in dataset.rates:
        value, low, high = (set_pool[column] for column in get_interval_columns(rate.columns.rate))
        if math.isnan(value):  # all references are empty
            continue
        interval = None if math.isnan(low) else (low, high)
        noun = _TOKEN_NOUNS[rate.label]
        cards.append(RateCard(label=rate.label, token_noun=noun, counts=rate.counts, rate=value, interval=interval))
    return cards


def _find_extreme_conditions(dataset: ReportDataset, pools: pd.DataFrame) -> ExtremeConditions | None:
    """Return None unless two conditions differ."""
    ranking = dataset.select_ranking(pools, "mu")
    severity = ranking.compute_severity(pools).dropna().sort_values(kind="stable")
    if severity.nunique() < 2:
        return None
    rate_label = dataset.label_by_rate_column.get(ranking.column, "predicted")

    def describe_condition(name: str) -> ScoredName:
        value = pools[ranking.column].loc[name]
        return ScoredName(name, f"μ {value:.1f}" if ranking.is_mu else f"{rate_label} {value:.1%}")

    return ExtremeConditions(best=describe_condition(severity.index[0]), worst=describe_condition(severity.index[-1]))


def _describe_baseline(dataset: ReportDataset, baseline: SetResult) -> ScoredName:
    rate = find_measured_rate(baseline, dataset.rates[0].level)
    assert rate is not None, "select_baseline accepts only decodes that were scored at this level"
    return ScoredName(baseline.name, f"{rate.label} {rate.counts.error_rate:.1%}")
