"""The inverse of a positive definite matrix, by Cholesky's factorisation."""

import math

from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import routine
from minortrack.numerics.products import adjoint, multiply_long, span
from minortrack.numerics.rows import add_row, set_row
from minortrack.samples import Array

_BLOCK = 8


@routine
def invert_factor(A: Array) -> bool:
    """Replace A, of which the upper triangle is read, by the lower triangular T with TᴴT = A⁻¹.

    With A = UᴴU, each row of U and of T = U⁻ᴴ is the same combination of the rows above it,
    so one matrix holds both: T fills in from the left as the columns of U are used up.
    Returns False if A is not positive definite.
    """
    n, width = A.shape
    multipliers = empty((n, n), A.dtype)
    for first in range(0, n, _BLOCK):
        end = min(first + _BLOCK, n)
        for i in range(first, end):
            for k in range(first):
                multipliers[i, k] = -A[k, i].conjugate()
                A[i, k] = 0
        multiply_long(A, 1.0, multipliers, A, span(first, end), span(0, first), span(0, width))
        for i in range(first, end):
            for k in range(first, i):
                A[i, k] = 0
            for k in range(first, i):
                add_row(A, i, -A[k, i].conjugate(), A, k)
            pivot = A[i, i].real
            if not pivot > 0:
                return False
            for k in range(i):
                A[k, i] = 0
            A[i, i] = 1
            set_row(A, i, 1 / math.sqrt(pivot), A, i)
    return True


@routine
def square_factor(out: Array, T: Array) -> None:
    """out = TᴴT, for a lower triangular T."""
    n = len(T)
    upper = empty((n, n), T.dtype)
    adjoint(upper, 1.0, T, n, n)
    for first in range(0, n, _BLOCK):
        end = min(first + _BLOCK, n)
        multiply_long(out, 0.0, upper, T, span(first, end), span(first, n), span(0, end))
    for i in range(n):
        out[i, i] = out[i, i].real
        for j in range(i):
            out[j, i] = out[i, j].conjugate()
