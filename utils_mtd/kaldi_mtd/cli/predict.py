"""Predict the error rate of each utterance, and of the whole set, from label-free measures.

predictions.tsv has the columns utt, predicted, low and high: rates as fractions, with a 90% interval. An utterance
outside the calibration's range gets the interval 0 to 1. The prediction for the whole set goes to stdout.
The exit status is 3 if --alarm is given and the set's rate is above it, or the set is out of range.

examples:
  mtd-predict --utt2spk=data/new/utt2spk model.json new.tsv predictions.tsv
  mtd-predict --target=wer --alarm=0.35 exp/tdnn/mtd/calibration.json today.tsv today_wer.tsv || page-someone
"""

import argparse
import logging

import pandas as pd

from kaldi_mtd.cli.common import ALARM_STATUS, ToolParser, define_tool
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.kaldi_objects import read_tokens
from kaldi_mtd.io.kaldi_tables import read_records
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.tables import read_table, write_table
from kaldi_mtd.io.text import write_lines
from kaldi_mtd.prediction.calibration import RATE_DECIMALS
from kaldi_mtd.prediction.pooling import convert_pools_to_records
from kaldi_mtd.prediction.storage import load_calibration
from kaldi_mtd.report.prediction import describe_pool

logger = logging.getLogger(__name__)

_OUTPUT_COLUMNS = ["utt", "predicted", "low", "high"]


@define_tool("mtd-predict")
def main(parser: ToolParser) -> int:
    args = _parse_arguments(parser)
    utt2spk_rspecifier = f"ark:{args.utt2spk}" if args.utt2spk else None
    for output in (args.predictions_path, args.speakers, args.out_of_range):
        require_distinct_output(output, [args.calibration_path, args.measures_path, utt2spk_rspecifier])

    calibration = load_calibration(args.calibration_path)
    measures = read_table(args.measures_path, text_columns=["utt"], required=["utt"])
    with add_error_context(args.measures_path):
        predictions = calibration.predict(measures, args.target)
    speakers = _read_speakers(args.utt2spk, predictions["utt"]) if args.utt2spk else None
    [whole_set] = convert_pools_to_records(calibration.pool(predictions, speakers=speakers, target=args.target))
    out_of_range_keys = predictions["utt"][~predictions["in_range"]]

    if args.speakers:
        speaker_pools = calibration.pool(predictions, by=speakers, speakers=speakers, target=args.target)
        write_table(speaker_pools.round(RATE_DECIMALS).reset_index(names="speaker"), args.speakers)
    if args.out_of_range:
        write_lines(args.out_of_range, out_of_range_keys)
    write_table(predictions[_OUTPUT_COLUMNS].round(RATE_DECIMALS), args.predictions_path)
    print(describe_pool(whole_set))

    predictor = calibration.get_primary_predictor(predictions, args.target)
    logger.info(
        "done %d utterances: %s from %s; %d out of range",
        len(predictions),
        predictor.target,
        predictor.evidence,
        len(out_of_range_keys),
    )
    if args.alarm is not None and whole_set.triggers_alarm(args.alarm):
        return ALARM_STATUS
    return 0


def _parse_arguments(parser: ToolParser) -> argparse.Namespace:
    parser.add_argument("--target", help="the rate to predict, if the calibration has several (default: its first)")
    parser.add_argument(
        "--utt2spk", metavar="FILE", help="speakers, for the set's interval (default: as large as the calibration's)"
    )
    parser.add_argument("--speakers", metavar="FILE", help="write a row per speaker to FILE; needs --utt2spk")
    parser.add_argument("--out-of-range", metavar="FILE", help="write the ids of out-of-range utterances to FILE")
    parser.add_argument("--alarm", type=float, metavar="RATE", help="a fraction above which the exit status is 3")
    parser.add_argument("calibration_path", metavar="model.json")
    parser.add_argument("measures_path", metavar="measures.tsv")
    parser.add_argument("predictions_path", metavar="predictions.tsv")
    args = parser.parse_arguments()
    if args.speakers and not args.utt2spk:
        parser.error("--speakers needs --utt2spk")
    if args.alarm is not None and not 0 <= args.alarm <= 1:
        parser.error(f"--alarm must be a fraction in [0, 1], got {args.alarm:g}; write 35% as 0.35")
    return args


def _read_speakers(utt2spk: str, keys: pd.Series[str]) -> pd.Series[str]:
    """Return the speaker of each of `keys`. `utt2spk` is an extended filename, so it may be a command."""
    speaker_by_key = {key: " ".join(tokens) for key, tokens in read_records(f"ark:{utt2spk}", read_tokens)}
    speakers = keys.map(speaker_by_key)
    missing_keys = keys[speakers.isna()]
    if not missing_keys.empty:
        raise InputError(f"{utt2spk}: no speaker for {missing_keys.iloc[0]}; add it")
    return speakers
