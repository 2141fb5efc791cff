import numpy as np
import pytest

from minortrack.numerics.jit import kernel
from minortrack.numerics.lanes import padded
from minortrack.numerics.rows import add_row, dot, set_row


@kernel
def combine(A, factor):
    add_row(A, 0, factor, A, 1)
    set_row(A, 2, factor, A, 1)
    return dot(A, 0, A, 1)


@pytest.mark.parametrize("n", [1, 8, 13])
@pytest.mark.parametrize("factor", [0.5, 0.5 - 2j])
def test_row_operations_match_numpy(n, factor):
    rng = np.random.default_rng(0)
    A = padded(3, n, type(factor))
    A[:, :n] = rng.normal(size=(3, n)) + factor * rng.normal(size=(3, n))
    first, second = A[0] + factor * A[1], A[1].copy()
    assert combine(A, factor) == pytest.approx(np.vdot(second, first))
    np.testing.assert_allclose(A, [first, second, factor * second])
    assert A.ctypes.data % 64 == 0
