"""Gaussian conditioning: what the values that are present say about those that are not.

Both routines take `padded` matrices, and `precision` is Cᵀ, with C the inverse covariance.
"""

from minortrack.numerics.allocation import empty, zeroed
from minortrack.numerics.cholesky import invert_factor
from minortrack.numerics.jit import routine
from minortrack.numerics.products import multiply_part, span
from minortrack.numerics.rows import add_row, dot, set_row
from minortrack.numerics.simd import vector_width
from minortrack.samples import Array


@routine
def condition(precision: Array, gaps: Array, m: int, rows: Array, i: int) -> bool:
    """Fill the columns gaps[:m] of the centred sample rows[i] with their conditional mean.

    Those columns must hold 0. The next m rows become a factor F of the conditional covariance
    FᴴF, which is the inverse of C's block for the gaps. If that block is not positive
    definite, F is zero, the gaps keep their 0, and the result is False.
    """
    n = len(precision)
    rows[i + 1 : i + 1 + m] = 0
    T = zeroed((m, m + -m % vector_width(rows)), rows.dtype)
    for a in range(m):
        for b in range(a, m):
            T[a, b] = precision[gaps[a], gaps[b]]
    if not invert_factor(T):
        return False

    gradient = empty((1, rows.shape[1]), rows.dtype)
    multiply_part(gradient, 0.0, rows[i:], precision, span(0, 1), span(0, n), span(0, n))
    for a in range(m):
        row = i + 1 + a
        for b in range(a + 1):
            rows[row, gaps[b]] = T[a, b]
        add_row(rows, i, -dot(gradient, 0, rows, row), rows, row)
    return True


@routine
def marginalize(out: Array, precision: Array, m: int, rows: Array, i: int) -> None:
    """After `condition`, write the precision of the other columns alone: C - (FC)ᴴ(FC)."""
    n = len(precision)
    FC = empty((m, rows.shape[1]), rows.dtype)
    multiply_part(FC, 0.0, rows[i + 1 :], precision, span(0, m), span(0, n), span(0, n))
    for j in range(n):
        set_row(out, j, 1.0, precision, j)
        for a in range(m):
            add_row(out, j, -FC[a, j].conjugate(), FC, a)
