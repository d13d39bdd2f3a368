"""Cernak and Darjaa's view. Its trees split on the hypothesis, so they describe confusions and do not explain them."""

import pandas as pd

from kaldi_mtd.diagnosis.event_tables import EventTables
from kaldi_mtd.diagnosis.events import NO_TOKEN, EventType
from kaldi_mtd.diagnosis.records import ConfusionMatrix, ConfusionView, Substitution, TokenLevel, View
from kaldi_mtd.trees.criteria import Criterion
from kaldi_mtd.trees.diagnosis_builder import DiagnosisSpec
from kaldi_mtd.trees.records import Diagnosis

_MAX_CONDITIONS = 24
_MAX_LABELS = 200
_MAX_STORED_SUBSTITUTIONS = 20
_MAX_SUMMARY_SUBSTITUTIONS = 8
_TOKEN_PAIR = ["reference_token", "hypothesis_token"]


def build_confusion_view(tables: EventTables, level: TokenLevel, criterion: Criterion | str) -> ConfusionView:
    """Return the most frequent substitutions at `level`, the confusion matrix, and a tree for each condition."""
    events = tables.table_by_level[level]
    unit = f"{tables.scored_set.get_token_noun(level)}s"
    notes = list(tables.notes)
    tokens = {*events["reference_token"], *events["hypothesis_token"]} - {NO_TOKEN}
    labels = [*sorted(tokens), NO_TOKEN]

    matrix = None
    diagnoses = []
    if len(labels) > _MAX_LABELS:
        notes.append(f"With over {_MAX_LABELS} different {unit}, there is no matrix and no tree.")
    else:
        matrix = _count_confusions(events, labels)
        condition_names = events["condition"].fillna("unknown")
        conditions = list(events[[*_TOKEN_PAIR, "error", "utt", "speaker"]].groupby(condition_names))
        if len(conditions) > _MAX_CONDITIONS:
            notes.append(f"Of {len(conditions)} conditions, the {_MAX_CONDITIONS} largest have a tree.")
            conditions.sort(key=lambda name_and_events: len(name_and_events[1]), reverse=True)
        diagnoses = [
            _diagnose_condition(tables, condition_events, level=level, title=str(name), criterion=criterion)
            for name, condition_events in conditions[:_MAX_CONDITIONS]
        ]

    substitutions = _count_substitutions(events)
    listing = ", ".join(
        f"{substitution.reference} as {substitution.hypothesis} ({substitution.count})"
        for substitution in substitutions[:_MAX_SUMMARY_SUBSTITUTIONS]
    )
    return ConfusionView(
        notes=notes,
        title=f"Confusions of {unit}",
        summary=f"Most often recognised wrongly: {listing or 'nothing'}.",
        substitutions=substitutions,
        matrix=matrix,
        conditions=diagnoses,
    )


def _count_substitutions(events: pd.DataFrame) -> list[Substitution]:
    """Return the most frequent substitutions, in descending order of count."""
    counts = events[events["kind"] == EventType.SUBSTITUTION.value].groupby(_TOKEN_PAIR).size()
    top_counts = counts.nlargest(_MAX_STORED_SUBSTITUTIONS)
    return [
        Substitution(reference, hypothesis, count)
        for (reference, hypothesis), count in zip(top_counts.index, top_counts, strict=True)
    ]


def _count_confusions(events: pd.DataFrame, labels: list[str]) -> ConfusionMatrix:
    counts = events.groupby(_TOKEN_PAIR).size().unstack(fill_value=0)
    square_counts = counts.reindex(index=labels, columns=labels, fill_value=0)
    return ConfusionMatrix(labels, square_counts.to_numpy().tolist())


def _diagnose_condition(
    tables: EventTables, events: pd.DataFrame, *, level: TokenLevel, title: str, criterion: Criterion | str
) -> Diagnosis:
    """Fit a tree with the paper's attribute names, and its target C, which is 1 for a correct token."""
    prefix = "Phoneme" if level is TokenLevel.PHONES else "Token"
    attributes = {
        f"{prefix}Spok": events["reference_token"],
        f"{prefix}Rec": events["hypothesis_token"],
        "Speaker": events["speaker"],
    }
    rows = pd.DataFrame({**attributes, "C": 1 - events["error"], "utt": events["utt"], "speaker": events["speaker"]})
    spec = DiagnosisSpec(
        target="C",
        attributes=list(attributes),
        title=title,
        unit=f"{tables.scored_set.get_token_noun(level)}s",
        criterion=criterion,
        group_values=False,
    )
    return tables.diagnose_rows(rows, View.CONFUSION, spec)
