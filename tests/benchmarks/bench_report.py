"""The cost of stage 8: the time and memory to build a page, its size, and the time that Chromium takes to open it.

The sets are the example, repeated; --large goes up to 100,000 utterances. The peer is pandas' to_html of the same
per_utt.tsv, which is a plain table without plots.
"""

import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import timing  # first: it puts tests/ on the path

# isort: split
from playwright.sync_api import sync_playwright

from examples import DECODE, make_scaled_example

PEER_COMMAND = "python -c \"import pandas; pandas.read_table('per_utt.tsv').to_html('peer.html')\""
UTTERANCE_COUNTS = (230, 10_000, 100_000) if timing.LARGE else (230, 10_000)


class BrowserTimes(NamedTuple):
    open_seconds: float  # until the utterances are rendered
    search_seconds: float  # until the result of a search is rendered


def time_browser(page):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_time = time.perf_counter()
        tab.goto(page.resolve().as_uri())
        tab.wait_for_selector("#table-utterances tr.row")
        open_time = time.perf_counter()
        tab.fill("#table-utterances input", "rain")
        tab.inner_text("#table-utterances [role=status]")
        return BrowserTimes(open_time - start_time, time.perf_counter() - open_time)


def benchmark_report(recipe, utterance_count):
    make_scaled_example(recipe, utterance_count)
    timing.time_process(f"{timing.ROOT}/run.sh --stop-stage 7", repeats=1, cwd=recipe)
    results_directory = recipe / DECODE / "scoring_mtd"
    cost = timing.time_process("mtd-report .", repeats=1, cwd=results_directory)  # a second run would be cached
    peer_cost = timing.time_process(PEER_COMMAND, repeats=1, cwd=results_directory)
    page = results_directory / "report.html"
    page_megabytes = page.stat().st_size / 1e6
    browser_times = time_browser(page)
    print(
        f"{utterance_count:10,}{cost.seconds:9.1f}{cost.megabytes:9.0f}{page_megabytes:9.2f}"
        f"{browser_times.open_seconds:9.2f}{browser_times.search_seconds:10.2f}{peer_cost.seconds:8.1f}"
    )


def main():
    print("utterances  build s  peak MB  page MB  opens s  search s  peer s")
    for utterance_count in UTTERANCE_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            benchmark_report(Path(directory, "recipe"), utterance_count)


if __name__ == "__main__":
    main()
