"""A weighted histogram of the zones' directions, in fixed memory, and its peaks."""

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from minortrack.applications.arrays.geometry import ArrayGeometry, Directions
from minortrack.samples import Array


class DirectionHistogram:
    """Votes on a lattice of the direction's components along the array's own axes.

    There a vote's error is the same in every direction; in degrees it is not.
    """

    def __init__(self, geometry: ArrayGeometry) -> None:
        self._geometry = geometry
        # Votes for a source in a flat array's plane scatter to both sides of the unit circle.
        # Searching beyond it keeps them from piling up on it.
        self._radius = 1.2 if geometry.rank < 3 else 1.0
        self.search_geometry = geometry.scaled(self._radius)
        self._width = float(np.clip(0.25 / geometry.aperture, 0.04, 0.12))
        self._spacing = self._width / 2
        self._middle = int(self._radius / self._spacing) + 1
        self._shape = (2 * self._middle + 1,) * geometry.rank
        self._sums = np.zeros((geometry.rank + 1, np.prod(self._shape)))  # Σ w·place, then Σ w

    def add(self, directions: Array, weights: Array) -> None:
        """Count directions that were searched for with `search_geometry`."""
        places = np.ascontiguousarray(directions.T[: self._geometry.rank]) * self._radius
        if self._geometry.rank < 3:
            weights = weights * (np.linalg.norm(places, axis=0) < self._radius - 0.01)
        nodes = np.rint(places / self._spacing).astype(int) + self._middle
        index = np.ravel_multi_index(tuple(nodes), self._shape)
        for sums, values in zip(self._sums, [*(places * weights), weights], strict=True):
            np.add.at(sums, index, values)

    @property
    def is_empty(self) -> bool:
        return not self._sums[-1].any()

    def peaks(self, n_sources: int) -> Array:
        """Take the densest place, discount the votes around it, and repeat."""
        index, places, weights = self._occupied_nodes()
        found = np.zeros((n_sources, 3))
        for k in range(n_sources):
            density = self._density(index, weights).reshape(-1)[index]
            if density.max() == 0:
                return found[:k]
            place = places[:, density.argmax()]
            for _ in range(12):  # mean shift
                pull = weights * _closeness(places, place, self._width)
                place = places @ pull / pull.sum()
            found[k, : len(place)] = place
            weights = weights * (1 - _closeness(places, place, 2 * self._width))
        return found

    def report(self, found: Array) -> Directions:
        """Describe the given directions, with each one's share of the votes."""
        index, places, weights = self._occupied_nodes()
        rank = self._geometry.rank
        closeness = np.array([_closeness(places, place[:rank], 2 * self._width) for place in found])
        support = weights * closeness.max(axis=0) / weights.sum()
        share = np.bincount(closeness.argmax(axis=0), support, len(found))
        nodes = np.moveaxis(self._geometry.grid[..., :rank], -1, 0) / self._spacing + self._middle
        density = self._density(index, weights)
        spectrum = map_coordinates(density / density.max(), nodes, order=1)
        return self._geometry.report(found, share, spectrum)

    def _occupied_nodes(self) -> tuple[Array, Array, Array]:
        """The nodes that have votes, their votes' mean places (columns), and their weights."""
        index = np.flatnonzero(self._sums[-1])
        weights = self._sums[-1, index]
        return index, self._sums[:-1].take(index, axis=1) / weights, weights

    def _density(self, index: Array, weights: Array) -> Array:
        lattice = np.zeros(self._shape)
        lattice.flat[index] = weights
        density: Array = gaussian_filter(lattice, self._width / self._spacing, mode="constant")
        return density


def _closeness(places: Array, place: Array, width: float) -> Array:
    closeness: Array = np.exp(-0.5 * ((places - place[:, np.newaxis]) ** 2).sum(axis=0) / width**2)
    return closeness
