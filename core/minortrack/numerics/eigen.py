"""The exact eigendecomposition that tracked components are measured against."""

import numpy as np
import scipy.linalg

from minortrack.samples import Array


def decompose(R: Array, count: int | None = None) -> tuple[Array, Array]:
    """Eigenvalues, smallest first, and eigenvectors as rows, also for channels of unlike size.

    Plain `eigh` errs by a rounding of the largest eigenvalue, which can dwarf all the minor
    ones. So R is factored with its diagonal equilibrated, and the factor is decomposed.
    With a `count`, only so many are returned.

    >>> decompose(np.diag([1e10, 1e-12, 1.0]))[0]
    array([1.e-12, 1.e+00, 1.e+10])
    """
    deviations = np.sqrt(np.maximum(R.diagonal().real, 0))
    if deviations.max() <= 10 * deviations.min():  # equilibrating would gain under two digits
        values, vectors = np.linalg.eigh(R) if count is None else _least(R, count)
        return np.maximum(values, 0), vectors.T
    order = np.argsort(-deviations)  # the SVD is accurate on rows graded from large to small
    graded = deviations[order, np.newaxis]
    divisor = np.where(graded > 0, graded, 1)
    values, vectors = np.linalg.eigh(R[np.ix_(order, order)] / divisor / divisor.T)
    factor = graded * vectors * np.sqrt(np.maximum(values, 0))
    triangle = scipy.linalg.qr(factor.conj().T, mode="r")[0]
    _, singular_values, rows = scipy.linalg.svd(triangle)
    return singular_values[::-1][:count] ** 2, rows[::-1, np.argsort(order)][:count].conj()


def _least(R: Array, count: int) -> tuple[Array, Array]:
    solve = scipy.linalg.lapack.zheevr if R.dtype.kind == "c" else scipy.linalg.lapack.dsyevr
    values, vectors, *_ = solve(R, range="I", il=1, iu=count)
    return values[:count], vectors
