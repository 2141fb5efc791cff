"""The running covariance against plain numpy over the whole record."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from minortrack import MinorTracker, RunningCovariance
from minortrack.covariance.conditioning import condition, marginalize
from minortrack.covariance.screening import find_spikes
from minortrack.numerics.jit import kernel
from minortrack.numerics.simd import padded
from tests.core.tracker.naive import SEPARATED, angles, gaussian, minor_components, statistics

both_types = pytest.mark.parametrize("dtype", [float, complex])


@both_types
@pytest.mark.parametrize("memory", [50, None])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_the_statistics_are_current(dtype, memory, center, scale):
    X = gaussian(SEPARATED, 777, dtype) * np.logspace(-2, 2, 8) + 0.1
    model = RunningCovariance(memory, center, scale).update(X)
    mean, deviations, R = statistics(X, memory, center, scale)
    assert_allclose(model.mean_, mean, rtol=1e-9)
    assert_allclose(model.sample_mean_, statistics(X, memory, center=True)[0], rtol=1e-9)
    assert_allclose(model.scale_, deviations, rtol=1e-9)
    assert_allclose(model.covariance_, R, rtol=1e-9)
    assert_allclose(model.precision_, np.linalg.inv(R), rtol=1e-6)


@both_types
def test_gaps_get_their_conditional_mean_and_reading_changes_nothing(dtype):
    X = gaussian(SEPARATED, 700, dtype) + 3
    model = RunningCovariance(scale=True, missing="impute").update(X)
    before, (mean, _, R) = model.get_state(), statistics(X, 1000, center=True)
    is_gap = np.isin(np.arange(8), [1, 6])
    slopes = R[is_gap][:, ~is_gap] @ np.linalg.inv(R[~is_gap][:, ~is_gap])
    expected = X[0].copy()
    expected[is_gap] = mean[is_gap] + slopes @ (X[0] - mean)[~is_gap]
    assert_allclose(model.impute(np.where(is_gap, np.nan, X[0]))[0], expected, rtol=1e-8)
    assert_equal(model.get_state(), before)


@pytest.mark.parametrize("n_rows", [0, 1, 3, 400])
def test_a_singular_covariance_has_a_finite_precision(n_rows):
    X = gaussian([1, 2], 400)[:n_rows, [0, 1, 1, 1]] * [1, 1, 1, 0]
    precision = RunningCovariance(scale=True).start(4).update(X).precision_
    assert np.linalg.eigvalsh(precision)[-1] > 1e10
    assert np.isfinite(precision).all()


@kernel
def conditioned(marginal, precision, gaps, rows, i):
    is_done = condition(precision, gaps, len(gaps), rows, i)
    marginalize(marginal, precision, len(gaps), rows, i)
    return is_done


def test_conditioning_gives_the_textbook_covariances():
    R = statistics(gaussian(SEPARATED, 50, complex), None)[2]
    gaps, rest = np.array([0, 3, 7]), [1, 2, 4, 5, 6]
    marginal, precision, rows = (padded(8, 8, complex) for _ in range(3))
    precision[...] = np.linalg.inv(R).T
    assert conditioned(marginal, precision, gaps, rows, 0)
    inverse, cross, F = np.linalg.inv(R[rest][:, rest]), R[gaps][:, rest], rows[1:4, gaps]
    assert_allclose(marginal[rest][:, rest].T, inverse, atol=1e-12)
    assert_allclose(F.T @ F.conj(), R[gaps][:, gaps] - cross @ inverse @ cross.conj().T, atol=1e-12)


def test_spikes_are_found_beside_gaps_and_flat_columns():
    X = np.column_stack([gaussian([1, 2], 40), np.zeros(40), np.full(40, np.nan)])
    X[[3, 4, 9, 20], [0, 0, 2, 2]] = np.nan, 50, 50, 1e9
    assert_array_equal(np.argwhere(find_spikes(X, reach=10)), [[4, 0], [20, 2]])


@both_types
def test_a_tracker_from_a_covariance_has_converged_and_learns_on(dtype):
    X, options = gaussian(SEPARATED, 3000, dtype) + 5, {"center": True, "scale": True}
    covariance = RunningCovariance(**options).update(X[:2000])
    before = covariance.get_state()
    tracker = MinorTracker.from_covariance(covariance, 2)
    values, vectors = minor_components(X[:2000], 2, **options)
    assert tracker.is_ready_
    assert_allclose(tracker.eigenvalues_, values)
    assert angles(tracker.components_, vectors).max() < 1e-4
    tracker.update(X[2000:])
    assert angles(tracker.components_, minor_components(X, 2, **options)[1]).max() < 0.5
    assert_equal(covariance.get_state(), before)


@pytest.mark.parametrize("kind", [RunningCovariance, MinorTracker])
@pytest.mark.parametrize("memory", [20, 5000, None])
def test_a_new_memory_counts_from_the_next_sample(kind, memory):
    X = gaussian(SEPARATED, 1300)
    model = kind(memory=500, center=False).fit(X[:1000]).retune(memory=memory)
    copy = kind(**model.params_).start(8).set_state(model.get_state())
    assert_equal(model.partial_fit(X[1000:]).get_state(), copy.partial_fit(X[1000:]).get_state())
    factors = np.repeat([1 - 1 / 500, 1 - 1 / memory if memory else 1], [999, 300])
    weights = np.append(np.cumprod(factors[::-1])[::-1], 1)
    assert_allclose(model.covariance_, X.T * weights @ X / weights.sum())
