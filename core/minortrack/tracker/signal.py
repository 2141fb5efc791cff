"""The signal tracker's public class."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from minortrack.covariance.state import PENDING_ROWS, new_sample
from minortrack.estimator import NEVER, check_count
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array
from minortrack.tracker import parameters
from minortrack.tracker.alignment import Alignment, align, find_ties
from minortrack.tracker.base import NO_RESIDUALS, BaseTracker
from minortrack.tracker.signal_kernel import BLOCKS_PER_MEMORY, Subspace, new_subspace, run

MAX_SIGNAL_CHANNELS = 65536


class SignalTracker(BaseTracker):
    """Follow the k principal components of a wide stream, in O(nk) time and memory.

    The minor subspace is their complement, so a row's residual is its energy outside them.

    Parameters
    ----------
    n_components : int, optional
        How many to follow, k. By default min(4, n // 2), and at least 1.
    method : {"wpast", "past"}, default="wpast"
        WPAST finds each eigenvector; PAST finds only the subspace that they span.
    memory : float, "auto" or None, default="auto"
        A sample's weight falls by 1 - 1/memory with each later one. "auto" is
        max(1000, 20 n), but `fit` weighs all its rows alike. None never forgets.
    center : bool, default=False
        Remove each channel's running mean.
    screen : bool, default=True
        Keep lone spikes and a stuck input out of the model. False learns every sample.
    random_state : int, default=0
        Seeds the starting basis.

    Attributes
    ----------
    components_ : ndarray of shape (k, n)
        Orthonormal rows. They move once in a block of at most 64 samples, and of at most 1/32
        of the memory or of the samples so far.
    eigenvalues_ : ndarray of shape (k,)
        The k largest eigenvalues of the weighted covariance, largest first.
    noise_variance_ : float
        The mean of its other eigenvalues.
    is_ready_ : bool
        Whether the components rest on more than k samples.
    mean_, sample_mean_, effective_samples_, n_samples_seen_, n_spikes_, n_stuck_
        As in `RunningCovariance`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> shape = np.sin(np.arange(5000) / 50)
    >>> X = rng.normal(size=(300, 1)) * shape + 0.01 * rng.normal(size=(300, 5000))
    >>> tracker = SignalTracker(n_components=1).fit(X)
    >>> tracker.direction_cosines(shape).round(3)
    array([1.])
    >>> tracker.update([shape, shape + 2 * np.eye(1, 5000)[0]]).round(1)
    array([0., 4.])

    References
    ----------
    Yang (1995), "Projection approximation subspace tracking", doi:10.1109/78.365290.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: Literal["wpast", "past"] = "wpast",
        memory: float | Literal["auto"] | None = "auto",
        center: bool = False,
        screen: bool = True,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.memory = memory
        self.center = center
        self.screen = screen
        self.random_state = random_state

    def alignment(self, reference: ArrayLike | None = None) -> Alignment:
        """Compare the components with reference directions.

        Parameters
        ----------
        reference : array-like of shape (k, n)
            One direction for each component. It is required, since no covariance is kept.

        Returns
        -------
        Alignment
            The direction cosines, their angles, the subspace angle and the tied components.
        """
        variances = np.sort(self._started_subspace.variances)[::-1]
        if reference is None:
            raise ValueError(
                "a signal tracker keeps no covariance to take exact eigenvectors from; "
                "give a reference, with one row for each component"
            )
        tied = find_ties(variances, variances[:1], self.effective_samples_)
        return align(self.components_, reference, tied[: self.params_["n_components"]])

    def principal_axes(self) -> tuple[Array, Array]:
        """Pair each tracked eigenvalue with its eigenvector, for either method.

        Returns
        -------
        eigenvalues : ndarray of shape (k,)
            Largest first.
        eigenvectors : ndarray of shape (k, n)
        """
        subspace = self._started_subspace
        order = np.argsort(-subspace.variances[: subspace.n_components], stable=True)
        return subspace.variances[order], self._unpadded(subspace.basis[order])

    @property
    def components_(self) -> Array:
        """(k, n) orthonormal rows. WPAST's are the eigenvectors, largest eigenvalue first."""
        subspace = self._started_subspace
        rows = subspace.unsorted if len(subspace.unsorted) else subspace.basis
        return self._unpadded(rows[: subspace.n_components])

    @property
    def eigenvalues_(self) -> Array:
        """The k largest eigenvalues of the weighted covariance."""
        return self.principal_axes()[0]

    @property
    def noise_variance_(self) -> float:
        """The mean of the other eigenvalues, to within a rounding of the largest."""
        outside = self._started_subspace.solved["total_variance"][0] - self.eigenvalues_.sum()
        return float(max(outside, 0) / max(self.n_features_in_ - self._subspace.n_components, 1))

    @property
    def is_ready_(self) -> bool:
        """Whether the components rest on more samples than there are components."""
        n_solved = self._tally("n_learned") - self._tally("n_pending")
        return bool(n_solved > self.params_["n_components"])

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        check_count("n_features", n_features, high=MAX_SIGNAL_CHANNELS)
        own = parameters.resolve_shared(self.get_params(), n_features)
        return own | super().resolve_params(n_features)

    @property
    def _started_subspace(self) -> Subspace:
        self._require_started()
        return self._subspace

    def _rebuild_period(self) -> int:
        affordable = np.clip(4 * self.params_["n_components"], PENDING_ROWS // 2, PENDING_ROWS)
        return int(min(affordable, (self.params_["memory"] or NEVER) // BLOCKS_PER_MEMORY))

    def _run(self, rows: Array, learn: bool, *outputs: Array) -> None:
        state, settings, subspace = self._state, self._settings, self._subspace
        sample = self._sample if learn else new_sample(state, settings)
        outputs = self._both(rows, outputs)
        _run_for(rows.dtype)(state, settings, subspace, sample, rows, learn, *outputs)

    def _allocate(self) -> None:
        super()._allocate()
        self._subspace = new_subspace(self.params_, self.n_features_in_, self.dtype_)

    def _state_arrays(self) -> dict[str, Array]:
        (basis, unsorted, variances, coordinates, solved, *_), n = (
            self._subspace,
            self.n_features_in_,
        )
        arrays = super()._state_arrays()
        del arrays["moments"], arrays["inverse"]
        return arrays | {
            "basis": basis[:, :n],
            "unsorted": unsorted[:, :n],
            "variances": variances,
            "coordinates": coordinates,
            **{name: solved[name] for name in solved.dtype.names},
        }

    def _check_state(self, state: Mapping[str, Array]) -> None:
        super()._check_state(state)
        check_count("n_pending", state["n_pending"][0], low=0, high=PENDING_ROWS - 1)


@cache
def _run_for(dtype: np.dtype[Any]) -> Callable[..., None]:
    like, rows = SignalTracker().start(1, dtype), np.empty((1, 1), dtype)
    model = like._state, like._settings, like._subspace, like._sample
    return entry_point(run, *model, rows, True, rows, NO_RESIDUALS)
