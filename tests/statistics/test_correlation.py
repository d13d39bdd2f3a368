import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kaldi_mtd.report.correlation import format_headline_correlations
from kaldi_mtd.statistics.correlation import compute_correlations
from kaldi_mtd.statistics.records import Coefficient, read_correlations, write_correlations

TRUE_R = 0.5
UTTERANCES_PER_SPEAKER = 12


def make_clustered_table(rng, speaker_count):
    """Return a table in which mu and wer correlate with TRUE_R, and speakers account for most of their variance."""
    covariance = [[1, TRUE_R], [TRUE_R, 1]]
    row_count = speaker_count * UTTERANCES_PER_SPEAKER
    speakers = np.arange(row_count) // UTTERANCES_PER_SPEAKER
    speaker_effects = 2 * rng.multivariate_normal([0, 0], covariance, speaker_count)
    values = speaker_effects[speakers] + rng.multivariate_normal([0, 0], covariance, row_count)
    table = pd.DataFrame(values, columns=["mu", "wer"])
    return table.assign(speaker=speakers, duration=rng.uniform(1, 5, row_count).round())


@pytest.fixture(scope="module")
def table():
    """A table with ties, missing values and three conditions."""
    table = make_clustered_table(np.random.default_rng(0), speaker_count=30).round(1)
    table["condition"] = np.arange(len(table)) % 3
    table.loc[:9, "mu"] = np.nan
    table.loc[20:29, "wer"] = np.nan
    return table


@pytest.fixture(scope="module")
def stored_records(table, run_tool, tmp_path_factory):
    """The entries of the correlation.json that mtd-correlate writes for `table`, by group."""
    directory = tmp_path_factory.mktemp("correlation")
    table.to_csv(directory / "table.csv", index=False)
    run_tool("mtd-correlate", "--measures=mu", "table.csv", "out", cwd=directory)
    document = json.loads((directory / "out/correlation.json").read_text())
    return {record["group"]: record for record in document["correlations"]}


@pytest.mark.parametrize(
    ("group", "query"),
    [("pooled", "duration > 0"), ("1", "condition == 1"), ("2-3 s", "duration == 2"), ("over 4 s", "duration >= 4")],
)
def test_correlations_match_scipy_in_subsets(table, stored_records, group, query):
    rows = table.dropna().query(query)
    record = stored_records[group]
    assert record["pearson"]["r"] == pytest.approx(stats.pearsonr(rows["mu"], rows["wer"]).statistic, abs=1e-5)
    assert record["spearman"]["r"] == pytest.approx(stats.spearmanr(rows["mu"], rows["wer"]).statistic, abs=1e-5)


@pytest.mark.parametrize(
    ("group", "transform"),
    [
        ("per speaker", lambda rows: rows.groupby("speaker").mean()),
        ("within conditions", lambda rows: rows - rows.groupby("condition").transform("mean")),
        ("within speakers", lambda rows: rows - rows.groupby("speaker").transform("mean")),
    ],
)
def test_pearson_matches_scipy_on_aggregated_and_centered_rows(table, stored_records, group, transform):
    rows = transform(table.dropna())
    expected = stats.pearsonr(rows["mu"], rows["wer"]).statistic
    assert stored_records[group]["pearson"]["r"] == pytest.approx(expected, abs=1e-5)


def test_intervals_have_nominal_coverage_with_clustered_speakers():
    rng = np.random.default_rng(1)
    covered_count = 0
    for _ in range(100):
        table = make_clustered_table(rng, speaker_count=40).drop(columns="duration")
        pooled = compute_correlations(table, ["mu"], ["wer"])[0].pearson
        if pooled.low < TRUE_R < pooled.high:
            covered_count += 1
    assert 87 <= covered_count <= 99


def test_compute_correlations_skips_constant_measure(table):
    records = compute_correlations(table.assign(constant=1.0), ["constant", "mu"], ["wer"])
    assert {record.measure for record in records} == {"mu"}


def test_records_without_interval_round_trip(tmp_path):
    table = pd.DataFrame({"mu": range(6), "wer": range(6), "speaker": list("aaabbb")})
    records = compute_correlations(table, ["mu"], ["wer"])
    write_correlations(records, tmp_path / "correlation.json")
    assert records[0].pearson == Coefficient(r=1.0, low=None, high=None)
    assert read_correlations(tmp_path / "correlation.json") == records


@pytest.mark.parametrize(
    ("has_conditions", "expected"),
    [(False, "%R mu_post wer -1.000"), (True, "%R mu_post wer -1.000 within conditions -1.000")],
)
def test_format_headline_correlations_lists_only_mu(has_conditions, expected):
    rates = np.arange(6) / 10
    table = pd.DataFrame({"mu_post": -rates, "other": rates, "wer": rates, "speaker": "a", "condition": list("xxxyyy")})
    records = compute_correlations(table, ["other", "mu_post"], ["wer"])
    assert format_headline_correlations(records, has_conditions=has_conditions) == [expected]
