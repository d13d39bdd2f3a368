"""Where one system makes fewer errors than another on the same references."""

import numpy as np
import pandas as pd

from kaldi_mtd.diagnosis.attributes import TOKEN_KEY
from kaldi_mtd.diagnosis.event_tables import build_event_tables
from kaldi_mtd.diagnosis.events import EventType, align_transcripts
from kaldi_mtd.diagnosis.records import View
from kaldi_mtd.diagnosis.scored_set import ScoredSet, Transcripts
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.scoring.transcripts import TranscriptPair
from kaldi_mtd.trees.diagnosis_builder import DiagnosisSpec
from kaldi_mtd.trees.records import Diagnosis


@use_python_strings()
def compare_scored_sets(first: ScoredSet, second: ScoredSet, names: tuple[str, str]) -> list[Diagnosis]:
    """Return a diagnosis for each level at which the systems' errors differ. The attributes are those of `first`.

    Errors that both systems make at a reference token cancel. Each remaining error is a row, whose class is the name
    of the system that made it.
    """
    first_name, second_name = names
    tables = build_event_tables(first)
    diagnoses = []
    for level, events in tables.table_by_level.items():
        first_errors = events.groupby(TOKEN_KEY)["error"].sum()
        second_errors = _count_errors_per_token(second.transcripts[level], first.get_references(level))
        differences = first_errors.sub(second_errors, fill_value=0).astype(int)
        if not differences.any():
            continue
        rows = _tabulate_unshared_errors(events, differences, names)
        title = (
            f"{first.get_token_noun(level).capitalize()} errors that only one system makes; in all, "
            f"{first_name} makes {first_errors.sum():,} and {second_name} makes {second_errors.sum():,}"
        )
        spec = DiagnosisSpec(
            target="system", attributes=tables.list_attributes(rows), title=title, unit="errors", is_comparison=True
        )
        diagnoses.append(tables.diagnose_rows(rows, View(level), spec))
    return diagnoses


def _count_errors_per_token(transcripts: TranscriptPair, target_references: Transcripts) -> pd.Series[int]:
    """Return the error counts of `transcripts`, indexed by the `TOKEN_KEY` of the tokens of `target_references`.

    The two sets of references can differ, since each decode is scored against its own choice of pronunciations.
    """
    reference_alignment = align_transcripts(target_references, transcripts.references)
    index_map = reference_alignment.loc[reference_alignment["kind"] != EventType.DELETION.value, TOKEN_KEY]
    index_map["source_index"] = index_map.groupby("utt").cumcount()

    events = align_transcripts(transcripts.references, transcripts.hypotheses)
    errors = events[[*TOKEN_KEY, "error"]].rename(columns={"index": "source_index"})
    errors = errors.merge(index_map, how="left", on=["utt", "source_index"])
    errors = errors.fillna({"index": 0})  # insertions into an empty reference
    return errors.groupby(TOKEN_KEY)["error"].sum()


def _tabulate_unshared_errors(
    events: pd.DataFrame, differences: pd.Series[int], names: tuple[str, str]
) -> pd.DataFrame:
    """Return a row per unshared error, with its token's attributes and the column system.

    `differences` is the first system's error count minus the second's, by `TOKEN_KEY`.
    """
    first_name, second_name = names
    repeat_counts = differences.abs()
    keys = differences.index.repeat(repeat_counts).to_frame(index=False).astype({"index": int})
    rows = keys.merge(events.drop_duplicates(TOKEN_KEY), how="left", on=TOKEN_KEY)
    rows["system"] = np.where(np.repeat(differences > 0, repeat_counts), first_name, second_name)
    return rows
