"""Count each utterance's errors as Kaldi's compute-wer does, and write them for mtd-calibrate and mtd-join.

The reference and the hypotheses are each a file like `text`, a Kaldi table of words or integers, an icefall
recogs file, or Kaldi's wer_details/per_utt.
An utterance with no hypothesis is left out and listed on stderr. The totals go to stdout.

examples:
  mtd-errors --data=data/test scoring_kaldi/test_filt.txt scoring_kaldi/penalty_0.0/11.txt errors.tsv
  mtd-errors --unit=char recogs-test.txt recogs-test.txt errors.tsv
"""

import logging
from collections.abc import Iterator
from pathlib import Path

from kaldi_mtd.api.scoring import ERROR_TABLE_COLUMNS, ScoringResult, score_transcripts
from kaldi_mtd.cli.common import ToolParser, define_tool, parse_names
from kaldi_mtd.io.data_directory import DATA_ROOT, list_table_files
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.text import write_rows

logger = logging.getLogger(__name__)

_METADATA_COLUMNS = ["speaker", "condition"]


@define_tool("mtd-errors")
def main(parser: ToolParser) -> None:
    parser.add_argument("--unit", choices=("word", "char"), default="word", help="what to count (default: word)")
    parser.add_argument("--ignore", type=parse_names, default=[], metavar="WORD,...", help="dropped from both sides")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a data dir: adds the columns speaker and condition")
    parser.add_argument("references", metavar="ref")
    parser.add_argument("hypotheses", metavar="hyp")
    parser.add_argument("output", metavar="errors.tsv")
    args = parser.parse_arguments()
    data_files = list_table_files(args.data, [DATA_ROOT]) if args.data else []
    require_distinct_output(args.output, [args.references, args.hypotheses, *data_files])

    result = score_transcripts(args.references, args.hypotheses, unit=args.unit, ignore=args.ignore)
    write_rows(args.output, _generate_rows(result, args.data))
    for utterance_id, reason in result.left_out.items():
        logger.info("left out %s: it has %s", utterance_id, reason)
    print(result.format_line())
    logger.info("done %d utterances, left out %d", len(result.utterance_counts), len(result.left_out))


def _generate_rows(result: ScoringResult, data_directory: Path | None) -> Iterator[tuple[object, ...]]:
    """Yield the header and then a row for each utterance."""
    if data_directory is None:
        yield ERROR_TABLE_COLUMNS
        yield from result.iterate_rows()
        return

    from kaldi_mtd.corpus.metadata import build_metadata_table  # imports pandas, which only --data needs

    metadata = build_metadata_table(list(result.utterance_counts), data_directory, search_directories=[DATA_ROOT])
    labels = metadata.table[_METADATA_COLUMNS].astype(object).replace("\t", " ", regex=True)
    yield *ERROR_TABLE_COLUMNS, *_METADATA_COLUMNS
    for counts, label_values in zip(result.iterate_rows(), labels.to_numpy(), strict=True):
        yield *counts, *label_values
