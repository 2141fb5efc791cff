"""Following sources from one look to the next, so that each keeps its number."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from minortrack.applications.arrays.geometry import ArrayGeometry, as_positions, unit_vectors
from minortrack.estimator import check_count
from minortrack.samples import Array

_ALPHA = 0.4
_BETA = _ALPHA**2 / (2 - _ALPHA)  # Benedict and Bordner's choice
_MOST_SMEAR = 0.25  # of a source's own eigenvalue, so that it hides no other of its strength


class SourceTracks:
    """Number the sources in a series of evenly timed looks.

    An alpha-beta filter predicts each track, and directions go to the predictions by least total
    squared distance. So sources that cross keep their numbers. A direction that is more than a
    beam's width from every free prediction begins a new track.

    Parameters
    ----------
    positions : array-like of shape (n, 2) or (n, 3)
        In wavelengths, as in `music`.
    patience : int, default=16
        A track ends when its source has been missing from more looks in a row than this.

    Attributes
    ----------
    ids : ndarray
        The tracks that have not ended.
    n_begun : int
        The number that the next new track gets.

    Examples
    --------
    >>> tracks = SourceTracks(np.column_stack([np.arange(8) / 2, np.zeros(8)]))
    >>> tracks.update([60, 120]), tracks.update([20, 118])
    (array([0, 1]), array([2, 1]))
    """

    def __init__(self, positions: ArrayLike, patience: int = 16) -> None:
        geometry = ArrayGeometry(as_positions(positions))
        # Along the array's own axes, an error is the same in every direction; in degrees it is not.
        self._axes, self._points = geometry.frame[: geometry.rank], geometry.coordinates
        self._gate = min(1 / geometry.aperture, 0.5)
        self._patience = check_count("patience", patience, low=0)
        self.n_begun = 0
        self.ids, self._missed = np.empty((2, 0), np.int64)
        self._places, self._velocities = np.empty((2, 0, geometry.rank))
        self._power = np.empty(0)

    def update(
        self,
        azimuth_deg: ArrayLike,
        elevation_deg: ArrayLike | None = None,
        power: ArrayLike | None = None,
    ) -> Array:
        """Take the directions of the next look.

        Parameters
        ----------
        azimuth_deg : array-like of shape (k,)
        elevation_deg, power : array-like of shape (k,), optional

        Returns
        -------
        ndarray of shape (k,)
            Each direction's track.
        """
        seen = unit_vectors(azimuth_deg, 0.0 if elevation_deg is None else elevation_deg)
        seen = seen @ self._axes.T
        self._places += self._velocities
        errors = seen[:, np.newaxis] - self._places
        distances = np.minimum((errors**2).sum(axis=2) / self._gate**2, 1)
        sources, tracks = linear_sum_assignment(distances)
        is_near = distances[sources, tracks] < 1
        sources, tracks = sources[is_near], tracks[is_near]
        self._missed += 1
        self._missed[tracks] = 0

        # Where sources cross, the array hears them as one, which tells nothing of their speeds.
        is_alone = (distances[sources][:, self._missed > 0] == 1).all(axis=1, keepdims=True)
        self._places[tracks] += _ALPHA * errors[sources, tracks]
        self._velocities[tracks] += _BETA * errors[sources, tracks] * is_alone

        heard = np.zeros(len(seen)) if power is None else np.asarray(power, float)
        self._power[:] = 0
        self._power[tracks] = heard[sources]

        ids = np.full(len(seen), -1)
        ids[sources] = self.ids[tracks]
        is_new, lasts = ids < 0, self._missed <= self._patience
        ids[is_new] = self.n_begun + np.arange(is_new.sum())
        self.n_begun += int(is_new.sum())
        self.ids = np.concatenate([self.ids[lasts], ids[is_new]])
        self._missed = np.concatenate([self._missed[lasts], 0 * ids[is_new]])
        self._places = np.concatenate([self._places[lasts], seen[is_new]])
        self._velocities = np.concatenate([self._velocities[lasts], 0 * seen[is_new]])
        self._power = np.concatenate([self._power[lasts], heard[is_new]])
        return ids

    def smear(self, lag: float) -> float:
        """The largest eigenvalue that the sources' motion may add to the next look's covariance.

        Parameters
        ----------
        lag : float
            The standard deviation of the ages of a look's samples, in looks.

        Returns
        -------
        float
            For `DirectionFinder.sources`. It allows for twice each track's speed, and needs the
            `power` of the last update.
        """
        phases = 2 * np.pi * lag * (2 * self._velocities) @ self._points.T
        shares = np.minimum((phases**2).mean(axis=1), _MOST_SMEAR)
        return float(len(self._points) * (shares * self._power).max(initial=0))

    def get_state(self) -> dict[str, Array]:
        """Copy the tracks, as plain arrays."""
        return {
            "n_begun": np.array(self.n_begun, np.int64),
            "counts": np.array([self.ids, self._missed]),
            "motion": np.array([self._places, self._velocities]),
            "power": self._power.copy(),
        }

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Continue from the `get_state` of tracks with the same positions."""
        counts, motion = state["counts"].astype(np.int64), state["motion"].astype(float)
        power = state["power"].astype(float)
        fits = motion.shape == (*counts.shape, len(self._axes)) and power.shape == counts.shape[1:]
        if not (fits and (np.abs(motion) < 1e9).all() and np.isfinite(power).all()):
            raise ValueError("the tracks do not fit the array")
        (self.ids, self._missed), (self._places, self._velocities) = counts, motion
        self._power = power
        self.n_begun = check_count("n_begun", state["n_begun"].item(), low=0)
