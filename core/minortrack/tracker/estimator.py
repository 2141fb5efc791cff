"""The tracker's public class."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from minortrack.covariance import BaseCovariance
from minortrack.covariance.state import new_sample
from minortrack.estimator import NEVER, check_choice, check_count
from minortrack.numerics.eigen import decompose
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array, Missing
from minortrack.tracker import kernel, parameters
from minortrack.tracker.alignment import Alignment, align, find_ties
from minortrack.tracker.base import NO_RESIDUALS, BaseTracker
from minortrack.tracker.state import Solver, new_solver


class MinorTracker(BaseTracker, BaseCovariance):
    """Follow the minor components of a stream: the linear relations that its channels obey.

    Parameters
    ----------
    n_components : int, optional
        How many to follow, r. By default min(4, n // 2), and at least 1.
    method : {"wpast", "past"}, default="wpast"
        WPAST finds each eigenvector; PAST finds only the subspace that they span.
    solver : {"direct", "gradient"}, default="direct"
        "direct" needs no tuning; "gradient" is the paper's descent, at `learning_rate`.
    memory : float, "auto" or None, default="auto"
        A sample's weight falls by 1 - 1/memory with each later one. "auto" is
        max(1000, 20 n), but `fit` weighs all its rows alike. None never forgets.
    stride : int, default=1
        Solve once in this many samples. Every sample is still scored and learned.
    center, scale : bool, default=False
        Remove each channel's running mean, and divide by its running deviation.
    weights : array-like of shape (r,), optional
        WPAST's D, positive and distinct. By default 1, 2, ... r.
    learning_rate : float or "auto", default="auto"
        The gradient solver's η. "auto" is 0.2, or less for widely spread weights.
    screen : bool, default=True
        Keep lone spikes and a stuck input out of the model. False learns every sample.
    robust : bool, default=False
        Bound each sample's influence, for outliers that are too mild to be spikes.
    missing : {"error", "impute"}, default="error"
        Refuse NaN, or fill it from the other channels.
    random_state : int, default=0
        Seeds the starting basis.

    Attributes
    ----------
    components_, relations_ : ndarray of shape (r, n)
        The components as unit rows, for standardised samples and in physical units.
    eigenvalues_ : ndarray of shape (r,)
        The r smallest eigenvalues of `covariance_`, smallest first.
    state_matrix_ : ndarray of shape (n, r)
        The paper's W.
    is_ready_ : bool
        Whether the components rest on more samples than there are channels.
    mean_, sample_mean_, scale_, covariance_, precision_, effective_samples_
        As in `RunningCovariance`, whose counts it has too.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> a, b, noise = rng.normal(size=(3, 2000))
    >>> tracker = MinorTracker().fit(np.column_stack([a, b, a + b + 0.001 * noise]))
    >>> (tracker.relations_ / tracker.relations_[0, 0]).round(2)
    array([[ 1.,  1., -1.]])
    >>> tracker.update([[1, 2, 3], [1, 2, 6]]).round(2)  # the second breaks the relation
    array([0., 3.])

    References
    ----------
    Du, Kong & Feng (2020), "Direction convergence analysis of weighted rule for minor component
    extraction information criteria", doi:10.11959/j.issn.1000-436x.2020014. Its equations give
    minor components only with R⁻¹ in place of R.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: Literal["wpast", "past"] = "wpast",
        solver: Literal["direct", "gradient"] = "direct",
        memory: float | Literal["auto"] | None = "auto",
        stride: int = 1,
        center: bool = False,
        scale: bool = False,
        weights: ArrayLike | None = None,
        learning_rate: float | Literal["auto"] = "auto",
        screen: bool = True,
        robust: bool = False,
        missing: Missing = "error",
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.solver = solver
        self.memory = memory
        self.stride = stride
        self.center = center
        self.scale = scale
        self.weights = weights
        self.learning_rate = learning_rate
        self.screen = screen
        self.robust = robust
        self.missing = missing
        self.random_state = random_state

    @classmethod
    def from_covariance(cls, covariance: BaseCovariance, n_components: int | None = None) -> Self:
        """Make a tracker that has converged on a copy of a covariance, and can learn on from it.

        Parameters
        ----------
        covariance : RunningCovariance or MinorTracker
            It gives `memory`, `center`, `scale`, `screen` and `missing`, and is not changed.
        n_components : int, optional

        Returns
        -------
        MinorTracker
        """
        state, n = covariance._refreshed_state(), covariance.n_features_in_
        names = ("memory", "center", "scale", "screen", "missing")
        tracker = cls(n_components, **{name: covariance.params_[name] for name in names})
        tracker.start(n, covariance.dtype_)
        if hasattr(covariance, "feature_names_in_"):
            tracker.feature_names_in_ = covariance.feature_names_in_
        state.tally["next_rebuild"] = 0  # the solver measures its rate of convergence at a rebuild
        for own, given in zip(tracker._state, state, strict=True):
            own[...] = given
        tracker._opening[...] = covariance._opening
        tracker._opening_gaps[...] = covariance._opening_gaps
        basis = tracker._solver.basis
        basis[:, :n] = tracker.exact_decomposition()[1][: len(basis)]
        return tracker

    def exact_decomposition(self) -> tuple[Array, Array]:
        """Decompose `covariance_` in full.

        Returns
        -------
        eigenvalues : ndarray of shape (n,)
            Smallest first.
        eigenvectors : ndarray of shape (n, n)
            As rows.
        """
        return decompose(self.covariance_)

    def alignment(self, reference: ArrayLike | None = None) -> Alignment:
        """Compare the components with reference directions.

        Parameters
        ----------
        reference : array-like of shape (r, n), optional
            One direction for each component. By default, the exact eigenvectors.

        Returns
        -------
        Alignment
            The direction cosines, their angles, the subspace angle and the tied components.
        """
        R, r = self.covariance_, self.params_["n_components"]
        eigenvalues, vectors = decompose(R)
        magnitudes = np.abs(vectors) ** 2 @ R.diagonal().real
        tied = find_ties(eigenvalues, magnitudes, self.effective_samples_)[:r]
        return align(self.components_, vectors[:r] if reference is None else reference, tied)

    @property
    def components_(self) -> Array:
        """(r, n) orthonormal rows. WPAST's are the eigenvectors, smallest eigenvalue first."""
        solver = self._started_solver
        is_unsorted = self.params_["method"] == "past" and self.params_["solver"] == "direct"
        return self._unpadded(solver.state_rows if is_unsorted else solver.basis)

    @property
    def relations_(self) -> Array:
        """The components in physical units, as unit rows: (x - mean_) @ relations_ᴴ ≈ 0."""
        relations = self.components_ / self.scale_
        relations /= np.abs(relations).max(axis=1, keepdims=True)  # or the norm may overflow
        unit_rows: Array = relations / np.linalg.norm(relations, axis=1, keepdims=True)
        return unit_rows

    @property
    def eigenvalues_(self) -> Array:
        """The r smallest eigenvalues of `covariance_`, as the tracked subspace gives them."""
        basis = self._unpadded(self._started_solver.basis)
        projected = basis.conj() @ self.covariance_ @ basis.T
        is_unsorted = self.params_["method"] == "past" and self.params_["solver"] == "gradient"
        values = np.linalg.eigvalsh(projected) if is_unsorted else projected.diagonal().real
        return np.sort(np.maximum(values, 0))

    @property
    def state_matrix_(self) -> Array:
        """The paper's W, (n, r). Column k has weight `weights[k]` and norm `weights[k] ** -0.5`."""
        solver = self._started_solver
        rows = self.components_ / np.sqrt(solver.weights)[:, np.newaxis]
        if self.params_["solver"] == "gradient":
            rows = self._unpadded(solver.state_rows)
        ranks = np.argsort(np.argsort(self.params_["weights"] or solver.weights, stable=True))
        return rows[ranks].T

    @property
    def is_ready_(self) -> bool:
        """Whether the components rest on more samples than there are channels."""
        unsolved = self._tally("since_rebuild") if self.params_["stride"] > 1 else 0
        return bool(self._tally("n_learned") - unsolved > self.n_features_in_)

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        own = parameters.resolve(self.get_params(), n_features)
        own["robust"] = check_choice("robust", self.robust, False, True)
        return own | super().resolve_params(n_features)

    @property
    def _started_solver(self) -> Solver:
        self._require_started()
        return self._solver

    def _rebuild_period(self) -> int:
        # Rounding in C grows as fast as the past is forgotten, so a short memory rebuilds sooner.
        usual = min(max(256, 8 * self.n_features_in_), self.params_["memory"] or NEVER)
        return int(self.params_["stride"] if self.params_["stride"] > 1 else usual)

    def _run(self, rows: Array, learn: bool, *outputs: Array) -> None:
        state, settings = self._state, self._settings
        # With working space of their own, calls that only score can run side by side.
        sample = self._sample if learn else new_sample(state, settings)
        solver, outputs, first = self._solver, self._both(rows, outputs), 0
        run = _run_for(rows.dtype)
        while first := run(state, settings, solver, sample, rows, learn, *outputs, first):
            r, n = len(solver.basis), self.n_features_in_
            solver.image[:r, :n] = decompose(self.covariance_, r)[1]

    def _allocate(self) -> None:
        super()._allocate()
        self._solver = new_solver(self.params_, self.n_features_in_, self.dtype_)

    def _state_arrays(self) -> dict[str, Array]:
        solver, n = self._solver, self.n_features_in_
        rows = {"basis": solver.basis[:, :n], "state_rows": solver.state_rows[:, :n]}
        control = {name: solver.control[name] for name in solver.control.dtype.names}
        return super()._state_arrays() | rows | control

    def _check_state(self, state: Mapping[str, Array]) -> None:
        super()._check_state(state)
        stride = self.params_["stride"]
        check_count("since_rebuild", state["since_rebuild"][0], 0, stride if stride > 1 else NEVER)


@cache
def _run_for(dtype: np.dtype[Any]) -> Callable[..., int]:
    like, rows = MinorTracker().start(1, dtype), np.empty((1, 1), dtype)
    model = like._state, like._settings, like._solver, like._sample
    return entry_point(kernel.run, *model, rows, True, rows, NO_RESIDUALS, 0)
