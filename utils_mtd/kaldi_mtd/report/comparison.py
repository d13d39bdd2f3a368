"""The comparison of a decode with its baseline, as shown on its page."""

from pathlib import Path

from kaldi_mtd.diagnosis.comparison import compare_scored_sets
from kaldi_mtd.report.baseline import BaselineComparison
from kaldi_mtd.results.scored import read_scored_sets
from kaldi_mtd.results.set_result import SetResult


def compare_with_baseline(result: SetResult, baseline: SetResult, phone_classes: Path | None) -> BaselineComparison:
    scored_set, baseline_set = read_scored_sets([result.directory, baseline.directory], phone_classes)
    diagnoses = compare_scored_sets(scored_set, baseline_set, ("this decode", baseline.name))
    return BaselineComparison(baseline, list(reversed(diagnoses)))
