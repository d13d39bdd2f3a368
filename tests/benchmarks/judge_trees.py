"""Evaluate the trees against C4.5, CART and rpart, on random and injected causes, and on the wav2vec2 tables.

Usage: python tests/benchmarks/judge_trees.py [--trials=N] [<decode-dir>/scoring_mtd ...]

With scoring directories, it evaluates trees of their phone errors; without, trees of the tables in ../shared/tables.
It needs scikit-learn, and Debian's weka and r-cran-rpart.
"""

import argparse
import itertools
import re
import subprocess
import tempfile
from pathlib import Path

import timing  # first: it adds the test support modules to sys.path

# isort: split
import msgspec
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from kaldi_mtd import fit_tree, load_tree
from kaldi_mtd.diagnosis.event_tables import RESERVED_COLUMNS, build_event_tables, list_group_columns
from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.results.scored import read_scored_sets
from kaldi_mtd.trees.diagnosis_builder import DiagnosisSpec, build_diagnosis
from trees.uci_tables import evaluate_monks, read_arff

TABLE_DIRECTORY = timing.ROOT.parent / "shared" / "tables"
J48_COMMAND = ["java", "-cp", "/usr/share/java/weka.jar", "weka.classifiers.trees.J48"]
CART_GRID = {"max_leaf_nodes": [4, 8, 12, 16, 24, 32, 48, 64], "min_samples_leaf": [20, 100, 300]}
MIN_PROBABILITY = 1e-3
INJECTED_ERROR_RATE = 0.15

# The attributes, minimum support and worst subgroup of Koudounas and others. Numbers are tertile indices.
PUBLISHED_NUMERIC_ATTRIBUTES = [
    "total_silence",
    "total_duration",
    "trimmed_duration",
    "n_pauses",
    "n_words",
    "speed_rate_word",
    "speed_rate_word_trimmed",
]
PUBLISHED_ATTRIBUTES = [*PUBLISHED_NUMERIC_ATTRIBUTES, "gender"]
PUBLISHED_SUBGROUP = "gender == 'F' and n_pauses == 0 and speed_rate_word_trimmed == 2 and trimmed_duration == 0"
MIN_SUPPORT = 0.03
MAX_SUBGROUP_CONDITIONS = 4

# rpart's built-in cross-validation prunes for accuracy, which would be a weak baseline, so this tunes for log loss.
# Test rows have fold -1.
RPART_SCRIPT = """
library(rpart)
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
train <- rows[rows$fold >= 0, ]
folds <- train$fold
train$fold <- NULL
complexities <- exp(seq(log(2e-4), log(0.03), length = 20))
grow_tree <- function(data, leaf_size) {
  rpart(error ~ ., data, method = "anova", cp = complexities[1], minbucket = leaf_size, xval = 0)
}
compute_fold_losses <- function(fold, leaf_size) {
  tree <- grow_tree(train[folds != fold, ], leaf_size)
  test <- train[folds == fold, ]
  sapply(complexities, function(cp) -sum(log(pmax(1e-3, abs(1 - test$error - predict(prune(tree, cp), test))))))
}
best_loss <- Inf
for (leaf_size in c(20, 100, 300)) {
  losses <- rowSums(sapply(unique(folds), compute_fold_losses, leaf_size))
  if (min(losses) < best_loss) {
    best_loss <- min(losses)
    best_tree <- prune(grow_tree(train, leaf_size), complexities[which.min(losses)])
  }
}
cat(predict(best_tree, rows[rows$fold < 0, ]))
"""


def run_command(command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compare_with_c45(path):
    """Return the ten-fold accuracy and the leaf count of both learners on an ARFF file."""
    frame = read_arff(path)
    labels = frame.iloc[:, -1]
    correct_count = 0
    for train_rows, test_rows in StratifiedKFold(10, shuffle=True, random_state=0).split(frame, labels):
        predictions = fit_tree(frame.iloc[train_rows], labels.name).predict(frame.iloc[test_rows])
        correct_count += (predictions == labels.iloc[test_rows]).sum()
    j48_output = run_command([*J48_COMMAND, "-t", path])
    return {
        "accuracy": 100 * correct_count / len(frame),
        "C4.5": float(re.findall(r"Correctly Classified Instances +\d+ +([\d.]+)", j48_output)[-1]),
        "leaves": fit_tree(frame, labels.name).n_leaves,
        "C4.5 leaves": int(re.findall(r"Number of Leaves\s*:\s*(\d+)", j48_output)[0]),
    }


def evaluate_uci_tables():
    results = pd.DataFrame({path.stem: compare_with_c45(path) for path in sorted(TABLE_DIRECTORY.glob("*.arff"))}).T
    mean_accuracies = results[["accuracy", "C4.5"]].mean()
    total_leaves = results[["leaves", "C4.5 leaves"]].sum()
    results.loc["mean, total"] = pd.concat([mean_accuracies, total_leaves])
    print(results.round(1))
    for problem_number in (1, 3):
        accuracy = evaluate_monks(TABLE_DIRECTORY, problem_number)
        print(
            f"MONK-{problem_number}: {accuracy.trained_on_sample:.1%} from the training sample, "
            f"{accuracy.trained_on_all_cases:.1%} from all cases"
        )


def encode_one_hot(frame):
    return pd.get_dummies(frame.drop(columns="error"), dtype=np.float32)


def predict_with_cart(train, test, inner_folds):
    train_features = encode_one_hot(train)
    test_features = encode_one_hot(test).reindex(columns=train_features.columns, fill_value=0)
    model = DecisionTreeClassifier(criterion="log_loss", random_state=0)
    search = GridSearchCV(model, CART_GRID, scoring="neg_log_loss", cv=PredefinedSplit(inner_folds))
    return search.fit(train_features, train["error"]).predict_proba(test_features)[:, 1]


def predict_with_rpart(train, test, inner_folds):
    with tempfile.NamedTemporaryFile(suffix=".csv") as table_file:
        pd.concat([train.assign(fold=inner_folds), test.assign(fold=-1)]).to_csv(table_file.name, index=False)
        output = run_command(["Rscript", "-e", RPART_SCRIPT, table_file.name])
    return np.array(output.split(), float)


def assign_speaker_folds(frame, fold_count):
    folds = np.empty(len(frame), int)
    for fold, (_, test_rows) in enumerate(GroupKFold(fold_count).split(frame, groups=frame["speaker"])):
        folds[test_rows] = fold
    return folds


def compare_with_baselines(frame, groups):
    """Print the log loss over four folds of speakers. The baselines are tuned on three inner folds of speakers."""
    baselines = {"CART": predict_with_cart, "rpart": predict_with_rpart}
    predictions = {name: np.empty(len(frame)) for name in ("MML", *baselines)}
    for train_rows, test_rows in GroupKFold(4).split(frame, groups=frame["speaker"]):
        train = frame.iloc[train_rows]
        test = frame.iloc[test_rows]
        predictions["MML"][test_rows] = fit_tree(train, "error", groups=groups).predict_proba(test)[:, 1]
        inner_folds = assign_speaker_folds(train, 3)
        for name, predict in baselines.items():
            predictions[name][test_rows] = predict(train.drop(columns=groups), test.drop(columns=groups), inner_folds)
    for name, probabilities in predictions.items():
        loss = log_loss(frame["error"], probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        print(f"  held-out log loss of {name}: {loss:.4f}")


def splits_on_random_attribute(frame, groups, rng):
    """Add three random attributes per utterance and three per speaker, and return whether the tree uses any."""
    random_columns = {}
    for name in ("utt", "speaker"):
        group_indices, group_names = pd.factorize(frame[name])
        group_count = len(group_names)
        random_columns[f"{name}_binary"] = rng.integers(2, size=group_count)[group_indices]
        random_columns[f"{name}_continuous"] = rng.random(group_count)[group_indices]
        random_columns[f"{name}_nominal"] = pd.Categorical(rng.integers(5, size=group_count)[group_indices])
    tree = fit_tree(frame.assign(**random_columns), "error", groups=groups)
    return not tree.attributes.isdisjoint(random_columns)


def detects_injected_cause(frame, groups, rng):
    """Inject errors into a random quarter of the utterances, and return whether the tree splits on the quarter."""
    utterance_indices, _ = pd.factorize(frame["utt"])
    quarters = pd.Categorical(rng.integers(4, size=len(frame))[utterance_indices])
    is_injected = (quarters == 0) & (rng.random(len(frame)) < INJECTED_ERROR_RATE)
    tree = fit_tree(frame.assign(quarter=quarters, error=frame["error"] | is_injected), "error", groups=groups)
    return "quarter" in tree.attributes


def evaluate_phone_errors(scoring_directory, trial_count):
    [scored_set] = read_scored_sets([scoring_directory])
    frame = build_event_tables(scored_set).table_by_level[TokenLevel.PHONES]
    groups = list_group_columns(frame)
    frame = frame.drop(columns=list(RESERVED_COLUMNS - {*groups, "error"}), errors="ignore")

    false_positive_count = 0
    detection_count = 0
    for seed in range(trial_count):
        rng = np.random.default_rng(seed)
        false_positive_count += splits_on_random_attribute(frame, groups, rng)
        detection_count += detects_injected_cause(frame, groups, rng)
    print(scoring_directory)
    print(
        f"  of {trial_count} trees, {false_positive_count} use a random attribute "
        f"and {detection_count} detect the injected cause"
    )
    compare_with_baselines(frame.loc[:, frame.nunique() > 1], groups)


def format_subgroup(frame, is_member):
    is_member = np.asarray(is_member)
    word_counts = frame["n_words"]
    error_counts = (frame["WER"] * word_counts).round()
    member_errors = error_counts[is_member].sum()
    return (
        f"{is_member.mean():.1%} of utterances, WER {member_errors / word_counts[is_member].sum():.1%} "
        f"(mean of utterances {frame['WER'][is_member].mean():.1%}), {member_errors / error_counts.sum():.1%} of errors"
    )


def discretize_attributes(frame):
    """Return the published attributes, with each number replaced by the index of its tertile."""
    discretized = pd.DataFrame(index=frame.index)
    for name in PUBLISHED_NUMERIC_ATTRIBUTES:
        discretized[name] = np.searchsorted(frame[name].quantile([1 / 3, 2 / 3]), frame[name])
    return discretized.assign(gender=frame["gender"])


def enumerate_subgroups(discretized):
    """Return a boolean matrix, by subgroup and row, of all conjunctions of conditions on distinct attributes."""
    masks = []
    for condition_count in range(1, MAX_SUBGROUP_CONDITIONS + 1):
        for names in itertools.combinations(discretized.columns, condition_count):
            subgroup_indices = discretized.groupby(list(names)).ngroup().to_numpy()
            masks.extend(subgroup_indices == index for index in range(subgroup_indices.max() + 1))
    return np.array(masks)


def find_worst_subgroup(subgroups, error_rates, train_rows):
    """Return the mask of the subgroup with the highest mean error rate in training, among those with MIN_SUPPORT."""
    frequent_subgroups = subgroups[subgroups[:, train_rows].mean(axis=1) >= MIN_SUPPORT]
    train_masks = frequent_subgroups[:, train_rows]
    mean_error_rates = train_masks @ error_rates[train_rows] / train_masks.sum(axis=1)
    return frequent_subgroups[mean_error_rates.argmax()]


def find_worst_leaves(frame, train_rows):
    """Return the mask of the leaves with the highest predicted error rates that together have MIN_SUPPORT."""
    train = frame.iloc[train_rows]
    tree = fit_tree(train, "WER", groups=["speaker_id"], out_of="n_words", attributes=PUBLISHED_ATTRIBUTES)
    predicted_rates = tree.predict_proba(frame)[:, 1]
    return predicted_rates >= np.quantile(predicted_rates[train_rows], 1 - MIN_SUPPORT)


def print_top_finding(frame, label, attributes):
    spec = DiagnosisSpec(
        target="WER", attributes=attributes, title=label, unit="words", groups=["speaker_id"], out_of="n_words"
    )
    diagnosis = build_diagnosis(frame, spec)
    print(f"  {label}: {diagnosis.summary} {diagnosis.reliability.text}")
    if not diagnosis.findings:
        return
    tree = load_tree(msgspec.to_builtins(diagnosis))
    top_node = list(tree.root.iter_preorder())[diagnosis.findings[0].node]
    row_indices = next(routed.row_indices for routed in tree.route_rows(frame) if routed.node is top_node)
    print(f"    {format_subgroup(frame, np.isin(frame.index, row_indices))}")


def evaluate_wav2vec2_table(model_size):
    """Compare the tree with the published worst subgroup, and with a subgroup search like the published one."""
    frame = pd.read_csv(TABLE_DIRECTORY / f"librispeech-wav2vec2-{model_size}.csv.gz")
    discretized = discretize_attributes(frame)
    print(f"wav2vec2-{model_size}: all: {format_subgroup(frame, frame['n_words'] > 0)}")
    print(f"  published subgroup: {format_subgroup(frame, discretized.eval(PUBLISHED_SUBGROUP))}")

    subgroups = enumerate_subgroups(discretized)
    is_in_worst_subgroup = np.zeros(len(frame), bool)
    is_in_worst_leaves = np.zeros(len(frame), bool)
    for train_rows, test_rows in GroupKFold(10).split(frame, groups=frame["speaker_id"]):
        is_in_worst_subgroup[test_rows] = find_worst_subgroup(subgroups, frame["WER"].to_numpy(), train_rows)[test_rows]
        is_in_worst_leaves[test_rows] = find_worst_leaves(frame, train_rows)[test_rows]
    print(f"  held-out speakers, subgroup search: {format_subgroup(frame, is_in_worst_subgroup)}")
    print(f"  held-out speakers, worst leaves: {format_subgroup(frame, is_in_worst_leaves)}")

    print_top_finding(frame, "published attributes", PUBLISHED_ATTRIBUTES)
    print_top_finding(frame, "all columns", list(frame.columns.drop(["WER", "speaker_id"])))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scoring_directories", nargs="*", type=Path)
    parser.add_argument("--trials", type=int, default=100, help="the number of trials with random and injected causes")
    arguments = parser.parse_args()
    for scoring_directory in arguments.scoring_directories:
        evaluate_phone_errors(scoring_directory, arguments.trials)
    if not arguments.scoring_directories:
        evaluate_uci_tables()
        evaluate_wav2vec2_table("base")
        evaluate_wav2vec2_table("large")


if __name__ == "__main__":
    main()
