"""The row and column ranges of scp entries, as in `feats.ark:12[0:99,0:12]`."""

import re
from typing import NamedTuple

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError

_FILENAME_WITH_RANGE = re.compile(
    r"(?P<filename>.+)\[(?:(?P<rows>\d+:\d+)|:)(?:,(?:(?P<columns>\d+:\d+)|:))?\]",
)
# Kaldi clips a range that ends up to this many rows late, because segment times round differently from frames.
_ROW_TOLERANCE = 3


class IndexRange(NamedTuple):
    """Indices from `first` to `last`, inclusive."""

    first: int
    last: int


class MatrixRange(NamedTuple):
    """A submatrix. None selects the whole axis."""

    rows: IndexRange | None
    columns: IndexRange | None

    def apply(self, matrix: Array) -> Array:
        row_slice = _build_slice(self.rows, matrix, axis=0, tolerance=_ROW_TOLERANCE)
        column_slice = _build_slice(self.columns, matrix, axis=1, tolerance=0)
        return matrix[row_slice, column_slice]


def split_range(location: str) -> tuple[str, MatrixRange | None]:
    """Split an scp entry's location into its extended filename and its range, if any."""
    match = _FILENAME_WITH_RANGE.fullmatch(location) if location.endswith("]") else None
    if match is None:
        return location, None
    return match["filename"], MatrixRange(_parse_index_range(match["rows"]), _parse_index_range(match["columns"]))


def _parse_index_range(text: str | None) -> IndexRange | None:
    if text is None:
        return None
    first, last = text.split(":")
    return IndexRange(int(first), int(last))


def _build_slice(index_range: IndexRange | None, matrix: Array, *, axis: int, tolerance: int) -> slice:
    if index_range is None:
        return slice(None)
    first, last = index_range
    size = matrix.shape[axis]
    if first > last or first >= size or last >= size + tolerance:
        raise InputError(f"the range {first}:{last} is outside the matrix of shape {matrix.shape}; check the scp")
    return slice(first, last + 1)
