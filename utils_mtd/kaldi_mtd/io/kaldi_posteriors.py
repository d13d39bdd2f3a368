"""Kaldi's sparse Posterior objects, a list of (id, weight) pairs per frame, read as dense matrices."""

from collections.abc import Sequence
from io import BufferedReader

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.kaldi_encoding import has_size_prefixes, read_exactly, read_length, validate_shape

_ID_LIMIT = 1 << 20
_BINARY_PAIR = np.dtype([("id_size", "u1"), ("id", "<i4"), ("weight_size", "u1"), ("weight", "<f4")])
# An integer vector has the layout of a Posterior, but a small int32 reinterpreted as a float32 is below this value.
_MIN_NORMAL_WEIGHT = 1e-38


class SparsePosterior(np.ndarray):
    """A Posterior as a matrix. Its width is its largest id plus 1, so widths differ between records."""


def read_binary_posterior(stream: BufferedReader) -> SparsePosterior:
    ids_by_frame = []
    weights_by_frame = []
    for _ in range(read_length(stream)):
        data = read_exactly(stream, read_length(stream) * _BINARY_PAIR.itemsize)
        pairs = np.frombuffer(data, _BINARY_PAIR)
        weights = pairs["weight"]
        if not has_size_prefixes(data) or (len(weights) and 0 < weights.max() < _MIN_NORMAL_WEIGHT):
            raise InputError("expected a matrix or a Posterior, found integers; is this a table of alignments?")
        ids_by_frame.append(pairs["id"])
        weights_by_frame.append(weights)
    return _build_dense_matrix(ids_by_frame, weights_by_frame)


def is_text_posterior(line: bytes) -> bool:
    """Distinguish a Posterior from a one-line matrix. Kaldi prints a space after a Posterior's last bracket."""
    return line.count(b"[") > 1 or (line.startswith(b"[") and line.endswith(b"] \n"))


def parse_text_posterior(line: bytes) -> SparsePosterior:
    """Parse `[ id weight id weight ] [ id weight ] ...`. Raise ValueError if a frame is not pairs of numbers."""
    ids_by_frame = []
    weights_by_frame = []
    for frame_text in line.split(b"[")[1:]:
        fields = frame_text.partition(b"]")[0].split()
        pairs = np.array(fields, float).reshape(-1, 2)
        ids_by_frame.append(pairs[:, 0])
        weights_by_frame.append(pairs[:, 1])
    return _build_dense_matrix(ids_by_frame, weights_by_frame)


def _build_dense_matrix(ids_by_frame: Sequence[Array], weights_by_frame: Sequence[Array]) -> SparsePosterior:
    frame_count = len(ids_by_frame)
    if frame_count == 0:
        return np.zeros((0, 0), np.float32).view(SparsePosterior)
    ids = np.concatenate(ids_by_frame)
    if not np.all((ids >= 0) & (ids < _ID_LIMIT)):
        raise InputError(f"a Posterior has an id outside [0, {_ID_LIMIT}); the record is corrupt")
    column_indices = ids.astype(np.int64)
    row_indices = np.repeat(np.arange(frame_count), list(map(len, ids_by_frame)))
    matrix = np.zeros(validate_shape(frame_count, int(column_indices.max(initial=0)) + 1), np.float32)
    with np.errstate(all="ignore"):  # non-finite values are reported by the caller, with the record's key
        np.add.at(matrix, (row_indices, column_indices), np.concatenate(weights_by_frame, dtype=np.float64))
    return matrix.view(SparsePosterior)
