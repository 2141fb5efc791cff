"""Operations on the rows of `padded` matrices, real or complex."""

from typing import Any

from minortrack.numerics.jit import step
from minortrack.numerics.simd import (
    add_inner,
    add_scaled,
    element,
    inner_sum,
    load,
    store,
    vector_columns,
    weighted,
    zeros,
)
from minortrack.samples import Array


@step
def energy(value: Any) -> float:
    """|value|², without the square root that `abs` takes."""
    return value.real * value.real + value.imag * value.imag  # type: ignore[no-any-return]


@step
def dot(A: Array, i: int, B: Array, k: int) -> Any:
    """Σ A[i] · conj(B[k])."""
    total = zeros(A)
    for j in vector_columns(A):
        total = add_inner(total, load(A, i, j), load(B, k, j))
    return inner_sum(total)


@step
def dots(out: Array, row: int, A: Array, i: int, B: Array, first: int, stop: int) -> None:
    """out[row, k] = `dot` of A[i] and B[k], for k in first:stop. Four at a time share a pass."""
    k = first
    while k + 4 <= stop:
        s0 = s1 = s2 = s3 = zeros(A)
        for j in vector_columns(A):
            a = load(A, i, j)
            s0, s1 = add_inner(s0, a, load(B, k, j)), add_inner(s1, a, load(B, k + 1, j))
            s2, s3 = add_inner(s2, a, load(B, k + 2, j)), add_inner(s3, a, load(B, k + 3, j))
        out[row, k], out[row, k + 1] = inner_sum(s0), inner_sum(s1)
        out[row, k + 2], out[row, k + 3] = inner_sum(s2), inner_sum(s3)
        k += 4
    while k < stop:
        out[row, k] = dot(A, i, B, k)
        k += 1


@step
def add_rows(A: Array, i: int, factors: Array, first: int, stop: int) -> None:
    """A[i] += factors[i, k] · A[k], for k in first:stop. Four at a time share a pass."""
    k = first
    while k + 4 <= stop:
        f0, f1, f2, f3 = factors[i, k], factors[i, k + 1], factors[i, k + 2], factors[i, k + 3]
        for j in vector_columns(A):
            a = add_scaled(add_scaled(load(A, i, j), f0, load(A, k, j)), f1, load(A, k + 1, j))
            store(A, i, j, add_scaled(add_scaled(a, f2, load(A, k + 2, j)), f3, load(A, k + 3, j)))
        k += 4
    while k < stop:
        add_row(A, i, element(factors, i, k), A, k)
        k += 1


@step
def add_row(A: Array, i: int, factor: Any, B: Array, k: int) -> None:
    """A[i] += factor · B[k]."""
    for j in vector_columns(A):
        store(A, i, j, add_scaled(load(A, i, j), factor, load(B, k, j)))


@step
def set_row(A: Array, i: int, factor: Any, B: Array, k: int) -> None:
    """A[i] = factor · B[k]."""
    for j in vector_columns(A):
        store(A, i, j, add_scaled(zeros(A), factor, load(B, k, j)))


@step
def weigh_row(A: Array, i: int, B: Array, k: int, weights: Array, w: int) -> None:
    """A[i] = B[k] ∘ weights[w], which are real."""
    for j in vector_columns(A):
        store(A, i, j, weighted(load(B, k, j), load(weights, w, j)))


@step
def place_of_largest(values: Array) -> int:
    """As `argmax`, which takes five times as long to compile."""
    place = 0
    for j in range(len(values)):
        if values[j] > values[place]:
            place = j
    return place
