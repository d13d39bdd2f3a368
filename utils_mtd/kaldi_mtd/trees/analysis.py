"""`diagnose_table`: the diagnosis of any table, with the roles of its columns inferred from their names."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.trees.criteria import Criterion
from kaldi_mtd.trees.diagnosis_builder import DiagnosisSpec, build_diagnosis
from kaldi_mtd.trees.naming import DEFAULT_GROUP_COLUMNS, is_error_derived_column
from kaldi_mtd.trees.records import Diagnosis

_IDENTIFIER_SAMPLE_SIZE = 1000


@dataclass(frozen=True, kw_only=True)
class _ColumnRoles:
    """`leaks` are the error counts and error rates that are not attributes, because they would leak the target."""

    groups: Sequence[str]
    attributes: Sequence[str]
    leaks: Sequence[str]
    example_column: str | None


@use_python_strings()
def diagnose_table(
    frame: pd.DataFrame,
    target: str,
    *,
    out_of: str | None = None,
    groups: Sequence[str] | None = None,
    attributes: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    nominal: Sequence[str] = (),
    criterion: Criterion | str = Criterion.MML,
    group_values: bool = True,
    title: str | None = None,
) -> Diagnosis:
    """Explain one column of a table by the others, as `mtd-tree` does. The result has `.findings` and `.summary`.

    Args:
        frame: The table. It is not modified, and its index is not used.
        target: The column of classes to explain or, with `out_of`, of error counts or error rates.
        out_of: The column that holds the number of words or phones in each row.
        groups: The columns within whose values rows are dependent. Default: those named utt, utterance, spk or
            speaker, with or without "_id", in any letter case.
        attributes: The columns that the tree may split on. Default: all but `target`, `groups`, `ignore` and, with
            `out_of`, those named like an error count or an error rate.
        ignore: Columns to exclude from the defaults of `groups` and `attributes`.
        nominal: Columns whose numbers are labels, with no order.
        criterion: "mml", or "mdl" for Cernak and Darjaa's equation 9.
        group_values: If false, a nominal split has a branch for each value.
        title: A heading for the diagnosis. Default: "What explains <target>".
    """
    frame = _prepare_frame(frame, nominal)
    roles = _assign_column_roles(frame, target, out_of=out_of, groups=groups, attributes=attributes, ignore=ignore)
    spec = DiagnosisSpec(
        target=target,
        attributes=roles.attributes,
        title=f"What explains {target}" if title is None else title,
        unit="rows" if out_of is None else out_of,
        groups=roles.groups,
        out_of=out_of,
        example_column=roles.example_column,
        criterion=criterion,
        group_values=group_values,
    )
    diagnosis = build_diagnosis(frame, spec)
    notes = [f"'{name}' is left out: its name implies that it is derived from the errors." for name in roles.leaks]
    return msgspec.structs.replace(diagnosis, notes=[*diagnosis.notes, *notes])


def _assign_column_roles(
    frame: pd.DataFrame,
    target: str,
    *,
    out_of: str | None,
    groups: Sequence[str] | None,
    attributes: Sequence[str] | None,
    ignore: Sequence[str],
) -> _ColumnRoles:
    ignore = _check_column_names(frame, "ignore", ignore)
    columns = [name for name in frame.columns if name != target and name not in ignore]
    if groups is None:
        groups = [name for name in columns if name.lower() in DEFAULT_GROUP_COLUMNS]
    groups = _check_column_names(frame, "groups", groups)

    leaks = []
    if attributes is None:
        if out_of is not None:
            leaks = [name for name in columns if is_error_derived_column(name)]
        attributes = [name for name in columns if name not in groups and name not in leaks]
    attributes = _check_column_names(frame, "attributes", attributes)

    example_column = _select_example_column(frame, groups, columns)
    return _ColumnRoles(groups=groups, attributes=attributes, leaks=leaks, example_column=example_column)


def _prepare_frame(frame: pd.DataFrame, nominal: Sequence[str]) -> pd.DataFrame:
    """Return `frame` with a default index, unique string column names, and categorical `nominal` columns."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame must be a pandas DataFrame, got {type(frame).__name__}")
    frame = frame.reset_index(drop=True).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named '{frame.columns[frame.columns.duplicated()][0]}'; rename one")
    for name in _check_column_names(frame, "nominal", nominal):
        if pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].astype("category")
    return frame


def _check_column_names(frame: pd.DataFrame, parameter: str, names: Sequence[str]) -> list[str]:
    """Return `names` as a list, after checking that `frame` has them. A string is one name, as in `fit_tree`."""
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in frame.columns:
            raise InputError(f"{parameter}: no column '{name}'; the table has {', '.join(frame.columns)}")
    return names


def _select_example_column(frame: pd.DataFrame, groups: Sequence[str], columns: Sequence[str]) -> str | None:
    """Return the column with the most distinct values among `groups` and the first identifier in `columns`."""
    candidates = list(groups)
    for name in columns:
        sample = frame[name].head(_IDENTIFIER_SAMPLE_SIZE)
        if pd.api.types.infer_dtype(sample) == "string" and sample.is_unique:
            candidates.append(name)
            break
    return max(candidates, key=lambda name: frame[name].nunique(), default=None)
