"""CPU time and memory of the monitor on live and ten-hour streams, and of mtd-select.

The peer is a NumPy loop that computes mu for the same windows.
"""

import tempfile
import time

import timing  # first: it limits BLAS to one thread

# isort: split
import numpy as np
import pandas as pd
from peer import compute_curve_by_loop

import kaldi_mtd

LIVE_STREAM_COUNT = 1000
CHUNK_FRAMES = 10
CHUNK_SECONDS = 0.1
TIMED_CHUNK_COUNT = 50
WINDOW_FRAMES = 200
CHUNKS_PER_HOP = 5
STREAM_OFFSET_FRAMES = 30  # each live stream reads a different part of the posteriors
SELECTION_STREAM_COUNT = 4


def generate_speech(hours):
    """Return real posteriors of 41 phones, from eleven conditions."""
    return np.concatenate([matrix for _, matrix in timing.generate_utterances(hours)])


def fit_calibration():
    """Return a calibration on synthetic error counts, which do not affect the cost of a prediction."""
    rows = []
    for key, matrix in timing.generate_utterances(0.15):
        curve = kaldi_mtd.mean_temporal_distance(matrix, distance="symmetric-kl")
        measures = kaldi_mtd.posterior_measures(matrix, curve)
        rows.append({"utt": key, "errors": 30 - int(measures["mu_post"] / 30), "length": 30} | measures)
    table = pd.DataFrame(rows)
    return kaldi_mtd.calibrate(table, table)


def time_live_chunk(frames, **options):
    """Return the mean CPU seconds per chunk when many monitors take turns."""
    monitors = [kaldi_mtd.Monitor(**options) for _ in range(LIVE_STREAM_COUNT)]
    for index, monitor in enumerate(monitors):
        # Complete the first window, and stagger the hops.
        monitor.push(frames[: WINDOW_FRAMES + index % CHUNKS_PER_HOP * CHUNK_FRAMES])
    start_time = time.process_time()
    for chunk_index in range(TIMED_CHUNK_COUNT):
        for index, monitor in enumerate(monitors):
            start = index * STREAM_OFFSET_FRAMES + chunk_index * CHUNK_FRAMES
            monitor.push(frames[start : start + CHUNK_FRAMES])
    return (time.process_time() - start_time) / (TIMED_CHUNK_COUNT * LIVE_STREAM_COUNT)


def benchmark_live_monitor():
    speech = generate_speech(0.1)
    mean_frame = speech.mean(axis=0)
    silence = np.eye(speech.shape[1], dtype=np.float32)[0]
    seconds_by_case = {
        "speech": time_live_chunk(speech),
        "steady noise": time_live_chunk(0.5 * silence + 0.4 * mean_frame + 0.1 * speech),
        "pause": time_live_chunk(0.95 * silence + 0.048 * mean_frame + 0.002 * speech),
        "speech, with a calibration": time_live_chunk(speech, calibration=fit_calibration()),
    }
    peer_seconds = timing.time_call(lambda: compute_curve_by_loop(speech[:WINDOW_FRAMES], "symmetric-kl"))
    seconds_by_case["peer: mu alone by a NumPy loop"] = peer_seconds / CHUNKS_PER_HOP
    print(f"{LIVE_STREAM_COUNT} streams in turn, 100 ms chunks   us per chunk   streams per core")
    for name, seconds in seconds_by_case.items():
        print(f"{name:36} {1e6 * seconds:12.1f} {CHUNK_SECONDS / seconds:18.0f}")


def benchmark_long_recording(directory):
    print("mtd-monitor, one recording   CPU (s)   MB")
    for hours in (1, 10):
        timing.write_table(f"ark:{directory}/long.ark", [("long", generate_speech(hours))])
        cost = timing.time_process("mtd-monitor --segments=segments ark:long.ark series.tsv", 1, directory)
        print(f"{hours:24} h {cost.cpu:9.2f} {cost.megabytes:4.0f}")


def benchmark_selection(directory):
    print("mtd-select, four streams of        CPU (s)   MB   over compute-mtd on the four")
    for hours in (0.5, 5):
        utterances = list(timing.generate_utterances(hours))
        timing.write_table(f"ark:{directory}/forward.ark", utterances)
        timing.write_table(f"ark:{directory}/reversed.ark", reversed(utterances))
        curve_cost = timing.time_process("compute-mtd ark:forward.ark ark:/dev/null", 1, directory)
        baseline_seconds = SELECTION_STREAM_COUNT * curve_cost.cpu
        other_streams = " ".join(["ark:forward.ark"] * (SELECTION_STREAM_COUNT - 1))
        for name, last_stream in (("one order", "ark:forward.ark"), ("a reversed pipe", "'ark:cat reversed.ark |'")):
            cost = timing.time_process(f"mtd-select {other_streams} {last_stream} ark,t:choices", 1, directory)
            print(f"{hours:12} h, {name:16} {cost.cpu:9.2f} {cost.megabytes:4.0f} {cost.cpu / baseline_seconds:8.1f}")


def main():
    benchmark_live_monitor()
    with tempfile.TemporaryDirectory() as directory:
        benchmark_long_recording(directory)
        benchmark_selection(directory)


if __name__ == "__main__":
    main()
