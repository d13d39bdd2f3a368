"""Reads features or posteriors from a Kaldi table or a Lhotse manifest."""

from collections.abc import Container, Iterator

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.cut_specifiers import CutSpecifier, parse_cut_specifier
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.measures.input_types import InputInterpreter, InputType
from kaldi_mtd.mtd.curve import Curve
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT, DEFAULT_MAX_LAG, Distance, mean_temporal_distance

_FRAME_SHIFT_TOLERANCE = 1e-6  # seconds


class FrameReader:
    """Iterates over each utterance's key and its validated features or probabilities.

    The first utterance sets `input_type` if it is AUTO, and `frame_shift` if it is None and the input is a manifest.
    With `require_posteriors`, features are an error.
    """

    def __init__(
        self,
        specifier: str,
        input_type: InputType | str = InputType.AUTO,
        frame_shift: float | None = None,
        floor: float = DEFAULT_FLOOR,
        *,
        require_posteriors: bool = False,
        context: ShellContext = PROCESS_CONTEXT,
    ) -> None:
        self.specifier = specifier
        self.frame_shift = DEFAULT_FRAME_SHIFT if frame_shift is None else frame_shift
        self.floor = floor
        self._is_frame_shift_known = frame_shift is not None
        self._interpreter = InputInterpreter(input_type, floor, require_posteriors=require_posteriors)
        self._expects_posteriors = require_posteriors or self.input_type not in (InputType.AUTO, InputType.FEATURES)
        self._context = context

    @property
    def input_type(self) -> InputType:
        """The declared or detected type. It is AUTO until a matrix with frames has been interpreted."""
        return self._interpreter.input_type

    def __iter__(self) -> Iterator[tuple[str, Array]]:
        for key, matrix in self.read_stored():
            yield key, self.interpret_matrix(key, matrix)

    def read_stored(self, keys: Container[str] | None = None) -> Iterator[tuple[str, Array]]:
        """Yield the matrices as they are stored: all of them, or those of `keys`."""
        cut_specifier = parse_cut_specifier(self.specifier, context=self._context)
        if cut_specifier is not None:
            yield from self._read_cuts(cut_specifier, keys)
            return
        for key, matrix in read_matrices(self.specifier, context=self._context):
            if keys is None or key in keys:
                yield key, matrix

    def interpret_matrix(self, key: str, matrix: Array) -> Array:
        """Validate a matrix from `read_stored`, and return its features or probabilities."""
        with add_error_context(self.specifier, key):
            return self._interpreter.interpret_matrix(np.asarray(matrix))

    def compute_curve(
        self, key: str, frames: Array, max_lag: float = DEFAULT_MAX_LAG, distance: Distance | str | None = None
    ) -> Curve:
        """Return M(dt) of interpreted `frames`, by default with the distance that suits `input_type`."""
        with add_error_context(self.specifier, key):
            return mean_temporal_distance(
                frames,
                distance=distance or self.input_type.default_distance,
                frame_shift=self.frame_shift,
                max_lag=max_lag,
                floor=self.floor,
            )

    def _read_cuts(self, cuts: CutSpecifier, keys: Container[str] | None) -> Iterator[tuple[str, Array]]:
        from kaldi_mtd.io.cuts import read_cut_frames  # a tool that reads a Kaldi table does not need its imports

        path = self._context.resolve_path(cuts.path)
        records = read_cut_frames(path, cuts.field, cuts.channel, posteriors=self._expects_posteriors, only=keys)
        for key, matrix, frame_shift in records:
            if frame_shift:
                self._set_frame_shift(key, frame_shift)
            yield key, matrix

    def _set_frame_shift(self, key: str, frame_shift: float) -> None:
        if self._is_frame_shift_known and abs(frame_shift - self.frame_shift) > _FRAME_SHIFT_TOLERANCE:
            raise InputError(
                f"{self.specifier}: key {key}: its frames are {frame_shift:g} s apart, not {self.frame_shift:g}; "
                "a manifest needs no --frame-shift, and all its cuts must have the same frame shift"
            )
        self.frame_shift = frame_shift
        self._is_frame_shift_known = True
