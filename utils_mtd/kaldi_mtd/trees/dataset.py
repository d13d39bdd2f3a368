"""An encoded table, laid out so that one call of np.bincount counts the classes for every attribute."""

from collections.abc import Callable

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.trees.arrays import FloatArray, IndexArray
from kaldi_mtd.trees.attributes import EncodedAttribute
from kaldi_mtd.trees.targets import EncodedTarget

# Rows are processed in chunks whose temporary arrays fit in the CPU cache.
_ENCODING_CHUNK_ROW_COUNT = 1 << 15
_HISTOGRAM_CHUNK_KEY_COUNT = 1 << 16


class Dataset:
    """The attributes, target and groups of a table.

    A *trial* is one observation of a class. A row is one trial or, with a count target, as many as its counts.
    A *histogram* has a row per class and a column (a *cell*) for each code of each attribute, missing included.

    Attributes:
        attributes: The attributes that can be split on.
        classes: The class labels.
        group_indices: By the name of a group column, the group index of each row.
        cell_offsets: The index of each attribute's first cell.
    """

    def __init__(
        self, attributes: list[EncodedAttribute], target: EncodedTarget, group_indices: dict[str, IndexArray]
    ) -> None:
        self.attributes = attributes
        self.group_indices = group_indices
        self.classes = target.classes
        self.class_count = len(target.classes)
        self.has_count_target = target.values.ndim == 2
        self.row_count: int = target.values.shape[-1]
        self._target_values = target.values

        self.cell_offsets: list[int] = []
        self.cell_count = 0
        for attribute in attributes:
            self.cell_offsets.append(self.cell_count)
            self.cell_count += attribute.value_count + 1
        self._histogram_keys = self._compute_histogram_keys()

    def get_cell_slice(self, attribute_index: int) -> slice:
        """Return the columns of a histogram that belong to an attribute."""
        offset = self.cell_offsets[attribute_index]
        return slice(offset, offset + self.attributes[attribute_index].value_count + 1)

    def get_grouping_levels(self) -> list[IndexArray]:
        """Return the group index of each row, for each way in which trials are grouped.

        With a count target, the last level groups the trials of each row.
        """
        levels = list(self.group_indices.values())
        if self.has_count_target:
            levels.append(np.arange(self.row_count))
        return levels

    def count_trials(self, row_indices: IndexArray) -> FloatArray:
        """Return the number of trials in each row."""
        if self.has_count_target:
            return np.asarray(self._target_values[:, row_indices].sum(axis=0))
        return np.ones(len(row_indices))

    def count_class_occurrences(self, row_indices: IndexArray, class_index: int) -> FloatArray:
        """Return the number of trials of one class in each row."""
        if self.has_count_target:
            return np.asarray(self._target_values[class_index, row_indices], dtype=float)
        return np.asarray(self._target_values[row_indices] == class_index, dtype=float)

    def count_classes(self, row_indices: IndexArray) -> FloatArray:
        """Return the number of trials of each class in all the rows."""
        return self.cross_tabulate(row_indices, np.zeros(len(row_indices), np.uint8), 1)[:, 0]

    def cross_tabulate(
        self, row_indices: IndexArray, keys: Array, key_count: int, *, weights: FloatArray | None = None
    ) -> FloatArray:
        """Return trial counts by class and key. `keys` and `weights` have an element per element of `row_indices`."""
        if self.has_count_target:
            counts = self._target_values[:, row_indices]
            if weights is not None:
                counts = counts * weights
            return np.stack([np.bincount(keys, class_counts, key_count) for class_counts in counts])
        flat_indices = self._target_values[row_indices].astype(np.intp) * key_count + keys
        flat_counts = np.bincount(flat_indices, weights, self.class_count * key_count)
        return flat_counts.reshape(-1, key_count).astype(float)

    def compute_histogram(
        self, row_indices: IndexArray, compute_weights: Callable[[slice], FloatArray] | None = None
    ) -> FloatArray:
        """Return the histogram of the rows.

        `compute_weights` maps a slice of `row_indices` to weights by row and attribute. It is called once per chunk,
        so the weights of all rows are never in memory together.
        """
        histogram = np.zeros((self.class_count, self.cell_count))
        attribute_count = len(self.attributes)
        chunk_size = max(_HISTOGRAM_CHUNK_KEY_COUNT, histogram.size) // attribute_count
        for start in range(0, len(row_indices), chunk_size):
            chunk = slice(start, start + chunk_size)
            keys = self._histogram_keys.take(row_indices[chunk], axis=0).ravel()
            weights = None if compute_weights is None else compute_weights(chunk).ravel()
            if self.has_count_target:
                repeated_rows = row_indices[chunk].repeat(attribute_count)
                histogram += self.cross_tabulate(repeated_rows, keys, self.cell_count, weights=weights)
            else:
                histogram += np.bincount(keys, weights, histogram.size).reshape(histogram.shape)
        return histogram

    def _compute_histogram_keys(self) -> Array:
        """Return, by row and attribute, the index into a flattened histogram; with a count target, the cell index."""
        key_type = np.min_scalar_type(self.cell_count * self.class_count)
        keys = np.empty((self.row_count, len(self.attributes)), key_type)
        for start in range(0, self.row_count, _ENCODING_CHUNK_ROW_COUNT):
            chunk = slice(start, start + _ENCODING_CHUNK_ROW_COUNT)
            class_offsets = (
                0 if self.has_count_target else self._target_values[chunk].astype(np.int32) * self.cell_count
            )
            for index, attribute in enumerate(self.attributes):
                keys[chunk, index] = attribute.codes[chunk] + np.int32(self.cell_offsets[index]) + class_offsets
        return keys
