"""What every model with a running covariance offers: its statistics, its counts and its state."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from minortrack.covariance.inverse import DEAD_LOADING
from minortrack.covariance.kernel import refresh
from minortrack.covariance.moments import write_covariance
from minortrack.covariance.screening import LONGEST_REPEAT, OPENING_ROWS, find_opening_spikes
from minortrack.covariance.state import (
    INVERSE_SCALE,
    OFFSET,
    ORIGIN,
    PENDING_ROWS,
    SUM,
    KernelSettings,
    State,
    named_arrays,
    new_sample,
    new_state,
)
from minortrack.estimator import NEVER, StreamingEstimator, check_choice, check_count, check_number
from minortrack.samples import Array


class BaseStatistics(StreamingEstimator):
    """Forgetting, centring and screening, with their counts. Each attribute is a fresh copy."""

    memory: float | Literal["auto"] | None
    _has_matrices = False

    @abstractmethod
    def _rebuild_period(self) -> int:
        """How many samples are learned between two inversions of R, or two solves."""

    @abstractmethod
    def _run(self, rows: Array, learn: bool, *outputs: Array) -> None:
        """Pass rows through the kernel. The first output, if any, takes them standardised."""

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        given = self.get_params()
        return {
            "memory": resolve_memory(given["memory"], n_features),
            "center": check_choice("center", given["center"], False, True),
            "screen": check_choice("screen", given["screen"], False, True),
        }

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Forget everything, then learn the rows of X in order.

        With `memory="auto"` they all weigh alike, and forgetting begins with the next update.

        Parameters
        ----------
        X : array-like of shape (N, n)
        y : ignored

        Returns
        -------
        self
        """
        rows = self._rows_to_fit(X)
        if self.memory == "auto":
            self._settings = self._kernel_settings()._replace(growth=1.0)
        self._learn(rows)
        self._settings = self._kernel_settings()
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the next rows of the stream.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
        y : ignored

        Returns
        -------
        self
        """
        self._learn(self._rows_to_learn(X))
        return self

    def retune(self, *, memory: float | Literal["auto"] | None) -> Self:
        """Forget at a new rate from the next sample on, keeping all that was learned.

        Parameters
        ----------
        memory : float, "auto" or None

        Returns
        -------
        self
        """
        tally = self._started_state.tally
        self.params_ = self.params_ | {"memory": resolve_memory(memory, self.n_features_in_)}
        self.memory = memory
        self._settings = self._kernel_settings()
        latest = tally["n_learned"] - tally["since_rebuild"] + self._settings.rebuild_period
        tally["next_rebuild"] = np.minimum(tally["next_rebuild"], latest)
        return self

    def standardize(self, X: ArrayLike) -> Array:
        """Fill, centre and scale rows, without learning them.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N, n)
            `(X - mean_) / scale_`, which saturates at `MAX_MAGNITUDE`.
        """
        return self._standardize(self._rows_to_score(X, streaming=True))

    def unstandardize(self, Z: ArrayLike) -> Array:
        """Bring standardised rows back to physical units.

        Parameters
        ----------
        Z : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray
            `Z * scale_ + mean_`.
        """
        rows: Array = np.asarray(Z) * self.scale_ + self.mean_
        return rows

    @property
    def mean_(self) -> Array:
        """The weighted mean, or zeros without `center`."""
        channels = self._started_state.channels
        return self._unpadded(channels[ORIGIN] + channels[OFFSET])

    @property
    def sample_mean_(self) -> Array:
        """The weighted mean, with or without `center`.

        An uncentred state of format 1 kept none, so it is NaN until that past is forgotten.
        """
        weight = self._tally("total_weight")
        if self.params_["center"] or not weight:
            return self.mean_
        share = 1 / weight if self._tally("unsummed_weight") < 1e-12 * weight else np.nan
        mean: Array = share * self._unpadded(self._state.channels[SUM])
        return mean

    @property
    def scale_(self) -> Array:
        """The weighted deviations, or ones without `scale`. A dead channel takes the least one."""
        scale: Array = 1 / self._unpadded(self._started_state.channels[INVERSE_SCALE]).real
        return scale

    @property
    def effective_samples_(self) -> float:
        """How many equally weighted samples R is worth: about twice `memory`, in the long run."""
        return float(self._tally("total_weight") ** 2 / (self._tally("total_square_weight") or 1))

    @property
    def n_samples_seen_(self) -> int:
        """Samples that have arrived, whether they were learned or not."""
        return int(self._tally("n_seen"))

    @property
    def n_spikes_(self) -> int:
        """Samples that were not learned, being far beyond the rest."""
        return int(self._tally("n_spikes"))

    @property
    def n_stuck_(self) -> int:
        """Samples that were not learned, being part of a long run of equal ones."""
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

    def _standardize(self, rows: Array) -> Array:
        standardized = np.empty_like(rows)
        self._run(rows, False, standardized)
        return standardized

    def _learn(self, rows: Array, *outputs: Array) -> None:
        n_seen = self._n_seen.item()
        if n_seen >= OPENING_ROWS or not self._settings.screen:
            self._run(rows, True, *outputs)
            return
        k = min(OPENING_ROWS - n_seen, len(rows))
        self._opening[n_seen : n_seen + k] = np.nan_to_num(rows[:k])
        self._opening_gaps[n_seen : n_seen + k] = np.isnan(rows[:k])
        self._run(rows[:k], True, *(output[:k] for output in outputs))
        if n_seen + k == OPENING_ROWS:
            self._unlearn_opening_spikes()
            self._run(rows[k:], True, *(output[k:] for output in outputs))

    def _unlearn_opening_spikes(self) -> None:
        """Sensors often power up with nonsense, so start again without any that came."""
        rows = np.where(self._opening_gaps, np.nan, self._opening)
        is_spike = find_opening_spikes(rows, self._settings.center, self._settings.robust)
        if not is_spike.any():
            return
        before, settings = self._state.tally, self._settings
        self._allocate()
        self._settings = settings
        self._run(rows[~is_spike], True)
        self._state.tally["n_spikes"] += is_spike.sum()
        for name in ("n_seen", "n_imputed"):
            self._state.tally[name] = before[name]

    def _kernel_settings(self) -> KernelSettings:
        params, memory = self.params_, self.params_["memory"]
        return KernelSettings(
            growth=memory / (memory - 1) if memory else 1.0,
            rebuild_period=self._rebuild_period(),
            longest_repeat=int(max(LONGEST_REPEAT, memory / 10)) if memory else NEVER,
            center=params["center"],
            scale=params.get("scale", False),
            screen=params["screen"],
            robust=params.get("robust", False),
            impute=params.get("missing") == "impute",
        )

    def _allocate(self) -> None:
        n, self._settings = self.n_features_in_, self._kernel_settings()
        self._state = new_state(n, self.dtype_, self._has_matrices)
        self._n_seen = self._state.tally["n_seen"]  # a view, which is quicker to read
        self._sample = new_sample(self._state, self._settings)
        self._opening = np.zeros((OPENING_ROWS, n), self.dtype_)
        self._opening_gaps = np.zeros((OPENING_ROWS, n), bool)

    def _state_arrays(self) -> dict[str, Array]:
        opening = {"opening": self._opening, "opening_gaps": self._opening_gaps}
        return named_arrays(self._state) | opening

    def _check_state(self, state: Mapping[str, Array]) -> None:
        check_count("n_pending", state["n_pending"][0], low=0, high=PENDING_ROWS)
        check_count("n_seen", state["n_seen"][0], low=0)


class BaseCovariance(BaseStatistics):
    """The base of `RunningCovariance` and `MinorTracker`, which keep the whole covariance."""

    _has_matrices = True

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        given = self.get_params()
        return super().resolve_params(n_features) | {
            "scale": check_choice("scale", given["scale"], False, True),
            "missing": check_choice("missing", given["missing"], "error", "impute"),
        }

    def impute(self, X: ArrayLike) -> Array:
        """Fill each NaN with its expected value, given the rest of its row.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)

        Returns
        -------
        ndarray of shape (N, n)
        """
        rows = self._rows_to_score(X, streaming=True)
        return np.where(np.isnan(rows), self.unstandardize(self._standardize(rows)), rows)

    @property
    def covariance_(self) -> Array:
        """R: the weighted second moments of the centred, scaled samples, so that R @ u = λ u."""
        state, n = self._started_state, self.n_features_in_
        R = np.empty((n, n), self.dtype_)
        write_covariance(R, state.moments, state.pending, state.channels, state.tally)
        return R

    @property
    def precision_(self) -> Array:
        """The inverse of `covariance_`, loaded just enough to be finite where that is singular."""
        state = self._refreshed_state()
        unit = state.tally["inverse_unit"][0]
        if not unit:  # every channel is dead
            return np.diag(np.full(self.n_features_in_, 1 / DEAD_LOADING, self.dtype_))
        gain = self.scale_ / np.sqrt(unit)
        precision: Array = self._unpadded(state.inverse).conj() * gain * gain[:, np.newaxis]
        return precision

    def _refreshed_state(self) -> State:
        """A copy with R freshly inverted, since reading a model must not change its course."""
        source, copy = self._started_state, new_state(self.n_features_in_, self.dtype_)
        for new, old in zip(copy, source, strict=True):
            new[...] = old
        refresh(copy, self._settings)
        return copy

    def _upgrade_state(self, state: dict[str, Array]) -> dict[str, Array]:
        """Format 1 was a whole tracker's state, with its solver's scratch."""
        state["needs_rebuild"], state["wary_until"] = state["is_shaken"], 0 * state["n_seen"]
        state["sum"], state["unsummed_weight"] = 0 * state["origin"], state["total_weight"]
        return {name: state[name] for name in self._state_arrays()}


def resolve_memory(memory: Any, n: int) -> float | None:
    """Check a `memory` for samples of n values, and work out what "auto" comes to."""
    if memory is None:
        return None
    if memory == "auto":
        return max(1000, 20 * n)
    try:
        samples = check_number("memory", memory, 1.99, NEVER)
    except ValueError:
        raise ValueError(
            'memory must be a number of samples of at least 2, "auto", or None to never forget '
            f"(a forgetting factor β is a memory of 1 / (1 - β)); got {memory!r}"
        ) from None
    return int(samples) if samples.is_integer() else samples
