"""Measures the accuracy of selection, fusion and the monitor on the real recipe. Requires Kaldi and ../shared.

    python tests/benchmarks/judge_streams.py WORK_DIR [--model tdnn|gmm|chain] [--half test|dev] [select] [fuse] [monitor]

The tools' defaults were tuned on the `dev` half: every other speaker, under babble, rain and synthetic noises.
The `test` half is the other speakers, under the other three noises.
"""

import argparse
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from streams_experiment import FUSION_SNR, MODELS, NOISES, SHARED, SIMILAR_PER_CONDITIONS, Experiment, run_shell

from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.text import read_tokens

EVALUATIONS = ("select", "fuse", "monitor")
STREAMS_PER_COMBINATION = 4
BOOTSTRAP_SAMPLE_COUNT = 1000
INTERVAL_PERCENTILES = (5, 95)
TIME_STEP_SECONDS = 0.01
MIN_BURST_COVERAGE = 0.5
SCORE_OPTIONS = {"swing (default)": "", "mu": "--score=mu", "inverse entropy": "--score=inverse-entropy"}
FUSION_OPTIONS = ("--fuse=1", "--window=1", "--fuse=3", "--fuse=3 --power=0")


def compute_per(errors):
    return 100 * errors.errors.sum() / errors.length.sum()


def compute_stream_scores(experiment, options, keys):
    """Return mtd-select's scores, with a row per key and a column per condition."""
    rspecifiers = " ".join(f"ark:{experiment.directory}/{condition}.post" for condition in experiment.conditions)
    run_shell(
        f"mtd-select {experiment.frame_shift_option} {options} --write-scores=ark:scores {rspecifiers} ark:/dev/null"
    )
    scores = dict(read_matrices("ark:scores"))
    return np.array([scores[key][0] for key in keys])


def bootstrap_gap_closure(speaker_gains, speaker_gaps):
    """Return the interval, over resampled speakers, of the percentage of the gap that the gains close."""
    speaker_count = len(speaker_gains)
    probabilities = np.full(speaker_count, 1 / speaker_count)
    weights = np.random.default_rng(0).multinomial(speaker_count, probabilities, BOOTSTRAP_SAMPLE_COUNT)
    return np.percentile(100 * (weights @ speaker_gains) / (weights @ speaker_gaps), INTERVAL_PERCENTILES)


def print_selection_results(title, candidate_errors, scores_by_method, *, speaker_indices, reference_length):
    """Print how much of the gap between a random choice and the oracle each method closes.

    `candidate_errors` and the scores are indexed by utterance, combination of streams, and stream.
    """
    random_errors = candidate_errors.mean(axis=(1, 2))
    oracle_errors = candidate_errors.min(axis=2).mean(axis=1)
    errors_by_method = {}
    for method, scores in scores_by_method.items():
        best_streams = scores.argmax(axis=2, keepdims=True)
        errors_by_method[method] = np.take_along_axis(candidate_errors, best_streams, axis=2).mean(axis=(1, 2))
    if candidate_errors.shape[1] == 1:
        best_stream = candidate_errors.sum(axis=(0, 1)).argmin()
        errors_by_method["best fixed stream"] = candidate_errors[:, 0, best_stream]

    random_per = 100 * random_errors.sum() / reference_length
    oracle_per = 100 * oracle_errors.sum() / reference_length
    print(f"{title}: random {random_per:.1f}, oracle {oracle_per:.1f}")
    speaker_gaps = np.bincount(speaker_indices, random_errors - oracle_errors)
    for method, errors in errors_by_method.items():
        speaker_gains = np.bincount(speaker_indices, random_errors - errors)
        closure = 100 * speaker_gains.sum() / speaker_gaps.sum()
        low, high = bootstrap_gap_closure(speaker_gains, speaker_gaps)
        per = 100 * errors.sum() / reference_length
        print(f"  {method:18} PER {per:.1f}, closes {closure:.1f}% ({low:.1f} to {high:.1f})")


def evaluate_selection(experiment, calibration_file):
    conditions = experiment.conditions
    tables = {condition: experiment.load_condition_errors(condition) for condition in conditions}
    print(" ".join(f"{condition} {compute_per(table):.1f}" for condition, table in tables.items()))
    errors = pd.DataFrame({condition: table.errors for condition, table in tables.items()})
    options_by_method = dict(SCORE_OPTIONS)
    if calibration_file is not None:
        options_by_method["calibration"] = f"--calibration={calibration_file}"
    scores_by_method = {
        method: compute_stream_scores(experiment, options, errors.index)
        for method, options in options_by_method.items()
    }
    combinations_by_title = {
        "every four of the conditions": list(itertools.combinations(range(len(conditions)), STREAMS_PER_COMBINATION)),
        "similar PER": [[conditions.index(condition) for condition in SIMILAR_PER_CONDITIONS[experiment.half]]],
    }
    for title, combinations in combinations_by_title.items():
        columns = np.array(combinations)
        print_selection_results(
            title,
            errors.to_numpy()[:, columns],
            {method: scores[:, columns] for method, scores in scores_by_method.items()},
            speaker_indices=pd.factorize(errors.index.map(experiment.speakers))[0],
            reference_length=tables[conditions[0]].length.sum(),
        )


def evaluate_fusion(experiment, conditions, option_variants):
    pers = [f"{condition} {compute_per(experiment.load_condition_errors(condition)):.1f}" for condition in conditions]
    print("fusion:", ", ".join(pers))
    rspecifiers = " ".join(f"ark:{experiment.directory}/{condition}.likes" for condition in conditions)
    for options in option_variants:
        errors = experiment.count_phone_errors(
            f"mtd-select {experiment.frame_shift_option} --model={experiment.model_file} {options} "
            f"--write-matrices=ark:- {rspecifiers} ark:/dev/null"
        )
        print(f"  {options:24} PER {compute_per(errors):.1f}", flush=True)


def create_interval_mask(times, intervals):
    """Return whether each of `times` is inside any of the (start, end) `intervals`."""
    starts, ends = np.array(intervals, float).reshape(-1, 2).T
    return ((starts <= times[:, None]) & (times[:, None] < ends)).any(axis=1)


def evaluate_monitor(experiment, options):
    labels_by_key = experiment.load_long_recording_labels()
    rspecifier = f"ark:{experiment.directory}/long.post"
    run_shell(f"mtd-monitor {experiment.frame_shift_option} {options} --segments=segments {rspecifier} series")
    segments = read_tokens("segments").values()
    burst_coverages = []
    clean_flags = []
    pause_flags = []
    for key, labels in labels_by_key.items():
        times = np.arange(0, labels.duration, TIME_STEP_SECONDS)
        is_flagged = create_interval_mask(times, [(start, end) for name, start, end in segments if name == key])
        burst_coverages += [is_flagged[create_interval_mask(times, [burst])].mean() for burst in labels.noise_intervals]
        clean_flags.extend(is_flagged[~create_interval_mask(times, labels.noise_intervals)])
        pause_flags.extend(is_flagged[create_interval_mask(times, labels.pause_intervals)])
    coverages = np.array(burst_coverages)
    print(
        f"monitor {options}: of {len(coverages)} bursts {np.mean(coverages >= MIN_BURST_COVERAGE):.1%} are half covered, "
        f"{np.mean(coverages > 0):.1%} touched; "
        f"flagged {np.mean(clean_flags):.1%} of clean time, {np.mean(pause_flags):.1%} of pauses",
        flush=True,
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("evaluations", nargs="*", choices=EVALUATIONS, help="default: all")
    parser.add_argument("--model", choices=MODELS, default="tdnn")
    parser.add_argument("--half", choices=NOISES, default="test")
    parser.add_argument("--max-utterances", "--most", type=int, default=99, help="per speaker")
    parser.add_argument("--calibrate", action="store_true", help="also with a calibration from the other half")
    parser.add_argument("--options", action="append", help="for the tool that fuses or monitors; may be repeated")
    return parser.parse_intermixed_args()


def main():
    arguments = parse_arguments()
    if not arguments.work_directory.exists():
        shutil.copytree(SHARED / "recipe", arguments.work_directory, copy_function=shutil.copyfile)
        subprocess.run(["chmod", "-R", "u+w", arguments.work_directory], check=True)
    os.chdir(arguments.work_directory)
    experiment = Experiment(arguments.model, arguments.half, arguments.max_utterances)
    calibration_file = None
    if arguments.calibrate:
        other_half = "dev" if arguments.half == "test" else "test"
        calibration_file = Experiment(arguments.model, other_half, arguments.max_utterances).fit_calibration()

    evaluations = arguments.evaluations or EVALUATIONS
    if "select" in evaluations:
        evaluate_selection(experiment, calibration_file)
    if "fuse" in evaluations:
        equal_snr_conditions = [f"{noise}{FUSION_SNR:02}" for noise in experiment.noises]
        for conditions in (SIMILAR_PER_CONDITIONS[arguments.half], equal_snr_conditions):
            evaluate_fusion(experiment, conditions, arguments.options or FUSION_OPTIONS)
    if "monitor" in evaluations:
        option_variants = list(arguments.options or [""])
        if calibration_file is not None:
            option_variants += [
                f"--calibration={calibration_file}",
                f"--calibration={calibration_file} --max-error=0.7",
            ]
        for options in option_variants:
            evaluate_monitor(experiment, options)


if __name__ == "__main__":
    main()
