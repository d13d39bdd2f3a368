"""Selection for every utterance of several tables, which are paired by key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.pairing import pair_by_key
from kaldi_mtd.streams.reader import StreamReader, StreamRecord, require_same_format, require_same_scale
from kaldi_mtd.streams.scorer import StreamScorer
from kaldi_mtd.streams.selection import DEFAULT_LENGTH_TOLERANCE, Selection, select_streams

if TYPE_CHECKING:
    from kaldi_mtd.prediction.calibration import Calibration


class Stream:
    """A table with the settings of its scorer, which are those of `StreamScorer`."""

    def __init__(
        self,
        reader: StreamReader,
        *,
        score: str | None = None,
        train_mu: float | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.reader = reader
        self._score = score
        self._train_mu = train_mu
        self._calibration = calibration
        self._get_scorer = cache(self._create_scorer)

    @property
    def scorer(self) -> StreamScorer:
        """The scorer for the input type and frame shift, which the reader detects from its first non-empty matrix."""
        return self._get_scorer(self.reader.has_features, self.reader.frame_shift)

    def _create_scorer(self, has_features: bool, frame_shift: float) -> StreamScorer:
        return StreamScorer(
            self._score,
            features=has_features,
            frame_shift=frame_shift,
            floor=self.reader.frame_reader.floor,
            train_mu=self._train_mu,
            calibration=self._calibration,
        )


@dataclass
class StreamStatistics:
    selected_count: int = 0  # windows in which the stream was the best
    missing_count: int = 0  # utterances that only other streams contain
    shared_count: int = 0  # utterances that this stream and at least one other contain


class UtteranceSelection(NamedTuple):
    key: str
    selection: Selection
    best_streams: Array  # selection.best, computed once
    stored_matrices: list[Array | None]  # None for a stream that lacks the utterance or does not keep its matrices


class TableSelector:
    """An iterable of the selection for each key that any stream contains.

    Args:
        streams: The tables to compare.
        window: The window of `select_streams`, in seconds.
        tolerance: The maximum difference between the lengths of an utterance's streams, in frames.
        normalized_per_stream: Whether each stream has its own `train_mu` or calibration, so that different models
            are comparable.

    Attributes:
        statistics: The counts for each stream so far.
    """

    def __init__(
        self,
        streams: Sequence[Stream],
        *,
        window: float | None = None,
        tolerance: int = DEFAULT_LENGTH_TOLERANCE,
        normalized_per_stream: bool = False,
    ) -> None:
        self.streams = streams
        self.statistics = [StreamStatistics() for _ in streams]
        self._readers = [stream.reader for stream in streams]
        self._window = window
        self._tolerance = tolerance
        self._normalized_per_stream = normalized_per_stream

    def __iter__(self) -> Iterator[UtteranceSelection]:
        for key, arrays_by_stream in pair_by_key(self._readers):
            self._require_comparable_streams()
            records = [None if arrays is None else StreamRecord(*arrays) for arrays in arrays_by_stream]
            frames = [None if record is None else record.frames for record in records]
            stored_matrices = [None if record is None else record.stored_matrix for record in records]
            scorers = [stream.scorer for stream in self.streams]
            with add_error_context(f"key {key}"):
                selection = select_streams(frames, scorers, window=self._window, tolerance=self._tolerance)
            best_streams = selection.best
            self._update_statistics(records, best_streams)
            yield UtteranceSelection(key, selection, best_streams, stored_matrices)
        self._require_shared_keys()

    def fuse_matrices(self, utterance: UtteranceSelection, count: int, power: float) -> Array:
        """Return the weighted mean of the best `count` stored matrices. The readers must keep them."""
        reader = self._readers[0]
        return utterance.selection.fuse(
            utterance.stored_matrices, count, power, frame_shift=reader.frame_shift, log_priors=reader.log_priors
        )

    def _require_comparable_streams(self) -> None:
        if self._readers[0].keep_stored:
            require_same_format(self._readers)
        elif not self._normalized_per_stream:
            require_same_scale(self._readers)

    def _update_statistics(self, records: Sequence[StreamRecord | None], best_streams: Array) -> None:
        present_count = sum(record is not None for record in records)
        for statistics, record in zip(self.statistics, records, strict=True):
            if record is None:
                statistics.missing_count += 1
            elif present_count > 1:
                statistics.shared_count += 1
        for stream_index in best_streams.tolist():
            self.statistics[stream_index].selected_count += 1

    def _require_shared_keys(self) -> None:
        for reader, statistics in zip(self._readers, self.statistics, strict=True):
            if not statistics.shared_count:
                raise InputError(
                    f"{reader.frame_reader.specifier}: no other stream has any of its keys; "
                    "the utterance ids must match"
                )
