"""The tracker against an offline decomposition of the same weighted samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack import MinorTracker
from tests.core.tracker import naive
from tests.core.tracker.naive import SEPARATED, angles, gaussian, subspace_angle

both_types = pytest.mark.parametrize("dtype", [float, complex])


def spectrum(n, r, condition, cliff):
    """r + 1 eigenvalues 1.5 apart, but for a cliff after the first few that sets the condition."""
    values = np.append(1.5 ** np.arange(r + 1), 1.5**r * np.geomspace(1.05, 4, n - r - 1))
    values[cliff:] *= max(1, condition / values[-1])
    return values


@both_types
@pytest.mark.parametrize(("condition", "cliff"), [(1, 1), (1e9, 1), (1e9, -1)])
@pytest.mark.parametrize(("n", "r"), [(2, 1), (3, 2), (8, 4), (17, 4), (64, 16), (256, 8)])
def test_wpast_finds_each_eigenvector(n, r, condition, cliff, dtype):
    tracker = MinorTracker(r)
    memory = max(1000, 20 * n)
    eigenvalues = spectrum(n, r, condition, cliff if cliff > 0 else r)
    X = gaussian(eigenvalues, memory + 1000, dtype, seed=n)
    seen = 0
    for end in np.linspace(memory + 200, len(X), 3 if n > 64 else 12).astype(int):
        tracker.update(X[seen:end])
        values, vectors = naive.minor_components(X[: (seen := end)], r, memory)
        assert angles(tracker.components_, vectors).max() < 0.5
    assert_allclose(tracker.eigenvalues_, values, rtol=1e-3)


@both_types
@pytest.mark.parametrize("eigenvalues", [SEPARATED, [1e-9, 0.1, 0.2, 0.3, 0.6, 0.7, 0.8, 1]])
@pytest.mark.parametrize("stride", [1, 100])
def test_past_finds_the_subspace_but_no_directions(eigenvalues, stride, dtype):
    X = gaussian(eigenvalues, 4000, dtype)
    values, vectors = naive.minor_components(X, 4)
    first, second = (
        MinorTracker(method="past", stride=stride, random_state=seed).partial_fit(X)
        for seed in (0, 1)
    )
    for tracker in first, second:
        assert subspace_angle(tracker.components_, vectors) < 0.5
        assert angles(tracker.components_, vectors).min() > 5
        assert_allclose(tracker.eigenvalues_, values, rtol=1e-3)
    assert angles(first.components_, second.components_).max() > 10


@both_types
@pytest.mark.parametrize("memory", [50, 1000, None])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_statistics_are_the_weighted_ones(memory, center, scale, dtype):
    X = (gaussian(SEPARATED, 2021, dtype) + 0.5) * np.geomspace(1, 30, 8)
    tracker = MinorTracker(memory=memory, center=center, scale=scale).fit(X)
    mean, deviations, R = naive.statistics(X, memory, center, scale)
    assert_allclose(tracker.mean_, mean, atol=1e-11)
    assert_allclose(tracker.scale_, deviations, rtol=1e-11)
    assert_allclose(tracker.covariance_, R, atol=1e-11 * abs(R).max())
    values, vectors = tracker.exact_decomposition()
    assert_allclose(R @ vectors.T, vectors.T * values, atol=1e-10 * values[-1])
    Z = (X[:5] - mean) / deviations
    assert_allclose(tracker.standardize(X[:5]), Z)
    assert_allclose(tracker.unstandardize(Z), X[:5])
    assert_allclose(tracker.transform(X[:5]), Z @ tracker.components_.conj().T)


@both_types
@pytest.mark.parametrize("stride", [1, 50])
def test_scaling_tracks_the_currently_standardised_samples(stride, dtype):
    X = gaussian([0.01, 0.03, 0.1, 0.3, 2, 3, 5, 7], 3000, dtype) * np.geomspace(1e-6, 1e5, 8)
    X *= np.linspace(1, 1.5, len(X))[:, None] ** np.arange(8) ** 0.2
    tracker = MinorTracker(center=True, scale=True, stride=stride).partial_fit(X)
    vectors = naive.minor_components(X, 4, center=True, scale=True)[1]
    assert angles(tracker.components_, vectors).max() < 0.5


def test_relations_hold_in_physical_units():
    flow, leak, other = np.random.default_rng(0).normal(size=(3, 2000))
    X = np.column_stack([1000 * flow + 50, flow - 1e-4 * leak, other])
    tracker = MinorTracker(center=True, scale=True).partial_fit(X)
    assert angles(tracker.relations_, [1, -1000, 0]) < 0.001
    assert np.std((X - tracker.mean_) @ tracker.relations_[0]) == pytest.approx(1e-4, rel=0.05)


@both_types
def test_a_row_is_scored_before_it_is_learned(dtype):
    X = gaussian(SEPARATED, 600, dtype) + 3
    tracker = MinorTracker(center=True, scale=True).partial_fit(X[:500])
    for x in X[500:]:
        z = (x - tracker.mean_) / tracker.scale_
        expected = np.linalg.norm(tracker.components_.conj() @ z) ** 2
        assert tracker.residuals(x) == pytest.approx([expected])
        residual, standardized = tracker.update_and_standardize(x)
        assert residual == pytest.approx([expected])
        assert_allclose(standardized, [z])


@both_types
@pytest.mark.parametrize("method", ["wpast", "past"])
@pytest.mark.parametrize("stride", [1, 7])
def test_sign_and_phase_are_continuous(method, stride, dtype):
    X = gaussian(SEPARATED, 1500, dtype)
    tracker = MinorTracker(method=method, stride=stride).partial_fit(X[:300])
    for x in X[300:]:
        before = tracker.components_
        overlaps = np.vecdot(before, tracker.partial_fit(x).components_)
        assert overlaps.real.min() > 0.9
        assert abs(overlaps.imag).max() < 0.01


def test_a_complex_source_is_nulled():
    rng = np.random.default_rng(0)
    steering = np.exp(1j * np.pi * np.arange(8) * np.sin(0.5))
    source, hiss = (naive.noise(rng, (3000, width), complex) for width in (1, 8))
    X = source * steering + 0.01 * hiss
    tracker = MinorTracker(7).partial_fit(X)
    assert tracker.residuals(steering) < 1e-6
    assert tracker.residuals(steering.conj()) > 7
    alignment = tracker.alignment()
    assert alignment.tied.all()
    assert alignment.subspace_angle_deg < 0.01


@both_types
@pytest.mark.parametrize("stride", [2, 100, 256, 2560])
@pytest.mark.parametrize("eigenvalues", [SEPARATED, np.geomspace(1, 2, 24)])
def test_a_stride_ends_on_the_exact_components(eigenvalues, stride, dtype):
    X = gaussian(eigenvalues, 5120 // stride * stride, dtype)
    tracker = MinorTracker(stride=stride).partial_fit(X)
    assert angles(tracker.components_, naive.minor_components(X, 4)[1]).max() < 0.5


@pytest.mark.parametrize("stride", [1, 20])
@pytest.mark.parametrize("along_axes", [False, True])
def test_an_abrupt_change_is_followed_as_fast_as_by_the_exact_decomposition(stride, along_axes):
    sizes = np.array([0.01, 0.03, 1, 1.5, 2, 2.5, 3, 4])
    white = np.random.default_rng(0).normal(size=(2, 3000, 8))
    before, after = white[0] * sizes**0.5, white[1] * sizes[::-1] ** 0.5
    if not along_axes:
        before, after = gaussian(sizes, 3000, seed=1), gaussian(sizes, 3000, seed=2)
    target = naive.minor_components(after, 2, None)[1]
    X, tracker = np.vstack([before, after]), MinorTracker(2, memory=300, stride=stride).fit(before)
    ours, exact = [], []
    for end in range(3020, 6001, 20):
        ours.append(subspace_angle(tracker.partial_fit(X[end - 20 : end]).components_, target))
        exact.append(subspace_angle(naive.minor_components(X[:end], 2, 300)[1], target))
    assert ours[-1] < 2
    assert np.argmax(np.array(ours) < 5) <= np.argmax(np.array(exact) < 5) + 1


def test_direction_cosines_match_their_definition():
    X = gaussian(SEPARATED, 2000, complex)
    tracker = MinorTracker(method="past").partial_fit(X)
    vectors = naive.minor_components(X, 4)[1]
    reference = naive.noise(np.random.default_rng(1), (4, 8), complex)
    for given, directions in (None, vectors), (1e90 * reference, reference):
        expected = angles(tracker.components_, directions)
        assert_allclose(tracker.alignment(given).angles_deg, expected)
        assert_allclose(tracker.direction_cosines(given), np.cos(np.radians(expected)))
    assert not tracker.alignment().tied.any()


def test_tennessee_eastman(data_dir):
    X = np.loadtxt(data_dir / "tep" / "d00_te.dat")
    tracker = MinorTracker(center=True, scale=True).partial_fit(X)
    vectors = naive.minor_components(X, 4, 1040, center=True, scale=True)[1]
    assert angles(tracker.components_, vectors).max() < 1


@both_types
@pytest.mark.parametrize("n_laws", [0, 2])
def test_a_stride_among_ties_keeps_out_of_the_signal_and_finds_what_is_not_tied(dtype, n_laws):
    X = gaussian([0.1, 0.4][:n_laws] + [1] * 40 + [4, 30, 1000], 256 * 24, dtype)
    tracker = MinorTracker(5, stride=256).partial_fit(X[:2048])
    for block in np.split(X[2048:], 16):
        values, vectors = tracker.partial_fit(block).exact_decomposition()
        leak = np.linalg.norm(tracker.components_ @ vectors[-3:].conj().T, 2)
        assert np.degrees(leak) < 0.5
        assert (tracker.alignment().angles_deg[:n_laws] < 0.5).all()
        assert tracker.eigenvalues_ == pytest.approx(values[:5], rel=0.13)


@pytest.mark.parametrize(("n", "n_samples"), [(200, 2), (200, 5), (600, 20), (600, 55)])
def test_fewer_samples_than_channels_give_components_that_they_obey(n, n_samples):
    X = np.random.default_rng(0).normal(size=(n_samples, n)) * np.geomspace(1, 100, n)
    assert np.abs(MinorTracker().fit(X).transform(X)).max() < 1e-9


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("method", ["wpast", "past"])
def test_a_stride_that_iteration_cannot_finish_is_exact_however_it_is_framed(method, dtype):
    X = gaussian(np.geomspace(1, 2.5, 32), 2560, dtype)
    whole, parts = (MinorTracker(method=method, stride=256) for _ in range(2))
    residuals = [parts.update(part) for part in np.split(X, [255, 256, 700, 1024])]
    np.testing.assert_array_equal(whole.update(X), np.concatenate(residuals))
    assert subspace_angle(whole.components_, naive.minor_components(X, 4)[1]) < 0.5


@both_types
@pytest.mark.parametrize("sizes", [[0, 1], [1e-9, 1], [1e-8, 1e-4], [1e-4, 1e3]])
def test_a_stride_is_exact_among_close_eigenvalues_beside_tiny_ones(sizes, dtype):
    X = gaussian(np.geomspace(1, 2.5, 40), 2560, dtype)
    X[:, :2] *= sizes
    tracker = MinorTracker(5, stride=256).partial_fit(X)
    # A tiny channel is a component by itself, and moves the others by next to nothing.
    k = sum(size < 1 for size in sizes)
    values, vectors = naive.minor_components(X[:, k:], 5 - k)
    assert tracker.eigenvalues_[k:] == pytest.approx(values, rel=1e-3)
    assert subspace_angle(tracker.components_[k:, k:], vectors) < 1
