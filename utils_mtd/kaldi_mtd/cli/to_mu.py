"""Convert M(dt) curves to mu: 61 times the mean of M from 200 to 800 ms.

An utterance with no lag in that range has no mu. It is left out, and listed on stderr.

examples:
  mtd-to-mu ark:mtd.ark ark,t:utt2mu
  mtd-to-mu --format=vector ark:mtd.ark ark:- | copy-vector ark:- ark,t:-
"""

import logging
import math

import numpy as np

from kaldi_mtd.cli.common import ToolParser, define_tool, show_progress
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.measures.curves import read_curves
from kaldi_mtd.mtd.curve import mu

logger = logging.getLogger(__name__)


@define_tool("mtd-to-mu")
def main(parser: ToolParser) -> None:
    parser.add_argument(
        "--format",
        choices=("scalar", "vector"),
        default="scalar",
        help="a table like utt2dur, or vectors of length 1 (default: %(default)s)",
    )
    parser.add_argument("curves_rspecifier")
    parser.add_argument("wspecifier")
    arguments = parser.parse_arguments()
    require_distinct_output(arguments.wspecifier, [arguments.curves_rspecifier])

    skipped_count = 0
    with TableWriter(arguments.wspecifier) as writer:
        for key, curve in show_progress(read_curves(arguments.curves_rspecifier)):
            mu_value = mu(curve)
            if math.isnan(mu_value):
                logger.info("left out %s: it has no lag from 200 to 800 ms", key)
                skipped_count += 1
            elif arguments.format == "vector":
                writer.write(key, np.array([mu_value], np.float32))
            else:
                writer.write(key, mu_value)
        if writer.count == 0:
            raise InputError(
                f"{arguments.curves_rspecifier}: no curve reaches 200 ms; "
                "check compute-mtd's --frame-shift and --max-lag"
            )
    logger.info("done %d utterances, left out %d", writer.count, skipped_count)
