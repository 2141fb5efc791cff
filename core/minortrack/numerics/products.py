"""Matrix products for the small, thin shapes at which a BLAS call spends its time packing.

Each entry is summed in index order whatever the shapes, so a row's result never depends
on which other rows came with it.
"""

from typing import Any

from numba import intp

from minortrack.numerics.jit import large_step, step
from minortrack.numerics.simd import add_scaled, element, load, store, vector_width, zeros
from minortrack.samples import Array

Span = tuple[int, int]

TILE_ROWS = 5  # with the operands, five rows of sums fill AVX2's sixteen registers
_PAGE_BYTES = 4096


@step
def span(start: int, stop: int) -> Span:
    """Indices from `start` up to `stop`, typed alike whether or not they are constants."""
    return intp(start), intp(stop)


@step
def multiply(out: Array, A: Array, B: Array, n_rows: int) -> None:
    """out[:n_rows] = A[:n_rows] @ B. The rows of `out` and B must be `padded`."""
    multiply_part(out, 0.0, A, B, span(0, n_rows), span(0, len(B)), span(0, B.shape[1]))


@large_step
def multiply_part(
    out: Array, keep: float, A: Array, B: Array, rows: Span, inner: Span, columns: Span
) -> None:
    """out = keep · out + A @ B, over spans of the indices. Columns widen to whole vectors."""
    lanes = vector_width(B)
    widened = (columns[0] // lanes * lanes, columns[1])
    i, end = rows
    while i < end:
        left = end - i
        height = left if left <= TILE_ROWS else 3 if left == 6 else 4 + (left % 4 != 0)
        # A constant height lets the compiler keep the sums in registers.
        if height == 5:
            _multiply_strip(out, keep, A, B, i, 5, inner, widened)
        elif height == 4:
            _multiply_strip(out, keep, A, B, i, 4, inner, widened)
        elif height == 3:
            _multiply_strip(out, keep, A, B, i, 3, inner, widened)
        elif height == 2:
            _multiply_strip(out, keep, A, B, i, 2, inner, widened)
        else:
            _multiply_strip(out, keep, A, B, i, 1, inner, widened)
        i += height


@step
def multiply_long(
    out: Array, keep: float, A: Array, B: Array, rows: Span, inner: Span, columns: Span
) -> None:
    """As `multiply_part`, for a few rows of `out` and a B that may be too large for the cache.

    A CPU reads ahead in only so many pages at once, so long rows of B are taken a few at a time.
    """
    depth = 8 if B.shape[1] * B.itemsize >= _PAGE_BYTES else len(B)
    for k in range(inner[0], inner[1], depth):
        part = span(k, min(k + depth, inner[1]))
        multiply_part(out, keep if k == inner[0] else 1.0, A, B, rows, part, columns)


@step
def adjoint(out: Array, factor: float, A: Array, n_rows: int, n_columns: int) -> None:
    """Write the conjugate transpose of factor · A[:n_rows, :n_columns] into `out`."""
    for j in range(n_columns):
        for i in range(n_rows):
            out[j, i] = _scaled_conjugate(factor, element(A, i, j))


@step
def _scaled_conjugate(factor: float, value: Any) -> Any:
    if isinstance(value, complex):  # numba would make the factor complex, at twice the work
        return complex(factor * value.real, -factor * value.imag)
    return factor * value


@step
def _multiply_strip(
    out: Array, keep: float, A: Array, B: Array, i: int, height: int, inner: Span, columns: Span
) -> None:
    # Rows past the tile's height stand in as its first, and the compiler drops their work.
    i1, i2 = i + (height > 1), i + 2 * (height > 2)
    i3, i4 = i + 3 * (height > 3), i + 4 * (height > 4)
    for j in range(columns[0], columns[1], vector_width(B)):
        s0, s1, s2 = _kept(out, keep, i, j), _kept(out, keep, i1, j), _kept(out, keep, i2, j)
        s3, s4 = _kept(out, keep, i3, j), _kept(out, keep, i4, j)
        for k in range(inner[0], inner[1]):
            b = load(B, k, j)
            s0 = add_scaled(s0, element(A, i, k), b)
            s1 = add_scaled(s1, element(A, i1, k), b)
            s2 = add_scaled(s2, element(A, i2, k), b)
            s3 = add_scaled(s3, element(A, i3, k), b)
            s4 = add_scaled(s4, element(A, i4, k), b)
        store(out, i, j, s0)
        if height > 1:
            store(out, i1, j, s1)
        if height > 2:
            store(out, i2, j, s2)
        if height > 3:
            store(out, i3, j, s3)
        if height > 4:
            store(out, i4, j, s4)


@step
def _kept(out: Array, keep: float, i: int, j: int) -> Any:
    return add_scaled(zeros(out), keep, load(out, i, j)) if keep else zeros(out)
