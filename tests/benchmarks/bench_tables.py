"""Benchmarks of error counting, joining, the bootstrap and Lhotse input, each against a baseline."""

import sys
import tempfile
from pathlib import Path

import timing  # first, because it limits BLAS to one thread

# isort: split
import numpy as np
import pandas as pd

from kaldi_mtd.statistics.correlation import compute_correlations

REPEATS = 2
VOCABULARY_SIZE = 5000
WORDS_PER_UTTERANCE = 20
SUBSTITUTION_RATE = 0.2
UTTERANCES_PER_SPEAKER = 50

PANDAS_JOIN_SCRIPT = r"""
import pandas as pd
tables = [pd.read_csv("errors.tsv", sep="\t", index_col=0)]
for name in ("utt2spk", "utt2snr"):
    tables.append(pd.read_csv(f"data/{name}", sep=" ", names=["utt", name], index_col=0))
pd.read_csv("measures.tsv", sep="\t", index_col=0).join(tables).to_csv("baseline.tsv", sep="\t")
"""
LHOTSE_LOOP_SCRIPT = """
import kaldi_mtd, lhotse, numpy, peer
for cut in lhotse.CutSet.from_file("cuts.jsonl.gz"):
    {kernel}(numpy.exp(cut.load_post()), distance="symmetric-kl")
"""


def print_row(name, cost, baseline=None, baseline_name=None):
    row = f"  {name:36}{cost.seconds:8.2f}{cost.megabytes:7.0f}"
    if baseline is not None:
        row += f"{baseline.seconds:10.2f}{baseline.seconds / cost.seconds:7.2f}  {baseline_name}"
    print(row)


def time_script(script, directory):
    (directory / "script.py").write_text(script)
    return timing.time_process(f"PYTHONPATH={Path(__file__).parent} {sys.executable} script.py", REPEATS, directory)


def write_tables(directory, utterance_count):
    random = np.random.default_rng(0)
    utterance_ids = pd.Index([f"u{index:07}" for index in range(utterance_count)], name="utt")
    references = random.integers(VOCABULARY_SIZE, size=(utterance_count, WORDS_PER_UTTERANCE))
    tables = {
        "ref": references,
        "hyp": np.where(random.random(references.shape) < SUBSTITUTION_RATE, 0, references),
        "data/utt2spk": np.arange(utterance_count) // UTTERANCES_PER_SPEAKER,
        "data/utt2snr": np.arange(utterance_count) % 5,
    }
    (directory / "data").mkdir(exist_ok=True)
    for name, values in tables.items():
        pd.DataFrame(values, utterance_ids).to_csv(directory / name, sep=" ", header=False)
    measures = pd.DataFrame(random.normal(size=(utterance_count, 10)).round(5), utterance_ids)
    measures.add_prefix("m").to_csv(directory / "measures.tsv", sep="\t")


def benchmark_table_tools(directory, utterance_count):
    write_tables(directory, utterance_count)
    cost = timing.time_process("mtd-errors ref hyp errors.tsv", REPEATS, directory)
    baseline = timing.time_process("compute-wer --text ark:ref ark:hyp", REPEATS, directory)
    print_row(f"mtd-errors, {utterance_count}", cost, baseline, "compute-wer (totals only)")

    cost = timing.time_process("mtd-join --data=data measures.tsv errors.tsv all.tsv", REPEATS, directory)
    print_row(f"mtd-join, {utterance_count}", cost, time_script(PANDAS_JOIN_SCRIPT, directory), "pandas")

    cost = timing.time_process("mtd-correlate all.tsv correlation", REPEATS, directory)
    print_row(f"mtd-correlate, {utterance_count}", cost)


def benchmark_bootstrap(row_count=7000, speaker_count=70, resample_count=1000):
    """The baseline gives one interval of Pearson's r. Ours adds Spearman's, per speaker and within speakers."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(row_count, 2)), columns=["mu", "wer"])
    table["speaker"] = np.arange(row_count) % speaker_count
    speaker_rows = [rows[["mu", "wer"]].to_numpy() for _, rows in table.groupby("speaker")]

    def resample_in_loop():
        for _ in range(resample_count):
            speakers = random.integers(speaker_count, size=speaker_count)
            np.corrcoef(np.vstack([speaker_rows[speaker] for speaker in speakers]).T)

    seconds = timing.time_call(lambda: compute_correlations(table, ["mu"], ["wer"]))
    baseline_seconds = timing.time_call(resample_in_loop)
    name = f"bootstrap, {row_count} rows"
    ratio = baseline_seconds / seconds
    print(f"  {name:36}{seconds:8.3f}{'':7}{baseline_seconds:10.3f}{ratio:7.2f}  NumPy loop over resamples")


def write_cut_manifest(directory, hours):
    import lhotse
    from lhotse.testing.dummies import dummy_cut

    with (
        lhotse.LilcomChunkyWriter(directory / "store") as writer,
        lhotse.CutSet.open_writer(directory / "cuts.jsonl.gz") as manifest,
    ):
        for index, (key, frames) in enumerate(timing.generate_utterances(hours)):
            cut = dummy_cut(index, duration=len(frames) / 100).drop_features()
            cut.custom = {"post": writer.store_array(key, np.log(frames), frame_shift=0.01, temporal_dim=0)}
            manifest.write(cut)


def benchmark_cuts(directory, hours):
    write_cut_manifest(directory, hours)
    cost = timing.time_process("compute-mtd cuts,post:cuts.jsonl.gz ark:/dev/null", REPEATS + 1, directory)
    kernels = {"the NumPy loop": "peer.compute_curve_by_loop", "our kernel": "kaldi_mtd.mean_temporal_distance"}
    for name, kernel in kernels.items():
        baseline = time_script(LHOTSE_LOOP_SCRIPT.format(kernel=kernel), directory)
        print_row(f"compute-mtd, {hours} h of lilcom cuts", cost, baseline, f"Lhotse and {name}")


def main():
    utterance_counts = [1000, 100_000, 1_000_000] if timing.LARGE else [1000, 100_000]
    print(f"{'':38}ours (s)     MB  peer (s)  ratio")
    with tempfile.TemporaryDirectory() as directory:
        for utterance_count in utterance_counts:
            benchmark_table_tools(Path(directory), utterance_count)
        benchmark_bootstrap()
        benchmark_cuts(Path(directory), hours=4)


if __name__ == "__main__":
    main()
