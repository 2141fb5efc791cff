"""Learning from a stream, in blocks that do not depend on how the samples arrive."""

from typing import NamedTuple

import numpy as np

from minortrack.dictionary.atoms import TALLY, Sums, update_atoms
from minortrack.dictionary.codebook import Codebook, refresh
from minortrack.dictionary.coding import Codes, code_rows, new_codes
from minortrack.dictionary.gate import GATE, SILENCE, admit_block
from minortrack.dictionary.renewal import record_use, renew_atoms
from minortrack.numerics.jit import kernel, routine, step
from minortrack.numerics.lanes import padded
from minortrack.numerics.rows import energy
from minortrack.samples import Array

MEMORY = 18.0
EVERY = 4


class Stream(NamedTuple):
    """All the state of a dictionary."""

    book: Codebook
    sums: Sums
    block: Codes  # of the samples that wait to be learned
    gates: Array  # one GATE
    counts: Array  # samples seen, and rows of the block that are filled


def new_stream(book: Codebook, sparsity: int) -> Stream:
    n_atoms, n, dtype = len(book.atoms), len(book.adjoint), book.atoms.dtype
    block_size = max(128, n_atoms)  # so that the Gram matrix costs no more than the coding
    return Stream(
        book,
        Sums(np.zeros(n_atoms, TALLY), padded(n_atoms, n, dtype), padded(n_atoms, n, dtype)),
        new_codes(block_size, sparsity, padded(block_size, n, dtype)),
        np.zeros(1, GATE),
        np.zeros(2, np.int64),
    )


@kernel
def learn_rows(X: Array, stream: Stream, tol: float, centre: bool, errors: Array) -> None:
    """Code each row and note its error; learn whenever a block is full."""
    block, counts = stream.block, stream.counts
    done = 0
    while done < len(X):
        filled = counts[1]
        count = min(len(block.errors) - filled, len(X) - done)
        room = slice(filled, filled + count)
        codes = Codes(
            block.indices[room], block.values[room], block.residuals[room], block.errors[room]
        )
        code_rows(X[done : done + count], stream.book, tol, codes)
        for i in range(count):
            errors[done + i] = codes.errors[i]
        done += count
        counts[1] = _keep_news(block, filled, filled + count)
        if counts[1] == len(block.errors):
            _learn_block(stream, centre)
            counts[1] = 0
    counts[0] += len(X)


@routine
def _learn_block(stream: Stream, centre: bool) -> None:
    book, sums, block, gates, _ = stream
    if admit_block(gates, book.atoms, block, len(book.adjoint)):
        explained = update_atoms(book.atoms, sums, block, centre, MEMORY, 1)
        record_use(sums.tallies, explained)
        if gates[0].learned % EVERY == 0:
            renew_atoms(book, sums, block, max(1, len(book.atoms) // 32))
        refresh(book)


@step
def _keep_news(block: Codes, start: int, stop: int) -> int:
    """Close the block up over silent and repeated rows, which teach nothing. Returns its end."""
    indices, values, residuals, errors = block
    end = start
    for i in range(start, stop):
        is_repeat = end > 0 and errors[i] == errors[end - 1]
        for t in range(values.shape[1] if is_repeat else 0):
            is_repeat &= values[i, t] == values[end - 1, t] and indices[i, t] == indices[end - 1, t]
        if is_repeat or energy(values[i, 0]) + errors[i] < SILENCE:
            continue
        if end < i:
            for t in range(values.shape[1]):
                indices[end, t], values[end, t] = indices[i, t], values[i, t]
            for j in range(residuals.shape[1]):
                residuals[end, j] = residuals[i, j]
            errors[end] = errors[i]
        end += 1
    return end
