"""Learn to predict an error rate from label-free measures.

errors.tsv has the columns utt, errors and length, and should have speaker and condition. Give a noisy copy the
speaker of its original. A condition's noise is its name without the SNR (babble_05 is babble), unless there is a
column named noise. The printed accuracy is that on held-out speakers and, if there are several, held-out noises.

example:
  mtd-measures --silence-columns=0:1 scp:dev_post.scp dev.tsv
  mtd-calibrate dev.tsv dev_errors.tsv model.json
"""

import logging

import pandas as pd

from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.exceptions import add_error_context
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.tables import read_table
from kaldi_mtd.prediction.calibration import Calibration
from kaldi_mtd.prediction.fitting import DEFAULT_TARGET, calibrate
from kaldi_mtd.prediction.storage import save_calibration
from kaldi_mtd.prediction.training_data import COUNT_COLUMNS, LABEL_COLUMNS
from kaldi_mtd.report.prediction import describe_accuracy

logger = logging.getLogger(__name__)


@define_tool("mtd-calibrate")
def main(parser: ToolParser) -> None:
    parser.add_argument(
        "--target", default=DEFAULT_TARGET, help="a name for the rate, such as wer (default: %(default)s)"
    )
    parser.add_argument("measures_path", metavar="measures.tsv")
    parser.add_argument("errors_path", metavar="errors.tsv")
    parser.add_argument("calibration_path", metavar="model.json")
    args = parser.parse_arguments()
    require_distinct_output(args.calibration_path, [args.measures_path, args.errors_path])

    measures = read_table(args.measures_path, text_columns=["utt"], required=["utt"])
    errors = read_table(args.errors_path, text_columns=LABEL_COLUMNS, required=["utt", *COUNT_COLUMNS])
    with add_error_context(f"{args.measures_path} with {args.errors_path}"):
        calibration = calibrate(measures, errors, args.target)
    save_calibration(calibration, args.calibration_path)
    for predictor in calibration.predictors:
        logger.info("from %s: %s", predictor.evidence, describe_accuracy(predictor.accuracy))
    _log_utterance_counts(calibration, measures, errors)


def _log_utterance_counts(calibration: Calibration, measures: pd.DataFrame, errors: pd.DataFrame) -> None:
    training_count = max(predictor.accuracy.utterances for predictor in calibration.predictors)
    joined_count = measures["utt"].isin(errors["utt"]).sum()
    logger.info(
        "done %d utterances; left out %d without errors, %d without measures, and %d that are too short, "
        "have no reference or exceed the sample size",
        training_count,
        len(measures) - joined_count,
        len(errors) - joined_count,
        joined_count - training_count,
    )
