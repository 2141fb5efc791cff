import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack import MinorTracker
from tests.core.tracker import naive
from tests.core.tracker.naive import SEPARATED, angles, gaussian, subspace_angle


@pytest.mark.parametrize("solver", ["direct", "gradient"])
def test_the_smallest_weight_takes_the_smallest_eigenvalue(solver):
    X, weights = gaussian(SEPARATED, 20_000), np.array([3, 1, 4.5, 2])
    tracker = MinorTracker(solver=solver, weights=weights, memory=None).fit(X)
    vectors = naive.minor_components(X, 4, None)[1]
    assert angles(tracker.components_, vectors).max() < 1
    assert angles(tracker.state_matrix_.T, vectors[[2, 0, 3, 1]]).max() < 1
    assert_allclose(np.linalg.norm(tracker.state_matrix_, axis=0), weights**-0.5, rtol=1e-3)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("scale", [False, True])
def test_a_gradient_step_is_equation_three(dtype, scale):
    X = gaussian(SEPARATED, 300, dtype)
    tracker = MinorTracker(solver="gradient", learning_rate=0.1, scale=scale).partial_fit(X[:250])
    W, D = tracker.state_matrix_, np.diag([1, 2, 3, 4])
    for end in range(251, 301):
        C = np.linalg.inv(naive.statistics(X[:end], 1000, scale=scale)[2])
        Z = C @ W / np.trace(C)
        G, H = W.conj().T @ W, W.conj().T @ Z
        W = W + 0.1 * (2 * Z - (Z @ (G @ D + D @ G) + W @ (H @ D + D @ H)) / 2)
    assert_allclose(tracker.partial_fit(X[250:]).state_matrix_, W, atol=1e-9)


@pytest.mark.parametrize("stride", [1, 50])
@pytest.mark.parametrize("seed", range(3))
def test_only_weighted_descent_finds_the_directions(seed, stride):
    X = gaussian(SEPARATED, 5000, seed=seed)
    vectors = naive.minor_components(X, 4, None)[1]
    options = {"solver": "gradient", "memory": None, "stride": stride, "random_state": seed}
    weighted, plain = (MinorTracker(method=m, **options).partial_fit(X) for m in ("wpast", "past"))
    assert weighted.direction_cosines(vectors).min() > 0.95
    assert plain.direction_cosines(vectors).min() < 0.9
    assert subspace_angle(plain.components_, vectors) < 1


def test_too_high_a_learning_rate_does_not_overflow():
    tracker = MinorTracker(2, solver="gradient", learning_rate=0.99, weights=[1, 1e6])
    assert np.isfinite(tracker.update(gaussian([1e-6, 1, 2], 20_000))).all()
    assert 0 < abs(tracker.state_matrix_).max() < 100
