"""The monitor: warm up, then watch a stream against an adapting model and a frozen one."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from minortrack.embedding import DelayEmbedding, embed
from minortrack.estimator import StreamingEstimator, check_choice, check_count
from minortrack.monitor import parameters
from minortrack.monitor.engine import Engine
from minortrack.monitor.results import Diagnosis, Event, MonitorResult, Signal
from minortrack.monitor.scoring import judge_rows
from minortrack.samples import Array, Missing
from minortrack.tracker import MinorTracker


class Monitor(StreamingEstimator):
    """Raise calibrated alarms on a stream, and name the channel at fault.

    The first `warmup` samples define normal behaviour. After them, `off_baseline` marks a
    departure from that frozen model, and `alarm` a departure from one that follows slow
    drift but learns nothing while in alarm.

    Parameters
    ----------
    warmup : samples of normal operation to learn from; at least 3 · channels · (lags + 1).
    lags : earlier samples to model along with each one.
    false_alarm_rate : the share of normal samples on which each signal may be raised.
    smoothing : samples that a score averages, lags included. More finds fainter faults, later.
    memory : samples that the adapting model remembers; "auto" is `warmup`, None is all.
    missing : "impute" accepts NaN, and judges a sample by the channels that it has.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(700, 1)) + 0.1 * rng.normal(size=(700, 4))
    >>> X[600:, 2] += 1
    >>> out = Monitor().update(X)
    >>> event = out.events[-1]
    >>> event.start, event.end, event.suspect_name
    (600, None, 'x2')
    """

    def __init__(
        self,
        warmup: int = 500,
        lags: int = 0,
        false_alarm_rate: float = 0.01,
        smoothing: int = 8,
        memory: int | Literal["auto"] | None = "auto",
        missing: Missing = "error",
    ) -> None:
        self.warmup = warmup
        self.lags = lags
        self.false_alarm_rate = false_alarm_rate
        self.smoothing = smoothing
        self.memory = memory
        self.missing = missing

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        return parameters.resolve(self.get_params(), n_features)

    def update(self, X: ArrayLike) -> MonitorResult:
        """Score each sample, then learn it unless it is in or just after an alarm."""
        return self._process(self._rows_to_learn(X))

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh on X. Rows past the warm-up are watched like any others."""
        self._process(self._rows_to_fit(X))
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """`update`, without its result."""
        self.update(X)
        return self

    def diagnose(self, X: ArrayLike, signal: Signal = "alarm") -> Diagnosis:
        """Judge each row of a recording on its own, with no smoothing and no learning.

        Scores above 1 are again as rare as `false_alarm_rate`. Contributions and estimates
        come from the model behind `signal`. Lags before the first row count as missing.
        """
        check_choice("signal", signal, "alarm", "off_baseline")
        rows = self._rows_to_score(X, streaming=True)
        if not self.is_ready_:
            raise NotFittedError(
                f"the monitor is still warming up: it needs {self.warmup_remaining_} more samples"
            )
        lags, n = self.params_["lags"], self.n_features_in_
        vectors = embed(np.concatenate([np.full((lags, n), np.nan), rows]), lags + 1)
        judged = {name: judge_rows(chart, vectors) for name, chart in self._engine.charts.items()}
        _, contributions, estimates = judged[signal]
        if np.isnan(rows).any():
            np.copyto(
                estimates, self._engine.covariance.impute(vectors)[:, -n:], where=np.isnan(rows)
            )
        scores = judged["alarm"][0], judged["off_baseline"][0]
        suspect = contributions.argmax(axis=1)
        return Diagnosis(*scores, contributions, suspect, estimates, self._names())

    def rebaseline(self) -> list[Event]:
        """Accept a new normal: begin another warm-up, and return the episodes that this ends."""
        if not self.__sklearn_is_fitted__():
            return []
        ended = self._episodes(end=self.n_samples_seen_)
        self._engine.begin_warmup()
        return ended

    @property
    def n_samples_seen_(self) -> int:
        return self._started_engine.n_seen

    @property
    def n_imputed_(self) -> int:
        """How many missing values have arrived."""
        return int(self._started_engine.counts["n_imputed"].item())

    @property
    def warmup_remaining_(self) -> int:
        """Samples still to come before the first one is scored."""
        return max(0, -self._started_engine.n_watched)

    @property
    def is_ready_(self) -> bool:
        return self.warmup_remaining_ == 0

    @property
    def open_events_(self) -> list[Event]:
        """The episodes that have not ended: at most one for each signal."""
        return self._episodes(end=None)

    @property
    def ignored_channels_(self) -> list[int]:
        """Channels that are not watched, because the warm-up held too few of their values."""
        baseline = self._started_engine.watch.frozen.model
        is_ignored = (baseline.inverse_scale.reshape(-1, self.n_features_in_) == 0).all(axis=0)
        return np.flatnonzero(is_ignored & self.is_ready_).tolist()

    @property
    def tracker_(self) -> MinorTracker:
        """A converged tracker of the adapting model, made on request."""
        return MinorTracker.from_covariance(self._started_engine.covariance)

    @property
    def _started_engine(self) -> Engine:
        self._require_started()
        return self._engine

    def _names(self) -> tuple[str, ...]:
        given = vars(self).get("feature_names_in_")
        return _default_names(self.n_features_in_) if given is None else tuple(given.tolist())

    def _episodes(self, end: int | None) -> list[Event]:
        charts, names = self._started_engine.charts, self._names()
        return [event for signal in charts for event in charts[signal].episode(signal, end, names)]

    def _process(self, rows: Array) -> MonitorResult:
        if self.params_["missing"] == "impute" and (n_missing := np.count_nonzero(np.isnan(rows))):
            self._engine.counts["n_imputed"] += n_missing
        vectors = self._embedding.update(rows) if self.params_["lags"] else rows
        return self._engine.process(rows, vectors, self._names())

    def _allocate(self) -> None:
        self._engine = Engine(self.params_, self.n_features_in_, self.dtype_)
        self._embedding = DelayEmbedding(self.params_["lags"] + 1, missing="impute")
        self._embedding.start(self.n_features_in_, self.dtype_)

    def _parts(self) -> dict[str, StreamingEstimator]:
        return {"covariance.": self._engine.covariance, "embedding.": self._embedding}

    def _state_arrays(self) -> dict[str, Array]:
        return self._engine.state_arrays()

    def _upgrade_state(self, state: dict[str, Array]) -> dict[str, Array]:
        return {name.replace("tracker.", "covariance."): array for name, array in state.items()}

    def _check_state(self, state: Mapping[str, Array]) -> None:
        self._engine.check_state(state)
        n_embedded = state["n_seen"].item() if self.params_["lags"] else 0
        check_count("embedding.count", state["embedding.count"].item(), n_embedded, n_embedded)


@cache
def _default_names(n_channels: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_channels))
