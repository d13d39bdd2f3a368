"""Correlate measures with error rates: pooled, within and per condition, per speaker, and by duration.

Writes correlation.txt and correlation.json. The columns speaker, condition and duration are used if they exist.

example:
  mtd-correlate --measures=mu_post,mu_feats --targets=wer scoring_mtd/per_utt.tsv correlation/
"""

import logging
from pathlib import Path

import pandas as pd

from kaldi_mtd.cli.common import ToolParser, define_tool, parse_names
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.tables import read_table
from kaldi_mtd.measures.columns import is_detail_column
from kaldi_mtd.report.correlation import JSON_FILE_NAME, TEXT_FILE_NAME, write_correlation
from kaldi_mtd.statistics.correlation import compute_correlations

logger = logging.getLogger(__name__)

# Column names in lower case. Counts and rates come from the reference transcript, so neither is a default measure.
_RATE_NAMES = frozenset({"per", "wer", "cer", "rate"})
_COUNT_NAMES = frozenset(
    {"errors", "phone_errors", "word_errors", "length", "phones", "words", "insertions", "deletions", "substitutions"}
)


@define_tool("mtd-correlate")
def main(parser: ToolParser) -> None:
    parser.add_argument(
        "--measures", type=parse_names, metavar="COL,...", default=[], help="default: all numeric columns"
    )
    parser.add_argument(
        "--targets", type=parse_names, metavar="COL,...", default=[], help="default: per, wer, cer or rate"
    )
    parser.add_argument("table_path", metavar="per_utt.tsv")
    parser.add_argument("output_directory", metavar="out_dir", type=Path)
    args = parser.parse_arguments()
    for file_name in (TEXT_FILE_NAME, JSON_FILE_NAME):
        require_distinct_output(args.output_directory / file_name, [args.table_path])

    named_columns = [*args.measures, *args.targets]
    table = read_table(args.table_path, text_columns=["utt", "speaker", "condition"], required=named_columns)
    table = table.rename(columns={name: "duration" for name in table.columns if name.lower() == "duration"})
    numeric_columns = _list_numeric_columns(table)
    with add_error_context(args.table_path):
        _require_numeric_columns(named_columns, numeric_columns)
        targets = args.targets or _find_default_targets(numeric_columns)
        measures = _select_measures(args.measures, numeric_columns, targets)
    if "duration" not in numeric_columns:
        table = table.drop(columns="duration", errors="ignore")

    write_correlation(compute_correlations(table, measures, targets), args.output_directory)
    unscored_count = table[targets[0]].isna().sum()
    logger.info("done %d measures on %d rows; %d have no %s", len(measures), len(table), unscored_count, targets[0])


def _list_numeric_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.select_dtypes("number").columns if table[name].notna().any()]


def _require_numeric_columns(names: list[str], numeric_columns: list[str]) -> None:
    for name in names:
        if name not in numeric_columns:
            raise InputError(f"column {name} does not hold numbers")


def _find_default_targets(numeric_columns: list[str]) -> list[str]:
    targets = [name for name in numeric_columns if name.lower() in _RATE_NAMES]
    if not targets:
        raise InputError("found no error rate (per, wer, cer or rate); name its column with --targets")
    return targets


def _select_measures(named_measures: list[str], numeric_columns: list[str], targets: list[str]) -> list[str]:
    candidates = named_measures or [name for name in numeric_columns if _is_default_measure(name)]
    measures = [name for name in candidates if name not in targets]
    if not measures:
        raise InputError("found no measure other than the targets; name the measures' columns with --measures")
    return measures


def _is_default_measure(name: str) -> bool:
    return name.lower() not in _RATE_NAMES | _COUNT_NAMES and not is_detail_column(name)
