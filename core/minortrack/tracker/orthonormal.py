"""Turning the rows of Z into an orthonormal basis that continues the previous one."""

import math
from typing import Any

from minortrack.numerics.jit import large_step, step
from minortrack.numerics.products import multiply_part, span
from minortrack.numerics.rows import add_rows, dot, dots, energy, set_row
from minortrack.samples import Array

_MOST_PASSES = 8  # each removes about 16 digits of overlap
_MOST_POLAR_STEPS = 60


@large_step
def gram_schmidt(basis: Array, Z: Array, square: Array, n: int) -> float:
    """Replace `basis` by Z's rows made orthonormal, each with the sign (phase) nearest the old.

    Returns the squared sine of the largest angle that a row turned through. The diagonal of
    `square` is left holding 1/‖z‖² for each orthogonalised row z.
    """
    turn = 0.0
    for k in range(len(basis)):
        square_norm, axis = _remove_earlier_rows(Z, square, k), 0
        while not 1e-280 < square_norm < 1e300 and axis < n:  # a vanished row takes any axis
            for j in range(Z.shape[1]):
                Z[k, j] = j == axis
            square_norm, axis = _remove_earlier_rows(Z, square, k), axis + 1
        square[k, k] = inverse_square_norm = 1 / square_norm
        overlap = dot(basis, k, Z, k)
        agreement = energy(overlap) * inverse_square_norm
        phase = _phase(overlap) if agreement > 1e-24 else 1.0
        set_row(basis, k, phase * math.sqrt(inverse_square_norm), Z, k)
        turn = max(turn, 1 - agreement)
    return turn


@step
def _phase(value: Any) -> Any:
    if isinstance(value, complex):
        return value * (1 / math.sqrt(energy(value)))
    return math.copysign(1.0, value)


@step
def _remove_earlier_rows(Z: Array, square: Array, k: int) -> float:
    """Make Z[k] orthogonal to Z[:k], again while a pass takes much of it. Returns ‖Z[k]‖²."""
    for _ in range(_MOST_PASSES):
        removed = 0.0
        dots(square, k, Z, k, Z, 0, k)
        for i in range(k):
            removed += energy(square[k, i]) * square[i, i].real
            square[k, i] *= -square[i, i].real
        add_rows(Z, k, square, 0, k)
        left: float = dot(Z, k, Z, k).real
        if removed <= left / 4:
            return left
    return 0.0


@large_step
def stay_unsorted(rows: Array, basis: Array, work: Array, square: Array) -> None:
    """Move PAST's `rows` into the span of `basis`, turning them as little as possible.

    Gram-Schmidt alone would sort them like WPAST's. The nearest orthonormal rows are the polar
    factor of their projection, which favours no direction; Newton and Schulz's steps find it.
    """
    r = len(basis)
    all_rows, all_columns = span(0, r), span(0, basis.shape[1])
    for i in range(r):
        dots(square, i, rows, i, basis, 0, r)
    multiply_part(rows, 0.0, square, basis, all_rows, all_rows, all_columns)
    for _ in range(_MOST_POLAR_STEPS):
        error = 0.0
        for i in range(r):
            set_row(work, i, 1.0, rows, i)
            for k in range(i + 1):
                excess = dot(rows, i, rows, k) - (i == k)
                square[i, k], square[k, i] = -0.5 * excess, -0.5 * excess.conjugate()
                error += energy(excess)
        multiply_part(rows, 1.0, square, work, all_rows, all_rows, all_columns)
        if error < 1e-13:  # the step just taken has squared it
            return
    for i in range(r):  # the subspace has jumped by a right angle, so nothing is nearest
        set_row(rows, i, 1.0, basis, i)
