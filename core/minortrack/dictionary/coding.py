"""Sparse codes, residuals and errors for rows of samples. No row's result depends on another."""

from typing import NamedTuple

import numpy as np

from minortrack.dictionary.codebook import Codebook
from minortrack.dictionary.pursuit import (
    Pursuit,
    begin_code,
    extend_codes,
    finish_code,
    new_pursuit,
)
from minortrack.numerics.allocation import empty, zeroed
from minortrack.numerics.jit import kernel, large_step, routine, step
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import dot, energy
from minortrack.numerics.simd import (
    add_energy,
    add_scaled,
    horizontal_sum,
    load,
    store,
    vector_width,
    zeros,
)
from minortrack.samples import Array

_TILE = 10  # rows coded together: enough to fill the pipeline, few enough to stay in cache
_VISIBLE = 0.01  # an atom with less than this of its fair share on the observed channels is unseen


class SparseCodes(NamedTuple):
    """Row i is Σ values[i, t] · atoms[indices[i, t]] + residuals[i]."""

    indices: Array  # int64
    values: Array
    residuals: Array  # padded; may have no rows, if nobody wants them
    errors: Array  # the residuals' energies


def new_codes(n_rows: int, sparsity: int, residuals: Array) -> SparseCodes:
    shape = (n_rows, sparsity)
    indices, values = np.zeros(shape, np.int64), np.zeros(shape, residuals.dtype)
    return SparseCodes(indices, values, residuals, np.zeros(n_rows))


@kernel
def encode_rows(X: Array, book: Codebook, tol: float, codes: SparseCodes) -> None:
    """`code_rows` for Python to call. A stream that only learns never compiles it."""
    code_rows(X, book, tol, codes)


@routine
def code_rows(X: Array, book: Codebook, tol: float, codes: SparseCodes) -> None:
    """Fill `codes` for the rows of X. A NaN is a missing value, and has no residual."""
    size = min(_TILE, len(X))
    pursuit = new_pursuit(size, codes.indices.shape[1], book.gram)
    spare = zeroed((size, book.atoms.shape[1]), X.dtype)
    if _code_tiles(X, book, tol, codes, pursuit, spare):
        for i in range(len(X)):
            if np.isnan(codes.errors[i]):
                one = slice(i, i + 1)
                residual = codes.residuals[one] if len(codes.residuals) else spare[:1]
                code = SparseCodes(
                    codes.indices[one], codes.values[one], residual, codes.errors[one]
                )
                _code_observed(X[i], book, tol, code)


@large_step
def _code_tiles(
    X: Array, book: Codebook, tol: float, codes: SparseCodes, pursuit: Pursuit, spare: Array
) -> bool:
    """Code the complete rows, and tell whether there were others."""
    incomplete = False
    for start in range(0, len(X), _TILE):
        tile = slice(start, min(start + _TILE, len(X)))
        rows, indices, values = X[tile], codes.indices[tile], codes.values[tile]
        residuals = codes.residuals[tile] if len(codes.residuals) else spare[: len(rows)]
        _pad_rows(rows, residuals)
        multiply(pursuit.correlations, residuals, book.adjoint, len(rows))
        for i in range(len(rows)):
            begin_code(pursuit, i, dot(residuals, i, residuals, i).real)
        for t in range(indices.shape[1]):
            extend_codes(pursuit, t, book.gram, tol, indices, values)
        for i in range(len(rows)):
            finish_code(pursuit, i, indices, values)
            codes.errors[start + i] = add_atoms(residuals, i, -1.0, book.atoms, indices, values)
            incomplete |= np.isnan(codes.errors[start + i])
    return incomplete


@step
def _pad_rows(rows: Array, out: Array) -> None:
    whole = rows.shape[1] // vector_width(rows) * vector_width(rows)
    for j in range(0, whole, vector_width(rows)):
        for i in range(len(rows)):
            store(out, i, j, load(rows, i, j))
    for j in range(whole, rows.shape[1]):
        for i in range(len(rows)):
            out[i, j] = rows[i, j]


@routine
def _code_observed(row: Array, book: Codebook, tol: float, code: SparseCodes) -> None:
    """Code one row on the channels that it has, by atoms cut down to those and rescaled."""
    indices, values, residuals, errors = code
    only, sparsity = 0, indices.shape[1]
    gram = empty((sparsity, book.gram.shape[1]), row.dtype)  # only the chosen atoms' rows
    pursuit = new_pursuit(len(indices), sparsity, gram)
    observed = empty(residuals.shape, residuals.dtype)
    scales = _observed_scales(row, book.adjoint)

    _copy_observed(row, 1.0, row, residuals)
    _correlate(residuals, book.adjoint, scales, pursuit.correlations)
    begin_code(pursuit, only, dot(residuals, only, residuals, only).real)
    for t in range(sparsity):
        extend_codes(pursuit, t, gram, tol, indices, values)
        if pursuit.sizes[0] > t and t + 1 < sparsity:
            _copy_observed(row, scales[indices[0, t]], book.atoms[indices[0, t]], observed)
            _correlate(observed, book.adjoint, scales, gram[t : t + 1])
            pursuit.gram_rows[0, t] = t
    finish_code(pursuit, only, indices, values)
    for t in range(sparsity):
        values[0, t] *= scales[indices[0, t]]
    add_atoms(residuals, only, -1.0, book.atoms, indices, values)
    _copy_observed(row, 1.0, residuals[0], residuals)
    errors[0] = dot(residuals, only, residuals, only).real


@step
def add_atoms(
    rows: Array, i: int, sign: float, atoms: Array, indices: Array, values: Array
) -> float:
    """Add to rows[i] what code i stands for, or take it away. Returns the row's new energy."""
    total = zeros(rows)
    for j in range(0, rows.shape[1], vector_width(rows)):
        lanes = load(rows, i, j)
        for t in range(indices.shape[1]):
            lanes = add_scaled(lanes, sign * values[i, t], load(atoms, indices[i, t], j))
        store(rows, i, j, lanes)
        total = add_energy(total, lanes)
    return horizontal_sum(total)  # type: ignore[no-any-return]


@routine
def _observed_scales(row: Array, adjoint: Array) -> Array:
    """What brings each atom to unit length on the observed channels; 0 if it hardly shows."""
    scales: Array = zeroed((adjoint.shape[1],), np.float64)
    least = 0.0
    for j in range(len(row)):
        if not np.isnan(row[j]):
            least += _VISIBLE / len(row)
            for k in range(len(scales)):
                scales[k] += energy(adjoint[j, k])
    for k in range(len(scales)):
        scales[k] = 1.0 / np.sqrt(scales[k]) if scales[k] > least else 0.0
    return scales


@step
def _copy_observed(row: Array, factor: float, source: Array, out: Array) -> None:
    for j in range(out.shape[1]):
        out[0, j] = factor * source[j] if j < len(row) and not np.isnan(row[j]) else 0.0


@step
def _correlate(vector: Array, adjoint: Array, scales: Array, out: Array) -> None:
    multiply(out, vector, adjoint, len(out))
    for k in range(len(scales)):
        out[0, k] *= scales[k]
