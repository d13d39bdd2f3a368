"""per_utt.csv: every utterance, in a form that is safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path

import pandas as pd

from kaldi_mtd.io.files import open_atomic
from kaldi_mtd.measures.columns import HEADLINE_MEASURES
from kaldi_mtd.report.dataset import PREDICTED_COLUMN, ReportDataset
from kaldi_mtd.report.headline import COLUMNS_BY_LEVEL
from kaldi_mtd.report.page_data import get_interval_columns
from kaldi_mtd.report.utterances import TranscriptsByLevel

_FORMULA_START = re.compile(
    r"""
    ^(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)  # not a plain number
    (?=\s*[-+=@＝＋－＠])                # a character that starts a formula, in ASCII or full width
    """,
    re.VERBOSE,
)


def write_spreadsheet(dataset: ReportDataset, transcripts: TranscriptsByLevel, path: Path) -> None:
    """Write a CSV with the byte order mark that Excel needs to detect UTF-8."""
    utterance_ids = dataset.utterances.index
    measures = dataset.utterances.filter(_list_exported_columns()).dropna(axis="columns", how="all")
    transcript_columns = {}
    for level, lines in transcripts.items():
        transcript_columns[f"{level}_ref"] = lines.references
        transcript_columns[f"{level}_hyp"] = lines.hypotheses
    frames = [utterance_ids.to_frame(), measures, dataset.metadata, pd.DataFrame(transcript_columns, utterance_ids)]
    table = pd.concat(frames, axis="columns")

    for column_index, dtype in enumerate(table.dtypes):  # by index, because metadata may repeat a column's name
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(column_index, _escape_formulas(table.iloc[:, column_index]).to_numpy())
    header = _escape_formulas(table.columns.to_series()).tolist()
    with open_atomic(path) as stream:
        # Every cell is quoted, because some spreadsheets also split at semicolons.
        table.to_csv(stream, index=False, header=header, encoding="utf-8-sig", errors="replace", quoting=csv.QUOTE_ALL)


def _list_exported_columns() -> list[str]:
    names = ["speaker", "condition", "duration"]
    names += [columns.rate for columns in COLUMNS_BY_LEVEL.values()]
    for columns in COLUMNS_BY_LEVEL.values():
        names += [columns.errors, columns.length]
    names += get_interval_columns(PREDICTED_COLUMN)
    return [*names, *HEADLINE_MEASURES, "degradation_post", "degradation_feats"]


def _escape_formulas(column: pd.Series) -> pd.Series:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    if column.isna().all():
        return column
    return column.astype(object).str.replace(_FORMULA_START, "'", regex=True)
