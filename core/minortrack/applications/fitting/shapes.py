"""Planes, circles and ellipsoids from streamed points.

Reading a shape raises `NoUniqueSolutionError` while the points do not single one out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minortrack.applications.fitting.base import NoUniqueSolutionError
from minortrack.applications.fitting.quadric import Quadric, QuadricFit
from minortrack.samples import Array


class PlaneFit(QuadricFit[Quadric]):
    """The plane (in two dimensions, the line) of least squared distance: normal_·x = offset_.

    Parameters
    ----------
    memory : float, optional
        In samples, as in `RunningCovariance`. By default, nothing is forgotten.

    Attributes
    ----------
    normal_ : ndarray of shape (n,)
        The unit normal, with its largest entry positive.
    offset_ : float

    Examples
    --------
    >>> plane = PlaneFit().fit([[0, 0, 2], [1, 0, 2], [0, 1, 2], [5, 5, 2]])
    >>> plane.normal_.round(6) + 0, round(plane.offset_, 6)
    (array([0., 0., 1.]), 2.0)
    """

    _shape = "plane"

    @property
    def normal_(self) -> Array:
        """The unit normal, with its largest entry positive."""
        normal = self._solution.b
        signed: Array = normal * np.sign(normal[np.abs(normal).argmax()])
        return signed

    @property
    def offset_(self) -> float:
        return float(self.normal_ @ self._solution.point)

    def distances(self, X: ArrayLike) -> Array:
        """Each point's distance from the plane, positive on the side of the normal.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,)
        """
        points = self._rows_to_score(X, streaming=True)
        distances: Array = (points - self._solution.point) @ self.normal_
        return distances

    def _forms(self, n: int) -> Array:
        return np.empty((0, n, n))

    def _solve(self) -> Quadric:
        return self._quadric()


class _Ellipsoid(NamedTuple):
    center: Array
    radii: Array
    axes: Array


class _ClosedFit(QuadricFit[_Ellipsoid]):
    @property
    def center_(self) -> Array:
        return self._solution.center.copy()

    def _solve(self) -> _Ellipsoid:
        A, b, c, point, spread = self._quadric()
        sign = np.sign(A.trace())
        curvatures, axes = np.linalg.eigh(sign * A)
        if curvatures[0] * spread <= 1e-7:  # the surface's slope is about 1 at the points
            raise NoUniqueSolutionError(
                f"the points lie on no {self._shape}: the surface that fits them best is "
                "straight or open. They must spread over more of it"
            )
        shift = -np.linalg.solve(A, b) / 2
        level = sign * (shift @ A @ shift - c)
        return _Ellipsoid(point + shift, np.sqrt(level / curvatures), axes.T)


class CircleFit(_ClosedFit):
    """The circle (in three dimensions, the sphere) through noisy points. An arc is enough.

    Parameters
    ----------
    memory : float, optional
        In samples, as in `RunningCovariance`. By default, nothing is forgotten.

    Attributes
    ----------
    center_ : ndarray of shape (n,)
    radius_ : float

    Examples
    --------
    >>> circle = CircleFit().fit([[4, 1], [1, 4], [-2, 1]])
    >>> circle.center_.round(6), round(circle.radius_, 6)
    (array([1., 1.]), 3.0)
    """

    _shape = "circle or sphere"

    @property
    def radius_(self) -> float:
        return float(self._solution.radii[0])

    def distances(self, X: ArrayLike) -> Array:
        """Each point's distance from the circle, positive outside.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N,)
        """
        points = self._rows_to_score(X, streaming=True)
        distances: Array = np.linalg.norm(points - self.center_, axis=1) - self.radius_
        return distances

    def _forms(self, n: int) -> Array:
        return np.eye(n)[np.newaxis]


class EllipsoidFit(_ClosedFit):
    """The ellipsoid (in two dimensions, the ellipse) through noisy points.

    For a magnetometer, `center_` is the hard-iron offset and `correction_` undoes soft iron.

    Parameters
    ----------
    memory : float, optional
        In samples, as in `RunningCovariance`. By default, nothing is forgotten.

    Attributes
    ----------
    center_, radii_ : ndarray of shape (n,)
        The centre, and the semi-axes, longest first.
    axes_ : ndarray of shape (n, n)
        The direction of each of `radii_`, as rows.
    correction_ : ndarray of shape (n, n)
        The symmetric matrix that takes x - center_ to the unit sphere.

    Examples
    --------
    >>> field = np.random.default_rng(0).normal(size=(100, 3))
    >>> field /= np.linalg.norm(field, axis=1, keepdims=True)
    >>> ellipsoid = EllipsoidFit().fit(field * [60, 50, 40] + [10, -20, 5])
    >>> ellipsoid.center_.round(6), ellipsoid.radii_.round(6)
    (array([ 10., -20.,   5.]), array([60., 50., 40.]))
    """

    _shape = "ellipsoid"
    _max_dimensions = 16

    @property
    def radii_(self) -> Array:
        """The semi-axes, longest first."""
        return self._solution.radii.copy()

    @property
    def axes_(self) -> Array:
        """The direction of each of `radii_`, as rows."""
        return self._solution.axes.copy()

    @property
    def correction_(self) -> Array:
        """The symmetric matrix that takes x - center_ to the unit sphere."""
        correction: Array = self.axes_.T / self.radii_ @ self.axes_
        return correction

    def calibrate(self, X: ArrayLike) -> Array:
        """Move points from the ellipsoid to the unit sphere.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N, n)
        """
        points = self._rows_to_score(X, streaming=True)
        calibrated: Array = (points - self.center_) @ self.correction_
        return calibrated

    def _forms(self, n: int) -> Array:
        i, j = np.triu_indices(n)
        products = np.eye(n)[i, :, np.newaxis] * np.eye(n)[j, np.newaxis]
        forms: Array = (products + products.transpose(0, 2, 1)) / 2
        return forms
