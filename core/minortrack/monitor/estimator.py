"""The monitor: warm up, then watch a stream against an adapting model and a frozen one."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from minortrack.covariance import RunningCovariance
from minortrack.embedding import DelayEmbedding, embed
from minortrack.estimator import StreamingEstimator, check_choice, check_count
from minortrack.monitor import parameters
from minortrack.monitor.engine import Engine, Reporter
from minortrack.monitor.reconciliation import reconcile
from minortrack.monitor.results import Diagnosis, Event, MonitorResult, Signal
from minortrack.monitor.upgrade import upgrade
from minortrack.samples import Array, Missing
from minortrack.tracker import MinorTracker


class Monitor(StreamingEstimator):
    """Raise calibrated alarms on a stream, tell of each change once, and name the channel.

    The first `warmup` samples define normal behaviour. After them, `off_baseline` marks a
    departure from that frozen model, and `alarm` a departure from one that follows slow drift.

    Parameters
    ----------
    warmup : int, default=500
        Samples of normal operation to learn from; at least 3 · channels · (lags + 1).
    lags : int, default=0
        Earlier samples to model along with each one.
    false_alarm_rate : float, default=0.01
        The share of normal samples on which each signal may be raised. Events are far rarer.
    smoothing : int, default=8
        Samples that a score averages, lags included. More finds fainter faults, later.
    memory : int, "auto" or None, default="auto"
        Samples that the adapting model remembers; None is all. "auto" is 4 · warmup up to
        16,000, and at least `warmup`.
    missing : {"error", "impute"}, default="error"
        Refuse NaN, or judge a sample by the channels that it has.
    max_warmup : int or "auto", default="auto"
        A warm-up in which the plant was not steady doubles, up to this length, while the monitor
        already watches. "auto" is 16 · warmup for a warm-up of under 2,000 samples.
    patience : int or "auto", default="auto"
        Samples after which an alarm is learned as a lasting change. "auto" is min(warmup, 500).

    Attributes
    ----------
    is_ready_ : bool
        Whether samples are being scored.
    warmup_remaining_ : int
        Samples still to come before the first one is.
    open_events_ : list of Event
    is_off_baseline_ : bool
        Whether the samples have lastingly left the baseline, whichever event told of it.
    ignored_channels_ : list of int
        Channels that are not modelled, because the warm-up held too few of their values.
    baseline_, normal_ : RunningCovariance
        Of the warm-up, and of the adapting model: for reading, not for teaching.
    tracker_ : MinorTracker
        A converged tracker of `normal_`, made on request.
    n_samples_seen_, n_imputed_ : int
        Samples that have arrived, and the missing values among them.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(700, 1)) + 0.1 * rng.normal(size=(700, 4))
    >>> X[600:, 2] += 1
    >>> (event,) = Monitor().update(X).events
    >>> event.signal, event.start, event.end, event.suspect_name
    ('alarm', 600, None, 'x2')
    """

    def __init__(
        self,
        warmup: int = 500,
        lags: int = 0,
        false_alarm_rate: float = 0.01,
        smoothing: int = 8,
        memory: int | Literal["auto"] | None = "auto",
        missing: Missing = "error",
        max_warmup: int | Literal["auto"] = "auto",
        patience: int | Literal["auto"] = "auto",
    ) -> None:
        self.warmup = warmup
        self.lags = lags
        self.false_alarm_rate = false_alarm_rate
        self.smoothing = smoothing
        self.memory = memory
        self.missing = missing
        self.max_warmup = max_warmup
        self.patience = patience

    def resolve_params(self, n_features: int) -> dict[str, Any]:
        return parameters.resolve(self.get_params(), n_features)

    def update(self, X: ArrayLike, on_report: Reporter | None = None) -> MonitorResult:
        """Score each sample, then learn it unless it belongs to an alarm event.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
        on_report : callable, optional
            Given the open and the newly ended events before each change to the models, and after
            the last row. It may `diagnose` rows, with the same result however X was cut.

        Returns
        -------
        MonitorResult
        """
        return self._process(self._rows_to_learn(X), on_report)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh on X. Rows past the warm-up are watched like any others.

        Parameters
        ----------
        X : array-like of shape (N, n)
        y : ignored

        Returns
        -------
        self
        """
        self._process(self._rows_to_fit(X))
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """As `update`, but return the monitor.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
        y : ignored

        Returns
        -------
        self
        """
        self.update(X)
        return self

    def diagnose(self, X: ArrayLike, signal: Signal = "alarm") -> Diagnosis:
        """Judge each row of a recording on its own, with no smoothing and no learning.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
            Lags before the first row count as missing.
        signal : {"alarm", "off_baseline"}, default="alarm"
            Whose model gives the contributions and the estimates.

        Returns
        -------
        Diagnosis
            Its scores pass 1 about as rarely as `false_alarm_rate` says.
        """
        check_choice("signal", signal, "alarm", "off_baseline")
        rows, engine = self._rows_to_score(X, streaming=True), self._ready_engine
        lags, n = self.params_["lags"], self.n_features_in_
        vectors = embed(np.concatenate([np.full((lags, n), np.nan), rows]), lags + 1)
        judged = {name: engine.judge(name, vectors) for name in engine.charts}
        scores = [chart.score_singly(judged[name][0]) for name, chart in engine.charts.items()]
        _, contributions, estimates = judged[signal]
        suspect = contributions.argmax(axis=1)
        return Diagnosis(scores[0], scores[1], contributions, suspect, estimates, self._names())

    def reconcile(self, X: ArrayLike) -> Array:
        """Fill the gaps in a recording, and replace a faulty sensor's values. Nothing is learned.

        Rows are compared with the baseline. A sensor is replaced only where no other could be
        to blame. A slight bias is proved by a run of rows, so long recordings do best.

        Parameters
        ----------
        X : array-like of shape (N, n) or (n,)
            Consecutive rows. They may hold NaN, whatever `missing` is.

        Returns
        -------
        ndarray of shape (N, n)
            Every other value is exactly as it was. Gaps in `ignored_channels_` stay.
        """
        rows, engine = self._rows_to_score(X, streaming=True, gaps=True), self._ready_engine
        moments = engine.baseline.moments
        # A sensor that is rounded to a step is no faultier for being off by part of one.
        rounded = moments.covariance + np.diag(engine.normal.noise.resolution**2 / 12)
        return reconcile(rows, moments._replace(covariance=rounded).last(self.n_features_in_))

    def rebaseline(self) -> list[Event]:
        """Accept the present as normal, and take the next `warmup` samples as a new warm-up.

        The monitor goes on watching meanwhile.

        Returns
        -------
        list of Event
            The events that this ends, as persisted.
        """
        if not self.__sklearn_is_fitted__():
            return []
        self._engine.rebaseline()
        return [event for event in self._engine.report(self._names()) if event.outcome]

    def retune(self, **params: Any) -> Self:
        """Change `false_alarm_rate`, `memory` or `patience`, keeping all that was learned.

        Parameters
        ----------
        **params
            The new values.

        Returns
        -------
        self
        """
        engine = self._started_engine
        for name in params.keys() - parameters.RETUNABLE:
            raise ValueError(f"{name} cannot change without a new start")
        self.params_ = engine.params = parameters.resolve(self.params_ | params, engine.n_channels)
        self.set_params(**params)
        engine.rebuild()
        return self

    def set_state(self, state: Mapping[str, Array]) -> Self:
        # The samples of a warm-up are stored only as far as they have come.
        schedule = self._started_engine.schedule
        n_kept = schedule["n_kept"].item()
        schedule["n_kept"] = len(state["kept"]) if "kept" in state else _n_kept_in(state)
        try:
            return super().set_state(state)
        except ValueError:
            schedule["n_kept"] = n_kept
            raise

    @property
    def n_samples_seen_(self) -> int:
        return self._started_engine.n_seen

    @property
    def n_imputed_(self) -> int:
        return int(self._started_engine.watch.counts["n_imputed"].item())

    @property
    def warmup_remaining_(self) -> int:
        return self._started_engine.warmup_remaining

    @property
    def is_ready_(self) -> bool:
        return self._started_engine.is_ready

    @property
    def open_events_(self) -> list[Event]:
        return self._started_engine.report(self._names())

    @property
    def is_off_baseline_(self) -> bool:
        return self._started_engine.charts["off_baseline"].is_open

    @property
    def ignored_channels_(self) -> list[int]:
        is_ignored = self._started_engine.baseline.noise.is_ignored
        return np.flatnonzero(is_ignored.reshape(-1, self.n_features_in_).all(axis=0)).tolist()

    @property
    def baseline_(self) -> RunningCovariance:
        return self._started_engine.baseline.covariance

    @property
    def normal_(self) -> RunningCovariance:
        return self._started_engine.normal.covariance

    @property
    def tracker_(self) -> MinorTracker:
        return MinorTracker.from_covariance(self.normal_)

    @property
    def _started_engine(self) -> Engine:
        self._require_started()
        return self._engine

    @property
    def _ready_engine(self) -> Engine:
        if not self.is_ready_:
            raise NotFittedError(
                f"the monitor is still warming up: it needs {self.warmup_remaining_} more samples"
            )
        return self._engine

    def _names(self) -> tuple[str, ...]:
        given = vars(self).get("feature_names_in_")
        return _default_names(self.n_features_in_) if given is None else tuple(given.tolist())

    def _process(self, rows: Array, on_report: Reporter | None = None) -> MonitorResult:
        if self.params_["missing"] == "impute" and (n_missing := np.count_nonzero(np.isnan(rows))):
            self._engine.watch.counts["n_imputed"] += n_missing
        vectors = self._embedding.update(rows) if self.params_["lags"] else rows
        return self._engine.process(rows, vectors, self._names(), on_report)

    def _allocate(self) -> None:
        self._engine = Engine(self.params_, self.n_features_in_, self.dtype_)
        self._embedding = DelayEmbedding(self.params_["lags"] + 1, missing="impute")
        self._embedding.start(self.n_features_in_, self.dtype_)

    def _parts(self) -> dict[str, StreamingEstimator]:
        parts = {"covariance.": self.normal_, "baseline.": self.baseline_}
        return {**parts, "embedding.": self._embedding}

    def _state_arrays(self) -> dict[str, Array]:
        return self._engine.state_arrays()

    def _upgrade_state(self, state: dict[str, Array]) -> dict[str, Array]:
        return upgrade(state, Engine(self.params_, self.n_features_in_, self.dtype_))

    def _check_state(self, state: Mapping[str, Array]) -> None:
        self._engine.check_state(state)
        n_embedded = state["n_seen"].item() if self.params_["lags"] else 0
        check_count("embedding.count", state["embedding.count"].item(), n_embedded, n_embedded)

    def _rebuild_scratch(self) -> None:
        self._engine.rebuild()


def _n_kept_in(old_state: Mapping[str, Array]) -> int:
    return int(np.sum(old_state.get("warmup.n_kept", 0)))


@cache
def _default_names(n_channels: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_channels))
