"""Reading a tracker's model: its components, statistics and counts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minortrack.estimator import StreamingEstimator
from minortrack.samples import Array
from minortrack.tracker.alignment import Alignment, align, find_ties
from minortrack.tracker.exact import decompose
from minortrack.tracker.moments import write_covariance
from minortrack.tracker.state import INVERSE_SCALE, OFFSET, ORIGIN, State


class TrackerModel(StreamingEstimator):
    """The read-only half of `MinorTracker`. Each attribute is a fresh copy."""

    _state: State

    @property
    def components_(self) -> Array:
        """(r, n) orthonormal rows. WPAST's are the eigenvectors, smallest eigenvalue first."""
        state = self._started_state
        is_unsorted = self.params_["method"] == "past" and self.params_["solver"] == "direct"
        return self._unpadded(state.state_rows if is_unsorted else state.basis)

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
        basis = self._unpadded(self._started_state.basis)
        projected = basis.conj() @ self.covariance_ @ basis.T
        is_unsorted = self.params_["method"] == "past" and self.params_["solver"] == "gradient"
        values = np.linalg.eigvalsh(projected) if is_unsorted else projected.diagonal().real
        return np.sort(np.maximum(values, 0))

    @property
    def state_matrix_(self) -> Array:
        """The paper's W, (n, r). Column k has weight `weights[k]` and norm `weights[k] ** -0.5`."""
        state = self._started_state
        rows = self.components_ / np.sqrt(state.weights)[:, np.newaxis]
        if self.params_["solver"] == "gradient":
            rows = self._unpadded(state.state_rows)
        ranks = np.argsort(np.argsort(self.params_["weights"] or state.weights, stable=True))
        return rows[ranks].T

    @property
    def mean_(self) -> Array:
        """The weighted mean, or zeros without `center`."""
        channels = self._started_state.channels
        return self._unpadded(channels[ORIGIN] + channels[OFFSET])

    @property
    def scale_(self) -> Array:
        """The weighted deviations, or ones without `scale`. A dead channel takes the least one."""
        scale: Array = 1 / self._unpadded(self._started_state.channels[INVERSE_SCALE]).real
        return scale

    @property
    def covariance_(self) -> Array:
        """R: the weighted second moments of the centred, scaled samples, so that R @ u = λ u."""
        state, n = self._started_state, self.n_features_in_
        R = np.empty((n, n), self.dtype_)
        write_covariance(R, state.moments, state.pending, state.channels, state.tally)
        return R

    def exact_decomposition(self) -> tuple[Array, Array]:
        """All n eigenvalues of `covariance_`, smallest first, and the eigenvectors as rows."""
        return decompose(self.covariance_)

    def direction_cosines(self, reference: ArrayLike | None = None) -> Array:
        """Each component's cosine to the exact eigenvector, or to its row of `reference`."""
        return self.alignment(reference).cosines

    def alignment(self, reference: ArrayLike | None = None) -> Alignment:
        """The direction cosines, with their angles, the subspace angle and the tied components."""
        R, r = self.covariance_, self.params_["n_components"]
        eigenvalues, vectors = decompose(R)
        tied = find_ties(eigenvalues, vectors, R, self.effective_samples_)[:r]
        return align(self.components_, vectors[:r] if reference is None else reference, tied)

    @property
    def is_ready_(self) -> bool:
        """Whether the components rest on more samples than there are channels."""
        unsolved = self._tally("since_rebuild") if self.params_["stride"] > 1 else 0
        return bool(self._tally("n_learned") - unsolved > self.n_features_in_)

    @property
    def effective_samples_(self) -> float:
        """How many equally weighted samples R is worth: about twice `memory`, in the long run."""
        return float(self._tally("total_weight") ** 2 / (self._tally("total_square_weight") or 1))

    @property
    def n_samples_seen_(self) -> int:
        return int(self._tally("n_seen"))

    @property
    def n_spikes_(self) -> int:
        """Samples that were scored but not learned, being far beyond the rest."""
        return int(self._tally("n_spikes"))

    @property
    def n_stuck_(self) -> int:
        """Samples that were scored but not learned, being part of a long run of equal ones."""
        return int(self._tally("n_stuck"))

    @property
    def n_imputed_(self) -> int:
        """Values that were missing and were filled."""
        return int(self._tally("n_imputed"))

    @property
    def _started_state(self) -> State:
        self._require_started()
        return self._state

    def _tally(self, name: str) -> Any:
        return self._started_state.tally[name][0]

    def _unpadded(self, rows: Array) -> Array:
        return rows[..., : self.n_features_in_].copy()
