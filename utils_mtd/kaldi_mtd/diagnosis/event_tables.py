"""The tables that trees are fitted to: each alignment event with the attributes of its token and its utterance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from kaldi_mtd.diagnosis.attributes import (
    TOKEN_KEY,
    compute_collapsed_fraction,
    compute_phone_attributes,
    compute_speaking_rate,
    compute_word_attributes,
)
from kaldi_mtd.diagnosis.events import align_transcripts
from kaldi_mtd.diagnosis.phones import infer_phone_classes
from kaldi_mtd.diagnosis.records import TokenLevel, View
from kaldi_mtd.diagnosis.scored_set import ScoredSet
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.trees.diagnosis_builder import DiagnosisSpec, build_diagnosis
from kaldi_mtd.trees.records import Diagnosis

# Identifiers and outcomes. They are never attributes.
RESERVED_COLUMNS = frozenset(
    {
        "utt",
        "index",
        "word_index",
        "token",
        "uniq",
        "condition",
        "reference_token",
        "hypothesis_token",
        "kind",
        "error",
        "system",
    }
)
UTTERANCE_COLUMN_SUFFIX = "_of_utterance"  # appended to a metadata column whose name is already in use

_GROUP_COLUMNS = ("token", "utt", "uniq", "speaker")
_MAX_COLLAPSED_FRACTION = 0.1
_MAX_LISTED_PHONES = 20


@dataclass(frozen=True)
class EventTables:
    """The event table of each level of `scored_set`. `notes` includes those of `scored_set`."""

    scored_set: ScoredSet
    table_by_level: Mapping[TokenLevel, pd.DataFrame]
    notes: Sequence[str]

    def list_attributes(self, rows: pd.DataFrame) -> list[str]:
        """Return the columns of `rows` that a tree may split on."""
        excluded_columns = set(RESERVED_COLUMNS)
        if self.scored_set.utterances["speaker"].is_unique:
            # Kaldi makes each utterance its own speaker if speakers are unknown, and the column is then an identifier.
            excluded_columns.add("speaker")
        return [name for name in rows.columns if name not in excluded_columns]

    def diagnose_rows(self, rows: pd.DataFrame, view: View, spec: DiagnosisSpec) -> Diagnosis:
        """Fit a tree to rows derived from these tables. The groups and the example column of `spec` are set here."""
        spec = msgspec.structs.replace(spec, groups=list_group_columns(rows), example_column="utt")
        diagnosis = build_diagnosis(rows, spec)
        return msgspec.structs.replace(diagnosis, view=view.value, notes=[*self.notes, *diagnosis.notes])


def list_group_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns of `rows` within whose values errors are correlated."""
    return [name for name in _GROUP_COLUMNS if name in rows]


@use_python_strings()
def build_event_tables(scored_set: ScoredSet) -> EventTables:
    """Align each level of `scored_set`, and join the attributes to the events."""
    timings, timing_notes = _remove_collapsed_durations(scored_set.phone_timings)
    notes = [*scored_set.notes, *timing_notes]

    word_references = scored_set.get_references(TokenLevel.WORDS)
    word_attributes = compute_word_attributes(word_references, timings, scored_set.vocabulary)
    attributes_by_level = {TokenLevel.WORDS: word_attributes}
    if TokenLevel.PHONES in scored_set.transcripts:
        phone_classes, class_notes = _resolve_phone_classes(scored_set)
        notes += class_notes
        attributes_by_level[TokenLevel.PHONES] = compute_phone_attributes(
            scored_set.get_references(TokenLevel.PHONES),
            timings=timings,
            word_attributes=word_attributes,
            phone_classes=phone_classes,
        )

    utterances = scored_set.utterances.set_index("utt")
    speaking_rate = compute_speaking_rate(word_references, timings, utterances)
    utterances[speaking_rate.name] = speaking_rate.reindex(utterances.index)
    utterances = utterances.reset_index()

    table_by_level = {}
    for level, transcripts in scored_set.transcripts.items():
        table = align_transcripts(transcripts.references, transcripts.hypotheses)
        table = table.merge(attributes_by_level[level], how="left", on=TOKEN_KEY)
        table = table.merge(utterances, how="left", on="utt", suffixes=("", UTTERANCE_COLUMN_SUFFIX))
        table["token"] = _number_word_tokens(table)
        table_by_level[level] = table
    return EventTables(scored_set, table_by_level, notes)


def _remove_collapsed_durations(timings: pd.DataFrame | None) -> tuple[pd.DataFrame | None, list[str]]:
    """Return `timings`, with NaN durations and a note if too many of the forced alignments have collapsed."""
    if timings is None:
        return None, []
    collapsed_fraction = compute_collapsed_fraction(timings)
    if collapsed_fraction <= _MAX_COLLAPSED_FRACTION:
        return timings, []
    note = (
        f"Phone and word durations are not attributes: in {collapsed_fraction:.0%} of the utterances the alignment has "
        "collapsed, which is a symptom of errors and not a cause. Give --ref-phones from clean audio."
    )
    return timings.assign(duration=np.nan), [note]


def _resolve_phone_classes(scored_set: ScoredSet) -> tuple[Mapping[str, str], list[str]]:
    """Return the given or inferred class of each phone, and a note if some phones have none."""
    inventory = set[str]().union(*scored_set.get_references(TokenLevel.PHONES).values())
    if not scored_set.phone_classes:
        inferred_classes = infer_phone_classes(inventory)
        if inferred_classes:
            return inferred_classes, []
        return {}, ["The phones are not ARPAbet, TIMIT or IPA: give their classes with --phone-classes."]
    unclassified_phones = sorted(inventory - set(scored_set.phone_classes))
    if not unclassified_phones:
        return scored_set.phone_classes, []
    listing = " ".join(unclassified_phones[:_MAX_LISTED_PHONES])
    return scored_set.phone_classes, [f"--phone-classes has no class for {len(unclassified_phones)} phones: {listing}."]


def _number_word_tokens(table: pd.DataFrame) -> pd.Series[int]:
    """Return a group index per event, shared by the phones of a word in all augmented copies of an utterance."""
    original_utterance_ids = table["uniq"].fillna(table["utt"]) if "uniq" in table else table["utt"]
    word_indices = table["index"]
    if "word_index" in table:
        # A phone outside any word forms a group of its own, with a negative index that no word has.
        word_indices = table["word_index"].fillna(-1 - table["index"])
    return table.groupby([original_utterance_ids, word_indices]).ngroup()
