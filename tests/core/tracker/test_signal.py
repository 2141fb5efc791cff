"""The signal tracker, against its naive twin and against a full decomposition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack import MinorTracker, SignalTracker
from minortrack.applications import NotReadyError, count_sources, music
from tests.core.applications.arrays import line, snapshots
from tests.core.tracker import naive
from tests.core.tracker.naive import angles, gaussian, noise, subspace_angle

both_types = pytest.mark.parametrize("dtype", [float, complex])
SPIKED = [400, 150, 60, *[1] * 57]


def principal(X, k, memory=None, **options):
    values, vectors = naive.minor_components(X, X.shape[1], memory, **options)
    return values[: -k - 1 : -1], vectors[: -k - 1 : -1]


@both_types
def test_it_follows_its_naive_twin(dtype):
    X = gaussian(SPIKED, 3000, dtype)
    tracker = SignalTracker(3, memory=500).start(60, dtype)
    residuals, eigenvalues, basis = naive.signal_tracker(X, tracker.get_state()["basis"], 500, 15)
    # The kernel takes one sweep, and small rotations to first order; that shows most at the start.
    assert_allclose(tracker.update(X)[2000:], residuals[2000:], rtol=1e-3)
    assert_allclose(tracker.eigenvalues_, eigenvalues, rtol=3e-3)
    assert angles(tracker.components_, basis).max() < 0.05


@both_types
@pytest.mark.parametrize("center", [False, True])
def test_it_finds_each_principal_component(dtype, center):
    X = gaussian(SPIKED, 5000, dtype) + 1e6 * center
    tracker = SignalTracker(3, center=center).fit(X)
    values, vectors = principal(X, 3, center=center)
    assert tracker.alignment(vectors).angles_deg.max() < 0.5
    assert not tracker.alignment(vectors).tied.any()
    assert_allclose(tracker.eigenvalues_, values, rtol=0.01)
    assert tracker.noise_variance_ == pytest.approx(1, rel=0.02)


def test_past_finds_the_subspace_without_sorting_it():
    X = gaussian(SPIKED, 5000)
    rows, vectors = SignalTracker(3, method="past").fit(X).components_, principal(X, 3)[1]
    assert subspace_angle(rows, vectors) < 0.5 < angles(rows, vectors).max() / 10
    assert_allclose(rows @ rows.T, np.eye(3), atol=1e-12)


@pytest.mark.parametrize("unit", [1e-90, 1, 1e90])
@pytest.mark.parametrize("floor", [1, 1e-18])
def test_a_residual_is_the_energy_outside_the_components(unit, floor):
    X = unit * gaussian([1e6, 30, *[floor] * 10], 2001)
    tracker = SignalTracker(2).fit(X[:-1])
    Q, x = tracker.components_, X[-1]
    assert angles(Q, principal(X[:-1] / unit, 2)[1]).max() < 1
    assert_allclose(tracker.update(x), np.linalg.norm(x - Q @ x @ Q) ** 2, rtol=1e-2)


def test_a_signal_is_found_on_channels_that_were_dead():
    rng, X = np.random.default_rng(0), np.zeros((4000, 50))
    X[:2000, :25], X[2000:, 25:] = noise(rng, (2000, 25)), noise(rng, (2000, 1))
    tracker = SignalTracker(1, memory=200).fit(X)
    assert angles(tracker.components_, np.arange(50) >= 25) < 0.1


def test_spikes_are_not_learned():
    X = gaussian(SPIKED, 3000)
    vectors = principal(X, 3)[1]
    X[[3, 1500]] *= 1e9
    tracker = SignalTracker(3).fit(X)
    assert tracker.n_spikes_ == 2
    assert angles(tracker.components_, vectors).max() < 1


def test_the_widest_signal_needs_no_square_matrix():
    rng = np.random.default_rng(0)
    shape = noise(rng, 65536)
    tracker = SignalTracker(1).fit(3 * noise(rng, (40, 1)) * shape + noise(rng, (40, 65536)))
    assert tracker.direction_cosines(shape) > 0.99
    with pytest.raises(ValueError, match="give a reference"):
        tracker.direction_cosines()
    with pytest.raises(ValueError, match="from 1 to 65536"):
        SignalTracker().start(65537)


@pytest.mark.parametrize(
    "options", [{}, {"n_sources": 2}, {"forward_backward": True}, {"subarray": 30}], ids=str
)
def test_music_agrees_with_the_full_tracker(options):
    X = snapshots(line(40), [63.2, 101.7], n=2000, snr_db=0)
    tracker = SignalTracker().fit(X)
    found, expected = (music(t, line(40), **options) for t in (tracker, MinorTracker().fit(X)))
    assert count_sources(tracker) == 2
    assert_allclose(found.azimuth_deg, expected.azimuth_deg, atol=0.01)
    assert_allclose(found.power, expected.power, rtol=0.02)


def test_music_on_a_wide_uncalibrated_array():
    gains = np.exp(1j * np.arange(1000) ** 2)
    tracker = SignalTracker(3).fit(gains * snapshots(line(1000), [63.2, 63.6], snr_db=-5))
    assert_allclose(
        music(tracker, line(1000), calibration=gains).azimuth_deg, [63.2, 63.6], atol=0.01
    )
    with pytest.raises(ValueError, match="4 sources need as many components"):
        music(tracker, line(1000), 4)
    with pytest.raises(NotReadyError):
        music(SignalTracker(), line(1000))
