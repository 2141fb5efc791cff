import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack import MinorTracker
from tests.core.tracker import naive
from tests.core.tracker.naive import SEPARATED, angles, gaussian

strides = pytest.mark.parametrize("stride", [1, 50])


@strides
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("gaps", [[0], [1, 4, 6], list(range(8))])
def test_gaps_get_their_conditional_mean(gaps, dtype, stride):
    X = (gaussian(SEPARATED, 1001, dtype) + 5) * np.geomspace(0.01, 100, 8)
    tracker = MinorTracker(center=True, scale=True, missing="impute", stride=stride).partial_fit(
        X[:1000]
    )
    mean, _, R = naive.statistics(X[:1000], 1000, center=True)
    rest, x, expected = np.setdiff1d(range(8), gaps), X[-1].copy(), X[-1].copy()
    x[gaps] = np.nan
    pull = np.linalg.solve(R[np.ix_(rest, rest)], (x - mean)[rest])
    expected[gaps] = mean[gaps] + R[np.ix_(gaps, rest)] @ pull
    assert_allclose(tracker.impute(x), [expected])
    assert_allclose(tracker.residuals(expected), tracker.update(x), atol=1e-20)
    assert tracker.n_imputed_ == len(gaps)


@strides
@pytest.mark.parametrize("dtype", [float, complex])
def test_a_channel_that_stays_missing_invents_no_relation(dtype, stride):
    X = gaussian(SEPARATED, 33_000, dtype)
    X[3000:, 2] = np.nan
    tracker = MinorTracker(missing="impute", stride=stride).partial_fit(X)
    assert_allclose(tracker.eigenvalues_, SEPARATED[:4], rtol=0.2)


@strides
def test_scattered_gaps_leave_a_tight_relation_tight(stride):
    complete = gaussian([1e-8, *SEPARATED[1:]], 3000) + 100
    X = np.where(np.random.default_rng(1).random(complete.shape) < 0.05, np.nan, complete)
    tracker = MinorTracker(center=True, missing="impute", stride=stride).partial_fit(X)
    values, vectors = naive.minor_components(complete, 4, center=True)
    assert_allclose(tracker.eigenvalues_, values, rtol=0.1)
    assert angles(tracker.components_[0], vectors[0]) < 0.01
    assert tracker.n_imputed_ == np.isnan(X).sum()


def test_a_channel_may_join_late_and_far_from_zero():
    complete = gaussian(SEPARATED, 9000) + 1e6
    X = complete.copy()
    X[:1000, 3] = np.nan
    tracker = MinorTracker(center=True, missing="impute").partial_fit(X)
    assert (
        angles(tracker.components_, naive.minor_components(complete, 4, center=True)[1]).max() < 0.5
    )


def test_a_stream_with_no_complete_row_is_still_learned():
    X = gaussian(SEPARATED, 8000)
    X[np.arange(8000), np.arange(8000) % 8] = np.nan
    assert_allclose(
        MinorTracker(missing="impute").partial_fit(X).eigenvalues_, SEPARATED[:4], rtol=0.15
    )


def test_gaps_after_a_flat_start_are_filled_before_the_first_useful_solve():
    X = np.vstack([np.ones((40, 8)), gaussian(SEPARATED, 5000)])
    X[45::50, 2] = np.nan
    tracker = MinorTracker(center=True, missing="impute", stride=256).partial_fit(X)
    assert_allclose(tracker.eigenvalues_, SEPARATED[:4], rtol=0.15)
