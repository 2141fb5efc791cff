"""Narrowband direction finding: MUSIC on the noise subspace of a tracked sensor array."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from minortrack.applications.arrays.geometry import (
    ArrayGeometry,
    Directions,
    as_positions,
    check_source_count,
    steering,
    unit_vectors,
)
from minortrack.applications.arrays.search import LEAST_FIT, Search
from minortrack.applications.moments import (
    array_covariance,
    description_length_count,
    physical_covariance,
    smoothed,
)
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_count
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array

_TOLERANCE = 0.01  # wavelengths by which a sensor may miss its place in a regular array


class DirectionFinder:
    """`music` for one array, with its arguments checked once."""

    def __init__(
        self,
        positions: ArrayLike,
        n_sources: int | None = None,
        *,
        forward_backward: bool = False,
        subarray: int | None = None,
    ) -> None:
        points = self._points = as_positions(positions)
        self._options = n_sources, forward_backward, subarray
        if subarray is not None:
            size = check_count("subarray", subarray, 2, len(points))
            points = _smooth_line(np.eye(len(points)), points, size, "")[1]
        if forward_backward:
            _with_backward(np.eye(len(points)), points, "")
        if n_sources is not None:
            check_source_count(n_sources, len(points))
        self.geometry = ArrayGeometry(points)
        self.has_elevation = self.geometry.rank > 1

    def sources(self, tracker: BaseCovariance) -> tuple[Array, Array | None, Array]:
        """Each source's azimuth, elevation and power."""
        n_sources, both_ways, subarray = self._options
        found = music(
            tracker, self._points, n_sources, forward_backward=both_ways, subarray=subarray
        )
        assert found.power is not None
        return found.azimuth_deg, found.elevation_deg, found.power


def music(
    tracker: BaseCovariance,
    positions: ArrayLike,
    n_sources: int | None = None,
    *,
    forward_backward: bool = False,
    subarray: int | None = None,
) -> Directions:
    """Find the directions of distant narrowband sources from a tracker of complex snapshots.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
    positions : array-like of shape (n, 2) or (n, 3)
        In wavelengths: a source in unit direction u reaches the sensor at p as exp(+j 2π p·u).
    n_sources : int, optional
        By default, they are counted by minimum description length.
    forward_backward : bool, default=False
        Separate coherent sources, such as echoes, on an array that is symmetric about its centre.
    subarray : int, optional
        Separate coherent sources by smoothing over runs of this many sensors of a uniform line.

    Returns
    -------
    Directions

    Raises
    ------
    NotReadyError
        If too few samples have been learned.

    Examples
    --------
    >>> from minortrack import MinorTracker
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
    geometry = ArrayGeometry(points)
    search = Search(geometry, vectors[len(vectors) - count :])
    grid_fit = search.scan(geometry.grid)
    directions, fit = search.peaks(geometry.grid, grid_fit)
    if n_sources is None:
        directions, fit = directions[fit > LEAST_FIT], fit[fit > LEAST_FIT]
    chosen = search.choose(directions, count)
    found = geometry.report(directions[chosen], _spectrum(fit[chosen]), _spectrum(grid_fit))
    level = 0.0 if found.elevation_deg is None else found.elevation_deg
    unmix = np.linalg.pinv(steering(points, unit_vectors(found.azimuth_deg, level)).T)
    signal = covariance - eigenvalues[: len(points) - count].mean() * np.eye(len(points))
    found = found._replace(power=np.maximum(np.vecdot(unmix, unmix @ signal).real, 0))
    if _have_aliases(geometry, directions[chosen], fit[chosen], directions):
        aliasing = (
            "The sensors are too far apart: other directions fit just as well, and those "
            "nearest to broadside are reported."
        )
        return found._replace(ambiguity=f"{found.ambiguity or ''} {aliasing}".strip())
    return found


def count_sources(tracker: BaseCovariance) -> int:
    """Count the independent signals above white noise, by minimum description length.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance

    Returns
    -------
    int

    Raises
    ------
    NotReadyError
        If too few samples have been learned.

    Examples
    --------
    >>> from minortrack import MinorTracker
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


def _have_aliases(geometry: ArrayGeometry, sources: Array, fit: Array, peaks: Array) -> bool:
    """Whether a distant peak's wave is a source's own, to within how well that one fits."""
    likeness = steering(geometry.points, sources) @ steering(geometry.points, peaks).conj().T
    apart = np.linalg.norm((sources[:, np.newaxis] - peaks)[..., : geometry.rank], axis=2)
    slack = np.clip(3 * (1 - fit), 1e-6, 0.01)[:, np.newaxis]
    is_same_wave = np.abs(likeness) > (1 - slack) * len(geometry.points)
    return bool((is_same_wave & (apart * geometry.aperture > 0.5)).any())
