"""A streaming regressor for inputs that are as noisy as the target."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d

from minortrack.applications.fitting import TrackedFit
from minortrack.applications.relation import Relation, check_noise_scales, least_squares_relation
from minortrack.covariance.base import resolve_memory
from minortrack.estimator import check_choice
from minortrack.samples import Array, SampleError, as_samples


class TotalLeastSquares(RegressorMixin, TrackedFit[Relation]):  # type: ignore[misc]
    """Fit y ≈ X @ coef_ + intercept_ with noise in X too, which biases ordinary least squares.

    Reading the solution raises `NoUniqueSolutionError` if the samples so far do not fix one.

    Parameters
    ----------
    noise_scales : the noise deviation of each column of X and then of y, up to a common
        factor. They are equal by default; 0 marks an exact column.
    fit_intercept : if False, the fit passes through the origin.
    memory : in samples, as in `MinorTracker`. None never forgets.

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
        """Forget everything, then learn these samples."""
        X, targets = _paired(X, y, streaming=False)
        return self._learn(self._rows_to_fit(X), targets)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn more samples. A flat X with one y is one sample."""
        X, targets = _paired(X, y, streaming=True)
        return self._learn(self._rows_to_learn(X), targets)

    def predict(self, X: ArrayLike) -> Array:
        """The targets that the fitted relation gives for these inputs."""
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
            "noise_scales": check_noise_scales(self.noise_scales, n_features + 1).tolist(),
            "fit_intercept": check_choice("fit_intercept", self.fit_intercept, False, True),
            "memory": resolve_memory(self.memory, n_features + 1),
        }

    def _learn(self, rows: Array, targets: Array) -> Self:
        return self._track(np.column_stack([rows, targets]))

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
        raise SampleError(f"in y, {str(error).partition(';')[0]}", error.code) from None
    if len(targets) != len(rows):
        raise SampleError(f"X has {len(rows)} row(s), but y has {len(targets)} value(s)")
    is_only_y_complex = targets.dtype.kind == "c" and rows.dtype.kind != "c"
    return rows.astype(complex) if is_only_y_complex else X, targets
