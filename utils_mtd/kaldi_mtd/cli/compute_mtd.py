"""Compute the mean temporal distance M(dt) of each utterance.

Writes a matrix per utterance with a row per lag and three columns: dt in seconds, M(dt), and the number of frame
pairs. The input is a Kaldi table of matrices or Posteriors, or a Lhotse manifest (PATH or cuts,FIELD:PATH).

examples:
  compute-mtd scp:data/test/feats.scp ark:- | mtd-to-mu ark:- ark,t:-
  nnet3-compute --use-gpu=no final.mdl scp:feats.scp ark:- | compute-mtd ark:- ark,scp:mtd.ark,mtd.scp
  compute-mtd cuts,ctc_output:cuts_test.jsonl.gz ark:mtd.ark
"""

import argparse
import logging
from collections.abc import Iterator

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.cli.common import ToolParser, define_tool, show_progress
from kaldi_mtd.cli.frame_options import add_frame_options, create_frame_reader
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.parallel import can_parallelize, map_table
from kaldi_mtd.measures.blanks import BlankHandling, handle_blank
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.mtd.curve import STORED_COLUMN_COUNT
from kaldi_mtd.mtd.distance import DEFAULT_MAX_LAG, Distance

logger = logging.getLogger(__name__)


@define_tool("compute-mtd")
def main(parser: ToolParser) -> None:
    arguments = _parse_arguments(parser)
    require_distinct_output(arguments.wspecifier, [arguments.rspecifier])
    require_posteriors = arguments.distance == Distance.SYMMETRIC_KL or arguments.blank != BlankHandling.KEEP
    reader = create_frame_reader(arguments.rspecifier, arguments, require_posteriors=require_posteriors)

    empty_count = 0
    with TableWriter(arguments.wspecifier) as writer:
        for key, matrix in show_progress(_compute_curve_matrices(reader, arguments)):
            writer.write(key, matrix)
            if len(matrix) == 0:
                empty_count += 1
        if empty_count == writer.count:
            raise InputError(
                f"{arguments.rspecifier}: key {key}: no utterance has two frames; pass a table of matrices, not vectors"
            )

    action = "decided that the input is" if arguments.input == InputType.AUTO else "read"
    distance = arguments.distance or reader.input_type.default_distance
    logger.info("%s %s; distance %s", action, reader.input_type, distance)
    if empty_count > 0:
        logger.info("done %d utterances, %d of them too short for any lag", writer.count, empty_count)
    else:
        logger.info("done %d utterances", writer.count)


def _parse_arguments(parser: ToolParser) -> argparse.Namespace:
    add_frame_options(parser)
    parser.add_argument(
        "--distance",
        choices=[distance.value for distance in Distance],
        help="default: euclidean for features, symmetric-kl for posteriors",
    )
    parser.add_argument(
        "--max-lag", type=float, default=DEFAULT_MAX_LAG, metavar="S", help="the longest dt (default: %(default)s)"
    )
    parser.add_argument(
        "--blank",
        choices=[handling.value for handling in BlankHandling],
        default=BlankHandling.KEEP.value,
        help="the treatment of CTC blank frames (default: %(default)s)",
    )
    parser.add_argument("--blank-column", type=int, default=0, metavar="N", help="for --blank (default: %(default)s)")
    parser.add_second_core_option()
    parser.add_argument("rspecifier")
    parser.add_argument("wspecifier")
    return parser.parse_arguments()


def _compute_curve_matrices(reader: FrameReader, arguments: argparse.Namespace) -> Iterator[tuple[str, Array]]:
    blank_handling = BlankHandling(arguments.blank)

    def compute_matrix(key: str, frames: Array) -> Array:
        frames = handle_blank(frames, arguments.blank_column, blank_handling)
        return reader.compute_curve(key, frames, arguments.max_lag, arguments.distance).to_matrix()

    use_second_core = arguments.second_core and can_parallelize(reader.specifier)
    return map_table(compute_matrix, reader, use_second_core, np.ndarray.tobytes, _deserialize_matrix)


def _deserialize_matrix(data: bytes) -> Array:
    return np.frombuffer(data, np.float32).reshape(-1, STORED_COLUMN_COUNT)
