"""What the minor and the signal tracker offer alike."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from minortrack.covariance import BaseStatistics
from minortrack.samples import Array
from minortrack.tracker.alignment import Alignment

NO_RESIDUALS = np.empty(0)


class BaseTracker(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseStatistics):  # type: ignore[misc]
    """A model with components, by which it scores each sample before it learns it."""

    @property
    @abstractmethod
    def components_(self) -> Array:
        """Orthonormal rows."""

    @abstractmethod
    def alignment(self, reference: ArrayLike | None = None) -> Alignment:
        """Compare the components with reference directions."""

    def update(self, X: ArrayLike) -> Array:
        """Score each row, then learn it.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,)
            The residuals: the energy of each standardised row in the minor subspace.
        """
        rows = self._rows_to_learn(X)
        residuals = np.empty(len(rows))
        self._learn(rows, rows[:0], residuals)
        return residuals

    def update_and_standardize(self, X: ArrayLike) -> tuple[Array, Array]:
        """As `update`, and also return the rows as they were scored.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        residuals : ndarray of shape (N,)
        standardized : ndarray of shape (N, n)
            The rows filled, centred and scaled, as `standardize` gives them.
        """
        rows = self._rows_to_learn(X)
        residuals, standardized = np.empty(len(rows)), np.empty_like(rows)
        self._learn(rows, standardized, residuals)
        return residuals, standardized

    def residuals(self, X: ArrayLike) -> Array:
        """Score rows without learning them.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,)
        """
        rows = self._rows_to_score(X, streaming=True)
        residuals = np.empty(len(rows))
        self._run(rows, False, rows[:0], residuals)
        return residuals

    def transform(self, X: ArrayLike) -> Array:
        """Project standardised rows on the components.

        Parameters
        ----------
        X : array-like of shape (N, n)

        Returns
        -------
        ndarray of shape (N, r)
        """
        coordinates: Array = self._standardize(self._rows_to_score(X)) @ self.components_.conj().T
        return coordinates

    def direction_cosines(self, reference: ArrayLike | None = None) -> Array:
        """Measure each component's cosine to its reference direction.

        Parameters
        ----------
        reference : array-like of shape (r, n), optional
            One direction for each component. By default, as in `alignment`.

        Returns
        -------
        ndarray of shape (r,)
        """
        return self.alignment(reference).cosines

    def _allocate(self) -> None:
        super()._allocate()
        self._n_features_out = self.params_["n_components"]

    @staticmethod
    def _both(rows: Array, outputs: tuple[Array, ...]) -> tuple[Array, ...]:
        """The standardised rows and the residuals. One that is not wanted has no rows."""
        return outputs if len(outputs) == 2 else (outputs[0] if outputs else rows[:0], NO_RESIDUALS)
