import numpy as np
import pytest

from minortrack.numerics.cholesky import invert_factor, square_factor
from minortrack.numerics.jit import kernel
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import add_row, add_rows, dot, dots, set_row, weigh_row
from minortrack.numerics.simd import padded

pytestmark = pytest.mark.parametrize("dtype", [float, complex])


def random_matrix(n_rows, n_columns, dtype):
    rng = np.random.default_rng([n_rows, n_columns])
    matrix = padded(n_rows, n_columns, dtype)
    parts = matrix[:, :n_columns].view(float)
    parts[...] = rng.normal(size=parts.shape)
    return matrix


@kernel
def combine(A, factor):
    add_row(A, 0, factor, A, 1)
    set_row(A, 2, factor, A, 1)
    weigh_row(A, 3, A, 0, A, 1)
    return dot(A, 0, A, 1)


@kernel
def project(A, overlaps):
    dots(overlaps, 0, A, 0, A, 1, len(A))
    add_rows(A, 0, overlaps, 1, len(A))


@kernel
def product(out, A, B):
    multiply(out, A, B, len(A))


@kernel
def invert(out, A):
    is_definite = invert_factor(A)
    square_factor(out, A)
    return is_definite


@pytest.mark.parametrize("n", [1, 8, 13])
def test_row_operations_match_numpy(n, dtype):
    A = random_matrix(4, n, dtype)
    factor = A[3, 0]
    first, second = A[0] + factor * A[1], A[1].copy()
    assert combine(A, factor) == pytest.approx(np.vdot(second, first))
    np.testing.assert_allclose(A, [first, second, factor * second, first * second.real])
    assert A.ctypes.data % 64 == 0


@pytest.mark.parametrize("n_rows", [1, 4, 5, 11])
def test_operations_on_several_rows_match_numpy(n_rows, dtype):
    A, overlaps = random_matrix(n_rows, 13, dtype), np.zeros((1, n_rows), dtype)
    expected = A[1:].conj() @ A[0]
    combined = A[0] + expected @ A[1:]
    project(A, overlaps)
    np.testing.assert_allclose(overlaps[0, 1:], expected)
    np.testing.assert_allclose(A[0], combined)


def test_a_row_of_a_product_does_not_depend_on_its_neighbours(dtype):
    A, B = random_matrix(14, 11, dtype), random_matrix(11, 19, dtype)
    whole = padded(14, 19, dtype)
    product(whole, A, B)
    np.testing.assert_allclose(whole, A[:, :11] @ B)
    for n_rows in range(1, 14):
        part = np.full_like(whole, np.nan)
        product(part, A[:n_rows], B)
        np.testing.assert_array_equal(part[:n_rows], whole[:n_rows])
        assert np.isnan(part[n_rows:]).all()


@pytest.mark.parametrize("n", [1, 2, 8, 9, 37])
def test_inverse_matches_numpy(n, dtype):
    X = random_matrix(2 * n, n, dtype)[:, :n]
    A, out = padded(n, n, dtype), padded(n, n, dtype)
    A[:, :n] = X.conj().T @ X
    assert not invert(out.copy(), -A)
    assert invert(out, A)
    np.testing.assert_allclose(out[:, :n], np.linalg.inv(X.conj().T @ X), atol=1e-12)
