"""Sparse codes on a dictionary that the caller brings."""

import numpy as np
from numpy.typing import ArrayLike

from minortrack.dictionary.codebook import MAX_ATOMS, Codebook, new_codebook
from minortrack.dictionary.coding import SparseCodes, encode_rows, new_codes
from minortrack.estimator import check_choice, check_count, check_number
from minortrack.samples import Array, Missing, SampleError, as_samples


def omp(
    X: ArrayLike,
    atoms: ArrayLike,
    sparsity: int | None = None,
    *,
    tol: float | None = None,
    missing: Missing = "error",
) -> tuple[Array, Array]:
    """Code each row of X by a few rows of `atoms`, with orthogonal matching pursuit.

    Give `sparsity`, `tol` or both.

    Parameters
    ----------
    X : array-like of shape (N, n) or (n,)
    atoms : array-like of shape (n_atoms, n)
        They may have any length, and compete as unit vectors.
    sparsity : int, optional
        The most atoms in a code.
    tol : float, optional
        A code stops once its squared error is at most this.
    missing : {"error", "impute"}, default="error"
        Refuse NaN, or code its row on the other channels.

    Returns
    -------
    indices, values : ndarray of shape (N, sparsity)
        In the order chosen: row i is close to `values[i] @ atoms[indices[i]]`. A shorter code ends
        in zero values, on atoms that it does not otherwise use. Given only `tol`, the arrays are as
        wide as the longest code.

    Examples
    --------
    >>> atoms = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]
    >>> indices, values = omp([[2, 2, 2.5]], atoms, sparsity=2)
    >>> indices, values.round(12)
    (array([[3, 2]]), array([[2. , 0.5]]))
    >>> omp([[2, 2, 2.5]], atoms, tol=0.2)[0]
    array([[3]])
    """
    rows = as_samples(
        X, missing=check_choice("missing", missing, "error", "impute"), streaming=True
    )
    units, lengths = unit_atoms(atoms, rows.shape[1])
    if sparsity is None and tol is None:
        raise ValueError("give sparsity (atoms in a code), tol (its squared error), or both")
    limit = check_tol(tol) or 0.0
    book = new_codebook(units, np.result_type(rows, units))
    rows = rows.astype(book.atoms.dtype, copy=False)
    if sparsity is None:
        indices, values = _encode_to_tolerance(rows, book, limit)
    else:
        width = check_count("sparsity", sparsity, high=len(units))
        indices, values, *_ = encode(rows, book, width, limit)
    if np.abs(lengths - 1).max() > 1e-15:
        values /= lengths[indices]
    return indices, values


def encode(rows: Array, book: Codebook, sparsity: int, tol: float) -> SparseCodes:
    """The codes of checked rows, without their residuals."""
    codes = new_codes(len(rows), sparsity, book.atoms[:0])
    encode_rows(rows, book, tol, codes)
    return codes


def check_tol(tol: float | None) -> float | None:
    if tol is None or tol == 0:
        return None if tol is None else 0.0
    return check_number("tol", tol, 0, np.inf)


def unit_atoms(atoms: ArrayLike, n_features: int) -> tuple[Array, Array]:
    """Check a caller's atoms, and return them at unit length, with the lengths that they had."""
    try:
        given = as_samples(atoms)
    except ValueError as error:
        raise ValueError(f"atoms must be a matrix of finite numbers: {error}") from error
    check_count("the number of atoms", len(given), high=MAX_ATOMS)
    if given.shape[1] != n_features:
        raise SampleError(
            f"X has {n_features} features, but the atoms have {given.shape[1]}; atoms are rows",
            "wrong_width",
        )
    lengths = np.linalg.norm(given, axis=1)
    lengths[lengths == 0] = 1
    return given / lengths[:, np.newaxis], lengths


def _encode_to_tolerance(rows: Array, book: Codebook, tol: float) -> tuple[Array, Array]:
    """Widen the codes until none is cut short. Room for the longest possible would be N·n."""
    longest = min(len(book.atoms), rows.shape[1])
    width = min(16, longest)
    codes = encode(rows, book, width, tol)
    while width < longest and (codes.values[codes.errors > tol, -1] != 0).any():
        width = min(4 * width, longest)
        codes = encode(rows, book, width, tol)
    width = max(1, int(codes.values.any(axis=0).sum()))
    return codes.indices[:, :width].copy(), codes.values[:, :width].copy()
