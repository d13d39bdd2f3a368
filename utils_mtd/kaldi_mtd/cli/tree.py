"""Explain one column of a CSV or TSV table by the others, with a minimum message length tree.

Writes tree.txt (the findings, the tree and its reliability), tree.html, tree.json and tree.dot into <out-dir>.

examples:
  mtd-tree --target=error --groups=utt,speaker phones.tsv exp/trees/phones
  mtd-tree --target=word_errors --out-of=words scoring_mtd/per_utt.tsv exp/trees/utterances
"""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from kaldi_mtd.cli.common import ToolParser, define_tool, parse_names
from kaldi_mtd.exceptions import add_error_context
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.trees.naming import DEFAULT_GROUP_COLUMNS

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)


def _add_arguments(parser: ToolParser) -> None:
    def add_column_list(option: str, help_text: str, default: list[str] | None = None) -> None:
        parser.add_argument(option, metavar="COL,COL", type=parse_names, default=default, help=help_text)

    parser.add_argument("table", type=Path, help="any CSV or TSV with a header, also gzipped")
    parser.add_argument("output_directory", metavar="out-dir", type=Path)
    parser.add_argument(
        "--target", metavar="COL", required=True, help="the classes to explain; with --out-of, errors or an error rate"
    )
    parser.add_argument("--out-of", metavar="COL", help="the number of words or phones in each row")
    add_column_list("--groups", "columns within whose values errors are correlated (default: utt,speaker)")
    add_column_list("--attributes", "the possible causes (default: all other columns)")
    add_column_list("--ignore", "columns that are not possible causes", default=[])
    add_column_list("--nominal", "columns whose numbers are labels", default=[])
    parser.add_argument(
        "--criterion",
        choices=["mml", "mdl"],
        default="mml",
        help="mdl is Cernak and Darjaa's equation 9 (default: mml)",
    )
    parser.add_flag("--group-values", default=True, help="false gives each value a branch of its own (default: true)")


def _read_input_table(args: argparse.Namespace) -> pd.DataFrame:
    """Read the table, with group and nominal columns as text. Every column that an option names must exist."""
    from kaldi_mtd.io.tables import read_table

    label_columns = [*(args.groups or []), *args.nominal]
    required_columns = [args.target, *label_columns, *(args.attributes or []), *args.ignore]
    if args.out_of:
        required_columns.append(args.out_of)
    if args.groups is None:
        label_columns += DEFAULT_GROUP_COLUMNS
    return read_table(args.table, text_columns=label_columns, required=required_columns)


@define_tool("mtd-tree")
@use_python_strings()
def main(parser: ToolParser) -> None:
    _add_arguments(parser)
    args = parser.parse_arguments()

    # Imported after parsing, so that --help and usage errors do not wait for pandas.
    from kaldi_mtd.report.html import write_tree_page
    from kaldi_mtd.report.tree_text import list_diagnosis_files, write_diagnosis
    from kaldi_mtd.trees.analysis import diagnose_table

    stem = args.output_directory / "tree"
    page_path = args.output_directory / "tree.html"
    for output_path in (*list_diagnosis_files(stem), page_path):
        require_distinct_output(output_path, [args.table])

    frame = _read_input_table(args)
    with add_error_context(args.table):
        diagnosis = diagnose_table(
            frame,
            args.target,
            out_of=args.out_of or None,
            groups=args.groups,
            attributes=args.attributes or None,
            ignore=args.ignore,
            criterion=args.criterion,
            group_values=args.group_values,
            title=f"What explains {args.target} in {args.table}",
        )
    write_diagnosis(diagnosis, stem)
    write_tree_page(diagnosis, page_path)
    for line in (*diagnosis.notes, diagnosis.summary):
        logger.info("%s", line)
    logger.info("%s rows, %d leaves: see %s.txt", f"{len(frame):,}", diagnosis.n_leaves, stem)
