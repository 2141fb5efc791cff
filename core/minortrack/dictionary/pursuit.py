"""Orthogonal matching pursuit on a Gram matrix, one atom at a time (Yu et al., eqs. 1 to 4).

No residual is formed. The chosen atoms are orthogonalised through their inner products, and
each new direction corrects the least-squares values of all the earlier ones.
"""

from typing import NamedTuple

import numpy as np

from minortrack.dictionary.argmax import strongest_column
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import routine, step
from minortrack.numerics.rows import energy
from minortrack.samples import Array

_EXACT = 1e-27  # a correlation this small, in energy and against the signal, is rounding
_DEPENDENT = 1e-13  # an atom with less of its energy outside the chosen ones adds nothing
_ROUNDING = 4e-15  # how far the running error, a difference, may be off


class Pursuit(NamedTuple):
    """The unfinished codes of a few signals, a row each."""

    correlations: Array  # of the signal with every atom
    energies: Array  # of the signal
    errors: Array  # the energy that is still unexplained
    sizes: Array  # how many atoms are chosen
    gram_rows: Array  # where the Gram matrix holds each chosen atom
    basis: Array  # [signal, t, s]: the share of chosen atom s in orthogonal direction t
    gains: Array  # 1 / the energy of each orthogonal direction


@routine
def new_pursuit(n_signals: int, sparsity: int, gram: Array) -> Pursuit:
    return Pursuit(
        empty((n_signals, gram.shape[1]), gram.dtype),
        empty((n_signals,), np.float64),
        empty((n_signals,), np.float64),
        empty((n_signals,), np.int64),
        empty((n_signals, sparsity), np.uint64),
        empty((n_signals, sparsity, sparsity), gram.dtype),
        empty((n_signals, sparsity), np.float64),
    )


@step
def begin_code(pursuit: Pursuit, i: int, signal_energy: float) -> None:
    pursuit.energies[i] = pursuit.errors[i] = signal_energy
    pursuit.sizes[i] = 0


@step
def extend_codes(
    pursuit: Pursuit, t: int, gram: Array, tol: float, indices: Array, values: Array
) -> None:
    """Give its best next atom to each code that has t atoms and can use another.

    Taking the signals in turn at each stage lets the CPU overlap their chains of arithmetic.
    """
    for i in range(len(indices)):
        if pursuit.errors[i] + _ROUNDING * pursuit.energies[i] <= tol:
            indices[i, t] = -1
        elif pursuit.sizes[i] == t:
            indices[i, t] = strongest_column(
                pursuit.correlations, i, gram, pursuit.gram_rows, values, t
            )
    for i in range(len(indices)):
        if pursuit.sizes[i] == t and indices[i, t] >= 0:
            _admit(pursuit, i, t, np.uint64(indices[i, t]), gram, values)


@step
def finish_code(pursuit: Pursuit, i: int, indices: Array, values: Array) -> None:
    """Fill a short code with zeros on unused atoms, so that scattering it overwrites nothing."""
    size, spare = pursuit.sizes[i], -1
    for t in range(size, indices.shape[1]):
        is_taken = True
        while is_taken:
            spare += 1
            is_taken = False
            for s in range(size):
                is_taken |= indices[i, s] == spare
        indices[i, t], values[i, t] = spare, 0


@step
def _admit(pursuit: Pursuit, i: int, t: int, atom: np.uint64, gram: Array, values: Array) -> None:
    """Add `atom` to code i and refit its values, unless it explains nothing new."""
    basis, gains, rows = pursuit.basis, pursuit.gains, pursuit.gram_rows
    correlation = pursuit.correlations[i, atom]
    novelty = 1.0
    for s in range(t):
        overlap = gram[rows[i, s], atom]
        correlation -= values[i, s] * overlap
        for r in range(s):
            overlap += basis[i, s, r] * gram[rows[i, r], atom]
        novelty -= energy(overlap) * gains[i, s]
        share = -overlap.conjugate() * gains[i, s]
        for r in range(s):
            basis[i, t, r] += share * basis[i, s, r]
        basis[i, t, s] = share
    leverage = 1.0  # rounding in `novelty` grows with the shares
    for s in range(t):
        leverage += energy(basis[i, t, s])
    if novelty > _DEPENDENT * leverage and energy(correlation) > _EXACT * pursuit.energies[i]:
        gains[i, t] = 1.0 / novelty
        values[i, t] = value = correlation * gains[i, t]
        for s in range(t):
            values[i, s] += value * basis[i, t, s]
        rows[i, t] = atom
        pursuit.errors[i] -= energy(correlation) * gains[i, t]
        pursuit.sizes[i] = t + 1
