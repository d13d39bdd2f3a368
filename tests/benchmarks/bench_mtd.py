"""M(dt) through the API and through compute-mtd, compared with peer.py and with copy-feats, which only reads."""

import math
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import timing  # first: it limits BLAS to one thread

# isort: split
import numpy as np
from peer import compute_curve_by_loop

from kaldi_mtd import mean_temporal_distance

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
PEER_COMMAND = f"{sys.executable} {BENCHMARK_DIRECTORY / 'peer.py'}"
API_SHAPES = [(300, 40), (1200, 40), (300, 500), (700, 3000), (100_000, 40)]
TOOL_CASES = [  # label, rspecifier, distance
    ("4 h posteriors", "ark:post.ark", "symmetric-kl"),
    ("  through scp", "scp:post.scp", "symmetric-kl"),
    ("  through a pipe", "'ark:cat post.ark |'", "symmetric-kl"),
    ("  compressed", "ark:cm2.ark", "symmetric-kl"),
    ("15 min as text", "ark:text.ark", "symmetric-kl"),
    ("4 h compressed MFCC", "ark:feats.ark", "euclidean"),
]
STREAM_HOURS = (10, 100, 1000) if timing.LARGE else (10, 100)


def benchmark_api():
    print("API, one core                 ours (ms)  peer (ms)  ratio")
    generator = np.random.default_rng(0)
    # After it frees a large block, malloc keeps its pages. Otherwise page faults would slow the peer.
    np.ones(30_000_000, np.uint8)
    for frame_count, column_count in API_SHAPES:
        features = 2 * generator.normal(size=(frame_count, column_count)).astype(np.float32)
        posteriors = np.exp(features) / np.exp(features).sum(axis=1, keepdims=True)
        for distance, frames in (("symmetric-kl", posteriors), ("euclidean", features)):
            peer_ms = 1000 * timing.time_call(partial(compute_curve_by_loop, frames, distance))
            kernel_ms = 1000 * timing.time_call(partial(mean_temporal_distance, frames, distance=distance))
            label = f"{distance:13}{frame_count:>7} x {column_count:<5}"
            print(f"  {label}{kernel_ms:9.3f}{peer_ms:11.2f}{peer_ms / kernel_ms:7.1f}")


def write_input_tables(directory):
    features = timing.generate_utterances(4, "data/test_noisy/feats")
    timing.write_table(f"ark:{directory}/feats.ark", features, compression_method=2)
    timing.write_table(f"ark,scp:{directory}/post.ark,{directory}/post.scp", timing.generate_utterances(4))
    timing.write_table(f"ark:{directory}/cm2.ark", timing.generate_utterances(4), compression_method=3)
    timing.write_table(f"ark,t:{directory}/text.ark", timing.generate_utterances(0.25))
    timing.write_table(f"ark:{directory}/single.ark", timing.generate_utterances(1e-6))


def benchmark_compute_mtd(directory):
    """Time each of TOOL_CASES. The last leaves its curves in mtd.ark."""
    print("compute-mtd, whole process    ours (s)  CPU (s)     MB  peer (s)  ratio  copy-feats (s)")
    for label, rspecifier, distance in TOOL_CASES:
        cost = timing.time_process(f"compute-mtd {rspecifier} ark:mtd.ark", repeats=5, cwd=directory)
        peer_command = f"{PEER_COMMAND} {distance} {rspecifier} ark:peer.ark"
        peer_seconds = timing.time_process(peer_command, repeats=2, cwd=directory).seconds
        read_seconds = math.nan
        if shutil.which("copy-feats"):
            read_seconds = timing.time_process(f"copy-feats {rspecifier} ark:/dev/null", cwd=directory).seconds
        print(
            f"  {label:26}{cost.seconds:10.2f}{cost.cpu:9.2f}{cost.megabytes:7.0f}"
            f"{peer_seconds:10.2f}{peer_seconds / cost.seconds:7.1f}{read_seconds:10.2f}"
        )


def benchmark_startup(directory):
    seconds = timing.time_process("compute-mtd ark:single.ark ark:/dev/null", repeats=15, cwd=directory).seconds
    import_seconds = timing.time_process(f"{sys.executable} -c 'import numpy, kaldiio'", repeats=15).seconds
    print(
        f"start-up: {1000 * seconds:.0f} ms, {seconds / import_seconds:.2f} times that of importing numpy and kaldiio"
    )


def benchmark_mtd_to_mu(directory):
    cost = timing.time_process("mtd-to-mu ark:mtd.ark ark,t:/dev/null", cwd=directory)
    print(f"mtd-to-mu on 4 h: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB")


def benchmark_stream(hours):
    """The writer runs in a process substitution, so only compute-mtd is measured."""
    writer_script = f"import timing; timing.write_table('ark:-', timing.generate_utterances({hours}))"
    command = f'compute-mtd ark:- ark:/dev/null < <({sys.executable} -c "{writer_script}")'
    cost = timing.time_process(command, repeats=1, cwd=BENCHMARK_DIRECTORY)
    print(f"{hours} h through a pipe: {cost.seconds:.1f} s, {cost.cpu:.1f} s of CPU, {cost.megabytes:.0f} MB")


def main():
    benchmark_api()
    with tempfile.TemporaryDirectory() as directory:
        write_input_tables(directory)
        benchmark_compute_mtd(directory)
        benchmark_startup(directory)
        benchmark_mtd_to_mu(directory)
    for hours in STREAM_HOURS:
        benchmark_stream(hours)


if __name__ == "__main__":
    main()
