import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack.applications import NotReadyError, mvdr_weights
from tests.core.applications.arrays import (
    TRACKER_SETTINGS,
    complex_noise,
    line,
    ring,
    tracked,
    waves,
)

LINE = line(8)


def scene(positions, azimuth, amplitudes, n=2000):
    """Sources of the given amplitudes in unit noise, with no mean."""
    rng = np.random.default_rng(0)
    signals = complex_noise(rng, n, len(azimuth)) * amplitudes
    X = signals @ waves(positions, azimuth) + complex_noise(rng, n, len(positions))
    return X - X.mean(axis=0)


@pytest.mark.parametrize("settings", TRACKER_SETTINGS)
@pytest.mark.parametrize("loading", [0, 0.05])
def test_weights_match_the_closed_form(settings, loading):
    positions = ring(6, 0.5) + 3
    X = scene(positions, [20, 200], [1, 30]) * [1, 2, 3, 1, 1, 0.1]
    R, a = X.T @ X.conj() / len(X), waves(positions, 25, 40)[0]
    direction = np.linalg.solve(R + loading * R.trace() / 6 * np.eye(6), a)
    weights = mvdr_weights(tracked(X, **settings), positions, 25, 40, loading=loading)
    assert_allclose(weights, direction / (a.conj() @ direction), atol=1e-9)


@pytest.mark.parametrize("amplitude", [1, 10, 1000])
def test_default_loading_cancels_a_jammer_and_spares_a_misaimed_source(amplitude):
    tracker = tracked(scene(LINE, [91, 50], [amplitude, 1000]))
    weights = mvdr_weights(tracker, LINE, 90)
    aimed, source, jammer = np.abs(waves(LINE, [90, 91, 50]) @ weights.conj())
    assert aimed == pytest.approx(1)
    assert source > 0.8
    noise = np.linalg.norm(weights)
    assert 1000 * jammer < max(noise, amplitude / 10)  # under the noise, or 20 dB under the source
    assert noise**2 <= 2 / 8 + 1e-9


def test_without_loading_a_misaimed_source_is_cancelled():
    weights = mvdr_weights(tracked(scene(LINE, [91], [100])), LINE, 90, loading=0)
    assert abs(waves(LINE, 91) @ weights.conj()) < 0.01


def test_few_snapshots_need_loading_and_a_silent_sensor_gets_no_weight():
    X = scene(LINE, [50], [100], n=4)
    X[:, 2] = 0
    weights = mvdr_weights(tracked(X), LINE, 90)
    assert weights[2] == 0
    assert_allclose(np.abs(waves(LINE, [90, 50]) @ weights.conj()), [1, 0], atol=0.01)
    with pytest.raises(NotReadyError):
        mvdr_weights(tracked(X), LINE, 90, loading=0)


@pytest.mark.parametrize(
    "changes",
    [
        {"loading": -1},
        {"loading": "high"},
        {"azimuth_deg": np.nan},
        {"elevation_deg": 91},
        {"positions": line(3)},
    ],
)
def test_misuse_is_named(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        mvdr_weights(
            tracked(scene(LINE, [50], [1])), **{"positions": LINE, "azimuth_deg": 9} | changes
        )


@pytest.mark.parametrize(
    ("azimuth", "snr_db", "loss_db"),
    [([90, 95], 10, 1), ([90, 95], 20, 3), ([92, 50], 20, 4), ([89, 97], 20, 3), ([92, 110], 0, 1)],
)
def test_the_default_nulls_a_near_jammer_and_tolerates_a_wrong_aim(azimuth, snr_db, loss_db):
    amplitudes = np.array([10 ** (snr_db / 20), 100])
    weights = mvdr_weights(tracked(scene(LINE, azimuth, amplitudes)), LINE, 90)
    source, jammer = amplitudes[:, np.newaxis] * waves(LINE, azimuth)
    unwanted = np.outer(jammer, jammer.conj()) + np.eye(8)
    sinr = abs(np.vdot(weights, source)) ** 2 / np.vdot(weights, unwanted @ weights).real
    best = np.vdot(source, np.linalg.solve(unwanted, source)).real
    assert 10 * np.log10(best / sinr) < loss_db


def test_a_calibration_is_allowed_for():
    gains = np.exp(1j * np.arange(8) ** 2)
    tracker = tracked(gains * scene(LINE, [90, 50], [10, 100]))
    weights = mvdr_weights(tracker, LINE, 90, calibration=gains)
    assert_allclose(np.abs(gains * waves(LINE, [90, 50]) @ weights.conj()), [1, 0], atol=0.01)
