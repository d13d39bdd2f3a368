"""Track mu, and with a calibration the predicted error rate, through long recordings; list the degraded stretches.

The input is a table of frame posteriors or a Lhotse manifest. The series has a row per hop, with the columns
utt start end state mu level threshold, and with a calibration predicted low high in_range. The state is ok, pause or
degraded; the level is mu divided by the fraction of the window that is not silence.

examples:
  mtd-monitor --segments=degraded.segments scp:phone_post.scp series.tsv
  mtd-monitor --calibration=exp/tdnn/mtd/calibration.json --supervisions=degraded.jsonl.gz cuts.jsonl.gz series.tsv
"""

import argparse
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from kaldi_mtd.cli.common import ToolParser, define_tool, parse_column_indices, show_progress
from kaldi_mtd.cli.frame_options import add_frame_options, create_frame_reader
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.cut_specifiers import parse_cut_specifier
from kaldi_mtd.io.files import is_stream
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.text import write_map
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.table import write_measures
from kaldi_mtd.streams.locations import Location, Segment, read_cut_locations, read_segment_locations
from kaldi_mtd.streams.monitor import DEFAULT_HOP_SECONDS, DEFAULT_MIN_STRETCH_SECONDS, DEFAULT_WINDOW_SECONDS, Monitor
from kaldi_mtd.streams.pauses import DEFAULT_SILENCE_THRESHOLD
from kaldi_mtd.streams.table_monitoring import TableMonitor

logger = logging.getLogger(__name__)


@define_tool("mtd-monitor")
def main(parser: ToolParser) -> None:
    _add_monitor_options(parser)
    _add_output_options(parser)
    parser.add_argument("rspecifier")
    parser.add_argument("series", metavar="series.tsv")
    arguments = parser.parse_arguments()

    _validate_outputs(arguments)
    write_segments = _create_segment_writer(arguments)
    reader = create_frame_reader(arguments.rspecifier, arguments, require_posteriors=True)
    table_monitor = TableMonitor(
        _create_monitor_factory(reader, arguments),
        _create_locator(arguments.rspecifier, arguments.data),
        min_duration=arguments.min_duration,
        include_predictions=arguments.calibration is not None,
    )

    def generate_rows() -> Iterator[tuple[str, MeasureRow]]:
        yield from table_monitor.generate_rows(show_progress(reader, "recording"), arguments.rspecifier)
        write_segments(table_monitor.degraded_segments)  # before the series is committed, so a failure leaves none

    write_measures(arguments.series, generate_rows())
    _log_summary(table_monitor, arguments.min_duration)


def _add_monitor_options(parser: ToolParser) -> None:
    add_frame_options(parser)
    parser.add_argument(
        "--window",
        type=float,
        default=DEFAULT_WINDOW_SECONDS,
        metavar="S",
        help="seconds that each reading measures (default: %(default)g)",
    )
    parser.add_argument(
        "--hop",
        type=float,
        default=DEFAULT_HOP_SECONDS,
        metavar="S",
        help="seconds between readings (default: %(default)g)",
    )
    parser.add_argument(
        "--silence-columns",
        type=parse_column_indices,
        default=[],
        metavar="I:J:...",
        help="default: each window's most probable class",
    )
    parser.add_argument(
        "--sure",
        type=float,
        default=DEFAULT_SILENCE_THRESHOLD,
        metavar="P",
        help="a frame is silence if its probability of silence exceeds P (default: %(default)s)",
    )
    parser.add_argument(
        "--threshold", type=float, metavar="MU", help="a lower level is degraded (default: adapts to the stream)"
    )
    parser.add_argument("--calibration", metavar="FILE", help="adds the predicted error rate")
    parser.add_argument(
        "--max-error", type=float, metavar="RATE", help="a higher predicted rate is degraded; replaces --threshold"
    )


def _add_output_options(parser: ToolParser) -> None:
    parser.add_argument(
        "--min-duration",
        type=float,
        default=DEFAULT_MIN_STRETCH_SECONDS,
        metavar="S",
        help="the minimum duration of a degraded stretch (default: %(default)g)",
    )
    parser.add_argument("--segments", metavar="FILE", help="write the degraded stretches as a Kaldi segments file")
    parser.add_argument("--supervisions", metavar="FILE.jsonl.gz", help="write them as Lhotse supervisions")
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="the keys are segments of DIR; give times in its recordings"
    )


def _validate_outputs(arguments: argparse.Namespace) -> None:
    if arguments.supervisions and not arguments.supervisions.endswith((".jsonl", ".jsonl.gz")):
        raise InputError(f"--supervisions must end in .jsonl or .jsonl.gz for Lhotse, got {arguments.supervisions}")
    inputs = [arguments.rspecifier, arguments.calibration]
    if arguments.data is not None:
        inputs.append(arguments.data / "segments")
    output_paths = set()
    for output in filter(None, [arguments.series, arguments.segments, arguments.supervisions]):
        require_distinct_output(output, inputs)
        path = os.path.realpath(output)
        if path in output_paths and not is_stream(output):
            raise InputError(f"{output}: two outputs are written to it; each output needs its own destination")
        output_paths.add(path)


def _create_segment_writer(arguments: argparse.Namespace) -> Callable[[list[Segment]], None]:
    if arguments.supervisions:
        # Lhotse is optional. Importing it before any work reports a missing installation early.
        from kaldi_mtd.io.cuts import write_supervisions

    def write_segments(segments: list[Segment]) -> None:
        if arguments.segments:
            table = {segment.segment_id: [segment.recording_id, segment.start, segment.end] for segment in segments}
            write_map(arguments.segments, table)
        if arguments.supervisions:
            write_supervisions(segments, arguments.supervisions)

    return write_segments


def _create_monitor_factory(reader: FrameReader, arguments: argparse.Namespace) -> Callable[[], Monitor]:
    calibration = None
    if arguments.calibration is not None:
        from kaldi_mtd.prediction.storage import load_calibration  # on demand: it increases the start-up time

        calibration = load_calibration(arguments.calibration)

    def create_monitor() -> Monitor:
        return Monitor(
            frame_shift=reader.frame_shift,  # for a manifest, known only once a cut has been read
            window=arguments.window,
            hop=arguments.hop,
            floor=arguments.floor,
            silence=arguments.silence_columns,
            sure=arguments.sure,
            threshold=arguments.threshold,
            calibration=calibration,
            max_error=arguments.max_error,
        )

    return create_monitor


def _create_locator(rspecifier: str, data_directory: Path | None) -> Callable[[str], Location]:
    """Return a function from a key to its location. By default a key is a whole recording."""
    locations = {}
    cut_specifier = parse_cut_specifier(rspecifier)
    if data_directory is not None:
        locations = read_segment_locations(data_directory)
    elif cut_specifier is not None:
        locations = read_cut_locations(cut_specifier.path, cut_specifier.channel)

    def locate_utterance(key: str) -> Location:
        if data_directory is not None and key not in locations:
            raise InputError(f"{data_directory}/segments does not list this key; check --data")
        return locations.get(key, Location(recording_id=key))

    return locate_utterance


def _log_summary(table_monitor: TableMonitor, min_duration: float) -> None:
    durations = ", ".join(f"{seconds:.0f} s {state}" for state, seconds in table_monitor.seconds_by_state.items())
    segment_count = len(table_monitor.degraded_segments)
    logger.info("%s; %d degraded stretches of %g s or more", durations, segment_count, min_duration)
    message = f"done {table_monitor.recording_count} recordings"
    if table_monitor.empty_recording_count:
        message += f", {table_monitor.empty_recording_count} of them empty"
    logger.info("%s", message)
