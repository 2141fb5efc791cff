"""Operations on the rows of `padded` matrices, real or complex."""

from typing import Any

from minortrack.numerics.jit import step
from minortrack.numerics.simd import (
    add_product,
    add_scaled,
    horizontal_sum,
    load,
    store,
    vector_columns,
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
        total = add_product(total, load(A, i, j), load(B, k, j))
    return horizontal_sum(total)


@step
def dots(out: Array, A: Array, i: int, B: Array) -> None:
    """out[k] = `dot` of A[i] and B[k]. One long sum waits on itself, so three share a pass."""
    for k in range(0, len(B), 3):
        k1, k2 = min(k + 1, len(B) - 1), min(k + 2, len(B) - 1)
        s0 = s1 = s2 = zeros(A)
        for j in vector_columns(A):
            a = load(A, i, j)
            s0 = add_product(s0, a, load(B, k, j))
            s1 = add_product(s1, a, load(B, k1, j))
            s2 = add_product(s2, a, load(B, k2, j))
        out[k], out[k1], out[k2] = horizontal_sum(s0), horizontal_sum(s1), horizontal_sum(s2)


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
    """A[i] = B[k] ∘ conj(weights[w])."""
    for j in vector_columns(A):
        store(A, i, j, add_product(zeros(A), load(B, k, j), load(weights, w, j)))
