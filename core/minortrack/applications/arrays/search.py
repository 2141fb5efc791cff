"""The MUSIC search: find the directions whose steering vectors miss the noise subspace."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter

from minortrack.applications.arrays.geometry import ArrayGeometry, steering
from minortrack.applications.arrays.refinement import refine_peak, row
from minortrack.applications.arrays.scanning import scan
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel
from minortrack.samples import Array

LEAST_FIT = 0.5
"""A peak with less of its steering vector in the signal subspace is only a side lobe."""

_MAX_STARTS = 4096
_EDGES = ("nearest", "wrap")  # of a grid over elevation and azimuth


class Search:
    """The peaks for a signal subspace, given as orthonormal rows.

    With `frequencies`, relative to the geometry's, `basis` holds one subspace for each of them.
    """

    def __init__(
        self, geometry: ArrayGeometry, basis: Array, frequencies: ArrayLike = (1.0,)
    ) -> None:
        self._geometry = geometry
        self._points = np.multiply.outer(frequencies, geometry.points).reshape(-1, 3)
        self._bases = np.ascontiguousarray(basis if basis.ndim == 3 else [basis], np.complex128)

    def scan(self, grid: Array) -> Array:
        """The fit over a grid of directions, shaped (elevations, azimuths, 3)."""
        places, bands = grid.reshape(-1, 3).T.copy(), np.split(self._points, len(self._bases))
        fits = [
            scan(points, basis, places) for points, basis in zip(bands, self._bases, strict=True)
        ]
        return np.reshape(np.mean(fits, axis=0), grid.shape[:2])

    def peaks(self, grid: Array, grid_fit: Array) -> tuple[Array, Array]:
        """Each peak that could be a source, refined off the grid, and its fit. Some repeat."""
        n_sources = self._bases.shape[1]
        if n_sources == 0:
            return np.empty((0, 3)), np.empty(0)
        is_peak = grid_fit == maximum_filter(grid_fit, 3, mode=_EDGES)
        is_peak &= grid_fit >= min(LEAST_FIT, np.sort(grid_fit[is_peak])[-8 * n_sources :][0])
        # Two sources may share one peak of the grid; starting on both sides of it separates them.
        around = maximum_filter(is_peak, 3, mode=_EDGES)
        starts = grid[around][np.argsort(-grid_fit[around])[:_MAX_STARTS]]
        # In a flat array's own plane the slope out of it is zero, so start a little way off.
        directions = np.unique(self._geometry.lift(starts, least_height=0.003).round(12), axis=0)
        fit = _refine_each(self._points, self._bases, directions, 2 * np.pi / grid.shape[1])
        return directions, fit

    def choose(self, directions: Array, n_sources: int) -> list[int]:
        """Pick peaks one by one, each for how well the part of it that is new fits the subspace.

        Height alone would count a source twice: once more for an alias or a near mirror image.
        """
        n_bands, _, n = self._bases.shape
        new = steering(self._points.reshape(n_bands, n, 3), directions) / np.sqrt(n)
        off_broadside = (directions[:, : self._geometry.rank] ** 2).sum(axis=1)
        chosen: list[int] = []
        for _ in range(n_sources):
            power = np.vecdot(new, new).real + 1e-300
            is_new = power.mean(axis=0) > 1e-10
            if not is_new.any():
                break
            inside = new @ self._bases.conj().mT
            fit = (np.vecdot(inside, inside).real / power).mean(axis=0)
            best = int(np.where(is_new, fit - 1e-7 * off_broadside, -1).argmax())  # aliases tie
            chosen.append(best)
            unit = new[:, [best]] / np.sqrt(power[:, [best], np.newaxis])
            new -= new @ unit.conj().mT * unit
        return chosen


@kernel
def _refine_each(points: Array, bases: Array, directions: Array, reach: float) -> Array:
    fit: Array = empty((len(directions),), np.float64)
    response = empty((len(points),), np.complex128)
    for g in range(len(directions)):
        u, fit[g] = refine_peak(points, bases, row(directions, g), reach, 1e-11, response)
        directions[g, 0], directions[g, 1], directions[g, 2] = u
    return fit
