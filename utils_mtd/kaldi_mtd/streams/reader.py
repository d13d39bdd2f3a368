"""Reading the tables that mtd-select compares, and checking that they are comparable."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.kaldi_objects import SparsePosterior
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType

if TYPE_CHECKING:
    from kaldi_mtd.recognizers.kaldi.posteriors import PhonePosteriorMapper

# A matrix holds log-posteriors if the log-sum-exp of its first rows is this close to 0.
_NORMALIZATION_CHECK_ROWS = 5
_NORMALIZATION_TOLERANCE = 1e-3


class StreamRecord(NamedTuple):
    """One utterance of one stream."""

    frames: Array  # the probabilities or features that are scored
    stored_matrix: Array | None = None  # the matrix as it was read, if the reader keeps it


class StreamReader:
    """An iterable of each key of one stream with its arrays, in the field order of `StreamRecord`.

    Args:
        frame_reader: Reads the table.
        phone_mapper: If given, the table holds its model's log-likelihoods, and phone posteriors are scored.
        keep_stored: Whether records include the stored matrix, for fusion.

    Attributes:
        column_count: The width of the stored matrices if they are kept, else of the scored frames. None until a
            dense matrix has been read, because a sparse Posterior has no fixed width.
    """

    def __init__(
        self, frame_reader: FrameReader, phone_mapper: PhonePosteriorMapper | None = None, *, keep_stored: bool = False
    ) -> None:
        self.frame_reader = frame_reader
        self.keep_stored = keep_stored
        self.column_count: int | None = None
        self._phone_mapper = phone_mapper

    @property
    def input_type(self) -> InputType:
        return self.frame_reader.input_type

    @property
    def has_features(self) -> bool:
        return self.input_type is InputType.FEATURES

    @property
    def frame_shift(self) -> float:
        return self.frame_reader.frame_shift

    @property
    def log_priors(self) -> Array | float | None:
        """The term that makes the stored matrices unnormalised log-posteriors. None if they are not logarithms."""
        if self._phone_mapper is not None:
            return 0.0 if self._phone_mapper.log_priors is None else self._phone_mapper.log_priors
        return 0.0 if self.input_type in (InputType.LOG_POSTERIORS, InputType.LOGITS) else None

    def __iter__(self) -> Iterator[tuple[str, list[Array]]]:
        for key, stored_matrix in self.frame_reader.read_stored():
            matrix = self._map_to_phones(key, stored_matrix)
            frames = self.frame_reader.interpret_matrix(key, matrix)
            if not np.isfinite(frames.sum()):
                raise InputError(
                    f"{self.frame_reader.specifier}: key {key}: the frames hold NaN or infinity; "
                    "check the program that computed them"
                )
            arrays = [frames, np.asarray(stored_matrix)] if self.keep_stored else [frames]
            if matrix.size and not isinstance(matrix, SparsePosterior):
                self.column_count = arrays[-1].shape[1]
            yield key, arrays

    def describe_format(self) -> str:
        columns = "sparse" if self.column_count is None else f"{self.column_count} columns of"
        return (
            f"{self.frame_reader.specifier} has {columns} {self.input_type} at a frame shift of {self.frame_shift:g} s"
        )

    def _map_to_phones(self, key: str, matrix: Array) -> Array:
        if self._phone_mapper is None:
            return matrix
        with add_error_context(self.frame_reader.specifier, key):
            if self._phone_mapper.log_priors is not None and _is_log_normalized(matrix):
                raise InputError(
                    "the matrix holds log-posteriors, but --model requires log-likelihoods; "
                    "run nnet3-compute with --use-priors=true"
                )
            return self._phone_mapper.compute_posteriors(matrix)


def require_same_format(readers: Sequence[StreamReader]) -> None:
    """Raise InputError unless the matrices read so far can be written to one table."""
    for first, second in _list_adjacent_pairs(readers):
        first_format = (first.input_type, first.frame_shift)
        second_format = (second.input_type, second.frame_shift)
        if first_format != second_format or _have_different_widths(first, second):
            raise InputError(
                f"{first.describe_format()}, and {second.describe_format()}: "
                "one table cannot hold both; omit --write-matrices"
            )


def require_same_scale(readers: Sequence[StreamReader]) -> None:
    """Raise InputError unless the frames read so far give scores that are comparable without normalisation."""
    for first, second in _list_adjacent_pairs(readers):
        if first.has_features != second.has_features or _have_different_widths(first, second):
            raise InputError(
                f"{first.describe_format()}, and {second.describe_format()}: "
                "their scores are on different scales; give each stream its --train-mu or --calibration"
            )


def _list_adjacent_pairs(readers: Sequence[StreamReader]) -> list[tuple[StreamReader, StreamReader]]:
    """Return adjacent pairs among the readers whose input type has been detected."""
    return list(pairwise(reader for reader in readers if reader.input_type is not InputType.AUTO))


def _have_different_widths(first: StreamReader, second: StreamReader) -> bool:
    if first.column_count is None or second.column_count is None:
        return False
    return first.column_count != second.column_count


def _is_log_normalized(matrix: Array) -> bool:
    if len(matrix) < _NORMALIZATION_CHECK_ROWS:
        return False
    log_row_sums = np.logaddexp.reduce(matrix[:_NORMALIZATION_CHECK_ROWS], axis=1)
    return bool(np.abs(log_row_sums).max() < _NORMALIZATION_TOLERANCE)
