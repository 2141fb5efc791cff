"""The MUSIC search: find the directions whose steering vectors miss the noise subspace."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from minortrack.applications.climbing import climb, row, steer, subspace_fit
from minortrack.applications.geometry import Layout, steering
from minortrack.numerics.jit import kernel
from minortrack.samples import Array

LEAST_FIT = 0.5
"""A peak with less of its steering vector in the signal subspace is only a side lobe."""

_MAX_STARTS = 4096
_EDGES = ("nearest", "wrap")  # of a grid over elevation and azimuth


class Peaks(NamedTuple):
    """Directions in the array's own frame with their fits, and the fit over its whole grid."""

    directions: Array
    fit: Array
    grid_fit: Array


def find_peaks(layout: Layout, basis: Array) -> Peaks:
    """Find every peak that could be a source, refined off the grid. Some come twice."""
    basis = np.ascontiguousarray(basis, np.complex128)
    grid_fit = _scan(layout.points, basis, layout.grid.reshape(-1, 3))
    grid_fit = grid_fit.reshape(layout.grid.shape[:2])
    if len(basis) == 0:
        return Peaks(np.empty((0, 3)), np.empty(0), grid_fit)
    is_peak = grid_fit == maximum_filter(grid_fit, 3, mode=_EDGES)
    is_peak &= grid_fit >= min(LEAST_FIT, np.sort(grid_fit[is_peak])[-8 * len(basis) :][0])
    # Two sources may share one peak of the grid; climbs from either side of it part them.
    around = maximum_filter(is_peak, 3, mode=_EDGES)
    starts = layout.grid[around][np.argsort(-grid_fit[around])[:_MAX_STARTS]]
    return Peaks(*refine(layout, basis, np.unique(layout.lift(starts).round(9), axis=0)), grid_fit)


def refine(layout: Layout, basis: Array, starts: Array) -> tuple[Array, Array]:
    """The peak above each start, and its fit."""
    # In a flat array's own plane the slope out of it is zero, so start a little way off.
    directions = layout.lift(starts, least_height=0.003)
    basis = np.ascontiguousarray(basis, np.complex128)
    fit = _climb_each(layout.points, basis, directions, np.radians(layout.azimuths[1]))
    return directions, fit


def choose_sources(layout: Layout, basis: Array, directions: Array, n_sources: int) -> list[int]:
    """Pick peaks one by one, each for how well the part of it that is new fits the subspace.

    Height alone would count a source twice: once more for an alias or a near mirror image.
    """
    new = steering(layout.points, directions) / np.sqrt(len(layout.points))
    off_broadside = (directions[:, : layout.rank] ** 2).sum(axis=1)
    chosen: list[int] = []
    for _ in range(n_sources):
        size = np.linalg.norm(new, axis=1)
        left = np.flatnonzero(size > 1e-5)
        if len(left) == 0:
            break
        fit = np.linalg.norm(new[left] @ basis.conj().T, axis=1) / size[left]
        best = left[np.argmax(fit - 1e-7 * off_broadside[left])]  # aliases tie
        chosen.append(int(best))
        new -= np.outer(new @ new[best].conj(), new[best]) / size[best] ** 2
    return chosen


@kernel
def _scan(points: Array, basis: Array, directions: Array) -> Array:
    fit = np.empty(len(directions))
    response = np.empty(len(points), np.complex128)
    for g in range(len(directions)):
        steer(response, points, row(directions, g))
        fit[g] = subspace_fit(basis, response)
    return fit


@kernel
def _climb_each(points: Array, basis: Array, directions: Array, reach: float) -> Array:
    fit = np.empty(len(directions))
    response = np.empty(len(points), np.complex128)
    for g in range(len(directions)):
        u, fit[g] = climb(points, basis, row(directions, g), reach, 1e-11, response)
        directions[g, 0], directions[g, 1], directions[g, 2] = u
    return fit
