"""The tables and trees that a page embeds as JSON, and that the scripts in templates/ render."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum

import msgspec
import pandas as pd

from kaldi_mtd.report.tree_dot import format_node_statistics
from kaldi_mtd.trees.records import Diagnosis, DiagnosisNode

type Scalar = str | float | None
type Cell = Scalar | Sequence[Scalar]

_SIGNIFICANT_DIGITS = 6
_FRACTION_DECIMALS = 3
_MAX_LISTED_IDS = 50  # under a leaf, on a page without a table of utterances


class ColumnType(StrEnum):
    """How a cell is shown. Each value is a key of CELL_RENDERERS in table.js."""

    TEXT = "text"
    PROSE = "prose"  # text that may wrap
    LINK = "link"  # [text, URL or None]
    FILTER = "filter"  # text that filters the utterances when it is clicked
    COUNT = "count"
    NUMBER = "number"
    CORRELATION = "correlation"
    PERCENT = "percent"
    RATE = "rate"  # a fraction, or [fraction, low, high]

    @property
    def is_numeric(self) -> bool:
        return self not in (ColumnType.TEXT, ColumnType.PROSE, ColumnType.LINK, ColumnType.FILTER)


@dataclass(frozen=True)
class ColumnSpec:
    """Shows the column `name` of a DataFrame under `heading`."""

    name: str
    heading: str
    type: ColumnType


class SortDirection(IntEnum):
    ASCENDING = 1
    DESCENDING = -1


class SortOrder(msgspec.Struct, frozen=True, rename="camel"):
    column_index: int
    direction: SortDirection


class ColumnData(msgspec.Struct, frozen=True):
    heading: str
    type: ColumnType


class TableData(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """In the table of utterances, each row has one more cell: an alignment for each of `alignment_levels`."""

    columns: list[ColumnData]
    rows: list[list[Cell]]
    sort_order: SortOrder | None = None
    alignment_levels: list[str] | None = None


class NodeData(msgspec.Struct, frozen=True, kw_only=True, array_like=True):
    """A tree node. It is stored as an array because a page has thousands; parseNode in tree.js names the fields."""

    condition: str
    statistics: str
    class_fractions: list[float]
    children: list[int]
    members: list[int] | list[str]  # row indices in the table of utterances, or ids if the page has no such table
    utterance_count: int | None


class TreeData(msgspec.Struct, frozen=True):
    nodes: list[NodeData]
    classes: list[str]


class PageData(msgspec.Struct, frozen=True, kw_only=True):
    """A table `name` is rendered into the element "table-<name>", and a tree into the element whose id is its key."""

    tables: dict[str, TableData] = {}
    trees: dict[str, TreeData] = {}


def get_interval_columns(name: str) -> list[str]:
    """Return the names of a rate's column and of the columns of its lower and upper bounds."""
    return [name, f"{name}_low", f"{name}_high"]


def build_table_data(
    frame: pd.DataFrame, specs: Sequence[ColumnSpec], sort_order: SortOrder | None = None
) -> TableData:
    """Return the columns of `frame` that `specs` names. Columns that are absent or have no values are omitted."""
    present_specs = [spec for spec in specs if spec.name in frame and frame[spec.name].notna().any()]
    cells_by_column = [_convert_column(frame, spec) for spec in present_specs]
    return TableData(
        columns=[ColumnData(spec.heading, spec.type) for spec in present_specs],
        rows=[list(cells) for cells in zip(*cells_by_column, strict=True)],
        sort_order=sort_order,
    )


def _convert_column(frame: pd.DataFrame, spec: ColumnSpec) -> Sequence[Cell]:
    column = frame[spec.name]
    if not spec.type.is_numeric:
        return column.astype(object).where(column.notna(), None).tolist()
    interval_columns = get_interval_columns(spec.name)
    if spec.type is ColumnType.RATE and all(name in frame for name in interval_columns):
        return list(zip(*(_round_numbers(frame[name]) for name in interval_columns), strict=True))
    return _round_numbers(column)


def _round_numbers(column: pd.Series) -> list[float | None]:
    """Round `column`, to keep the page small. JSON has no NaN or infinity, so they become None."""
    return [
        float(f"{value:.{_SIGNIFICANT_DIGITS}g}") if math.isfinite(value) else None
        for value in column.astype(float).tolist()
    ]


def format_comparison_signs(text: str) -> str:
    """Return a rule or a sentence with "≤" for "<="."""
    return text.replace(" <= ", " ≤ ")


def list_leaf_utterances(node: DiagnosisNode) -> list[str]:
    """Return the ids in descending order of errors. The list is empty unless `node` is a leaf."""
    return node.utterances or node.examples or []


def build_tree_data(diagnosis: Diagnosis, row_index_by_id: Mapping[str, int] | None = None) -> TreeData:
    """Convert a tree. With `row_index_by_id`, leaves refer to the table of utterances; without it, they list ids."""
    nodes = [
        NodeData(
            condition=format_comparison_signs(node.condition),
            statistics=format_node_statistics(diagnosis, node),
            class_fractions=_compute_class_fractions(node, diagnosis.error_class),
            children=node.children,
            members=_list_members(node, row_index_by_id),
            utterance_count=node.n_utterances,
        )
        for node in diagnosis.nodes
    ]
    classes = list(map(str, diagnosis.classes)) if diagnosis.error_class is None else ["wrong"]
    return TreeData(nodes, classes)


def _compute_class_fractions(node: DiagnosisNode, error_class: int | None) -> list[float]:
    """Return the fraction of the error class alone, if there is one, and otherwise that of every class."""
    total = max(sum(node.counts), 1)
    counts = node.counts if error_class is None else [node.counts[error_class]]
    return [round(count / total, _FRACTION_DECIMALS) for count in counts]


def _list_members(node: DiagnosisNode, row_index_by_id: Mapping[str, int] | None) -> list[int] | list[str]:
    utterance_ids = list_leaf_utterances(node)
    if row_index_by_id is None:
        return utterance_ids[:_MAX_LISTED_IDS]
    return [row_index_by_id[utterance_id] for utterance_id in utterance_ids if utterance_id in row_index_by_id]
