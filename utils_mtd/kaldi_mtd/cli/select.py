"""Choose the best of several streams of the same utterances: channels, front ends or models.

Writes the number of the best stream, from 1, for each utterance; with --window, one number per window. A stream is a
table of posteriors or features, or a Lhotse manifest; a single manifest is expanded into its channels. Options marked
* are given once for all streams, or once per stream, in order.

examples:
  mtd-select ark:mic1.ark ark:mic2.ark scp:mic3.scp ark,t:choices
  mtd-select --train-mu=434 --train-mu=581 ark:tdnn.ark ark:gmm.ark ark,t:choices
  mtd-select --data=data/ch1 --data=data/ch2 --write-data=data/best scp:data/ch{1,2}/feats.scp ark,t:choices
  mtd-select --model=exp/tdnn/final.mdl --fuse=3 --write-matrices=ark:- ark:loglikes{1,2,3}.ark ark,t:choices |
    latgen-faster-mapped exp/tdnn/final.mdl graph/HCLG.fst ark:- ark:lat.ark
"""

import argparse
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from kaldi_mtd.cli.common import ToolParser, define_tool, show_progress
from kaldi_mtd.cli.frame_options import add_frame_options
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.cut_specifiers import parse_cut_specifier
from kaldi_mtd.io.kaldi_tables import TableWriter, read_matrices
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.specifiers import WRITE_OPTIONS, is_specifier, split_specifier
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.streams.channels import list_channel_tables, merge_channels, validate_channels
from kaldi_mtd.streams.data_writer import DataDirectoryWriter
from kaldi_mtd.streams.reader import StreamReader
from kaldi_mtd.streams.scorer import NAMED_SCORE_TYPES
from kaldi_mtd.streams.selection import DEFAULT_FUSION_POWER, DEFAULT_LENGTH_TOLERANCE
from kaldi_mtd.streams.table_selection import Stream, TableSelector

logger = logging.getLogger(__name__)

_PER_STREAM_OPTIONS = ("train_mu", "calibration", "model", "phones", "stream_shift")
_ABSENT_STREAM_SCORE = -1


@define_tool("mtd-select")
def main(parser: ToolParser) -> None:
    _add_scoring_options(parser)
    _add_output_options(parser)
    parser.add_argument("rspecifiers", nargs="+", metavar="rspecifier")
    parser.add_argument("wspecifier")
    arguments = parser.parse_arguments()

    rspecifiers = _expand_channels(arguments.rspecifiers)
    _validate_streams(rspecifiers, arguments)
    _validate_table_outputs(rspecifiers, arguments)
    _validate_data_output(rspecifiers, arguments)
    selector = TableSelector(
        [_open_stream(rspecifier, index, arguments) for index, rspecifier in enumerate(rspecifiers)],
        window=arguments.window,
        tolerance=arguments.length_tolerance,
        normalized_per_stream=len(arguments.train_mu) > 1 or len(arguments.calibration) > 1,
    )
    utterance_count = _write_outputs(selector, arguments)
    _log_summary(selector, utterance_count)


def _add_scoring_options(parser: ToolParser) -> None:
    add_frame_options(parser)
    score_names = [score_type.value for score_type in NAMED_SCORE_TYPES]
    parser.add_argument("--score", choices=score_names, help="default: swing for posteriors, mu for features")
    for name, value_type, metavar, description in (
        ("--train-mu", float, "MU", "score by mu divided by this value, to compare models"),
        ("--calibration", str, "FILE", "score by the predicted error rate"),
        ("--model", Path, "MDL", "the stream holds this model's log-likelihoods; score their phone posteriors"),
        ("--phones", Path, "FILE", "the phone table for --model (default: phones.txt in its directory)"),
        ("--stream-shift", float, "S", "the frame shift, if it differs between streams"),
    ):
        parser.add_argument(
            name, type=value_type, action="append", default=[], metavar=metavar, help=f"* {description}"
        )
    parser.add_argument(
        "--length-tolerance",
        type=int,
        default=DEFAULT_LENGTH_TOLERANCE,
        metavar="N",
        help="the maximum difference in length, in frames (default: %(default)s)",
    )
    parser.add_argument("--window", type=float, metavar="S", help="select every S seconds (default: per utterance)")


def _add_output_options(parser: ToolParser) -> None:
    parser.add_argument(
        "--fuse", type=int, default=1, metavar="N", help="--write-matrices averages the best N streams (default: 1)"
    )
    parser.add_argument(
        "--power",
        type=float,
        default=DEFAULT_FUSION_POWER,
        help="--fuse weights each stream by this power of its score (default: %(default)s)",
    )
    parser.add_argument(
        "--write-matrices", metavar="WSPECIFIER", help="the selected or fused matrices, in the format of the input"
    )
    parser.add_argument(
        "--write-scores", metavar="WSPECIFIER", help="a row per window, a column per stream; -1 for an absent stream"
    )
    parser.add_argument(
        "--data", type=Path, action="append", default=[], metavar="DIR", help="each stream's data directory"
    )
    parser.add_argument(
        "--write-data", type=Path, metavar="DIR", help="a data directory of the selected channels; requires --data"
    )


def _expand_channels(rspecifiers: list[str]) -> list[str]:
    """Replace a single manifest that names no channel by a specifier for each of its channels."""
    cut_specifier = parse_cut_specifier(rspecifiers[0]) if len(rspecifiers) == 1 else None
    if cut_specifier is None or cut_specifier.channel is not None:
        return rspecifiers
    from kaldi_mtd.io.cuts import count_channels  # imports Lhotse, which is optional

    prefix = "cuts" if cut_specifier.field is None else f"cuts,{cut_specifier.field}"
    return [f"{prefix},{index}:{cut_specifier.path}" for index in range(count_channels(cut_specifier.path))]


def _validate_streams(rspecifiers: list[str], arguments: argparse.Namespace) -> None:
    if len(rspecifiers) < 2:
        raise InputError("expected two or more streams, or a manifest of multi-channel cuts, followed by the output")
    for name in _PER_STREAM_OPTIONS:
        value_count = len(getattr(arguments, name))
        if value_count not in (0, 1, len(rspecifiers)):
            raise InputError(
                f"--{name.replace('_', '-')} must be given once, or once for each of the {len(rspecifiers)} streams, "
                f"got {value_count} values"
            )
    filenames = [split_specifier(rspecifier)[1] or "-" for rspecifier in rspecifiers if is_specifier(rspecifier)]
    if filenames.count("-") > 1:
        raise InputError(f"at most one stream can be read from stdin, got {filenames.count('-')}")


def _validate_table_outputs(rspecifiers: list[str], arguments: argparse.Namespace) -> None:
    if arguments.fuse != 1 and not arguments.write_matrices:
        raise InputError("--fuse requires --write-matrices, because it does not affect the choices")
    wspecifiers = list(filter(None, [arguments.wspecifier, arguments.write_matrices, arguments.write_scores]))
    filenames = [split_specifier(wspecifier, WRITE_OPTIONS)[1] or "-" for wspecifier in wspecifiers]
    for filename in filenames:
        if filenames.count(filename) > 1:
            raise InputError(f"{filename}: two outputs are written to it; each output needs its own destination")
    inputs = _list_inputs(rspecifiers, arguments)
    for wspecifier in wspecifiers:
        require_distinct_output(wspecifier, inputs)
    # If the output argument is omitted, the last stream is parsed as the output.
    if _is_matrix_archive(Path(filenames[0])):
        raise InputError(f"{arguments.wspecifier}: it holds matrices, so it is not overwritten; name the output last")


def _validate_data_output(rspecifiers: list[str], arguments: argparse.Namespace) -> None:
    if arguments.write_data is None:
        if arguments.data:
            raise InputError("--data requires --write-data")
        return
    if arguments.window is not None:
        raise InputError("--write-data selects one channel per utterance, so it cannot be combined with --window")
    if len(arguments.data) != len(rspecifiers):
        raise InputError(
            f"--write-data requires one --data for each of the {len(rspecifiers)} streams, got {len(arguments.data)}"
        )
    validate_channels(arguments.data)
    if arguments.write_data.resolve() in [directory.resolve() for directory in arguments.data]:
        raise InputError(f"{arguments.write_data}: --write-data is one of the channels; name a new directory")
    writer = DataDirectoryWriter(arguments.write_data)
    writer.validate_directory()
    inputs = _list_inputs(rspecifiers, arguments)
    for path in writer.list_recorded_files():
        require_distinct_output(path, inputs)


def _list_inputs(rspecifiers: list[str], arguments: argparse.Namespace) -> list[str | Path]:
    inputs: list[str | Path] = [*rspecifiers, *arguments.calibration, *arguments.model, *arguments.phones]
    inputs += [model.with_name("phones.txt") for model in arguments.model]
    for directory in filter(Path.is_dir, arguments.data):
        inputs += list_channel_tables(directory)
    return inputs


def _is_matrix_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        _, matrix = next(read_matrices(f"ark:{path}"))
    except InputError:
        return False
    return matrix.size > 0


def _get_stream_value[T](values: Sequence[T], stream_index: int) -> T | None:
    """Return a stream's value of an option that was omitted, given once, or given once per stream."""
    if not values:
        return None
    return values[0] if len(values) == 1 else values[stream_index]


def _open_stream(rspecifier: str, index: int, arguments: argparse.Namespace) -> Stream:
    # Models and calibrations are imported on demand, because they increase the start-up time.
    phone_mapper = None
    model = _get_stream_value(arguments.model, index)
    if model is not None:
        from kaldi_mtd.recognizers.kaldi.posteriors import PhonePosteriorMapper

        phones = _get_stream_value(arguments.phones, index) or model.with_name("phones.txt")
        phone_mapper = PhonePosteriorMapper.for_model(model, phones)

    calibration = None
    calibration_path = _get_stream_value(arguments.calibration, index)
    if calibration_path is not None:
        from kaldi_mtd.prediction.storage import load_calibration

        calibration = load_calibration(calibration_path)

    frame_reader = FrameReader(
        rspecifier,
        input_type=InputType(arguments.input) if model is None else InputType.AUTO,
        frame_shift=_get_stream_value(arguments.stream_shift, index) or arguments.frame_shift,
        floor=arguments.floor,
    )
    return Stream(
        StreamReader(frame_reader, phone_mapper, keep_stored=bool(arguments.write_matrices)),
        score=arguments.score,
        train_mu=_get_stream_value(arguments.train_mu, index),
        calibration=calibration,
    )


def _write_outputs(selector: TableSelector, arguments: argparse.Namespace) -> int:
    """Run the selection and return the number of utterances. After an error no output file is created."""
    choices: dict[str, int] = {}
    with ExitStack() as stack:
        choice_writer = stack.enter_context(TableWriter(arguments.wspecifier))
        matrix_writer = stack.enter_context(TableWriter(arguments.write_matrices)) if arguments.write_matrices else None
        score_writer = stack.enter_context(TableWriter(arguments.write_scores)) if arguments.write_scores else None
        for utterance in show_progress(selector):
            choice_writer.write(utterance.key, (utterance.best_streams + 1).astype(np.int32))
            if score_writer is not None:
                scores = np.nan_to_num(utterance.selection.scores, nan=_ABSENT_STREAM_SCORE)
                score_writer.write(utterance.key, scores.astype(np.float32))
            if matrix_writer is not None:
                matrix_writer.write(utterance.key, selector.fuse_matrices(utterance, arguments.fuse, arguments.power))
            if arguments.write_data is not None:
                choices[utterance.key] = int(utterance.best_streams[0])
        if arguments.write_data is not None:
            DataDirectoryWriter(arguments.write_data).write_tables(merge_channels(arguments.data, choices))
    return choice_writer.count


def _log_summary(selector: TableSelector, utterance_count: int) -> None:
    for stream_number, statistics in enumerate(selector.statistics, 1):
        if statistics.missing_count:
            logger.info(
                "stream %d lacks %d utterances, which were selected among the other streams",
                stream_number,
                statistics.missing_count,
            )
    stream = selector.streams[0]
    selected_counts = " ".join(str(statistics.selected_count) for statistics in selector.statistics)
    logger.info("scored %s by %s; times chosen: %s", stream.reader.input_type, stream.scorer.score, selected_counts)
    logger.info("done %d utterances", utterance_count)
