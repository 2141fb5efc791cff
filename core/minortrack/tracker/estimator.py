"""The tracker's public class."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from minortrack.estimator import check_count
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array, Missing
from minortrack.tracker import parameters
from minortrack.tracker.kernel import run
from minortrack.tracker.model import TrackerModel
from minortrack.tracker.screening import OPENING_ROWS, opening_spikes
from minortrack.tracker.state import PENDING_ROWS, named_arrays, new_scratch, new_state


class MinorTracker(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TrackerModel):  # type: ignore[misc]
    """Follow the minor components of a stream: the linear relations that its channels obey.

    Parameters
    ----------
    n_components : how many to follow; by default min(4, n // 2), and at least 1.
    method : "wpast" finds each eigenvector; "past" finds only the subspace that they span.
    solver : "direct" needs no tuning; "gradient" is the paper's descent, at `learning_rate`.
    memory : a sample's weight falls by 1 - 1/memory with each later one. "auto" is
        max(1000, 20 n), and None never forgets.
    stride : solve once in this many samples. Every sample is still scored and learned.
    center, scale : remove each channel's running mean, and divide by its running deviation.
    weights : WPAST's D, positive and distinct; by default 1, 2, ... r.
    learning_rate : the gradient solver's η. "auto" is 0.2, or less for widely spread weights.
    screen : keep lone spikes and a stuck input out of the model. False learns every sample.
    missing : "impute" fills NaN from the other channels; "error" refuses it.
    random_state : seeds the starting basis.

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
        self.missing = missing
        self.random_state = random_state

    def update(self, X: ArrayLike) -> Array:
        """Score each row, then learn it. Returns the residuals ‖Qᴴx‖², shape (N,)."""
        return self._learn(self._rows_to_learn(X))[0]

    def update_and_standardize(self, X: ArrayLike) -> tuple[Array, Array]:
        """As `update`, and also return the rows as they were scored: filled, centred and scaled."""
        return self._learn(self._rows_to_learn(X), keep_rows=True)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """As `update`, but return the tracker."""
        self.update(X)
        return self

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Forget everything, then learn the rows of X in order."""
        self._learn(self._rows_to_fit(X))
        return self

    def residuals(self, X: ArrayLike) -> Array:
        """Score rows without learning them."""
        return self._run(self._rows_to_score(X, streaming=True), learn=False)[0]

    def transform(self, X: ArrayLike) -> Array:
        """Each row's coordinates along the components, shape (N, r)."""
        coordinates: Array = self._standardize(self._rows_to_score(X)) @ self.components_.conj().T
        return coordinates

    def standardize(self, X: ArrayLike) -> Array:
        """Fill, centre and scale rows as the tracker now would."""
        return self._standardize(self._rows_to_score(X, streaming=True))

    def unstandardize(self, Z: ArrayLike) -> Array:
        """Bring standardised rows back to physical units."""
        rows: Array = np.asarray(Z) * self.scale_ + self.mean_
        return rows

    def impute(self, X: ArrayLike) -> Array:
        """Fill each NaN with its expected value, given the rest of its row."""
        rows = self._rows_to_score(X, streaming=True)
        return np.where(np.isnan(rows), self.unstandardize(self._standardize(rows)), rows)

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        return parameters.resolve(self.get_params(), n_features)

    def _standardize(self, rows: Array) -> Array:
        return self._run(rows, learn=False, keep_rows=True)[1]

    def _run(self, rows: Array, *, learn: bool, keep_rows: bool = False) -> tuple[Array, Array]:
        residuals = np.empty(len(rows))
        standardized = np.empty_like(rows) if keep_rows else rows[:0]
        # With scratch of their own, calls that only score can run side by side.
        scratch = self._scratch if learn else new_scratch(self._state, self._settings)
        _run_for(rows.dtype)(
            self._state, self._settings, scratch, rows, learn, residuals, standardized
        )
        return residuals, standardized

    def _learn(self, rows: Array, *, keep_rows: bool = False) -> tuple[Array, Array]:
        n_seen = self._state.tally[0][0]
        if n_seen >= OPENING_ROWS or not self._settings.screen:
            return self._run(rows, learn=True, keep_rows=keep_rows)
        head, rest = rows[: OPENING_ROWS - n_seen], rows[OPENING_ROWS - n_seen :]
        self._opening[n_seen : n_seen + len(head)] = np.nan_to_num(head)
        self._opening_gaps[n_seen : n_seen + len(head)] = np.isnan(head)
        first = self._run(head, learn=True, keep_rows=keep_rows)
        if n_seen + len(head) == OPENING_ROWS:
            self._unlearn_opening_spikes()
        second = self._run(rest, learn=True, keep_rows=keep_rows)
        return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])

    def _unlearn_opening_spikes(self) -> None:
        """Sensors often power up with nonsense, so start again without any that came."""
        rows = np.where(self._opening_gaps, np.nan, self._opening)
        spikes = opening_spikes(rows, self.params_["center"])
        if not spikes.any():
            return
        before = self.get_state()
        self._allocate()
        self._run(rows[~spikes], learn=True)
        after = self._state_arrays()
        after["n_spikes"] += spikes.sum()
        for name in ("n_seen", "n_imputed"):
            after[name][...] = before[name]

    def _allocate(self) -> None:
        n, r = self.n_features_in_, self.params_["n_components"]
        weights = np.sort(self.params_["weights"] or np.ones(r))
        self._settings = parameters.kernel_settings(self.params_, n)
        self._state = new_state(n, weights, self.dtype_, self.params_["random_state"])
        self._scratch = new_scratch(self._state, self._settings)
        self._opening = np.zeros((OPENING_ROWS, n), self.dtype_)
        self._opening_gaps = np.zeros((OPENING_ROWS, n), bool)
        self._n_features_out = r

    def _state_arrays(self) -> dict[str, Array]:
        opening = {"opening": self._opening, "opening_gaps": self._opening_gaps}
        return named_arrays(self._state) | opening

    def _check_state(self, state: Mapping[str, Array]) -> None:
        check_count("n_pending", state["n_pending"][0], low=0, high=PENDING_ROWS)
        check_count("n_seen", state["n_seen"][0], low=0)
        check_count("since_rebuild", state["since_rebuild"][0], 0, self._settings.rebuild_period)


@cache
def _run_for(dtype: np.dtype[Any]) -> Callable[..., None]:
    like, rows = MinorTracker().start(1, dtype), np.empty((1, 1), dtype)
    return entry_point(
        run, like._state, like._settings, like._scratch, rows, True, np.empty(1), rows
    )
