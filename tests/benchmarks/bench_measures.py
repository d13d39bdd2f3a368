"""mtd-measures compared with compute-mtd, and the prediction tools on growing tables."""

import tempfile
from pathlib import Path

import timing  # first: it limits BLAS to one thread

# isort: split
import numpy as np
import pandas as pd

from support import make_posteriors

# Utterances, frames per utterance, classes.
INPUT_SHAPES = [(100, 350, 3000), (400, 350, 700), (40, 30_000, 41), (9000, 90, 41), (4000, 350, 41)]
DISTINCT_UTTERANCE_COUNT = 40
ROW_COUNTS = (2_000, 20_000, 200_000)
UTTERANCES_PER_SPEAKER = 50
REFERENCE_LENGTH = 30
CONDITIONS = ["a5", "b5", "c5", "d5", "e5"]
PREDICTION_COMMANDS = (
    "mtd-calibrate resampled.tsv errors.tsv model.json",
    "mtd-predict model.json resampled.tsv predictions.tsv",
    "mtd-triage --worst=10% predictions.tsv worst.list",
)


def write_posteriors(path, utterance_count, frame_count, class_count):
    matrices = [
        make_posteriors(frame_count, class_count, seed=seed, sharpness=np.log(class_count) + 1 + seed / 10)
        for seed in range(DISTINCT_UTTERANCE_COUNT)
    ]
    utterances = ((f"u{index:05}", matrices[index % len(matrices)]) for index in range(utterance_count))
    timing.write_table(f"ark:{path}", utterances)


def benchmark_measures(directory):
    """Time each of INPUT_SHAPES. The last leaves its rows in measures.tsv."""
    for utterance_count, frame_count, class_count in INPUT_SHAPES:
        write_posteriors(directory / "post.ark", utterance_count, frame_count, class_count)
        baseline = timing.time_process("compute-mtd ark:post.ark ark:curves.ark", cwd=directory)
        cost = timing.time_process("mtd-measures --silence-columns=0:1 ark:post.ark measures.tsv", cwd=directory)
        print(
            f"{utterance_count} x {frame_count} x {class_count}: mtd-measures {cost.seconds:.2f} s, "
            f"{cost.seconds / baseline.seconds:.1f} times compute-mtd's, "
            f"and {cost.cpu / baseline.cpu:.1f} times its CPU time"
        )


def write_prediction_inputs(directory, measures, row_count, generator):
    """Write `row_count` rows drawn from `measures`, and error counts that depend on them."""
    resampled = measures.sample(row_count, replace=True, random_state=0)
    resampled["utt"] = [f"u{index}" for index in range(row_count)]
    resampled.to_csv(directory / "resampled.tsv", sep="\t", index=False)

    conditions = generator.choice(CONDITIONS, row_count)
    error_probabilities = 1 - resampled["top_post"].clip(0, 1)
    errors = resampled[["utt"]].assign(
        errors=generator.binomial(REFERENCE_LENGTH, error_probabilities),
        length=REFERENCE_LENGTH,
        speaker=np.arange(row_count) // UTTERANCES_PER_SPEAKER,
        condition=conditions,
    )
    errors.to_csv(directory / "errors.tsv", sep="\t", index=False)


def benchmark_prediction(directory):
    measures = pd.read_table(directory / "measures.tsv")
    generator = np.random.default_rng(0)
    read_command = "python -c \"import pandas; pandas.read_table('resampled.tsv')\""
    for row_count in ROW_COUNTS:
        write_prediction_inputs(directory, measures, row_count, generator)
        read_seconds = timing.time_process(read_command, repeats=1, cwd=directory).seconds
        print(f"{row_count} rows, which pandas reads in {read_seconds:.2f} s")
        for command in PREDICTION_COMMANDS:
            cost = timing.time_process(command, repeats=1, cwd=directory)
            print(f"  {command.split()[0]:14}{cost.seconds:6.2f} s{cost.megabytes:6.0f} MB")


def main():
    with tempfile.TemporaryDirectory() as directory:
        benchmark_measures(Path(directory))
        benchmark_prediction(Path(directory))


if __name__ == "__main__":
    main()
