"""Narrowband direction finding, from the noise subspace of a tracked sensor array."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from minortrack.applications.arrays.geometry import (
    TOLERANCE,
    ArrayGeometry,
    Directions,
    as_gains,
    as_positions,
    check_elevation,
    check_source_count,
    steering,
    unit_vectors,
)
from minortrack.applications.arrays.scanning import scan
from minortrack.applications.arrays.sources import Sources, find_sources
from minortrack.applications.moments import (
    array_covariance,
    physical_covariance,
    require_complex,
    require_samples,
    smoothed,
)
from minortrack.applications.noise import Split, split, split_signals
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_count, check_number
from minortrack.samples import Array
from minortrack.tracker import SignalTracker

ArrayModel = BaseCovariance | SignalTracker

MAX_COUNTED = 6

_KEPT_DIRECTIONS = 20_000  # Larger grids are not kept between calls.
_ALIASING = (
    "The sensors are too far apart: other directions fit just as well, and those nearest to "
    "broadside are reported."
)


def music(
    tracker: ArrayModel,
    positions: ArrayLike,
    n_sources: int | None = None,
    *,
    elevation_deg: float | None = None,
    calibration: ArrayLike | None = None,
    forward_backward: bool = False,
    subarray: int | None = None,
) -> Directions:
    """Find the directions of distant narrowband sources from a tracker of complex snapshots.

    The spectrum is MUSIC's. The sources are fitted to the signal subspace all at once, which also
    parts those that share a peak of it, and a source from its echo.

    Parameters
    ----------
    tracker : MinorTracker, SignalTracker or RunningCovariance
        A SignalTracker needs a component for each source, and takes the noise to be white.
    positions : array-like of shape (n, 2) or (n, 3)
        In wavelengths: a source in unit direction u reaches the sensor at p as exp(+j 2π p·u).
    n_sources : int, optional
        By default, they are counted. Fewer are returned if the rest cannot be told from noise.
    elevation_deg : float, optional
        Take every source to be at this elevation, and search azimuth alone.
    calibration : array-like of shape (n,), optional
        The complex gain by which each channel multiplies its wave, as from `calibrate_array`.
    forward_backward : bool, default=False
        Average with the array turned about its centre, for many or close echoes.
    subarray : int, optional
        Smooth over runs of this many sensors of a uniform line, for the same or for few snapshots.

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
    finder = DirectionFinder(
        positions,
        n_sources,
        elevation_deg=elevation_deg,
        calibration=calibration,
        forward_backward=forward_backward,
        subarray=subarray,
    )
    return finder.directions(tracker)


class DirectionFinder:
    """`music` for one array, with its arguments checked once. It takes all of them but `tracker`.

    Attributes
    ----------
    geometry : ArrayGeometry
        Of the array that is searched.

    Examples
    --------
    >>> from minortrack import MinorTracker
    >>> finder = DirectionFinder([[0, 0], [0.5, 0]], n_sources=1)
    >>> azimuth, elevation, power = finder.sources(MinorTracker().fit([[2, 2j], [2j, -2]]))
    >>> azimuth.round(4), power.round(4)
    (array([60.]), array([4.]))
    """

    def __init__(
        self,
        positions: ArrayLike,
        n_sources: int | None = None,
        *,
        elevation_deg: float | None = None,
        calibration: ArrayLike | None = None,
        forward_backward: bool = False,
        subarray: int | None = None,
    ) -> None:
        points = as_positions(positions)
        self._gains = None if calibration is None else as_gains(calibration, len(points))
        if elevation_deg is not None:
            # At a known elevation, a sensor's height is only a phase, and the array is level.
            level, _, height = unit_vectors(0, check_elevation(elevation_deg))
            if np.ptp(level * points[:, :2], axis=0).max() < 1e-9:
                raise ValueError(f"at elevation_deg={elevation_deg}, all azimuths sound alike")
            self._gains = as_gains(self._gains, len(points)) * np.exp(
                2j * np.pi * height * points[:, 2]
            )
            points = points * [level, level, 0]
        if subarray is not None:
            subarray = check_count("subarray", subarray, 2, len(points))
        size = subarray or len(points)
        self._n_sources = None if n_sources is None else check_source_count(n_sources, size)
        n_views = (len(points) - size + 1) * (2 if forward_backward else 1)
        self._samples_needed = (self._n_sources or size) / n_views
        self._points = points
        self._options = elevation_deg is not None, bool(forward_backward), subarray
        layout = _kept_layout(points.tobytes(), *self._options)
        is_small = layout.geometry.n_directions <= _KEPT_DIRECTIONS
        self._layout = layout if is_small else _Layout(points, *self._options)
        self.geometry = self._layout.geometry
        self.geometry.check_identifiable(self._n_sources or 0)

    def directions(self, tracker: ArrayModel) -> Directions:
        """The result of `music`."""
        layout, parts, (places, power, have_aliases) = self._find(tracker, len(self._points))
        geometry, n_signals = layout.geometry, self._n_sources or parts.rank
        signals = np.ascontiguousarray(parts.vectors[len(parts.vectors) - n_signals :])
        # 1 over the steering vector's share in the noise subspace.
        strength, spectrum = (
            1 / np.maximum(1 - scan(geometry.coordinates, signals, where), 1e-15)
            for where in (places.T.copy(), layout.grid[0])
        )
        found = geometry.report(
            places, strength, spectrum[layout.grid[1]].reshape(-1, len(geometry.azimuths)), power
        )
        if have_aliases:
            return found._replace(ambiguity=f"{found.ambiguity or ''} {_ALIASING}".strip())
        return found

    def sources(
        self, tracker: ArrayModel, most: int = MAX_COUNTED, *, smear: float = 0.0
    ) -> tuple[Array, Array | None, Array]:
        """Only the `azimuth_deg`, `elevation_deg` and `power` of `music`, which is quicker.

        If the sources are counted, only the `most` strongest are sought, and none is taken from an
        eigenvalue that is within `smear` of the noise: see `SourceTracks.smear`.
        """
        layout, _, found = self._find(tracker, most, smear)
        order, angles = layout.geometry.angles(found.places)
        return angles[0], angles[1] if self.geometry.has_elevation else None, found.power[order]

    def _find(
        self, tracker: ArrayModel, most: int, smear: float = 0.0
    ) -> tuple["_Layout", Split, Sources]:
        if (n := getattr(tracker, "n_features_in_", len(self._points))) != len(self._points):
            raise ValueError(f"there are {len(self._points)} positions for {n} channels")
        if isinstance(tracker, SignalTracker):
            layout, parts = self._layout, self._split_subspace(tracker)
        else:
            layout, parts = self._split_covariance(tracker)
        if smear and parts.rank:
            noise = parts.eigenvalues[: -parts.rank].mean()
            n_clear = max(1, int(np.count_nonzero(parts.eigenvalues > noise + smear)))
            most = min(most, n_clear) if n_clear < parts.rank else most
        layout.geometry.check_identifiable(self._n_sources or min(parts.rank, most))
        n_samples = tracker.effective_samples_
        return layout, parts, find_sources(layout.geometry, parts, n_samples, self._n_sources, most)

    def _split_subspace(self, tracker: SignalTracker) -> Split:
        signals, noise = _signals(tracker), tracker.noise_variance_
        require_complex(tracker)
        if self._gains is not None:
            signals, noise = signals / self._gains, noise * np.mean(np.abs(self._gains) ** -2)
        parts = split_signals(self._layout.views(signals), noise, tracker.effective_samples_)
        if (self._n_sources or 0) > len(parts.vectors):
            raise ValueError(
                f"{self._n_sources} sources need as many components; the tracker has {len(signals)}"
            )
        return parts

    def _split_covariance(self, tracker: BaseCovariance) -> tuple["_Layout", Split]:
        covariance, is_live = array_covariance(tracker, self._samples_needed)
        if self._gains is not None:
            covariance = covariance / np.outer(self._gains[is_live], self._gains[is_live].conj())
        layout = self._layout
        if len(covariance) < len(is_live):
            try:
                layout = _Layout(as_positions(self._points[is_live]), *self._options)
                check_source_count(self._n_sources or 1, len(layout.geometry.points))
            except ValueError as error:
                silent = np.flatnonzero(~is_live)
                raise ValueError(f"without the silent channels {silent}, {error}") from None
        n_samples = tracker.effective_samples_
        return layout, split(layout.averaged(covariance), n_samples, self._n_sources or 0)


def calibrate_array(
    tracker: BaseCovariance, positions: ArrayLike, azimuth_deg: float, elevation_deg: float = 0.0
) -> Array:
    """Measure each channel's gain and phase, while the strongest source is at a known direction.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
        Another source, or an echo, spoils the result in proportion to its strength.
    positions : array-like of shape (n, 2) or (n, 3)
        In wavelengths, as in `music`.
    azimuth_deg, elevation_deg : float
        The source's direction. The elevation is 0 by default.

    Returns
    -------
    ndarray of shape (n,)
        The `calibration` of `music` and `mvdr_weights`. The gains have a mean square of 1, and the
        first is real. A silent channel gets 1.

    Raises
    ------
    NotReadyError
        If too few samples have been learned.

    Examples
    --------
    >>> from minortrack import MinorTracker
    >>> signal = np.random.default_rng(0).normal(size=(100, 1))
    >>> gains = calibrate_array(MinorTracker().fit(signal * [1, 1j]), [[0, 0], [0.5, 0]], 90)
    >>> np.angle(gains, deg=True).round()
    array([ 0., 90.])
    """
    points = as_positions(positions, getattr(tracker, "n_features_in_", None))
    azimuth = check_number("azimuth_deg", azimuth_deg, -720, 720)
    wave = steering(points, unit_vectors(azimuth, check_elevation(elevation_deg)))
    covariance, is_live = array_covariance(tracker, len(points))
    parts = split(covariance, tracker.effective_samples_)
    if not parts.rank:
        raise ValueError("no source stands above the noise, so there is nothing to calibrate by")
    measured = parts.vectors[-1] / wave[is_live]
    gains = np.ones(len(points), complex)
    gains[is_live] = measured * np.exp(-1j * np.angle(measured[0])) * np.sqrt(len(measured))
    return gains


def count_sources(tracker: ArrayModel) -> int:
    """Count the independent signals, in noise that may be unequal or correlated between channels.

    Parameters
    ----------
    tracker : MinorTracker, SignalTracker or RunningCovariance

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
    if isinstance(tracker, SignalTracker):
        signals = _signals(tracker)
        return split_signals(signals, tracker.noise_variance_, tracker.effective_samples_).rank
    covariance = physical_covariance(tracker, getattr(tracker, "n_features_in_", 0))
    is_live = covariance.diagonal().real > 0
    live = covariance[np.ix_(is_live, is_live)]
    return split(live, tracker.effective_samples_).rank if is_live.any() else 0


def _signals(tracker: SignalTracker) -> Array:
    """The components, each as long as its deviation above the noise."""
    require_samples(tracker, tracker.n_components or 1, SignalTracker)
    eigenvalues, vectors = tracker.principal_axes()
    deviations = np.sqrt(np.maximum(eigenvalues - tracker.noise_variance_, 0))
    signals: Array = deviations[:, np.newaxis] * vectors
    return signals


class _Layout:
    """How a covariance is averaged to decorrelate echoes, and the array that it then stands for."""

    def __init__(
        self, points: Array, azimuth_only: bool, forward_backward: bool, subarray: int | None
    ) -> None:
        self._order = None
        if subarray is not None:
            self._order = np.argsort(points[:, np.ptp(points, axis=0).argmax()])
            uniform = np.linspace(points[self._order[0]], points[self._order[-1]], len(points))
            if np.abs(points[self._order] - uniform).max() > TOLERANCE:
                raise ValueError("smoothing needs sensors evenly spaced on a line; these are not")
            points = uniform[:subarray]
        self.geometry = ArrayGeometry(points, azimuth_only)
        self._opposite = self.geometry.opposite if forward_backward else None
        if forward_backward and self._opposite is None:
            raise ValueError(
                "forward-backward averaging needs sensors that are symmetric about their centre, "
                "and these are not"
            )

    def averaged(self, covariance: Array) -> Array:
        if (order := self._order) is not None:
            covariance = smoothed(covariance[np.ix_(order, order)], len(self.geometry.points))
        if (opposite := self._opposite) is not None:
            covariance = (covariance + covariance[np.ix_(opposite, opposite)].conj()) / 2
        return covariance

    def views(self, signals: Array) -> Array:
        """Rows whose outer products add up to those of `signals`, `averaged`."""
        rows, size = signals, len(self.geometry.points)
        if self._order is not None:
            rows = sliding_window_view(rows[:, self._order], size, axis=1).reshape(-1, size)
        if self._opposite is not None:
            rows = np.vstack([rows, rows[:, self._opposite].conj()])
        weighted: Array = rows * np.sqrt(len(signals) / len(rows))
        return weighted

    @cached_property
    def grid(self) -> tuple[Array, Array | slice]:
        """The distinct places of the grid, as `scan` takes them, and each one's index."""
        places = self.geometry.grid.reshape(-1, 3).T[: self.geometry.rank]
        if self.geometry.rank > 1:
            return places.copy(), slice(None)
        _, first, index = np.unique(places.round(14), return_index=True, return_inverse=True)
        return places.take(first, axis=1), index.ravel()  # Half of a line's grid mirrors the rest.


@lru_cache(maxsize=8)
def _kept_layout(
    points: bytes, azimuth_only: bool, forward_backward: bool, subarray: int | None
) -> _Layout:
    """Working out a small array's geometry takes as long as searching it."""
    return _Layout(np.frombuffer(points).reshape(-1, 3), azimuth_only, forward_backward, subarray)
