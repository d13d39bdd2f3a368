"""Monitoring of every recording in a table."""

import math
from collections.abc import Callable, Iterable, Iterator

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.streams.locations import SEGMENT_TIME_DECIMALS, Location, Segment
from kaldi_mtd.streams.monitor import Monitor, Reading, WindowState, degraded_stretches


class TableMonitor:
    """Runs a new `Monitor` on each recording, and accumulates the degraded segments and the totals.

    Args:
        create_monitor: Returns the monitor for the next recording.
        locate_utterance: Returns the location of a key in its full recording.
        min_duration: The minimum duration of a degraded segment, in seconds.
        include_predictions: Whether rows have the columns of the predicted error rate.
    """

    def __init__(
        self,
        create_monitor: Callable[[], Monitor],
        locate_utterance: Callable[[str], Location],
        *,
        min_duration: float,
        include_predictions: bool,
    ) -> None:
        self.degraded_segments: list[Segment] = []
        self.seconds_by_state = dict.fromkeys(WindowState, 0.0)
        self.recording_count = 0
        self.empty_recording_count = 0
        self._create_monitor = create_monitor
        self._locate_utterance = locate_utterance
        self._min_duration = min_duration
        self._include_predictions = include_predictions

    def generate_rows(self, recordings: Iterable[tuple[str, Array]], name: str) -> Iterator[tuple[str, MeasureRow]]:
        """Yield the key and the series row of each reading. `name` identifies `recordings` in error messages."""
        for key, probabilities in recordings:
            monitor = self._create_monitor()
            with add_error_context(name, key):
                location = self._locate_utterance(key)
                readings = monitor.push(probabilities) + monitor.finish()
            self.recording_count += 1
            if not readings:
                self.empty_recording_count += 1
            for start, end in degraded_stretches(readings, self._min_duration):
                self.degraded_segments.append(location.create_segment(key, start, end))
            for reading in readings:
                self.seconds_by_state[reading.state] += reading.end - reading.start
                yield key, self._format_row(reading)
        if self.empty_recording_count == self.recording_count:
            raise InputError(f"{name}: no recording has any frames; check the program that wrote the table")

    def _format_row(self, reading: Reading) -> MeasureRow:
        row: MeasureRow = {
            "start": f"{reading.start:.{SEGMENT_TIME_DECIMALS}f}",
            "end": f"{reading.end:.{SEGMENT_TIME_DECIMALS}f}",
            "state": reading.state.value,
            "mu": reading.mu,
            "level": reading.level,
            "threshold": reading.threshold,
        }
        if self._include_predictions:
            row["predicted"] = reading.predicted
            row["low"] = reading.low
            row["high"] = reading.high
            row["in_range"] = math.nan if reading.state is WindowState.PAUSE else reading.in_range
        return row
