"""The results of the first release, and the comparison of new results with them.

To record them again, name the recipes that `run.sh --stage 3` has analysed:
  python tests/golden.py path/to/{example,if6081,recipe} >tests/stored/golden-results.json
"""

import hashlib
import json
import sys
from pathlib import Path

import kaldiio
import pytest

from support import ROOT, parse_error_totals, read_numbers, read_rows

GOLDEN_FILE = ROOT / "tests/stored/golden-results.json"
MU_TOLERANCE = 1e-4  # relative
PREDICTION_TOLERANCE = 1e-3  # absolute, in a rate that is a fraction
SAMPLE_SIZE = 10
MU_LAG_COUNT = 61
COUNT_COLUMNS = ["word_errors", "words", "phone_errors", "phones"]


def load_golden_results(recipe_name):
    """Return the stored summary of each set of a recipe, by the set's name."""
    return json.loads(GOLDEN_FILE.read_text())[recipe_name]


def summarize_recipe(recipe):
    """Return a summary of each analysed set, by its name. It reads only files whose format is released."""
    directories = sorted(recipe.glob("exp/**/scoring_mtd"))
    return {str(directory.parent.relative_to(recipe)): _summarize_set(directory) for directory in directories}


def assert_golden_results(summaries, recipe_name):
    """Assert that the result of `summarize_recipe` has the stored error counts exactly, and mu within tolerance."""
    expected_summaries = load_golden_results(recipe_name)
    assert summaries.keys() == expected_summaries.keys()
    for name, expected in expected_summaries.items():
        actual = summaries[name]
        # pytest does not rewrite the assertions of this module, so the message shows the values.
        for field in ("error_totals", "error_counts_sha256"):
            assert actual[field] == expected[field], (name, field, actual[field], expected[field])
        for field in ("pooled_mu", "sample_mu_feats", "sample_mu_post"):
            expected_mu = pytest.approx(expected[field], rel=MU_TOLERANCE)
            assert actual[field] == expected_mu, (name, field, actual[field], expected[field])
        expected_rates = pytest.approx(expected["predicted"], abs=PREDICTION_TOLERANCE)
        assert actual["predicted"] == expected_rates, (name, actual["predicted"], expected["predicted"])


def _summarize_set(directory):
    rows = read_rows(directory / "per_utt.tsv").sort_index()
    counts = rows[COUNT_COLUMNS].astype("Int64").to_csv(lineterminator="\n")
    sample_ids = rows.index[:: len(rows) // SAMPLE_SIZE][:SAMPLE_SIZE]
    predictions = json.loads((directory / "prediction.json").read_text())["targets"]
    summary = {
        "error_totals": _read_error_totals(directory),
        "error_counts_sha256": hashlib.sha256(counts.encode()).hexdigest(),
        "pooled_mu": _read_pooled_mu(directory),
        "predicted": {name: target["set"]["predicted"] for name, target in predictions.items()},
    }
    for source in ("feats", "post"):
        utterance_mu = read_numbers(directory / source / "utt2mu")
        summary[f"sample_mu_{source}"] = {key: utterance_mu[key] for key in sample_ids}
    return summary


def _read_error_totals(directory):
    totals = {}
    for line in (directory / "summary").read_text().splitlines():
        label = line.split()[0]
        if label in ("%WER", "%PER"):
            totals[label] = parse_error_totals(line)._asdict()
    return totals


def _read_pooled_mu(directory):
    """Return mu of the set's and the training reference's pooled curves, under keys such as "post/train"."""
    values = {}
    for source in ("feats", "post"):
        for key, curve in kaldiio.load_ark(str(directory / source / "pooled.ark")):
            lags_ms = (1000 * curve[:, 0]).round()
            is_in_window = (lags_ms >= 200) & (lags_ms <= 800)
            values[f"{source}/{key}"] = MU_LAG_COUNT * float(curve[is_in_window, 1].mean())
    return values


if __name__ == "__main__":
    recipes = map(Path, sys.argv[1:])
    print(json.dumps({recipe.name: summarize_recipe(recipe) for recipe in recipes}, indent=1))
