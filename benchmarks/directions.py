"""`music` beside plain root-MUSIC, ESPRIT and MUSIC: accuracy, and speed.

Run with `python -m benchmarks.directions`.
"""

from functools import partial

import numpy as np
from scipy.ndimage import maximum_filter

from benchmarks.harness import best_seconds, print_table
from minortrack import RunningCovariance
from minortrack.applications import music
from tests.core.applications.arrays import (
    complex_noise,
    cramer_rao_deg,
    line,
    ring,
    snapshots,
    turn,
    waves,
)

TRIALS = 300


def learned(X):
    return RunningCovariance(center=False).fit(X)


def angles_of(phasors):
    return np.sort(np.degrees(np.arccos(np.angle(phasors) / np.pi)))


def root_music(R, k):
    """Barabell's method, for a half-wavelength line."""
    noise = np.linalg.eigh(R)[1][:, :-k]
    projector, n = noise @ noise.conj().T, len(R)
    roots = np.roots([projector.trace(lag) for lag in range(n - 1, -n, -1)])
    inside = roots[np.abs(roots) < 1]
    return angles_of(inside[np.argsort(-np.abs(inside))[:k]])


def esprit(R, k):
    """Roy and Kailath's method in its total least squares form, for a half-wavelength line."""
    signal = np.linalg.eigh(R)[1][:, -k:]
    V = np.linalg.svd(np.hstack([signal[:-1], signal[1:]]))[2].conj().T
    return angles_of(np.linalg.eigvals(-V[:k, k:] @ np.linalg.inv(V[k:, k:])))


def numpy_music(R, positions, k, azimuths, elevations=(0.0,), zooms=3):
    """The k highest peaks on a grid. Each zoom makes them five times as exact."""
    signal = np.linalg.eigh(R)[1][:, -k:].conj()

    def fit(azimuths, elevations):
        azimuth, elevation = np.meshgrid(azimuths, elevations)
        beams = waves(positions, azimuth.ravel(), elevation.ravel()) @ signal
        return azimuth, elevation, (np.abs(beams) ** 2).sum(axis=1).reshape(azimuth.shape)

    *grid, fits = fit(azimuths, elevations)
    peaks = np.flatnonzero(fits == maximum_filter(fits, 3, mode=("nearest", "wrap")))
    found = []
    for peak in peaks[np.argsort(-fits.flat[peaks])[:k]]:
        azimuth, elevation = (axis.flat[peak] for axis in grid)
        for zoom in range(zooms):
            steps = np.linspace(-1, 1, 11) * (azimuths[1] - azimuths[0]) / 5**zoom
            *near, near_fits = fit(azimuth + steps, elevation + steps if len(elevations) > 1 else 0)
            azimuth, elevation = (axis.flat[near_fits.argmax()] for axis in near)
        found.append(azimuth % 360)
    return np.sort(found)


def errors_of(found, truth):
    """A source that is not reported takes the nearest one that is, or an error of 90°."""
    if len(found) == len(truth):
        return turn(found, truth)
    return turn(np.reshape(found, (-1, 1)), truth).min(axis=0, initial=90)


def trials(estimator, trackers, truth):
    return np.array([errors_of(estimator(tracker), truth) for tracker in trackers])


def lead(ours, theirs):
    """How much lower our mean squared error is, with its standard error over the paired trials."""
    gains = (theirs**2 - ours**2).mean(axis=1) / np.mean(theirs**2)
    return f"{gains.mean():+.1%} ± {gains.std() / np.sqrt(len(gains)):.1%}"


def summary(errors, truth):
    """The RMS error; and of several sources, how often each is within half their separation."""
    text = f"{np.sqrt(np.mean(errors**2)):.3f}°"
    if len(truth) == 1:
        return text
    return f"{text} ({np.mean(errors.max(axis=1) < np.diff(truth).min() / 2):.0%})"


def on_a_line(n, truth, snr_db, n_snapshots, n_trials=TRIALS):
    positions, k = line(n), len(truth)
    trackers = [
        learned(snapshots(positions, truth, n=n_snapshots, snr_db=snr_db, seed=seed))
        for seed in range(n_trials)
    ]
    estimators = [
        lambda tracker: music(tracker, positions, k).azimuth_deg,
        lambda tracker: root_music(tracker.covariance_, k),
        lambda tracker: esprit(tracker.covariance_, k),
        lambda tracker: numpy_music(tracker.covariance_, positions, k, np.arange(0, 180, 0.5)),
    ]
    bound = np.sqrt(np.mean(cramer_rao_deg(positions, truth, n_snapshots, snr_db) ** 2))
    case = f"{n}; {', '.join(f'{angle}°' for angle in truth)}; {snr_db} dB; {n_snapshots:,}"
    errors = [trials(each, trackers, truth) for each in estimators]
    return [case, *(summary(each, truth) for each in errors), f"{bound:.3f}°", lead(*errors[:2])]


def on_a_ring(name, n, truth, snr_db, n_snapshots, echo=None):
    positions, trackers = ring(n, 0.25 / np.sin(np.pi / n)), []
    for seed in range(TRIALS):
        rng = np.random.default_rng(seed)
        signals = complex_noise(rng, n_snapshots, 2)
        if echo:
            signals[:, 1] = signals[:, 0] * echo * np.exp(2j * np.pi * rng.random())
        noise = 10 ** (-snr_db / 20) * complex_noise(rng, n_snapshots, n)
        trackers.append(learned(signals @ waves(positions, truth) + noise))
    estimators = [
        lambda tracker: music(tracker, positions, 2).azimuth_deg,
        lambda tracker: music(tracker, positions, 2, elevation_deg=0).azimuth_deg,
        lambda tracker: numpy_music(tracker.covariance_, positions, 2, np.arange(360.0)),
    ]
    case = f"{n}; {name}; {snr_db} dB; {n_snapshots}"
    return [case, *(summary(trials(each, trackers, truth), truth) for each in estimators)]


def accuracy():
    header = ["Sensors; sources; SNR; snapshots", "music", "Root-MUSIC", "ESPRIT", "MUSIC", "Bound"]
    rows = [
        on_a_line(8, [70.3], 10, 200),
        on_a_line(8, [20.6], 10, 200),
        on_a_line(8, [70.3], -20, 50_000, n_trials=50),
        on_a_line(8, [50.2, 101.7], -5, 100),
        on_a_line(6, [40, 48], 10, 50, n_trials=3000),
        on_a_line(12, [100, 104, 109], 15, 200, n_trials=3000),
        on_a_line(10, [88, 92], 0, 100),
        on_a_line(10, [58, 62], 0, 100),
        on_a_line(16, [60, 63, 66, 120], 10, 50),
    ]
    print_table("Half-wavelength lines: RMS error (resolved)", [*header, "Lead"], rows)
    header = [header[0], "music", "With elevation_deg=0", "MUSIC, azimuth alone"]
    rows = [
        on_a_ring("40°, 60°", 5, [40, 60], 5, 100),
        on_a_ring("40°, its echo at 150°", 5, [40, 150], 10, 200, echo=0.7),
        on_a_ring("40°, its echo at 150°", 8, [40, 150], 10, 200, echo=0.3),
    ]
    print_table("Rings, half a wavelength between neighbours", header, rows)


def speed():
    arrays = {"Line of 8": line(8), "Line of 64": line(64)}
    arrays |= {"Ring of 8": ring(8, 0.6), "Ring of 64": ring(64, 5)}
    rows, truth = [], [50.37, 110.81]
    for name, positions in arrays.items():
        tracker = learned(snapshots(positions, truth))
        found = music(tracker, positions, 2)
        grid = found.grid_azimuth_deg, found.grid_elevation_deg
        if found.elevation_deg is None:  # The other half of a line's spectrum mirrors this one.
            grid = (grid[0][: len(grid[0]) // 2 + 1],)
        contenders = {
            "ours": partial(music, tracker, positions, 2),
            "numpy": lambda t=tracker, p=positions, g=grid: numpy_music(t.covariance_, p, 2, *g),
            "counting": partial(music, tracker, positions),
        }
        gap = turn(contenders["numpy"](), found.azimuth_deg).max()
        ours, plain, counting = best_seconds(contenders, rounds=25).values()
        times = [f"{1000 * seconds:.2f}" for seconds in (ours, plain)]
        rows.append([name, *times, f"{plain / ours:.1f}x", f"{gap:.3f}°", f"{1000 * counting:.2f}"])
    header = ["Array", "music, ms", "numpy, ms", "Ratio", "Difference", "Counting too, ms"]
    print_table("A query for two sources", header, rows)


def main():
    accuracy()
    speed()


if __name__ == "__main__":
    main()
