"""Learning from a whole training set: the algorithm of Yu et al., section 2.2."""

import numpy as np

from minortrack.dictionary.atoms import update_atoms
from minortrack.dictionary.codebook import refresh
from minortrack.dictionary.coding import Codes, code_rows, new_codes
from minortrack.dictionary.stream import Stream
from minortrack.numerics.jit import kernel
from minortrack.numerics.lanes import padded
from minortrack.samples import Array


def fit_atoms(rows: Array, stream: Stream, tol: float, centre: bool, n_iter: int) -> Array:
    book = stream.book
    codes = new_codes(
        len(rows), stream.block.indices.shape[1], padded(len(rows), rows.shape[1], rows.dtype)
    )
    scale = np.sqrt(np.nanmean(np.abs(rows) ** 2)) or 1.0
    rows = rows / scale
    history = np.zeros(n_iter)
    for i in range(n_iter):
        code_rows(rows, book, tol / scale**2, codes)
        _refit(stream, codes, centre)
        history[i] = np.vdot(codes.residuals, codes.residuals).real * scale**2
    return history


@kernel
def _refit(stream: Stream, codes: Codes, centre: bool) -> None:
    update_atoms(stream.book.atoms, stream.sums, codes, centre, 0.0, 50)
    refresh(stream.book)
