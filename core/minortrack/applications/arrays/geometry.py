"""Where an array's sensors stand, and so which directions it can tell apart."""

import copy
import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from minortrack.estimator import check_count, check_number
from minortrack.samples import Array

MAX_APERTURE = {1: 4096, 2: 64, 3: 64}
"""The widest line, plane and solid array that is searched, in wavelengths."""

TOLERANCE = 0.01
"""The wavelengths by which a sensor may miss its place in a regular array."""


class Directions(NamedTuple):
    """Where the sources are, in order of azimuth. Angles are in degrees.

    Attributes
    ----------
    azimuth_deg : ndarray
        Counter-clockwise from +x, 0 to 360.
    elevation_deg : ndarray or None
        Above the x-y plane. None for a line, or if azimuth alone was searched.
    strength : ndarray
        The spectrum at each peak (`music`), or each source's share of the votes (`locate`).
    mirror_azimuth_deg, mirror_elevation_deg : ndarray or None
        The other direction that a line or a flat array hears in just the same way.
    ambiguity : str or None
        What the geometry leaves undecided, in words.
    spectrum : ndarray
        Of shape (elevations, azimuths), or (azimuths,) where there are no elevations.
    grid_azimuth_deg, grid_elevation_deg : ndarray or None
        The spectrum's axes.
    power : ndarray or None
        Each source's mean square at one sensor. None from `locate`.
    """

    azimuth_deg: Array
    elevation_deg: Array | None
    strength: Array
    mirror_azimuth_deg: Array | None
    mirror_elevation_deg: Array | None
    ambiguity: str | None
    spectrum: Array
    grid_azimuth_deg: Array
    grid_elevation_deg: Array | None
    power: Array | None = None


def as_positions(positions: ArrayLike, n_sensors: int | None = None) -> Array:
    """Check sensor positions, and return them with three columns."""
    expected = "positions must have one row of x, y or x, y, z for each sensor"
    try:
        points = np.asarray(positions)
    except ValueError:
        raise ValueError(f"{expected}; the rows differ in length") from None
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"{expected}; got shape {points.shape}")
    if points.dtype.kind not in "iuf" or not np.abs(points).max(initial=0) < 1e12:
        raise ValueError("positions must be finite real numbers, below 1e12 in size")
    if n_sensors is not None and len(points) != n_sensors:
        raise ValueError(f"there are {len(points)} positions for {n_sensors} channels")
    if len(points) < 2 or np.abs(points - points[0]).max() < 1e-9:
        raise ValueError("positions must hold at least two different points")
    padded = np.zeros((len(points), 3))
    padded[:, : points.shape[1]] = points
    return padded


def check_source_count(n_sources: int, n_sensors: int) -> int:
    if check_count("n_sources", n_sources) >= n_sensors:
        raise ValueError(
            f"{n_sources} sources need more sensors than that, and there are {n_sensors}: "
            f"no noise subspace is left. The most that they can find is {n_sensors - 1}"
        )
    return int(n_sources)


def check_elevation(elevation_deg: float) -> float:
    if abs(check_number("elevation_deg", elevation_deg, -np.inf, np.inf)) > 90:
        raise ValueError(f"elevation_deg must be from -90 to 90; got {elevation_deg!r}")
    return float(elevation_deg)


def as_gains(calibration: ArrayLike | None, n_sensors: int) -> Array:
    """Check a calibration. None means that every sensor's gain is 1."""
    gains = np.ones(n_sensors) if calibration is None else np.asarray(calibration)
    if gains.shape != (n_sensors,) or gains.dtype.kind not in "iufc":
        raise ValueError(f"calibration must be {n_sensors} complex gains, one for each sensor")
    if not ((np.abs(gains) > 1e-12) & (np.abs(gains) < 1e12)).all():
        raise ValueError("calibration must hold gains from 1e-12 to 1e12 in size")
    return gains.astype(complex)


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> Array:
    """Directions as (x, y, z) along a new last axis."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    level = np.cos(elevation)
    parts = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def steering(points: Array, directions: Array) -> Array:
    """exp(+j 2π p·u): what sensors at `points`, in wavelengths, receive from each direction."""
    response: Array = np.exp(2j * np.pi * (directions @ points.mT))
    return response


class ArrayGeometry:
    """An array in its own frame, whose first `rank` axes span the sensors.

    The next axis, if any, points to the side on which sources are reported. `points` and
    `grid` are in this frame. Positions are in wavelengths. With `azimuth_only`, they must be
    level, and so are the sources.
    """

    def __init__(self, positions: Array, azimuth_only: bool = False) -> None:
        centred = positions - positions.mean(axis=0)
        self.aperture = 2 * float(np.linalg.norm(centred, axis=1).max())
        self._tolerance = min(TOLERANCE, 0.02 * self.aperture)
        self.rank, self.frame = _own_frame(centred, self._tolerance)
        if self.aperture > MAX_APERTURE[self.rank]:
            raise ValueError(
                f"the array is {self.aperture:.4g} wavelengths wide, and the limit for its shape "
                f"is {MAX_APERTURE[self.rank]}; are the positions in wavelengths?"
            )
        self.points = centred @ self.frame.T
        self.points[:, self.rank :] = 0
        self.coordinates = self.points[:, : self.rank].copy()
        mirror = np.where(np.arange(3) < self.rank, 1, -1)[:, np.newaxis]
        self._frames = [self.frame.T.tolist(), (mirror * self.frame).T.tolist()]
        self.has_elevation = self.rank > 1 and not azimuth_only
        self.on_sphere = self.rank == (2 if azimuth_only else 3)
        """Whether the array's axes span every direction sought, so that none has a mirror image."""

        # Steps to a quarter turn: several fall within the narrowest beam, 1/aperture radians.
        least, per_wavelength = (180, 12) if self.rank == 1 else (45, 5)
        steps = max(least, int(per_wavelength * self.aperture))
        self.azimuths = np.arange(4 * steps) * (90 / steps)
        is_level = self.rank == 2 and self.frame[2, 2] > 1 - 1e-9
        lowest, highest = (0 if is_level else -steps, steps) if self.has_elevation else (0, 0)
        self.elevations = np.arange(lowest, highest + 1) * (90 / steps)
        self.n_directions = len(self.elevations) * len(self.azimuths)

    @cached_property
    def grid(self) -> Array:
        """The directions of a spectrum, shaped (elevations, azimuths, 3)."""
        return unit_vectors(self.azimuths, self.elevations[:, np.newaxis]) @ self.frame.T

    @cached_property
    def lattice(self) -> Array:
        """Directions a third of a beam apart or less, as columns of components along the axes."""
        per_unit = int(np.ceil(max(12, 3 * self.aperture)))
        if not self.on_sphere:
            nodes = (
                np.indices((2 * per_unit + 1,) * self.rank).reshape(self.rank, -1) / per_unit - 1
            )
            lengths = np.linalg.norm(nodes, axis=0)
            return np.ascontiguousarray(
                (nodes / np.maximum(lengths, 1))[:, lengths < 1 + 0.7 / per_unit]
            )
        count = 7 * per_unit if self.rank == 2 else 13 * per_unit**2
        steps = np.arange(count)  # A sphere is covered by Fibonacci's spiral.
        azimuths = 360 * steps / (count if self.rank == 2 else (1 + 5**0.5) / 2)
        elevations = np.degrees(np.arcsin((2 * steps + 1) / count - 1)) * (self.rank == 3)
        return np.ascontiguousarray(unit_vectors(azimuths, elevations).T[: self.rank])

    @cached_property
    def opposite(self) -> Array | None:
        """The sensor across the centre from each one, if the array is symmetric."""
        distance, opposite = KDTree(self.points).query(-self.points)
        return opposite if distance.max() <= 2 * self._tolerance else None

    def check_identifiable(self, n_sources: int) -> None:
        """One noise vector gives a symmetric array one real equation: too few for two angles."""
        n = len(self.points)
        if n_sources == n - 1 and self.has_elevation and self.opposite is not None:
            raise ValueError(
                f"{n_sources} sources on a symmetric array of {n} sensors fit whole curves of "
                f"directions alike: give their elevation, or seek at most {n - 2}"
            )

    def scaled(self, factor: float) -> Self:
        """The same array and grid, at `factor` times the frequency."""
        other = copy.copy(self)
        other.points, other.aperture = factor * self.points, factor * self.aperture
        other.coordinates = factor * self.coordinates
        return other

    def lift(self, seen: Array, least_height: float = 0.0) -> Array:
        """Unit directions on the reported side, from their components along the array."""
        lifted = np.zeros((len(seen), 3))
        lifted[:, : self.rank] = seen[:, : self.rank]
        if not self.on_sphere:
            lifted[:, self.rank] = np.sqrt(
                np.maximum(1 - np.vecdot(lifted, lifted), least_height**2)
            )
        unit: Array = lifted / np.sqrt(np.vecdot(lifted, lifted))[:, np.newaxis]
        return unit

    def angles(self, found: Array) -> tuple[Array, Array]:
        """The order of some directions by azimuth, and their angles in that order.

        The angles' rows are the azimuths and the elevations, and then their mirror images'.
        """
        rows = []
        for place in found.tolist():  # For so few, Python is quicker than numpy.
            row: list[float] = []
            seen = place[: self.rank]
            height = 0.0 if self.on_sphere else math.sqrt(max(1 - math.hypot(*seen) ** 2, 0))
            u, v, w = [*seen, height, 0.0][:3]
            for frame in self._frames:
                x, y, z = (a * u + b * v + c * w for a, b, c in frame)
                azimuth = round(math.degrees(math.atan2(y, x)), 10) % 360  # or -1e-17 would be 360
                row += azimuth, math.degrees(math.atan2(z, math.hypot(x, y)))
            rows.append(row)
        angles = np.array(rows).reshape(-1, 4).T
        order = angles[0].argsort()
        return order, angles.take(order, axis=1)

    def report(
        self, found: Array, strength: Array, spectrum: Array, power: Array | None = None
    ) -> Directions:
        """Describe directions given in the array's frame, and a spectrum over `grid`."""
        (order, angles), has_elevation = self.angles(found), self.has_elevation
        return Directions(
            azimuth_deg=angles[0],
            elevation_deg=angles[1] if has_elevation else None,
            strength=strength[order],
            mirror_azimuth_deg=None if self.on_sphere else angles[2],
            mirror_elevation_deg=angles[3] if has_elevation and self.rank == 2 else None,
            ambiguity=self.ambiguity,
            spectrum=spectrum if has_elevation else spectrum[0],
            grid_azimuth_deg=self.azimuths.copy(),
            grid_elevation_deg=self.elevations.copy() if has_elevation else None,
            power=None if power is None else power[order],
        )

    @cached_property
    def ambiguity(self) -> str | None:
        """What the shape leaves undecided, in words."""
        if self.on_sphere:
            return None
        side = ", ".join(f"{round(value, 2) + 0:g}" for value in self.frame[self.rank])
        shape, level = ("line", " level with it,") if self.rank == 1 else ("flat", "")
        return (
            f"A {shape} array cannot tell a source from its mirror image on the other side. "
            f"Sources are reported{level} on the side towards ({side})."
        )


def _own_frame(centred: Array, tolerance: float) -> tuple[int, Array]:
    """How many dimensions the sensors fill by more than `tolerance`, and axes that suit them."""
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1].copy()
    rank = 3 - int(np.cumprod(np.abs(centred @ axes[::-1].T).max(axis=0) <= tolerance).sum())
    if rank == 1:
        if np.abs(centred[:, 2]).max() > tolerance:
            raise ValueError(
                "a line array measures only the angle to its own axis, which is an azimuth "
                "only if the line is level; give its positions along x"
            )
        x, y = axes[0, :2] / np.hypot(*axes[0, :2])
        axes = np.array([[x, y, 0], [-y, x, 0], [0, 0, 1]])
    if rank < 3:  # face up, or else towards +y, or else towards +x
        axes[rank] *= np.sign(axes[rank][np.abs(axes[rank]) > 0.02][-1])
    return rank, axes
