"""Join per-utterance tables by key, with a data dir's speakers, conditions and metadata.

A table is a CSV or TSV with a column utt (or speaker), a file named like utt2mu, or a Kaldi table of scalars.
No row is dropped: a missing value is an empty cell. Columns errors and length give a column rate.
The last argument is the output. An existing file is replaced only if its columns are those of an earlier join
of these tables, so that omitting the output argument does not destroy the last table.

example:
  mtd-join --data=data/test post/utt2mu errors.tsv accents.csv per_utt.tsv
"""

import csv
import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kaldi_mtd.cli.common import ToolParser, define_tool, parse_names
from kaldi_mtd.corpus.keyed_tables import get_column_prefix, join_tables, read_keyed_table
from kaldi_mtd.corpus.metadata import build_metadata_table
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import DATA_ROOT, list_table_files, read_original_speakers
from kaldi_mtd.io.files import is_stream, open_text
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.specifiers import is_specifier
from kaldi_mtd.io.tables import write_table
from kaldi_mtd.io.text import read_optional_map

logger = logging.getLogger(__name__)

_STANDARD_METADATA_COLUMNS = ("speaker", "duration", "condition")


@define_tool("mtd-join")
def main(parser: ToolParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="a data dir, whose utt2* and spk2* tables are added")
    parser.add_argument(
        "--condition-by", type=parse_names, default=[], metavar="COL,...", help="default: noise and snr"
    )
    parser.add_argument("tables", nargs="+", metavar="table")
    parser.add_argument("output", metavar="joined.tsv")
    args = parser.parse_arguments()
    if is_specifier(args.output):
        raise InputError(f"{args.output}: the last argument must be the output file, not a Kaldi specifier")
    data_files = list_table_files(args.data, [DATA_ROOT]) if args.data else []
    require_distinct_output(args.output, [*args.tables, *data_files])

    first_source, *other_sources = args.tables
    first_table = read_keyed_table(first_source)
    table = _join_sources(first_table, other_sources, args.data)
    if "rate" not in table and {"errors", "length"} <= set(table.select_dtypes("number")):
        table["rate"] = table["errors"] / table["length"].where(table["length"] > 0)
    if args.data:
        table = _join_metadata(table, args.data, args.condition_by)

    if not _is_replaceable(args.output, table, first_source=first_source, first_table=first_table):
        raise InputError(
            f"{args.output} exists and is not an earlier join of these tables; "
            "if it is an input, add the output file as the last argument, otherwise remove it"
        )
    write_table(table.convert_dtypes(convert_string=False).rename_axis("utt").reset_index(), args.output)
    logger.info("done %d utterances, %d columns", len(table), len(table.columns))


def _join_sources(table: pd.DataFrame, sources: Sequence[str], data_directory: Path | None) -> pd.DataFrame:
    """Outer-join each of `sources` to `table`, keeping the order of the rows."""
    data_speaker_maps = []
    if data_directory and sources:
        data_speaker_maps.append(read_optional_map(data_directory / "utt2spk"))
        data_speaker_maps.append(read_original_speakers(data_directory, [DATA_ROOT]))
    for source in sources:
        speaker_maps = list(data_speaker_maps)
        if "speaker" in table:
            speakers = table["speaker"].dropna()
            speaker_maps.append(dict(zip(speakers.index.tolist(), speakers.tolist(), strict=True)))
        right = read_keyed_table(source, utterance_ids=table.index.tolist(), speaker_maps=speaker_maps)
        matched_count = right.index.isin(table.index).sum()
        logger.info("%s: %d of its %d rows match earlier tables", source, matched_count, len(right))
        left = table.reindex(table.index.union(right.index, sort=False))
        table = join_tables(left, right, get_column_prefix(source))
    return table


def _join_metadata(table: pd.DataFrame, data_directory: Path, condition_columns: Sequence[str]) -> pd.DataFrame:
    metadata = build_metadata_table(
        table.index.tolist(), data_directory, condition_columns=condition_columns, search_directories=[DATA_ROOT]
    )
    for warning in metadata.format_warnings():
        logger.info("%s", warning)
    existing_columns = [name for name in _STANDARD_METADATA_COLUMNS if name in table]
    return join_tables(table, metadata.table.drop(columns=existing_columns), "meta")


def _is_replaceable(output: str, joined: pd.DataFrame, *, first_source: str, first_table: pd.DataFrame) -> bool:
    """Whether `output` is absent, empty or an earlier join, rather than a table that was meant as an input."""
    existing_header = _read_header(output)
    if existing_header is None:
        return True
    header = ["utt", *(" ".join(name.split()) for name in joined.columns)]
    if existing_header == header:
        # If the join only copies one TSV, a second table of that format has this header too.
        is_copy = existing_header == _read_header(first_source)
        return not is_copy or _has_same_values(read_keyed_table(output), first_table)
    # Tables or columns were added since: the earlier join starts alike, extends the first table and loses nothing.
    existing_columns = set(existing_header)
    return (
        existing_header[:2] == header[:2]
        and existing_columns <= set(header)
        and not existing_columns <= {"utt", *first_table.columns}
    )


def _read_header(path: str) -> list[str] | None:
    """Return the tab-separated names in the first line, or None unless `path` is a regular file with content."""
    if is_specifier(path) or is_stream(path) or not Path(path).is_file() or Path(path).stat().st_size == 0:
        return None
    with open_text(path) as stream:
        names = next(csv.reader([stream.readline()], delimiter="\t"))
    return [" ".join(name.split()) for name in names]


def _has_same_values(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return first.convert_dtypes().equals(second.convert_dtypes())
