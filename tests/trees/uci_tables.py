"""Reading and evaluation of the UCI tables, for tests and benchmarks."""

import io
from dataclasses import dataclass

import pandas as pd

from kaldi_mtd import fit_tree


@dataclass(frozen=True)
class MonksAccuracy:
    """The accuracy on all 432 cases of a MONK problem, by training set."""

    trained_on_sample: float
    trained_on_all_cases: float


def read_arff(path):
    """Read an ARFF file whose attributes are nominal or numeric."""
    dtypes = {}
    data_lines = []
    for raw_line in path.read_text().splitlines():
        line = raw_line.strip()
        if line.lower().startswith("@attribute"):
            name = line.split()[1].strip("'")
            dtypes[name] = str if "{" in line else float
        elif line and not line.startswith(("%", "@")):
            data_lines.append(line)
    data = io.StringIO("\n".join(data_lines))
    return pd.read_csv(data, names=list(dtypes), dtype=dtypes, quotechar="'", na_values="?")


def evaluate_monks(table_directory, problem_number):
    """Fit trees on the standard training sample of a MONK problem and on all its cases."""
    sample = read_arff(table_directory / f"monks-{problem_number}.train")
    all_cases = read_arff(table_directory / f"monks-{problem_number}.test")
    all_cases.columns = sample.columns

    def compute_accuracy(training_frame):
        predictions = fit_tree(training_frame, "class").predict(all_cases)
        return float((predictions == all_cases["class"]).mean())

    return MonksAccuracy(trained_on_sample=compute_accuracy(sample), trained_on_all_cases=compute_accuracy(all_cases))
