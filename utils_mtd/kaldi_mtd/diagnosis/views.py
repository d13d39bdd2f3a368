"""The views of a scored set: the causes of its errors, their types, and its confusions."""

import msgspec
import pandas as pd

from kaldi_mtd.diagnosis.confusions import build_confusion_view
from kaldi_mtd.diagnosis.event_tables import EventTables
from kaldi_mtd.diagnosis.records import ConfusionView, TokenLevel, View
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.trees.criteria import Criterion
from kaldi_mtd.trees.diagnosis_builder import DiagnosisSpec
from kaldi_mtd.trees.records import Diagnosis

# These predict errors so well that they mask the cause, such as the noise that lowered them.
_SYMPTOM_COLUMNS = ["mu_post", "mu_feats"]


@use_python_strings()
def build_views(tables: EventTables, criterion: Criterion | str = Criterion.MML) -> list[Diagnosis | ConfusionView]:
    """Return a tree of causes for each level, then the other views, which use phones if there are any."""
    levels = [level for level, table in tables.table_by_level.items() if not table.empty]
    if not levels:
        return []
    diagnoses = [_diagnose_causes(tables, level, View(level), criterion) for level in levels]

    finest_level = TokenLevel.PHONES if TokenLevel.PHONES in levels else TokenLevel.WORDS
    if any(_splits_on_symptom(diagnosis) for diagnosis in diagnoses):
        diagnoses.append(_diagnose_causes(tables, finest_level, View.WITHOUT_MU, criterion))
    events = tables.table_by_level[finest_level]
    errors = events[events["error"] > 0]
    if not errors.empty:
        diagnoses.append(_diagnose_error_types(tables, finest_level, errors, criterion))
    return [*diagnoses, build_confusion_view(tables, finest_level, criterion)]


def _splits_on_symptom(diagnosis: Diagnosis) -> bool:
    return any(name in diagnosis.attributes for name in _SYMPTOM_COLUMNS)


def _diagnose_causes(tables: EventTables, level: TokenLevel, view: View, criterion: Criterion | str) -> Diagnosis:
    events = tables.table_by_level[level]
    noun = tables.scored_set.get_token_noun(level)
    title = f"Causes of {noun} errors"
    if view is View.WITHOUT_MU:
        events = events.drop(columns=_SYMPTOM_COLUMNS, errors="ignore")
        title += ", with mu left out"
    spec = DiagnosisSpec(
        target="error", attributes=tables.list_attributes(events), title=title, unit=f"{noun}s", criterion=criterion
    )
    diagnosis = tables.diagnose_rows(events, view, spec)
    note = f"The {noun}s include insertions, each with the attributes of the {noun} before it."
    return msgspec.structs.replace(diagnosis, notes=[*diagnosis.notes, note])


def _diagnose_error_types(
    tables: EventTables, level: TokenLevel, errors: pd.DataFrame, criterion: Criterion | str
) -> Diagnosis:
    spec = DiagnosisSpec(
        target="kind",
        attributes=tables.list_attributes(errors),
        title=f"Kinds of {tables.scored_set.get_token_noun(level)} error: substitution, deletion or insertion",
        unit="errors",
        criterion=criterion,
    )
    return tables.diagnose_rows(errors, View.ERROR_TYPES, spec)
