"""Incoherent wideband MUSIC: all sources at once, over the whole recording and many bins.

Sources that never pause share every time-frequency zone, which blurs the zones' votes. This
separates them, if there is little echo and no movement.
"""

import numpy as np
from scipy.optimize import least_squares

from minortrack.applications.arrays.geometry import ArrayGeometry, steering
from minortrack.applications.arrays.search import Search
from minortrack.samples import Array

_LEAST_BINS, _SEARCHED_BINS = 8, 24


def refine_jointly(
    peaks: Array, geometry: ArrayGeometry, covariances: Array, frequencies: Array
) -> Array:
    """Replace the directions that won the vote, if others explain the bins' covariances better."""
    n_sources, n = len(peaks), len(geometry.points)
    if n_sources == 1:
        return peaks
    powers = np.einsum("fii->fi", covariances).real + 1e-300
    levels = powers.mean(axis=1, keepdims=True)
    gains = np.sqrt(levels * np.median(powers / levels, axis=0))[..., np.newaxis] + 1e-150
    covariances = covariances / gains / gains.mT  # no two microphones are equally sensitive
    values, vectors = np.linalg.eigh(covariances)
    has_every_source = values[:, -n_sources] > 2 * np.abs(values[:, -n_sources - 1])
    bins = np.flatnonzero(has_every_source & (frequencies > 0.3))
    if len(bins) < _LEAST_BINS:
        return peaks
    covariances, vectors, frequencies = covariances[bins], vectors[bins], frequencies[bins]

    some = slice(None, None, -(-len(bins) // _SEARCHED_BINS))
    search = Search(geometry, vectors[some, :, -n_sources:].mT, frequencies[some])
    every = int(np.clip(len(geometry.azimuths) / geometry.aperture / 20, 1, 3))
    grid = geometry.grid[::every, ::every]
    directions, fit = search.peaks(grid, search.scan(grid))
    chosen = search.choose(directions, n_sources)
    misfit_by_chance = 1 - n_sources / n
    if len(chosen) < n_sources or 1 - fit[chosen].min() > 0.02 * misfit_by_chance:
        return peaks

    given = np.multiply.outer(frequencies, geometry.points[:, : geometry.rank]), covariances
    candidates = [sources[:, : geometry.rank].ravel() for sources in (peaks, directions[chosen])]
    costs = [np.sum(_unexplained(places, *given) ** 2) for places in candidates]
    if n - n_sources <= 2:  # on a regular array, whole curves can miss so small a noise subspace
        for start in candidates[:2]:
            refit = least_squares(_unexplained, start, args=given, ftol=1e-3, max_nfev=30)
            candidates.append(refit.x)
            costs.append(1.25 * np.sum(refit.fun**2))  # noisier, so it must be clearly better
    best = candidates[np.argmin(costs)].reshape(n_sources, -1)
    return geometry.lift(np.pad(best, [(0, 0), (0, 3 - geometry.rank)]))


def _unexplained(places: Array, points: Array, covariances: Array) -> Array:
    """What white noise and independent sources at `places` (flattened) leave of the covariances."""
    n_bins, n, rank = points.shape
    waves = steering(points, places.reshape(-1, rank))
    parts = waves[..., np.newaxis] * waves[..., np.newaxis, :].conj()
    parts = np.concatenate([parts, np.broadcast_to(np.eye(n), (n_bins, 1, n, n))], axis=1)
    parts = parts.reshape(n_bins, -1, n * n).view(np.float64)
    target = np.ascontiguousarray(covariances).reshape(n_bins, 1, n * n).view(np.float64)
    gram = parts @ parts.mT + 1e-9 * np.eye(parts.shape[1])
    powers = np.maximum(np.linalg.solve(gram, parts @ target.mT), 0)
    left: Array = (target - powers.mT @ parts).ravel()
    return left
