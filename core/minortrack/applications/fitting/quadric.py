"""Fit a surface xᵀAx + b·x + c = 0 to streamed points, as a linear relation among their terms."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from minortrack.applications.fitting.base import (
    CovarianceFit,
    NoUniqueSolutionError,
    Solution,
    count_exact_relations,
)
from minortrack.applications.moments import physical_covariance
from minortrack.covariance.base import resolve_memory
from minortrack.numerics.eigen import decompose
from minortrack.numerics.jit import kernel
from minortrack.samples import Array, SampleError, as_samples

_MAX_COORDINATE = 1e20  # past this, their squares would make coordinates look like dead channels


class Quadric(NamedTuple):
    """(x - point)ᵀ A (x - point) + b·(x - point) + c = 0, where `point` is the points' mean."""

    A: Array
    b: Array
    c: float
    point: Array
    spread: float
    """The points' RMS distance from `point`."""


class QuadricFit(CovarianceFit[Solution]):
    """Taubin's fit: the minor component of the terms, given the noise that reaches each term.

    It does not depend on where the origin is, on how the axes are turned, or on the unit.
    """

    _shape: str
    _max_dimensions = 1024

    def __init__(self, *, memory: float | None = None) -> None:
        self.memory = memory

    @abstractmethod
    def _forms(self, n: int) -> Array:
        """The symmetric (n, n) matrices of which A is a combination."""

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Forget everything, then learn these points, one to a row.

        Parameters
        ----------
        X : array-like of shape (N, n)
        y : ignored

        Returns
        -------
        self
        """
        _check_points(as_samples(X))
        return self._learn(self._rows_to_fit(X))

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn more points.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
        y : ignored

        Returns
        -------
        self
        """
        _check_points(as_samples(X, streaming=True))
        return self._learn(self._rows_to_learn(X))

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        if not 2 <= n_features <= self._max_dimensions:
            raise ValueError(
                f"points must have 2 to {self._max_dimensions} coordinates, and each point is "
                f"a row; got n_features={n_features}"
            )
        return {"memory": resolve_memory(self.memory, n_features + len(self._forms(n_features)))}

    def _allocate(self) -> None:
        n, forms = self.n_features_in_, self._forms(self.n_features_in_)
        self._origin = np.zeros(n)
        self._entries = np.argwhere(forms).copy(), forms[forms != 0]
        self._start_covariance(n + len(forms), center=True)

    def _state_arrays(self) -> dict[str, Array]:
        return {"first_point": self._origin}

    def _learn(self, rows: Array) -> Self:
        if len(rows) and self.n_samples_seen_ == 0:
            self._origin[:] = rows[0]  # squares about a distant origin would drown the shape
        terms = np.zeros((len(rows), self._covariance.n_features_in_))
        _fill_terms(terms, rows, self._origin, *self._entries)
        return self._learn_terms(terms)

    def _quadric(self) -> Quadric:
        n, forms = self.n_features_in_, self._forms(self.n_features_in_)
        covariance = physical_covariance(self._covariance, n + len(forms) - 1)
        undecided = NoUniqueSolutionError(
            f"the points do not single out one {self._shape}: another fits them nearly as well. "
            "They must spread over more of it, and well beyond their noise"
        )
        if count_exact_relations(covariance) > 1:
            raise undecided

        # Restate the terms about the mean, where their slopes 2Bx are unrelated to those of x.
        mean, scatter = self._covariance.mean_[:n], covariance[:n, :n]
        terms = np.eye(len(covariance))
        terms[n:, :n] = -2 * forms @ mean
        if len(forms):
            noise = 4 * np.tensordot(forms @ scatter, forms, ((1, 2), (1, 2)))
            values, vectors = decompose(noise)
            if values[0] <= 1e-15 * values[-1]:
                raise undecided
            whitening = vectors / np.sqrt(values)[:, np.newaxis]
            terms[n:] = whitening @ terms[n:]
        square_distances, relations = decompose(terms @ covariance @ terms.T)
        if square_distances[1] <= 4 * square_distances[0]:
            raise undecided
        A = np.tensordot(relations[0] @ terms[:, n:], forms, 1)
        c, spread = -float(np.vdot(A, scatter)), float(np.sqrt(scatter.trace()))
        return Quadric(A, relations[0, :n], c, self._origin + mean, spread)


@kernel
def _fill_terms(terms: Array, rows: Array, origin: Array, places: Array, values: Array) -> None:
    """Each point x, then xᵀBx for each form B, given the forms' non-zero entries."""
    n = len(origin)
    for p in range(len(rows)):
        for i in range(n):
            terms[p, i] = rows[p, i] - origin[i]
        for e in range(len(values)):
            form, i, j = places[e, 0], places[e, 1], places[e, 2]
            terms[p, n + form] += values[e] * terms[p, i] * terms[p, j]


def _check_points(rows: Array) -> None:
    if rows.dtype.kind == "c":
        raise SampleError("Complex data not supported: coordinates are real", "wrong_dtype")
    if max(rows.max(initial=0), -rows.min(initial=0)) > _MAX_COORDINATE:
        raise SampleError(f"coordinates must be within ±{_MAX_COORDINATE:g}", "out_of_range")
