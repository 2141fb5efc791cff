"""Learning from a stream, in blocks that do not depend on how the samples arrive."""

from typing import NamedTuple

import numpy as np

from minortrack.dictionary.atoms import TALLY, Sums, update_atoms
from minortrack.dictionary.block import compact_block, prepare_block, rebuild_samples
from minortrack.dictionary.codebook import Codebook, refresh
from minortrack.dictionary.coding import SparseCodes, code_rows, new_codes
from minortrack.dictionary.gate import GATE, SILENCE
from minortrack.dictionary.replacement import DUPLICATE, replace_atoms
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel
from minortrack.numerics.rows import dot, energy, set_row
from minortrack.numerics.simd import padded
from minortrack.samples import Array

_REPLACEMENT_PERIOD = 2


class DictionaryState(NamedTuple):
    """All the state of a dictionary."""

    book: Codebook
    sums: Sums
    block: SparseCodes  # of the samples that wait to be learned
    gates: Array  # one GATE
    counts: Array  # samples seen, and rows of the block that are filled


def new_state(book: Codebook, sparsity: int) -> DictionaryState:
    n_atoms, n, dtype = len(book.atoms), len(book.adjoint), book.atoms.dtype
    block_size = max(128, n_atoms)  # so that the Gram matrix costs no more than the coding
    return DictionaryState(
        book,
        Sums(np.zeros(n_atoms, TALLY), padded(n_atoms, n, dtype), padded(n_atoms, n, dtype)),
        new_codes(block_size, sparsity, padded(block_size, n, dtype)),
        np.zeros(1, GATE),
        np.zeros(2, np.int64),
    )


@kernel
def learn_rows(X: Array, state: DictionaryState, tol: float, centre: bool, errors: Array) -> None:
    """Code each row and note its error; learn whenever a block is full."""
    book, sums, block, gates, counts = state
    size, width = block.residuals.shape
    done = 0
    while done < len(X):
        filled = counts[1]
        count = min(size - filled, len(X) - done)
        room = slice(filled, filled + count)
        codes = SparseCodes(
            block.indices[room], block.values[room], block.residuals[room], block.errors[room]
        )
        code_rows(X[done : done + count], book, tol, codes)
        for i in range(count):
            errors[done + i] = codes.errors[i]
        done += count
        counts[1] = compact_block(gates[0], block, filled, filled + count)
        if counts[1] < size:
            continue

        counts[1] = 0
        samples, energies = empty((size, width), X.dtype), empty((size,), np.float64)
        rebuild_samples(samples, energies, book.atoms, block)
        if gates[0].learned == 0:
            seed_atoms(book.atoms, samples)
            refresh(book)
            code_rows(samples, book, tol, block)
        if prepare_block(gates[0], block, book, sums.tallies, samples, energies):
            update_atoms(book.atoms, sums, block, centre, True)
            if gates[0].learned % _REPLACEMENT_PERIOD == 0:
                replace_atoms(book, sums, block)
            refresh(book)
    counts[0] += len(X)


@kernel
def seed_atoms(atoms: Array, samples: Array) -> None:
    """Turn random atoms into evenly spaced samples, except those that would copy an atom."""
    count = min(len(atoms), len(samples))
    for k in range(count):
        i = k * len(samples) // count
        size = dot(samples, i, samples, i).real
        is_new = size > SILENCE
        for j in range(k):
            is_new = is_new and energy(dot(samples, i, atoms, j)) < (1 - DUPLICATE) * size
        if is_new:
            set_row(atoms, k, 1.0 / np.sqrt(size), samples, i)
