"""Select the utterances with the lowest or highest predicted error rate.

Writes a sorted list of ids for `utils/subset_data_dir.sh --utt-list`, or with --cuts a filtered Lhotse manifest.
An amount is a count, or a percentage such as 10%. --best never selects an utterance whose interval is 0 to 1,
because its rate is unknown.

examples:
  mtd-triage --worst=100 predictions.tsv worst.list && utils/subset_data_dir.sh --utt-list worst.list data/new data/hard
  mtd-triage --best=20% --cuts=cuts_new.jsonl.gz predictions.tsv cuts_easy.jsonl.gz
"""

import argparse
import logging
import math
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.tables import read_table
from kaldi_mtd.io.text import write_lines
from kaldi_mtd.prediction.triage import select_by_predicted_error

if TYPE_CHECKING:
    from lhotse.cut import Cut

logger = logging.getLogger(__name__)

_AMOUNT_PATTERN = re.compile(r"\d+|\d+(\.\d+)?%")
_COUNT_DECIMALS = 6  # rounded to before the ceiling, so that floating-point error does not add an utterance


@define_tool("mtd-triage")
def main(parser: ToolParser) -> None:
    args = _parse_arguments(parser)
    require_distinct_output(args.output_path, [args.predictions_path, args.cuts])

    predictions = read_table(args.predictions_path, text_columns=["utt"], required=["utt", "predicted", "low", "high"])
    count = _convert_to_count(args.best or args.worst, len(predictions))
    with add_error_context(args.predictions_path):
        keys = select_by_predicted_error(predictions, count, worst=bool(args.worst))
    if args.cuts:
        _write_selected_cuts(args.cuts, keys, args.output_path)
    else:
        write_lines(args.output_path, keys)
    logger.info("done %d of %d utterances", len(keys), len(predictions))


def _parse_arguments(parser: ToolParser) -> argparse.Namespace:
    parser.add_argument("--best", metavar="AMOUNT", help="select the lowest predicted rates")
    parser.add_argument("--worst", metavar="AMOUNT", help="select the highest predicted rates")
    parser.add_argument("--cuts", metavar="MANIFEST", help="write the selected cuts of MANIFEST instead of a list")
    parser.add_argument("predictions_path", metavar="predictions.tsv")
    parser.add_argument("output_path", metavar="output")
    args = parser.parse_arguments()
    if bool(args.best) == bool(args.worst):
        parser.error("give exactly one of --best and --worst")
    amount = args.best or args.worst
    if not _AMOUNT_PATTERN.fullmatch(amount):
        parser.error(f"the amount must be a count or a percentage such as 10%, got {amount!r}")
    return args


def _convert_to_count(amount: str, row_count: int) -> int:
    """Return the number of utterances that `amount` stands for. A percentage is rounded up."""
    if not amount.endswith("%"):
        return int(amount)
    percentage = float(amount.removesuffix("%"))
    return math.ceil(round(percentage * row_count / 100, _COUNT_DECIMALS))


def _write_selected_cuts(manifest_path: str, keys: Iterable[str], output_path: str) -> None:
    from kaldi_mtd.io.cuts import read_cuts, write_cuts  # Lhotse is optional, and slow to import

    def iterate_selected_cuts() -> Iterator[Cut]:
        missing_keys = set(keys)
        for cut in read_cuts(manifest_path):
            if cut.id in missing_keys:
                missing_keys.remove(cut.id)
                yield cut
        if missing_keys:  # raised while the output is open, so that no incomplete manifest is written
            raise InputError(
                f"{manifest_path}: no cut is named {min(missing_keys)}; pass the manifest that was measured"
            )

    write_cuts(iterate_selected_cuts(), output_path)
