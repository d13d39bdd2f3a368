"""Validation of a pandas table and its encoding as a Dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.trees.arrays import IndexArray
from kaldi_mtd.trees.attributes import encode_attribute
from kaldi_mtd.trees.dataset import Dataset
from kaldi_mtd.trees.targets import encode_class_target, encode_count_target

_MAX_COLUMN_LIST_LENGTH = 300  # characters, in an error message


@dataclass(frozen=True)
class EncodedTable:
    """A dataset, the rows of the table that it encodes, and messages about what was excluded or merged."""

    dataset: Dataset
    frame: pd.DataFrame
    notes: list[str]


@use_python_strings()
def encode_table(
    frame: pd.DataFrame,
    target: str,
    *,
    groups: Sequence[str] = (),
    out_of: str | None = None,
    attributes: Sequence[str] | None = None,
) -> EncodedTable:
    """Encode the rows that have a target, omitting constant attributes. See `fit_tree` for the parameters."""
    target_names = [target] if out_of is None else [target, out_of]
    if attributes is None:
        attributes = [name for name in frame.columns if name not in (target, *groups)]
    _require_columns(frame, [*target_names, *groups, *attributes])
    for role, names in (("the length", [out_of]), ("a group", groups), ("an attribute", attributes)):
        if target in list(names):
            raise InputError(f"'{target}' is the target, so it cannot also be {role}")

    notes: list[str] = []
    frame = _drop_rows_without_target(frame, target_names, notes)
    if out_of is None:
        encoded_target = encode_class_target(frame[target])
    else:
        encoded_target = encode_count_target(frame[target], frame[out_of], notes)

    encoded_attributes = []
    for name in attributes:
        attribute = encode_attribute(name, frame[name], notes)
        if attribute is not None and attribute.codes.min() < attribute.codes.max():
            encoded_attributes.append(attribute)

    group_indices = {name: _encode_groups(frame[name]) for name in groups}
    return EncodedTable(Dataset(encoded_attributes, encoded_target, group_indices), frame, notes)


def _require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    for name in names:
        if name not in frame.columns:
            column_list = ", ".join(map(str, frame.columns))[:_MAX_COLUMN_LIST_LENGTH]
            raise InputError(f"no column '{name}'; the table has {column_list}")
    if frame.columns.has_duplicates:
        duplicate_name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"two columns are named '{duplicate_name}'; rename one")


def _drop_rows_without_target(frame: pd.DataFrame, target_names: list[str], notes: list[str]) -> pd.DataFrame:
    has_target = frame[target_names].notna().all(axis=1)
    if not has_target.any():
        raise InputError(f"no row has a value in the target column '{target_names[0]}'")
    if has_target.all():
        return frame
    notes.append(f"{(~has_target).sum():,} rows have no target and are left out.")
    return frame[has_target]


def _encode_groups(column: pd.Series) -> IndexArray:
    """Return the group index of each row. Rows with a missing group form one group, which is conservative."""
    group_indices, _ = pd.factorize(column, sort=True, use_na_sentinel=False)
    return group_indices
