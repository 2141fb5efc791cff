"""Close sources, echoes, imperfect arrays and imperfect noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.spatial.distance import pdist, squareform

from benchmarks.directions import errors_of, esprit, root_music
from minortrack import MinorTracker, SignalTracker
from minortrack.applications import SourceTracks, calibrate_array, count_sources, music
from minortrack.applications.arrays.scanning import scan
from tests.core.applications.arrays import complex_noise, line, ring, snapshots, tracked, waves

LINE, RING = line(8), ring(5, 0.42)


def rms(found, truth):
    return np.sqrt(np.mean([errors_of(each, truth) ** 2 for each in found]))


@pytest.mark.parametrize(
    ("n", "truth", "snr_db", "n_snapshots"),
    [(10, [88, 92], 0, 100), (6, [40, 48], 10, 50), (12, [100, 104, 109], 15, 200)],
)
def test_close_sources_are_parted_as_well_as_by_root_music(n, truth, snr_db, n_snapshots):
    runs = (snapshots(line(n), truth, n=n_snapshots, snr_db=snr_db, seed=k) for k in range(100))
    trackers, k = [*map(tracked, runs)], len(truth)
    ours = rms([music(tracker, line(n), k).azimuth_deg for tracker in trackers], truth)
    for peer in root_music, esprit:
        theirs = rms([peer(tracker.covariance_, k) for tracker in trackers], truth)
        assert ours < 1.05 * theirs  # Where both reach the bound, 100 trials differ by that much.
    assert ours < np.diff(truth).min() / 4


@pytest.mark.parametrize("n_sources", [None, 2])
@pytest.mark.parametrize(("n", "snr_db"), [(6, 10), (4, 5), (8, 0)])
def test_close_sources_are_not_taken_for_coloured_noise(n, snr_db, n_sources):
    for seed in range(550, 650):
        tracker = tracked(snapshots(line(n), [40, 48], n=50, snr_db=snr_db, seed=seed))
        found = music(tracker, line(n), n_sources)
        assert errors_of(found.azimuth_deg, [44]) < 10
        assert found.power.max() < 5


@pytest.mark.parametrize("elevation", [None, 0])
def test_a_small_ring_parts_sources_20_degrees_apart(elevation):
    runs = (snapshots(RING, [40, 60], n=100, snr_db=5, seed=seed) for seed in range(60))
    found = [music(tracked(X), RING, 2, elevation_deg=elevation).azimuth_deg for X in runs]
    assert np.mean([errors_of(each, [40, 60]).max() < 10 for each in found]) > 0.9


@pytest.mark.parametrize("n_sources", [None, 2])
@pytest.mark.parametrize("positions", [RING, ring(7, 0.6), LINE])
def test_a_source_is_parted_from_its_echo(positions, n_sources):
    rng = np.random.default_rng(0)
    for phase in np.arange(8) / 8:
        wave = [1, 0.6 * np.exp(2j * np.pi * phase)] @ waves(positions, [40, 150])
        X = complex_noise(rng, 500, 1) * wave + 0.2 * complex_noise(rng, 500, len(wave))
        found = music(tracked(X), positions, n_sources)
        assert_allclose(found.azimuth_deg, [40, 150], atol=1)
        assert_allclose(found.power, [1, 0.36], rtol=0.2)


@pytest.mark.parametrize("positions", [RING, LINE, np.random.default_rng(1).uniform(0, 1, (7, 3))])
def test_azimuth_alone_is_searched_at_a_given_elevation(positions):
    X = snapshots(positions, [33, 121], 25, snr_db=np.inf)
    found = music(tracked(X), positions, elevation_deg=25)
    assert_allclose(found.azimuth_deg, [33, 121], atol=1e-4)
    assert (found.elevation_deg, found.spectrum.shape) == (None, found.grid_azimuth_deg.shape)


def test_a_calibration_from_one_direction_serves_the_others():
    rng = np.random.default_rng(0)
    gains = rng.uniform(0.5, 2, 5) * np.exp(2j * np.pi * rng.random(5))
    measured = calibrate_array(tracked(gains * snapshots(RING, 300, 10, n=2000)), RING, 300, 10)
    assert_allclose(measured / measured[0], gains / gains[0], rtol=0.02)
    tracker = tracked(gains * snapshots(RING, [50, 170]))
    assert_allclose(music(tracker, RING, calibration=measured).azimuth_deg, [50, 170], atol=0.5)
    with pytest.raises(ValueError, match="no source"):
        calibrate_array(tracked(snapshots(RING, [])), RING, 0)
    for wrong in [1, 1], [1, 1, 1, 1, 0], [1, 1, 1, 1, np.nan]:
        with pytest.raises(ValueError, match="calibration"):
            music(tracker, RING, calibration=wrong)


@pytest.mark.parametrize("n_sources", [None, 2])
@pytest.mark.parametrize(("positions", "error"), [(LINE, 0.1), (RING, 0.1), (RING, 0.25)])
def test_a_loud_sources_error_is_no_echo_and_hides_no_faint_source(positions, error, n_sources):
    rng, n = np.random.default_rng(0), len(positions)
    for _ in range(20):
        heard = waves(positions, [50, 130]) * (1 + error * complex_noise(rng, n))
        X = complex_noise(rng, 500, 2) * [1000, 3] @ heard + complex_noise(rng, 500, n)
        found = music(tracked(X), positions, n_sources)
        assert_allclose(found.azimuth_deg, [50, 130], atol=50 * error)


@pytest.mark.parametrize("azimuth", [[], [70], [50, 115]])
@pytest.mark.parametrize("kind", ["±2 dB", "±8 dB", "coloured"])
def test_sources_are_counted_with_their_powers_in_any_noise(kind, azimuth):
    rng, powers = np.random.default_rng(0), np.array([10.0, 3.0])[: len(azimuth)]
    for _ in range(10):
        noise = toeplitz((0.8 * np.exp(2j)) ** np.arange(8))
        if kind != "coloured":
            noise = np.diag(10 ** (rng.uniform(-1, 1, 8) * float(kind[1]) / 10))
        X = complex_noise(rng, 2000, len(azimuth)) * powers**0.5 @ waves(LINE, azimuth)
        tracker = tracked(X + complex_noise(rng, 2000, 8) @ np.linalg.cholesky(noise).T)
        assert count_sources(tracker) == len(azimuth)
        found = music(tracker, LINE)
        assert_allclose(found.azimuth_deg, azimuth, atol=0.5)
        assert_allclose(found.power, powers, rtol=0.12)


@pytest.mark.parametrize("azimuth", [[], [70]])
@pytest.mark.parametrize("positions", [LINE, ring(8, 0.6)])
def test_asking_for_too_many_sources_seldom_adds_one(positions, azimuth):
    runs = (snapshots(positions, azimuth, snr_db=5, seed=seed) for seed in range(50))
    counts = np.array([len(music(tracked(X), positions, 3).azimuth_deg) for X in runs])
    assert counts.min() == len(azimuth)
    assert np.mean(counts > len(azimuth)) < 0.1


@pytest.mark.parametrize("n_sources", [None, "given"])
@pytest.mark.parametrize(
    ("positions", "k", "elevation"),
    [
        (ring(4, 0.3), 3, 0),
        (ring(6, 0.45), 5, 0),
        (ring(6, 0.45), 4, None),
        (ring(8, 0.6), 6, None),
    ],
)
def test_many_sources_are_placed_by_few_sensors(positions, k, elevation, n_sources):
    rng = np.random.default_rng(k)
    for seed in range(10):
        truth = 5 + np.sort(rng.uniform(0, 350 - 40 * k, k)) + 40 * np.arange(k)
        tracker = tracked(snapshots(positions, truth, n=1000, seed=seed))
        found = music(tracker, positions, n_sources and k, elevation_deg=elevation)
        assert_allclose(found.azimuth_deg, truth, atol=3)


@pytest.mark.parametrize("n_sources", [None, 3])
def test_three_sources_on_a_square_need_their_elevation(n_sources):
    with pytest.raises(ValueError, match="give their elevation"):
        music(tracked(snapshots(ring(4, 0.3), [20, 130, 250])), ring(4, 0.3), n_sources)


def test_two_waves_that_add_up_to_a_source_do_not_replace_it():
    for seed in range(200):
        tracker = tracked(snapshots(ring(6, 0.5), 40, 20, n=400, snr_db=10, seed=seed))
        found = music(tracker, ring(6, 0.5), 2)
        assert found.azimuth_deg[found.power.argmax()] == pytest.approx(40, abs=2)


@pytest.mark.parametrize("positions", [line(64), ring(64, 5)])
def test_a_crowd_of_sources_is_counted(positions):
    truth = np.linspace(40, 140, 20)
    tracker = tracked(1e90 * snapshots(positions, truth, n=1000, snr_db=10))
    counted, given = music(tracker, positions), music(tracker, positions, 20)
    assert_allclose(counted.azimuth_deg, truth, atol=0.1)
    assert_allclose(given.spectrum, counted.spectrum, rtol=1e-8)


@pytest.mark.parametrize(
    ("positions", "azimuth", "noise"),
    [
        (LINE, [], toeplitz([1, 0.4, 0, 0, 0, 0, 0, 0])),
        (LINE, [50, 115], toeplitz([1, 0.4, 0, 0, 0, 0, 0, 0])),
        (
            ring(12, 0.8),
            [50, 115],
            0.2 * np.eye(12) + 0.8 * np.sinc(2 * squareform(pdist(ring(12, 0.8)))),
        ),
        (line(4), [50, 115], np.diag([0.6, 1, 1.6, 1.1])),
        (LINE, [30, 60, 90, 115, 145], np.diag(np.geomspace(0.6, 1.6, 8))),
    ],
)
def test_noise_that_no_model_fits_is_not_counted(positions, azimuth, noise):
    rng = np.random.default_rng(0)
    for _ in range(5):
        X = 3 * complex_noise(rng, 2000, len(azimuth)) @ waves(positions, azimuth)
        tracker = tracked(X + complex_noise(rng, 2000, len(noise)) @ np.linalg.cholesky(noise).T)
        assert count_sources(tracker) == len(azimuth)
        assert_allclose(music(tracker, positions).azimuth_deg, azimuth, atol=1)


def test_a_signal_tracker_drops_ghosts_and_finds_echoes_too():
    positions, rng = line(16), np.random.default_rng(0)
    signal, noise = complex_noise(rng, 2000, 1), 0.3 * complex_noise(rng, 2000, 16)
    for gains, n_sources in ([1, 0], 2), ([1, 0.6j], None):
        tracker = SignalTracker(3).fit(signal * (gains @ waves(positions, [50, 120])) + noise)
        found = music(tracker, positions, n_sources)
        assert_allclose(found.azimuth_deg, np.compress(gains, [50, 120]), atol=0.2)


def test_every_row_of_a_faint_recording_counts():
    X = snapshots(LINE, 70.3, n=50_000, snr_db=-20)
    assert_allclose(music(MinorTracker().fit(X), LINE).azimuth_deg, [70.3], atol=1)


@pytest.mark.parametrize(("size", "robust"), [(100, False), (8, True)])
def test_impulses_do_not_move_a_bearing(size, robust):
    for seed in range(20):
        rng, X = np.random.default_rng(seed), snapshots(LINE, 70, n=3000, snr_db=-5, seed=seed + 50)
        X += (rng.random((3000, 1)) < 0.01) * size * X.std() * complex_noise(rng, 3000, 8)
        found = music(MinorTracker(robust=robust).fit(X), LINE)
        assert_allclose(found.azimuth_deg, [70], atol=0.5)


def test_the_scan_is_exact_to_rounding():
    rng = np.random.default_rng(0)
    points, places = rng.uniform(-30, 30, (5, 2)), rng.uniform(-1, 1, (2, 300))
    rows = complex_noise(rng, 3, 5)
    expected = (np.abs(rows.conj() @ np.exp(2j * np.pi * points @ places)) ** 2).sum(axis=0) / 5
    assert_allclose(scan(points, rows, places), expected, rtol=1e-11)


def test_sources_keep_their_tracks_when_they_cross_or_pass_north():
    rng, tracks = np.random.default_rng(0), SourceTracks(ring(8, 0.6))
    for step in range(60):
        truth = np.array([330 + step, 390 - step]) + 0.2 * rng.normal(size=2)
        if abs(truth[0] - truth[1]) < 8:  # They are heard as one.
            assert tracks.update([truth.mean() % 360]) in (0, 1)
        else:
            assert tracks.update(truth % 360).tolist() == [0, 1]
