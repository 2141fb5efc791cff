"""Narrowband direction finding: MUSIC on the noise subspace of a tracked sensor array."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from minortrack.applications.geometry import (
    Directions,
    Layout,
    as_positions,
    check_source_count,
    steering,
)
from minortrack.applications.moments import (
    array_covariance,
    description_length_count,
    physical_covariance,
    smoothed,
)
from minortrack.applications.search import LEAST_FIT, Search
from minortrack.estimator import check_count
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array
from minortrack.tracker import MinorTracker

_TOLERANCE = 0.01  # wavelengths by which a sensor may miss its place in a regular array


def music(
    tracker: MinorTracker,
    positions: ArrayLike,
    n_sources: int | None = None,
    *,
    forward_backward: bool = False,
    subarray: int | None = None,
) -> Directions:
    """Find the directions of distant narrowband sources from a tracker of complex snapshots.

    `positions` is (n, 2) or (n, 3), in wavelengths: a source in unit direction u reaches the
    sensor at p as exp(+j 2π p·u). Without `n_sources`, they are counted by MDL. For coherent
    sources, such as echoes, use `forward_backward` averaging on an array that is symmetric about
    its centre, or smooth over runs of `subarray` sensors of a uniform line, or both.

    >>> line = np.column_stack([np.arange(8) / 2, np.zeros(8)])
    >>> wave = np.exp(2j * np.pi * line[:, 0] * np.cos(np.radians(63.21)))
    >>> signal = np.random.default_rng(0).normal(size=(100, 1))
    >>> found = music(MinorTracker().fit(signal * wave), line)
    >>> found.azimuth_deg.round(4), found.mirror_azimuth_deg.round(4)
    (array([63.21]), array([296.79]))
    """
    points = as_positions(positions, getattr(tracker, "n_features_in_", None))
    size = len(points) if subarray is None else check_count("subarray", subarray, 2, len(points))
    rank_needed = size if n_sources is None else check_source_count(n_sources, size)
    views = (len(points) - size + 1) * (2 if forward_backward else 1)
    covariance, is_live = array_covariance(tracker, rank_needed / views)
    silent = "" if is_live.all() else f" (without the silent channels {np.flatnonzero(~is_live)})"
    points = as_positions(points[is_live])
    if subarray is not None:
        covariance, points = _smooth_line(covariance, points, min(size, len(points)), silent)
    if forward_backward:
        covariance = _with_backward(covariance, points, silent)

    eigenvalues, vectors = decompose(covariance)
    if n_sources is None:
        count = description_length_count(eigenvalues, tracker.effective_samples_)
    else:
        count = check_source_count(n_sources, len(points))
    layout = Layout(points)
    search = Search(layout, vectors[len(vectors) - count :])
    grid_fit = search.scan(layout.grid)
    directions, fit = search.peaks(layout.grid, grid_fit)
    if n_sources is None:
        directions, fit = directions[fit > LEAST_FIT], fit[fit > LEAST_FIT]
    chosen = search.choose(directions, count)
    found = layout.report(directions[chosen], _spectrum(fit[chosen]), _spectrum(grid_fit))
    if _have_aliases(layout, directions[chosen], fit[chosen], directions):
        aliasing = (
            "The sensors are too far apart: other directions fit just as well, and those "
            "nearest to broadside are reported."
        )
        return found._replace(ambiguity=f"{found.ambiguity or ''} {aliasing}".strip())
    return found


def count_sources(tracker: MinorTracker) -> int:
    """Count the independent signals above white noise, by minimum description length.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6)) + 0.1 * rng.normal(size=(500, 6))
    >>> count_sources(MinorTracker().fit(X))
    2
    """
    covariance = physical_covariance(tracker, getattr(tracker, "n_features_in_", 0))
    n_live = np.count_nonzero(covariance.diagonal())
    eigenvalues = decompose(covariance)[0][-n_live:]
    return description_length_count(eigenvalues, tracker.effective_samples_)


def _smooth_line(covariance: Array, points: Array, size: int, note: str) -> tuple[Array, Array]:
    """Average over every run of `size` neighbours on a uniform line."""
    order = np.argsort(points[:, np.ptp(points, axis=0).argmax()])
    uniform = np.linspace(points[order[0]], points[order[-1]], len(points))
    if np.abs(points[order] - uniform).max() > _TOLERANCE:
        raise ValueError(f"smoothing needs sensors evenly spaced on a line; these{note} are not")
    return smoothed(covariance[np.ix_(order, order)], size), uniform[:size]


def _with_backward(covariance: Array, points: Array, note: str) -> Array:
    """Average with the conjugate samples of the array turned about its centre."""
    distance, opposite = KDTree(points).query(2 * points.mean(axis=0) - points)
    if distance.max() > 2 * _TOLERANCE:
        raise ValueError(
            "forward-backward averaging needs sensors that are symmetric about their centre, "
            f"and these{note} are not"
        )
    averaged: Array = (covariance + covariance[np.ix_(opposite, opposite)].conj()) / 2
    return averaged


def _spectrum(fit: Array) -> Array:
    """1 over the steering vector's share in the noise subspace."""
    spectrum: Array = 1 / np.maximum(1 - fit, 1e-15)
    return spectrum


def _have_aliases(layout: Layout, sources: Array, fit: Array, peaks: Array) -> bool:
    """Whether a distant peak's wave is a source's own, to within how well that one fits."""
    likeness = steering(layout.points, sources) @ steering(layout.points, peaks).conj().T
    apart = np.linalg.norm((sources[:, np.newaxis] - peaks)[..., : layout.rank], axis=2)
    slack = np.clip(3 * (1 - fit), 1e-6, 0.01)[:, np.newaxis]
    is_same_wave = np.abs(likeness) > (1 - slack) * len(layout.points)
    return bool((is_same_wave & (apart * layout.aperture > 0.5)).any())
