"""Reads Kaldi tables of M(dt) curves."""

from collections.abc import Iterator

from kaldi_mtd.exceptions import add_error_context
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.mtd.curve import Curve


def read_curves(rspecifier: str, *, context: ShellContext = PROCESS_CONTEXT) -> Iterator[tuple[str, Curve]]:
    """Yield the key and the curve of each record that compute-mtd wrote."""
    for key, matrix in read_matrices(rspecifier, context=context):
        with add_error_context(rspecifier, key):
            curve = Curve.from_matrix(matrix)
        yield key, curve
