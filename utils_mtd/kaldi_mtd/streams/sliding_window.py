"""A fixed-size buffer that turns chunks of any length into overlapping windows."""

from collections.abc import Iterator

import numpy as np

from kaldi_mtd.arrays import Array


class SlidingWindow:
    """Windows of `size` frames that start every `hop` frames.

    Attributes:
        frame_count: The number of frames appended so far.
        column_count: The width of the frames, or None before the first frame.
    """

    def __init__(self, size: int, hop: int) -> None:
        self.size = size
        self.hop = hop
        self.frame_count = 0
        self.column_count: int | None = None
        self._buffer = np.empty((0, 0), np.float32)  # the last complete window, followed by the frames since
        self._buffered_count = 0
        self._next_window_end = size  # an index into the buffer

    @property
    def frames(self) -> Array:
        """A view of the last `size` frames, or of all frames if there are fewer."""
        return self._buffer[max(0, self._buffered_count - self.size) : self._buffered_count]

    def append_frames(self, chunk: Array) -> Iterator[Array]:
        """Append `chunk`, yielding each window that it completes as a view that the next iteration overwrites."""
        if self.column_count is None:
            self.column_count = chunk.shape[1]
            self._buffer = np.empty((self.size + self.hop, self.column_count), np.float32)
        while len(chunk):
            copy_count = min(len(chunk), self._next_window_end - self._buffered_count)
            self._buffer[self._buffered_count : self._buffered_count + copy_count] = chunk[:copy_count]
            chunk = chunk[copy_count:]
            self._buffered_count += copy_count
            self.frame_count += copy_count
            if self._buffered_count == self._next_window_end:
                self._buffer[: self.size] = self.frames
                self._buffered_count = self.size
                self._next_window_end = self.size + self.hop
                yield self._buffer[: self.size]
