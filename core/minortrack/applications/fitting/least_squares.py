"""Total least squares: the linear relation that noisy channels obey is their minor component."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d

from minortrack.applications.fitting.base import (
    CovarianceFit,
    NoUniqueSolutionError,
    count_exact_relations,
)
from minortrack.applications.moments import physical_covariance
from minortrack.covariance import BaseCovariance
from minortrack.covariance.base import resolve_memory
from minortrack.estimator import check_choice, check_count
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array, SampleError, as_samples


class Relation(NamedTuple):
    """A linear relation: target ≈ others @ coef + intercept.

    Attributes
    ----------
    coef : ndarray of shape (n - 1,)
        One for each of the other channels, in order.
    intercept : float or complex
    standard_errors : ndarray of shape (n - 1,)
        Of `coef`, to first order, for independent samples. Infinite if no sample is left over.
    noise_variance : float
        The variance of a channel's noise, over its noise scale squared.
    """

    coef: Array
    intercept: float | complex
    standard_errors: Array
    noise_variance: float


def least_squares_relation(
    tracker: BaseCovariance, target: int = -1, noise_scales: ArrayLike | None = None
) -> Relation:
    """Explain one channel by the others, allowing for noise in all of them.

    Parameters
    ----------
    tracker : MinorTracker or RunningCovariance
        If it does not centre, the relation passes through the origin.
    target : int, default=-1
        The channel to explain.
    noise_scales : array-like of shape (n,), optional
        The channels' noise deviations in physical units, up to a common factor. They are equal by
        default; 0 marks an exact channel.

    Returns
    -------
    Relation

    Raises
    ------
    NotReadyError
        If too few samples have been learned.
    NoUniqueSolutionError
        If the samples do not fix one solution.

    Examples
    --------
    >>> from minortrack import MinorTracker
    >>> x = np.arange(10.0)
    >>> relation = least_squares_relation(MinorTracker(center=True).fit(np.c_[x, 3 * x + 1]))
    >>> relation.coef.round(6), round(relation.intercept, 6)
    (array([3.]), 1.0)
    """
    covariance = physical_covariance(tracker, getattr(tracker, "n_features_in_", 0) - 1)
    n = len(covariance)
    if n < 2:
        raise ValueError("a relation needs at least two channels")
    target = check_count("target", target, -n, n - 1) % n
    others = np.delete(np.arange(n), target)
    if count_exact_relations(covariance[np.ix_(others, others)]):
        raise NoUniqueSolutionError(
            "no unique solution exists: one of the inputs is constant, or a combination of the "
            "others, so its coefficient could be anything"
        )
    scales = _positive(_check_noise_scales(noise_scales, n), np.sqrt(covariance.diagonal().real))
    whitened = covariance / scales / scales[:, np.newaxis]
    eigenvalues, vectors = decompose(whitened)
    # Golub and Van Loan's condition: the inputs alone must fit strictly worse.
    if eigenvalues[0] >= (1 - 1e-11) * decompose(whitened[np.ix_(others, others)])[0][0]:
        raise NoUniqueSolutionError(
            "no unique solution exists: the relation that fits best leaves out the target, "
            "or several fit equally well"
        )

    relations = vectors.conj() / scales
    relations /= -relations[0, target]
    coef = relations[0, others]
    noise, rest = eigenvalues[0], eigenvalues[1:, np.newaxis]
    turns = np.sqrt(noise) * np.sqrt(rest) / (rest - noise)  # how far it may turn to each other one
    shifts = turns * (relations[1:, others] + relations[1:, [target]] * coef)
    # Each fitted number takes up one sample's worth of the noise.
    n_samples = tracker.effective_samples_
    freedom = n_samples - len(coef) - tracker.params_["center"]
    is_known = freedom > 1e-6
    return Relation(
        coef=coef,
        intercept=(tracker.mean_[target] - tracker.mean_[others] @ coef).item(),
        standard_errors=np.hypot.reduce(np.abs(shifts)) / np.sqrt(freedom)
        if is_known
        else np.full(n - 1, np.inf),
        noise_variance=float(noise * n_samples / freedom) if is_known else np.inf,
    )


class TotalLeastSquares(RegressorMixin, CovarianceFit[Relation]):  # type: ignore[misc]
    """Fit y ≈ X @ coef_ + intercept_ with noise in X too, which biases ordinary least squares.

    Reading the solution raises `NoUniqueSolutionError` if the samples so far do not fix one.

    Parameters
    ----------
    noise_scales : array-like of shape (n + 1,), optional
        The noise deviation of each column of X and then of y, up to a common factor. They are equal
        by default; 0 marks an exact column.
    fit_intercept : bool, default=True
        If False, the fit passes through the origin.
    memory : float, optional
        In samples, as in `RunningCovariance`. By default, nothing is forgotten.

    Attributes
    ----------
    coef_, standard_errors_ : ndarray of shape (n,)
        The coefficients, and their errors to first order.
    intercept_ : float or complex
    n_samples_seen_ : int

    Examples
    --------
    >>> x, x_noise, y_noise = np.random.default_rng(0).normal(size=(3, 50_000))
    >>> X, y = (x + 0.5 * x_noise)[:, np.newaxis], 2 * x + 1 + 0.1 * y_noise
    >>> model = TotalLeastSquares(noise_scales=[0.5, 0.1]).partial_fit(X, y)
    >>> model.coef_.round(1), round(model.intercept_, 1)  # least squares gives 1.6
    (array([2.]), 1.0)
    """

    def __init__(
        self,
        noise_scales: ArrayLike | None = None,
        *,
        fit_intercept: bool = True,
        memory: float | None = None,
    ) -> None:
        self.noise_scales = noise_scales
        self.fit_intercept = fit_intercept
        self.memory = memory

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, then learn these samples.

        Parameters
        ----------
        X : array-like of shape (N, n)
        y : array-like of shape (N,)

        Returns
        -------
        self
        """
        X, targets = _paired(X, y, streaming=False)
        return self._learn(self._rows_to_fit(X), targets)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn more samples. A flat X with one y is one sample.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
        y : array-like of shape (N,), or a number

        Returns
        -------
        self
        """
        X, targets = _paired(X, y, streaming=True)
        return self._learn(self._rows_to_learn(X), targets)

    def predict(self, X: ArrayLike) -> Array:
        """Apply the fitted relation to inputs.

        Parameters
        ----------
        X : array-like of shape (N, n)

        Returns
        -------
        ndarray of shape (N,)
        """
        targets: Array = self._rows_to_score(X) @ self._solution.coef + self.intercept_
        return targets

    @property
    def coef_(self) -> Array:
        return self._solution.coef.copy()

    @property
    def intercept_(self) -> float | complex:
        return self._solution.intercept

    @property
    def standard_errors_(self) -> Array:
        """Of `coef_`. Large ones mean that the samples barely fix the solution."""
        return self._solution.standard_errors.copy()

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        return {
            "noise_scales": _check_noise_scales(self.noise_scales, n_features + 1).tolist(),
            "fit_intercept": check_choice("fit_intercept", self.fit_intercept, False, True),
            "memory": resolve_memory(self.memory, n_features + 1),
        }

    def _learn(self, rows: Array, targets: Array) -> Self:
        return self._learn_terms(np.column_stack([rows, targets]))

    def _allocate(self) -> None:
        center = self.params_["fit_intercept"]
        self._start_covariance(self.n_features_in_ + 1, center=center, screen=False)

    def _solve(self) -> Relation:
        return least_squares_relation(self._covariance, -1, self.params_["noise_scales"])


def _paired(X: ArrayLike, y: ArrayLike, *, streaming: bool) -> tuple[ArrayLike, Array]:
    """Check X and y before either can change the model. X becomes complex if y is."""
    if y is None:
        raise ValueError("TotalLeastSquares requires y to be passed, but the target y is None")
    rows = as_samples(X, streaming=streaming)
    column = np.asanyarray(y)
    if column.ndim > 1:
        column_or_1d(column.real, warn=True)  # refuses several targets
    try:
        targets = as_samples(column.reshape(-1, 1), streaming=True)
    except SampleError as error:
        raise SampleError(f"in y, {error}", error.code) from None
    if len(targets) != len(rows):
        raise SampleError(f"X has {len(rows)} row(s), but y has {len(targets)} value(s)")
    is_only_y_complex = targets.dtype.kind == "c" and rows.dtype.kind != "c"
    return rows.astype(complex) if is_only_y_complex else X, targets


def _check_noise_scales(noise_scales: ArrayLike | None, n: int) -> Array:
    scales = np.ones(n) if noise_scales is None else np.asarray(noise_scales)
    if scales.shape != (n,):
        raise ValueError(
            f"noise_scales must list {n} numbers, one for each column and the target among them; "
            f"got shape {scales.shape}"
        )
    is_usable = scales.dtype.kind in "iuf" and (scales == 0) | (scales > 1e-50) & (scales < 1e50)
    if not (np.all(is_usable) and scales.any()):
        raise ValueError(
            f"noise_scales must each be 0 or from 1e-50 to 1e50, and not all 0; got {scales}"
        )
    return scales.astype(float)


def _positive(scales: Array, deviations: Array) -> Array:
    """Give exact channels a noise too slight to matter, as the solution divides by it."""
    is_noisy = scales > 0
    clarity = (deviations[is_noisy] / scales[is_noisy]).max() or 1.0
    return np.where(is_noisy, scales, 1e-6 * np.where(deviations, deviations, 1) / clarity)
