"""Evaluate the predictor on held-out speakers and noises, against mu and Kaldi's word confidence as baselines.

usage: judge_prediction.py per <scoring_mtd of an augmented set>
       judge_prediction.py wer <scoring_mtd of a word decode>...

Speakers are split into five folds. For each fold and each choice of held-out noises, a calibration is fitted on the
other speakers, clean and with the other noises, and evaluated on this fold, clean and with the held-out noises.
"""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from kaldi_mtd import calibrate
from kaldi_mtd.io.tables import read_result_table
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.prediction.columns import select_source_columns
from kaldi_mtd.prediction.evaluation import evaluate_predictions
from kaldi_mtd.prediction.labels import CLEAN_NOISE_NAMES, derive_noise_names
from kaldi_mtd.prediction.training_data import LABEL_COLUMNS

FOLD_COUNT = 5
MAX_HELD_OUT_NOISES = 2
COUNT_COLUMNS_BY_TARGET = {
    "per": {"phone_errors": "errors", "phones": "length"},
    "wer": {"word_errors": "errors", "words": "length"},
}


@dataclass(frozen=True)
class IsotonicBaseline:
    """The paper's method. It pools with the true lengths, which a calibration has to estimate."""

    measure: str

    def predict(self, train, test):
        train = train.sort_values(self.measure)
        curve = isotonic_regression(compute_rates(train), weights=train["length"], increasing=False).x
        rates = np.interp(test[self.measure], train[self.measure], curve)
        return test.assign(predicted=rates, low=np.nan, high=np.nan, expected_length=test["length"])

    def compute_metrics(self, predictions):
        raw_r = abs(predictions[self.measure].corr(compute_rates(predictions)))
        return {"coverage": np.nan, "raw_r": raw_r}


@dataclass(frozen=True)
class CalibrationMethod:
    """A calibration that is fitted on the measures of `sources` only."""

    sources: tuple[MeasureSource, ...]

    def predict(self, train, test):
        measures = train[["utt", "duration", *select_source_columns(train.columns, self.sources)]]
        calibration = calibrate(measures, train)
        predictions = calibration.predict(test)
        pools = calibration.pool(predictions, by=test["condition"], speakers=test["speaker"])
        totals = test.groupby("condition")[["errors", "length"]].sum()
        is_covered = compute_rates(totals).between(pools["low"], pools["high"])
        prediction_columns = predictions.drop(columns="utt").set_axis(test.index)
        return test.assign(**prediction_columns, is_pool_covered=test["condition"].map(is_covered))

    def compute_metrics(self, predictions):
        return {
            "set_coverage": predictions.groupby(["condition", "fold"])["is_pool_covered"].first().mean(),
            "out_of_range": 1 - predictions["in_range"].mean(),
        }


def compute_rates(table):
    return table["errors"] / table["length"]


def load_set(target, directory):
    """Return the labels, counts and measures of the utterances that have a reference and a mu."""
    utterances = read_result_table(directory / "per_utt.tsv", text_columns=LABEL_COLUMNS)
    utterances = utterances.rename(columns=COUNT_COLUMNS_BY_TARGET[target])
    labels = utterances[["utt", "errors", "length", "speaker", "condition"]]
    labels = labels.assign(noise=derive_noise_names(labels))
    table = labels.merge(read_result_table(directory / "measures.tsv", text_columns=["utt"]), on="utt")
    table["utt"] = f"{directory} " + table["utt"]
    return table[table["length"] > 0].dropna(subset="mu_post")


def list_methods(table):
    methods = {
        "mu_post, monotone": IsotonicBaseline("mu_post"),
        "posteriors": CalibrationMethod((MeasureSource.POSTERIORS,)),
        "mu_feats, monotone": IsotonicBaseline("mu_feats"),
        "features": CalibrationMethod((MeasureSource.FEATURES,)),
    }
    if "confidence_lat" in table:
        methods["confidence, monotone"] = IsotonicBaseline("confidence_lat")
        methods["with lattices"] = CalibrationMethod((MeasureSource.POSTERIORS, MeasureSource.LATTICES))
    return methods


def evaluate_method(method, table, held_out_noises):
    """Return the metrics of `method` over all speaker folds, for one choice of `held_out_noises`."""
    has_held_out_noise = table["noise"].isin(held_out_noises)
    is_clean = table["noise"].isin(CLEAN_NOISE_NAMES)
    fold_predictions = []
    for fold in range(FOLD_COUNT):
        in_fold = table["fold"] == fold
        train = table[~in_fold & ~has_held_out_noise]
        test = table[in_fold & (has_held_out_noise | is_clean)]
        fold_predictions.append(method.predict(train, test))
    predictions = pd.concat(fold_predictions)

    counts = {"errors": predictions["errors"], "lengths": predictions["length"]}
    metrics = evaluate_predictions(predictions, **counts, conditions=predictions["condition"])
    fold_conditions = predictions.groupby(["condition", "fold"]).ngroup()
    fold_metrics = evaluate_predictions(predictions, **counts, conditions=fold_conditions)
    return (
        msgspec.structs.asdict(metrics) | {"fifth_error": fold_metrics.set_error} | method.compute_metrics(predictions)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=COUNT_COLUMNS_BY_TARGET)
    parser.add_argument("directories", nargs="+", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore", pd.errors.PerformanceWarning)

    table = pd.concat([load_set(args.target, directory) for directory in args.directories], ignore_index=True)
    table["fold"] = pd.factorize(table["speaker"], sort=True)[0] % FOLD_COUNT
    is_clean = table["noise"].isin(CLEAN_NOISE_NAMES)
    table.loc[is_clean, "condition"] = "clean"
    noises = sorted(set(table["noise"][~is_clean]))
    print(f"{len(table)} utterances, {table['speaker'].nunique()} speakers, noises {', '.join(noises)}")

    held_out_count = min(MAX_HELD_OUT_NOISES, len(noises) // 2)
    noise_choices = [np.roll(noises, -offset)[:held_out_count] for offset in range(len(noises))]
    mean_metrics = {}
    for name, method in list_methods(table).items():
        metrics = [evaluate_method(method, table, held_out_noises) for held_out_noises in noise_choices]
        mean_metrics[name] = pd.DataFrame(metrics).mean()
    print(pd.DataFrame(list(mean_metrics.values()), list(mean_metrics)).to_string(float_format="%.4f", na_rep="-"))
    print("raw_r is |r| of the measure itself")
    print("set_error pools a condition over all speakers; fifth_error and set_coverage, over a fifth of them")


if __name__ == "__main__":
    main()
