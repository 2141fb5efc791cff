"""Learning from a stream, in blocks that do not depend on how the samples arrive."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.dictionary.atoms import TALLY, Sums, update_atoms
from minortrack.dictionary.codebook import Codebook, refresh
from minortrack.dictionary.coding import Codes, add_atoms, code_rows, new_codes
from minortrack.dictionary.gate import GATE, SILENCE, admit_block, is_audible
from minortrack.dictionary.influence import (
    CEILING,
    OUTLYING,
    bound_samples,
    scale_code,
    typical_energy,
)
from minortrack.dictionary.renewal import GROWN_AGE, TWIN, renew_atoms
from minortrack.numerics.jit import kernel, step
from minortrack.numerics.lanes import padded
from minortrack.numerics.rows import dot, energy, set_row
from minortrack.samples import Array

_RENEWAL_BLOCKS = 2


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


def unnamed(stream: Stream) -> tuple[Any, ...]:
    """The same arrays in plain tuples, which numba takes in a third of the time."""
    return (*map(tuple, stream[:3]), *stream[3:])


@kernel
def learn_rows(X: Array, state: Any, tol: float, centre: bool, errors: Array) -> None:
    """Code each row and note its error; learn whenever a block is full.

    `state` is a stream as `unnamed` gives it.
    """
    book, sums, block = Codebook(*state[0]), Sums(*state[1]), Codes(*state[2])
    gates, counts = state[3:]
    size, width = block.residuals.shape
    done = 0
    while done < len(X):
        filled = counts[1]
        count = min(size - filled, len(X) - done)
        room = slice(filled, filled + count)
        codes = Codes(
            block.indices[room], block.values[room], block.residuals[room], block.errors[room]
        )
        code_rows(X[done : done + count], book, tol, codes)
        for i in range(count):
            errors[done + i] = codes.errors[i]
        done += count
        counts[1] = _keep_news(gates[0], block, filled, filled + count)
        if counts[1] < size:
            continue

        counts[1] = 0
        samples, energies = np.empty((size, width), X.dtype), np.empty(size)
        _rebuild_samples(samples, energies, book.atoms, block)
        if gates[0].learned == 0:
            seed_atoms(book.atoms, samples)
            refresh(book)
            code_rows(samples, book, tol, block)
        if _prepare_block(Stream(book, sums, block, gates, counts), samples, energies):
            update_atoms(book.atoms, sums, block, centre, True)
            if gates[0].learned % _RENEWAL_BLOCKS == 0:
                renew_atoms(book, sums, block)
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
            is_new = is_new and energy(dot(samples, i, atoms, j)) < (1 - TWIN) * size
        if is_new:
            set_row(atoms, k, 1.0 / np.sqrt(size), samples, i)


@step
def _rebuild_samples(samples: Array, energies: Array, atoms: Array, block: Codes) -> None:
    """The block's samples, with what their codes say in place of missing values."""
    for i in range(len(samples)):
        set_row(samples, i, 1.0, block.residuals, i)
        energies[i] = add_atoms(samples, i, 1.0, atoms, block.indices, block.values)


@step
def _prepare_block(stream: Stream, samples: Array, energies: Array) -> bool:
    """Tell whether the block is to be learned. If so, leave it bounded and at unit level."""
    gate, block, tallies = stream.gates[0], stream.block, stream.sums.tallies
    typical, error, floor = typical_energy(energies), 0.0, 0.0
    for value in energies:
        floor = OUTLYING * typical if value > CEILING * typical else floor
    mean_energy = bound_samples(samples, energies, block, max(typical, gate.level))
    for value in block.errors:
        error += value
    trust = admit_block(gate, samples, len(stream.book.adjoint), error / len(samples), floor)
    if trust == 0:
        return False
    for k in range(len(tallies)):  # younger atoms move faster
        tallies[k].age = min(tallies[k].age, max(GROWN_AGE, trust * tallies[k].age))
    factor = 1.0 / np.sqrt(max(mean_energy, gate.level))
    for i in range(len(samples)):
        scale_code(block, i, factor)
    return True


@step
def _keep_news(gate: Any, block: Codes, start: int, stop: int) -> int:
    """Close the block up over silent and repeated rows, which teach nothing. Returns its end."""
    indices, values, residuals, errors = block
    end = start
    for i in range(start, stop):
        is_repeat = end > 0 and errors[i] == errors[end - 1]
        for t in range(values.shape[1] if is_repeat else 0):
            is_repeat &= values[i, t] == values[end - 1, t] and indices[i, t] == indices[end - 1, t]
        size = errors[i]
        for t in range(values.shape[1]):
            size += energy(values[i, t])
        if is_repeat or not is_audible(gate, size):
            continue
        if end < i:
            for t in range(values.shape[1]):
                indices[end, t], values[end, t] = indices[i, t], values[i, t]
            set_row(residuals, end, 1.0, residuals, i)
            errors[end] = errors[i]
        end += 1
    return end
