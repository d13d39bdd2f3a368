"""Shared by the benchmarks: timing of calls and processes, and real posteriors of any total duration.

Import it before NumPy: it limits the thread count, and adds tests/ to the module search path.
"""

import os
import statistics
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
LARGE = "--large" in sys.argv

os.environ.update(MTD_PYTHON=sys.executable, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], str(ROOT / ".kaldi/bin")])
sys.path.append(str(ROOT / "tests"))

import kaldiio  # noqa: E402
import numpy as np  # noqa: E402

FRAMES_PER_HOUR = 360_000
MIN_CALL_COUNT = 3
MAX_ERROR_LENGTH = 2000  # characters of a failed command's stderr

# A child process inherits its parent's peak memory, so a small intermediate process starts and measures the command.
_MEASUREMENT_SCRIPT = """
import os, subprocess, sys, time
start = time.perf_counter()
process = subprocess.Popen(["bash", "-o", "pipefail", "-c", sys.argv[1]], stdout=sys.stderr)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float  # wall time
    cpu: float  # user and system seconds of all processes
    megabytes: float  # peak memory of the largest process


def time_process(command, repeats=3, cwd=None):
    """Run a shell command `repeats` times, and return the cost of the fastest run."""
    costs = []
    for _ in range(repeats):
        arguments = [sys.executable, "-S", "-c", _MEASUREMENT_SCRIPT, command]
        process = subprocess.run(arguments, capture_output=True, text=True, cwd=cwd)
        if process.returncode != 0:
            sys.exit(f"{command} failed:\n{process.stderr[-MAX_ERROR_LENGTH:]}")
        costs.append(Cost(*map(float, process.stdout.split())))
    return min(costs)


def time_call(function, seconds=0.6):
    """Call `function` for at least `seconds` after one warm-up call, and return the median duration."""
    function()
    durations = []
    while len(durations) < MIN_CALL_COUNT or sum(durations) < seconds:
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def generate_utterances(hours, table_name="exp/tdnn/posteriors/test_noisy"):
    """Yield `hours` of the example's posteriors or features, repeated under new keys. The mean duration is 3.5 s."""
    matrices = [matrix for _, matrix in kaldiio.load_ark(str(ROOT / f"example/{table_name}.ark"))]
    if "posteriors" in table_name:  # stored as compressed logarithms
        matrices = [np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True) for logs in matrices]
    frame_count = 0
    for index, matrix in enumerate(cycle(matrices)):
        if frame_count >= hours * FRAMES_PER_HOUR:
            return
        frame_count += len(matrix)
        yield f"utt{index:08}", matrix


def write_table(wspecifier, utterances, **options):
    """Write (key, matrix) pairs with kaldiio."""
    with kaldiio.WriteHelper(wspecifier, **options) as writer:
        for key, matrix in utterances:
            writer(key, matrix)
