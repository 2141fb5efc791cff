import numpy as np
import pytest
from numpy.testing import assert_allclose

from minortrack import MinorTracker
from minortrack.applications import NotReadyError, count_sources, music
from tests.core.applications.arrays import (
    TRACKER_SETTINGS,
    complex_noise,
    cramer_rao_deg,
    line,
    ring,
    snapshots,
    tracked,
    turn,
    waves,
)

LINE = line(8)
CLOUD = np.random.default_rng(1).uniform(-0.6, 0.6, (9, 3))
WALL = np.column_stack([ring(8, 0.6)[:, 0], np.zeros(8), ring(8, 0.6)[:, 1]])


@pytest.mark.parametrize("azimuth", [[70.3], [50.2, 101.7]])
def test_error_is_near_the_cramer_rao_bound(azimuth):
    runs = [snapshots(LINE, azimuth, n=200, snr_db=10, seed=seed) for seed in range(300)]
    errors = [music(tracked(X), LINE, len(azimuth)).azimuth_deg - azimuth for X in runs]
    ratio = np.sqrt(np.mean(np.square(errors), axis=0)) / cramer_rao_deg(LINE, azimuth, 200, 10)
    assert ((ratio > 0.85) & (ratio < 1.2)).all()


@pytest.mark.parametrize(
    ("positions", "azimuth", "elevation"),
    [
        (LINE, [0.7, 90.0, 90.2], None),
        (LINE, [89.9], None),
        (LINE, [10, 30, 60, 80, 100, 130, 150], None),
        (line(2, 0.01), [33.3], None),
        (line(128), [44.4, 44.9], None),
        (ring(8, 0.6), [0.123, 200.5, 359.1], [0.6, 41.7, 60]),
        (ring(8, 0.6), [100.1, 102.3], [30, 31]),
        (ring(3, 0.2), [123.4], [88.8]),
        (ring(30, 8), [12.3, 13.1, 270], [20, 20, 5]),
        (WALL, [45.5, 170], [-30.3, 12]),
        (CLOUD, [17.7, 181.1, 300], [-55.5, 0, 72.2]),
        (CLOUD + 1e4, [17.7], [-55.5]),
    ],
)
def test_noiseless_sources_are_found_exactly(positions, azimuth, elevation):
    X = snapshots(positions, azimuth, elevation or 0, snr_db=np.inf)
    found = music(tracked(X), positions, len(azimuth))
    assert_allclose(found.azimuth_deg, azimuth, atol=1e-4)
    if elevation is None:
        assert found.elevation_deg is None
    else:
        assert_allclose(found.elevation_deg, elevation, atol=1e-4)


def test_random_geometries_give_the_planted_directions():
    rng = np.random.default_rng(0)
    for seed in range(40):
        n, k, dims = rng.integers(7, 14), rng.integers(1, 4), rng.integers(2, 4)
        positions = rng.uniform(-1, 1, (n, dims)) * rng.uniform(0.4, 2)
        azimuth, elevation = np.sort(rng.uniform(1, 359, k)), rng.uniform(0, 70, k)
        X = snapshots(positions, azimuth, elevation, snr_db=60, seed=seed)
        assert_allclose(music(tracked(X), positions).azimuth_deg, azimuth, atol=0.1)


def test_spectrum_is_that_of_the_whole_noise_subspace():
    X = snapshots(CLOUD, [40, 200], [10, -20], snr_db=5)
    found = music(tracked(X, n_components=1), CLOUD, 2)
    noise = np.linalg.svd(X)[2][2:]
    azimuth, elevation = np.meshgrid(found.grid_azimuth_deg, found.grid_elevation_deg)

    def spectrum(azimuth, elevation):
        return 9 / (np.abs(waves(CLOUD, azimuth, elevation) @ noise.conj().T) ** 2).sum(axis=1)

    assert_allclose(found.spectrum.ravel(), spectrum(azimuth.ravel(), elevation.ravel()), 1e-8)
    assert_allclose(found.strength, spectrum(found.azimuth_deg, found.elevation_deg), 1e-8)
    assert found.strength.max() > found.spectrum.max()


@pytest.mark.parametrize("settings", TRACKER_SETTINGS)
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_tracker_settings_and_units_change_nothing(settings, unit):
    X = snapshots(LINE, [40, 47, 120], snr_db=10)
    X -= X.mean(axis=0)
    expected = music(tracked(X), LINE).azimuth_deg
    assert_allclose(music(tracked(unit * X, **settings), LINE).azimuth_deg, expected, atol=1e-7)


def test_a_moving_source_is_followed():
    rng = np.random.default_rng(0)
    path = np.linspace(40, 140, 10_000)
    X = complex_noise(rng, 10_000, 1) * waves(LINE, path) + 0.316 * complex_noise(rng, 10_000, 8)
    tracker = MinorTracker(memory=50)
    for end in range(500, 10_001, 500):
        tracker.update(X[end - 500 : end])
        assert turn(music(tracker, LINE, 1).azimuth_deg, path[end - 1]) < 1  # half is lag


@pytest.mark.parametrize(("heading", "reported"), [(0, 60), (90, 300), (30, 120), (180, 60)])
def test_a_line_states_its_mirror(heading, reported):
    positions = np.outer(LINE[:, 0], [np.cos(np.radians(heading)), np.sin(np.radians(heading))])
    mirror = (2 * heading - reported) % 360
    found = music(tracked(snapshots(positions, mirror, snr_db=60)), positions, 1)
    assert turn([*found.azimuth_deg, *found.mirror_azimuth_deg], [reported, mirror]).max() < 0.01
    assert "mirror" in found.ambiguity
    assert found.spectrum.shape == found.grid_azimuth_deg.shape


def test_a_flat_array_reports_the_upper_side_and_a_solid_one_needs_no_caveat():
    found = music(tracked(snapshots(ring(8, 0.5), 250, -35, snr_db=60)), ring(8, 0.5), 1)
    assert_allclose([found.elevation_deg, found.mirror_elevation_deg], [[35], [-35]], atol=0.05)
    assert music(tracked(snapshots(CLOUD, 250, -35)), CLOUD, 1).ambiguity is None


def test_aliases_are_stated_and_not_counted_twice():
    sparse = line(8, 1.5)
    found = music(tracked(snapshots(sparse, [80, 97])), sparse, 2)
    assert_allclose(found.azimuth_deg, [80, 97], atol=0.1)
    assert "too far apart" in found.ambiguity
    assert "too far apart" not in music(tracked(snapshots(LINE, [80, 97])), LINE, 2).ambiguity


def test_the_two_ends_of_a_half_wavelength_line_are_said_to_be_alike():
    for seed in range(10):
        found = music(tracked(snapshots(LINE, 180, seed=seed)), LINE, 1)
        assert "too far apart" in found.ambiguity


def test_a_nearly_flat_array_does_not_take_a_mirror_image_for_a_source():
    positions = np.column_stack([ring(8, 0.6), np.resize([0.015, -0.015], 8)])
    X = snapshots(positions, 50, 30, snr_db=10) + 0.1 * snapshots(positions, 200, 20, seed=1)
    assert_allclose(music(tracked(X), positions, 2).azimuth_deg, [50, 200], atol=5)


@pytest.mark.parametrize("k", [0, 1, 3, 5])
def test_sources_are_counted(k):
    azimuth = np.linspace(30, 150, k)
    for seed in range(10):
        tracker = tracked(snapshots(LINE, azimuth, snr_db=0, seed=seed), memory=200, scale=True)
        assert count_sources(tracker) == k
        assert_allclose(music(tracker, LINE).azimuth_deg, azimuth, atol=1.5)


@pytest.mark.parametrize(
    ("gains", "options"),
    [
        ([1, 0.8], {"forward_backward": True}),
        ([1, -0.8, 0.7j], {"subarray": 7}),
        ([1, -0.8, 0.7j, 0.9], {"subarray": 8, "forward_backward": True}),
    ],
)
def test_coherent_sources_are_parted_in_any_channel_order(gains, options):
    rng = np.random.default_rng(0)
    positions, azimuth = rng.permutation(line(10)), [50, 72, 100, 125][: len(gains)]
    echo = complex_noise(rng, 500, 1) * (gains @ waves(positions, azimuth))
    tracker = tracked(echo + 0.03 * complex_noise(rng, 500, 10))
    assert count_sources(tracker) == 1
    assert_allclose(music(tracker, positions, **options).azimuth_deg, azimuth, atol=0.3)


def test_smoothing_needs_only_one_snapshot():
    tracker = tracked(waves(LINE, [60, 85]).sum(axis=0, keepdims=True))
    assert_allclose(music(tracker, LINE, 2, subarray=5).azimuth_deg, [60, 85], atol=1e-5)


def test_a_silent_sensor_is_left_out():
    X = snapshots(LINE, [60, 70], snr_db=30)
    X[:, 3] = 0
    assert count_sources(tracked(X)) == 2
    assert_allclose(music(tracked(X), LINE).azimuth_deg, [60, 70], atol=0.05)
    with pytest.raises(ValueError, match=r"silent channels \[3\]"):
        music(tracked(X), LINE, subarray=4)


@pytest.mark.parametrize(
    ("positions", "options", "message"),
    [
        (LINE, {"n_sources": 8}, "8 sources need more sensors"),
        (LINE, {"n_sources": 4, "subarray": 4}, "4 sources need more sensors"),
        (LINE, {"n_sources": 0}, "n_sources must be"),
        (LINE, {"n_sources": 1.5}, "n_sources must be"),
        (LINE, {"subarray": 9}, "subarray must be"),
        (line(7), {}, "7 positions for 8 channels"),
        (LINE[:, 0], {}, "one row of x, y"),
        ([[0, 0]] * 7 + [[1]], {}, "one row of x, y"),
        (LINE * np.nan, {}, "finite"),
        (LINE * 0, {}, "two different points"),
        (LINE * 1e-200, {}, "two different points"),
        (np.outer(range(8), [0, 0, 0.5]), {}, "level"),
        (ring(8, 500), {}, "in wavelengths"),
        (ring(8, 0.5), {"subarray": 4}, "evenly spaced"),
        (CLOUD[:8], {"forward_backward": True}, "symmetric"),
    ],
)
def test_misuse_is_named(positions, options, message):
    with pytest.raises(ValueError, match=message):
        music(tracked(snapshots(LINE, 60)), positions, **options)


def test_unsuitable_trackers_are_refused():
    X = snapshots(LINE, 60)
    with pytest.raises(ValueError, match="complex baseband"):
        music(tracked(X.real), LINE, 1)
    with pytest.raises(TypeError, match="MinorTracker"):
        music(X, LINE, 1)
    for tracker in MinorTracker(), MinorTracker().start(8, complex), tracked(X[:3]), tracked(0 * X):
        with pytest.raises(NotReadyError):
            music(tracker, LINE)
