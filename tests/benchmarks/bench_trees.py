"""Speed and memory of fit_tree, compared with scikit-learn's CART limited to the same number of leaves.

Calls are timed in process CPU seconds. fit_tree's time includes encoding the table; CART is given a float32 matrix.
"""

import resource
import tempfile
import time
from dataclasses import dataclass
from enum import Enum, auto

import timing  # first: it limits BLAS to one thread

# isort: split
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from kaldi_mtd.trees.search import fit_tree


class ColumnType(Enum):
    CATEGORY = auto()
    TEXT = auto()
    INTEGER = auto()
    FLOAT = auto()


ATTRIBUTE_COUNT = 12
MIXED_TYPES = [ColumnType.CATEGORY] * 4 + [ColumnType.TEXT] * 2 + [ColumnType.INTEGER] * 2 + [ColumnType.FLOAT] * 4
COLUMN_TYPES_BY_TABLE = {
    "mixed": MIXED_TYPES,
    "integers": [ColumnType.INTEGER] * ATTRIBUTE_COUNT,
    "text": [ColumnType.TEXT] * ATTRIBUTE_COUNT,
    "floats": [ColumnType.FLOAT] * ATTRIBUTE_COUNT,
}
VALUE_COUNTS = [40, 8, 11, 2, 5, 20] * 2
MIN_PROBABILITY = 1e-6
CART_SCRIPT = """import pandas, sklearn.tree
table = pandas.read_table('table.tsv')
sklearn.tree.DecisionTreeClassifier(max_leaf_nodes=24).fit(pandas.get_dummies(table.iloc[:, :12]), table['error'])"""


@dataclass(frozen=True)
class SyntheticTable:
    frame: pd.DataFrame
    error_rates: np.ndarray  # the true probability of an error in each row


class CpuTimer:
    """A context manager that measures process CPU time in `seconds`."""

    def __enter__(self):
        self._start = time.process_time()
        return self

    def __exit__(self, *exception_info):
        self.seconds = time.process_time() - self._start


def generate_table(column_types, row_count, *, seed=0, trend=0):
    """Return a table whose error rate follows four rules and a linear trend with slope `trend`."""
    rng = np.random.default_rng(seed)
    columns = {}
    latent = []  # the values of each attribute, scaled to [0, 1)
    for index, (column_type, value_count) in enumerate(zip(column_types, VALUE_COUNTS, strict=True)):
        uniform = rng.random(row_count, np.float32)
        if column_type is ColumnType.FLOAT:
            latent.append(uniform)
            columns[f"a{index}"] = rng.standard_normal(row_count) * 1e-9 + uniform  # float64, with no ties
        else:
            codes = (uniform * value_count).astype(np.int64)
            latent.append((codes / value_count).astype(np.float32))
            columns[f"a{index}"] = build_discrete_column(column_type, codes, value_count)

    logits = np.full(row_count, -2.0)
    logits[latent[0] < 0.2] += 1.2
    logits[(latent[8] < 0.31) & (latent[1] > 0.4)] += 1.5
    logits[latent[6] > 0.7] += 0.8
    logits[latent[9] > 0.55] -= 0.6
    logits += trend * (latent[2] + latent[7] - latent[10])
    error_rates = 1 / (1 + np.exp(-logits))
    frame = pd.DataFrame(columns, copy=False).assign(error=rng.random(row_count) < error_rates)
    return SyntheticTable(frame, error_rates)


def build_discrete_column(column_type, codes, value_count):
    if column_type is ColumnType.INTEGER:
        return codes
    labels = [f"v{code * 7 % value_count:02}" for code in range(value_count)]  # like phones, in no meaningful order
    column = pd.Series(pd.Categorical.from_codes(codes, labels).reorder_categories(sorted(labels)))
    return column if column_type is ColumnType.CATEGORY else column.astype(str)


def convert_to_matrix(frame):
    columns = [
        column if column.dtype.kind in "if" else column.astype("category").cat.codes
        for _, column in frame.drop(columns="error").items()
    ]
    return np.column_stack(columns).astype(np.float32)


def compute_expected_log_loss(error_rates, predicted_probabilities):
    """Return the log loss in expectation over the labels, which has no sampling noise from them."""
    true_probabilities = np.column_stack([1 - error_rates, error_rates])
    log_probabilities = np.log(np.maximum(predicted_probabilities, MIN_PROBABILITY))
    return -(true_probabilities * log_probabilities).sum(axis=1).mean()


def compare_with_cart(table_name, trend):
    train = generate_table(COLUMN_TYPES_BY_TABLE[table_name], 1_000_000, seed=0, trend=trend).frame
    test = generate_table(COLUMN_TYPES_BY_TABLE[table_name], 500_000, seed=1, trend=trend)
    with CpuTimer() as mml_timer:
        tree = fit_tree(train, "error")
    train_matrix = convert_to_matrix(train)
    cart = DecisionTreeClassifier(max_leaf_nodes=tree.n_leaves, random_state=0)
    with CpuTimer() as cart_timer:
        cart.fit(train_matrix, train["error"])
    mml_loss = compute_expected_log_loss(test.error_rates, tree.predict_proba(test.frame))
    cart_loss = compute_expected_log_loss(test.error_rates, cart.predict_proba(convert_to_matrix(test.frame)))
    print(
        f"1M x 12 {table_name}, trend {trend}: {tree.n_leaves} leaves, {mml_timer.seconds:.2f} s, "
        f"CART {cart_timer.seconds:.2f} s, ratio {cart_timer.seconds / mml_timer.seconds:.1f}; "
        f"held-out log loss {mml_loss:.5f}, CART {cart_loss:.5f}"
    )


def time_fit(frame, groups=()):
    with CpuTimer() as timer:
        fit_tree(frame, "error", groups=groups)
    return timer.seconds


def benchmark_cardinality_and_groups():
    rng = np.random.default_rng(2)
    row_count = 1_000_000
    frame = generate_table(MIXED_TYPES, row_count).frame
    baseline_seconds = time_fit(frame)

    high_cardinality = frame.assign(a11=pd.Series(rng.integers(100_000, size=row_count)).astype(str))
    print(f"one attribute with 100,000 values: {time_fit(high_cardinality) / baseline_seconds:.1f} times the time")

    utterances = np.arange(row_count) // 40
    grouped = frame.assign(utt=utterances, speaker=utterances // 25, a11=rng.random(row_count)[utterances])
    grouped["error"] |= rng.random(row_count) < rng.beta(1, 8, row_count)[utterances]
    print(f"with two groups: {time_fit(grouped, groups=['utt', 'speaker']) / baseline_seconds:.1f} times")


def benchmark_command(row_count):
    """Time mtd-tree, which also cross-validates and writes findings with intervals and a report."""
    with tempfile.TemporaryDirectory() as directory:
        generate_table(MIXED_TYPES, row_count).frame.to_csv(f"{directory}/table.tsv", sep="\t", index=False)
        mml_cost = timing.time_process("mtd-tree --target=error table.tsv out", repeats=1, cwd=directory)
        cart_cost = timing.time_process(f'python -c "{CART_SCRIPT}"', repeats=1, cwd=directory)
    print(
        f"mtd-tree, {row_count:,} rows: {mml_cost.seconds:.1f} s, {mml_cost.megabytes:.0f} MB; "
        f"pandas and CART {cart_cost.seconds:.1f} s"
    )


def benchmark_memory():
    frame = generate_table(MIXED_TYPES, 10_000_000).frame
    with CpuTimer() as timer:
        tree = fit_tree(frame, "error")
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"10M x 12 mixed: {tree.n_leaves} leaves, {timer.seconds:.1f} s, "
        f"peak {peak_gigabytes:.2f} GB including the table"
    )


def main():
    for table_name in COLUMN_TYPES_BY_TABLE:
        for trend in (0, 1, 6):
            compare_with_cart(table_name, trend)
    benchmark_cardinality_and_groups()
    benchmark_command(10_000)
    benchmark_command(1_000_000)
    benchmark_memory()


if __name__ == "__main__":
    main()
