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
from minortrack.monitor.backlog import Backlog
from minortrack.monitor.calibration import calibrate, teach
from minortrack.monitor.chart import Chart, Names
from minortrack.monitor.model import new_tracker, residual_scale, take_snapshot
from minortrack.monitor.results import Diagnosis, Event, MonitorResult, Signal
from minortrack.samples import Array, Missing

# The adapting model credits each column with at least this much of the baseline's noise.
# Otherwise it would learn that a stuck sensor never moves, and alarm for good on its repair.
LEAST_NOISE = 0.85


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
        adapting, frozen = self._adapting.judge(vectors), self._frozen.judge(vectors)
        _, contributions, estimates = adapting if signal == "alarm" else frozen
        if np.isnan(rows).any():
            np.copyto(estimates, self.tracker_.impute(vectors)[:, -n:], where=np.isnan(rows))
        suspect = contributions.argmax(axis=1)
        return Diagnosis(adapting[0], frozen[0], contributions, suspect, estimates, self._names)

    def rebaseline(self) -> list[Event]:
        """Accept a new normal: begin another warm-up, and return the episodes that this ends."""
        if not self.__sklearn_is_fitted__():
            return []
        end, names = self.n_samples_seen_, self._names
        ended = self._adapting.close(end, names) + self._frozen.close(end, names)
        self._begin_warmup()
        return ended

    @property
    def n_samples_seen_(self) -> int:
        return self._counts.item(0)

    @property
    def n_imputed_(self) -> int:
        """How many missing values have arrived."""
        return int(self._counts[2])

    @property
    def warmup_remaining_(self) -> int:
        """Samples still to come before the first one is scored."""
        return max(0, -self._n_watched)

    @property
    def is_ready_(self) -> bool:
        return self._n_watched >= 0

    @property
    def open_events_(self) -> list[Event]:
        """The episodes that have not ended: at most one for each signal."""
        names = self._names
        return self._adapting.episodes(names) + self._frozen.episodes(names)

    @property
    def ignored_channels_(self) -> list[int]:
        """Channels that are not watched, because the warm-up held too few of their values."""
        is_ignored = self._frozen.model.inverse_scale.reshape(-1, self.n_features_in_) == 0
        return np.flatnonzero(is_ignored.all(axis=0) & self.is_ready_).tolist()

    @property
    def _n_watched(self) -> int:
        """Samples since the end of the warm-up: negative before it."""
        seen, warmup_end, _ = self._counts.tolist()
        return int(seen - warmup_end)

    @property
    def _names(self) -> Names:
        given = vars(self).get("feature_names_in_")
        return _default_names(self.n_features_in_) if given is None else tuple(given)

    def _process(self, rows: Array) -> MonitorResult:
        scores, baseline_scores = np.zeros(len(rows)), np.zeros(len(rows))
        vectors = self._embedding.update(rows) if self.params_["lags"] else rows
        if self.params_["missing"] == "impute":
            self._counts[2] += np.count_nonzero(np.isnan(rows))

        events: list[Event] = []
        done = 0 if self.is_ready_ else self._warm_up(rows)
        if done < len(rows):
            vectors, first, names = vectors[done - len(rows) :], self.n_samples_seen_, self._names
            events += self._watch_and_adapt(vectors, first, scores[done:], names)
            events += self._frozen.watch(vectors, first, baseline_scores[done:], names)
            events += self._adapting.episodes(names) + self._frozen.episodes(names)
            events.sort(key=lambda event: (event.start, event.signal))
            self._counts[0] = first + len(vectors)
        return MonitorResult(scores, scores > 1, baseline_scores > 1, baseline_scores, events)

    def _warm_up(self, rows: Array) -> int:
        """Take the rows that belong to the warm-up, and return their number."""
        done = 0
        while done < len(rows) and not self.is_ready_:
            taken = rows[done : done + self.warmup_remaining_]
            self._warmup.offer(taken, np.zeros(len(taken)))
            self._counts[0] += len(taken)
            done += len(taken)
            if self.is_ready_:
                self._end_warmup()
        return done

    def _watch_and_adapt(
        self, vectors: Array, first: int, scores: Array, names: Names
    ) -> list[Event]:
        """The model is refreshed at fixed sample numbers, so that framing changes nothing."""
        ended = []
        start, n_watched = 0, self._n_watched
        due = self._period - n_watched % self._period
        while start < len(vectors):
            block, block_scores = vectors[start:due], scores[start:due]
            ended += self._adapting.watch(block, first + start, block_scores, names)
            self._backlog.offer(block, block_scores)
            if due <= len(vectors) and len(normal := self._backlog.take()):
                self.tracker_.update(normal)
                self._refresh(n_watched + due)
            start, due = due, due + self._period
        return ended

    def _refresh(self, n_watched: int) -> None:
        least_scale = LEAST_NOISE * residual_scale(self._frozen.model)
        n_samples = self.params_["warmup"] + n_watched
        take_snapshot(self._adapting.model, self.tracker_, n_samples, least_scale)

    def _begin_warmup(self) -> None:
        n, dtype, params = self.n_features_in_, self.dtype_, self.params_
        d, gain = n * (params["lags"] + 1), parameters.smoothing_gain(params)
        self._counts[1] = self.n_samples_seen_ + params["warmup"]
        self._period = parameters.refresh_period(d)
        self._warmup = Backlog(params["warmup"], n, dtype)
        self._backlog = Backlog(self._period, d, dtype)
        self._adapting = Chart("alarm", n, d, dtype, gain)
        self._frozen = Chart("off_baseline", n, d, dtype, gain)
        self.tracker_ = new_tracker(d, dtype, params["memory"])

    def _end_warmup(self) -> None:
        lags, rate = self.params_["lags"], self.params_["false_alarm_rate"]
        calibration = calibrate(self._warmup.take(), lags, self._frozen.gain, rate)
        if calibration is None:
            self._begin_warmup()
            return
        self._frozen.model = calibration.baseline
        self._frozen.arm(calibration)
        self._adapting.arm(calibration)
        teach(self.tracker_, calibration.vectors)
        self._refresh(0)

    def _allocate(self) -> None:
        self._counts = np.zeros(3, np.int64)  # samples seen; the warm-up's end; missing values
        self._embedding = DelayEmbedding(self.params_["lags"] + 1, missing="impute")
        self._embedding.start(self.n_features_in_, self.dtype_)
        self._begin_warmup()

    def _state_arrays(self) -> dict[str, Array]:
        parts = {
            "tracker": self.tracker_._state_arrays(),
            "embedding": self._embedding._state_arrays(),
            "warmup": self._warmup.state_arrays(),
            "backlog": self._backlog.state_arrays(),
            "alarm": self._adapting.state_arrays(),
            "off_baseline": self._frozen.state_arrays(),
        }
        counts = zip(("n_seen", "warmup_end", "n_imputed"), self._counts[:, None], strict=True)
        return dict(counts) | {
            f"{part}.{name}": array for part in parts for name, array in parts[part].items()
        }

    def _check_state(self, state: Mapping[str, Array]) -> None:
        for part, model in (("tracker.", self.tracker_), ("embedding.", self._embedding)):
            own = {key.removeprefix(part): state[key] for key in state if key.startswith(part)}
            model._check_state(own)
        seen, warmup = state["n_seen"].item(), self.params_["warmup"]
        remaining = state["warmup_end"].item() - seen
        n_warming = warmup - remaining if remaining > 0 else 0
        bounds = {
            "n_seen": (0, 2**62),
            "warmup_end": (warmup, seen + warmup),
            "warmup.n_kept": (n_warming, n_warming),
            "warmup.hold": (0, 0),
            "embedding.count": (seen, seen) if self.params_["lags"] else (0, 0),
            "backlog.n_kept": (0, self._period),
            "alarm.suspect": (0, self.n_features_in_ - 1),
            "off_baseline.suspect": (0, self.n_features_in_ - 1),
        }
        for name, (low, high) in bounds.items():
            check_count(name, state[name].item(), low, high)


@cache
def _default_names(n_channels: int) -> Names:
    return tuple(f"x{j}" for j in range(n_channels))
