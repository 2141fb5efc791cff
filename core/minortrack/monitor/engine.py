"""When a monitor does what: warming up, watching, learning, and accepting a change."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from minortrack.embedding import embed
from minortrack.estimator import NEVER, check_count
from minortrack.monitor.blame import find_suspects
from minortrack.monitor.calibration import calibrate, new_calibration, wander
from minortrack.monitor.chart import (
    CARRIES,
    CENTRE,
    ENDED,
    IDLE,
    OPEN,
    SPAN,
    SUSPECTED,
    Chart,
    as_bits,
)
from minortrack.monitor.model import residual_deviations
from minortrack.monitor.normal import Normal
from minortrack.monitor.parameters import MAX_MEMORY
from minortrack.monitor.results import LOOKBACK, Event, MonitorResult, Signal
from minortrack.monitor.scoring import (
    COUNTS,
    REVIEW_DUE,
    SENSOR_NEWS,
    SUPERSEDED,
    judge_rows,
    new_watch,
    watch_rows,
)
from minortrack.monitor.sensors import NOBODY
from minortrack.monitor.views import CHANGE
from minortrack.monitor.warmup import Upset, screen
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array, check_values

# A warm-up has not seen the plant's range if, on average over the channels, more than this
# share of their variance lay between its fifths.
UNSTEADY = 0.25

_MOST_PASSES = 32  # in one go; an alarm that is still raised at its next review gets more

SCHEDULE = np.dtype(
    [
        ("is_ready", "i8"),
        ("warmup_length", "i8"),  # that the samples being kept are to reach, or 0
        ("n_kept", "i8"),
        ("warmup_start", "i8"),
        ("keeps_baseline", "i8"),  # whether that warm-up is only to set the limits
        ("next_refresh", "i8"),
        ("growth", "i8"),  # how many times `warmup` the last warm-up took
    ]
)

Reporter = Callable[[list[Event]], None]


class Engine:
    def __init__(self, params: Mapping[str, Any], n_channels: int, dtype: np.dtype[Any]) -> None:
        self.params, self.n_channels, self.dtype = params, n_channels, dtype
        d = n_channels * (params["lags"] + 1)
        self.calibration = new_calibration(d)
        self.watch = new_watch(params, n_channels, dtype, self.calibration)
        self.charts: dict[Signal, Chart] = {
            "alarm": self.watch.adapting,
            "off_baseline": self.watch.frozen,
        }
        self.normal = Normal(self.watch.adapting.model, params["memory"], params["missing"])
        self.baseline = Normal(self.watch.frozen.model, None, params["missing"])
        self.schedule = np.zeros(1, SCHEDULE)
        self._run = _compiled_watch(dtype)
        self._may_be_open = False  # spares a healthy stream the search for events
        self._begin_warmup()

    @property
    def n_seen(self) -> int:
        return int(self.watch.counts.item()[0])

    @property
    def is_ready(self) -> bool:
        return bool(self.schedule.item()[0])

    @property
    def warmup_remaining(self) -> int:
        is_ready, length, n_kept, *_ = self.schedule.item()
        return 0 if is_ready else int(length - n_kept)

    def process(
        self, rows: Array, vectors: Array, names: tuple[str, ...], on_report: Reporter | None
    ) -> MonitorResult:
        """Take the next rows. `vectors` are the same with their lags, less any that lack some."""
        if len(vectors) < len(rows):
            vectors = np.pad(vectors, ((len(rows) - len(vectors), 0), (0, 0)))
        scores, i = np.zeros((2, len(rows))), 0
        events: dict[tuple[str, int, int | None], Event] = {}

        def report(*earlier: Event) -> None:
            found = [*earlier, *self.report(names)] if news or self._may_be_open else [*earlier]
            self._may_be_open = bool(found)
            for event in found:
                events[event.key] = event
            if on_report:
                on_report(found)

        # Each step ends on a sample that the state fixes, so that framing changes nothing.
        while i < len(rows):
            is_ready, length, n_kept, _, _, next_refresh, _ = self.schedule.item()
            until_refresh = next_refresh - self.n_seen if is_ready else NEVER
            first, news = i, 0
            stop = min(len(rows), i + length - n_kept) if n_kept < length else len(rows)
            if is_ready:
                stop = min(stop, i + until_refresh)
                i, news = self._run(self.watch, vectors, i, stop, scores)
            else:
                i = stop
                self.watch.counts["n_seen"] += i - first
            if length:
                self._keep(rows[first:i])
            if news & (SUPERSEDED | REVIEW_DUE):
                report()
            if news:
                self._respond(news)
            refreshes = i - first == until_refresh
            ends_warmup = length and self._is_warmup_complete()
            if news or refreshes or ends_warmup or i == len(rows):
                report()
            if refreshes:
                self._refresh()
            if ends_warmup:
                report(*self._end_warmup(names))
        is_raised = scores > 1
        return MonitorResult(scores[0], is_raised[0], is_raised[1], scores[1], [*events.values()])

    def report(self, names: tuple[str, ...]) -> list[Event]:
        """The open events, and those that have ended since the last report."""
        watch = self.watch
        events = watch.adapting.report("alarm", names) + watch.frozen.report("off_baseline", names)
        events += watch.sensors.report(self.n_seen, names, watch.adapting.sample)
        return [event._replace(baseline=self.baseline.moments) for event in events]

    def rebaseline(self) -> None:
        """Take the present as normal at once, and the next samples as a new warm-up."""
        if self.is_ready:
            if self.watch.adapting.tally["phase"] != IDLE:
                age = self.n_seen - self.watch.adapting.tally["start"].item()
                self._learn_change(age - self.params["lags"])
            self.baseline.copy(self.normal)
            for chart in self.charts.values():
                chart.accept()
        self._begin_warmup()

    def set_limits(self) -> None:
        for signal, chart in self.charts.items():
            chart.set_limits(self.calibration, signal, self.params["false_alarm_rate"])

    def judge(self, signal: Signal, vectors: Array) -> tuple[Array, Array, Array]:
        """Each vector's level and relations statistics, contributions and estimates."""
        weights, typical, *_ = self.calibration
        model = self.charts[signal].model
        return judge_rows(model, weights, typical, vectors, self.n_channels, False)

    def state_arrays(self) -> dict[str, Array]:
        watch, sensors = self.watch, self.watch.sensors
        parts = {
            "alarm": watch.adapting.state_arrays(),
            "off_baseline": watch.frozen.state_arrays(),
            "calibration": self.calibration._asdict(),
            "noise": self.normal.noise._asdict(),
            "baseline_noise": self.baseline.noise._asdict(),
            "sensors": sensors._replace(values=as_bits(sensors.values))._asdict(),
        }
        return {
            **{name: watch.counts[name] for name in COUNTS.names or ()},
            **{name: self.schedule[name] for name in SCHEDULE.names or ()},
            **{f"{part}.{name}": own[name] for part, own in parts.items() for name in own},
            "kept": as_bits(self.kept[: max(self.schedule["n_kept"].item(), 0)]),
            "recent": as_bits(watch.recent),
            "is_normal": watch.is_normal,
        }

    def check_state(self, state: Mapping[str, Array]) -> None:
        n_seen, is_ready = state["n_seen"].item(), state["is_ready"].item()
        n_kept, longest = len(state["kept"]), len(self.kept)
        bounds = {
            "n_seen": (0, NEVER),
            "is_ready": (0, 1),
            "n_kept": (n_kept, n_kept),
            "warmup_length": (0 if is_ready else max(n_kept + 1, self.params["warmup"]), longest),
            "next_refresh": (n_seen + 1 if is_ready else 0, n_seen + len(self.watch.recent)),
        } | {f"{signal}.phase": (IDLE, OPEN) for signal in self.charts}
        for name, (low, high) in bounds.items():
            check_count(name, state[name].item(), low, high)
        for owner in state["sensors.owner"].tolist():
            check_count("sensors.owner", owner, NOBODY, self.n_channels)
        for name in ("kept", "recent"):
            check_values(np.array(state[name]).view(self.dtype), self.params["missing"])

    def rebuild(self) -> None:
        """Work out the models and the limits from a state that has just been set."""
        self._set_memory()
        self._may_be_open = True
        if self.is_ready:
            self.normal.refit()
            self.baseline.refit()
            self.set_limits()

    def _set_memory(self) -> None:
        """A plant that needed a longer warm-up needs a longer memory too."""
        memory, growth = self.params["memory"], max(self.schedule["growth"].item(), 1)
        self.normal.covariance.retune(memory=memory and min(memory * growth, MAX_MEMORY))

    def _begin_warmup(self, length: int | None = None) -> None:
        # Memory is taken only as the samples come, so a warm-up that may grow costs nothing yet.
        self.kept = np.zeros((self.params["max_warmup"], self.n_channels), self.dtype)
        length = self.params["warmup"] if length is None else length
        fields = ["warmup_length", "n_kept", "warmup_start", "keeps_baseline"]
        self.schedule[fields] = length, 0, self.n_seen, False

    def _keep(self, rows: Array) -> None:
        n_kept = self.schedule.item()[2]
        taken = rows[: len(self.kept) - n_kept]
        self.kept[n_kept : n_kept + len(taken)] = taken
        self.schedule["n_kept"] = n_kept + len(taken)

    def _is_warmup_complete(self) -> bool:
        """It waits while an alarm is open that may prove to be a fault, or a new normal."""
        _, length, n_kept, *_ = self.schedule.item()
        alarm = self.watch.adapting
        return n_kept >= length and not (alarm.is_open and not alarm.tally["was_learned"])

    def _end_warmup(self, names: tuple[str, ...]) -> list[Event]:
        was_ready, _, n_kept, first, keeps_baseline, *_ = self.schedule.item()
        rows, lags = self.kept[:n_kept], self.params["lags"]
        vectors = embed(rows, lags + 1)
        screened = screen(vectors, min(self.params["patience"], LOOKBACK // 2))
        if screened is None:
            self._begin_warmup()
            self.schedule["keeps_baseline"] = keeps_baseline
            return []

        warmup, upset = screened
        model = warmup.fit()
        calibration = calibrate(warmup, model, self.watch.adapting.gain)
        for own, new in zip(self.calibration, calibration, strict=True):
            own[...] = new
        self.set_limits()
        self.schedule["growth"] = n_kept // self.params["warmup"]
        self._set_memory()
        if not keeps_baseline:
            self.baseline.restart(warmup.filled, warmup.noise)
        least_deviation = residual_deviations(model, len(warmup.vectors))
        # Without that floor it would learn that a quiet sensor never moves.
        self.normal.restart(warmup.filled, warmup.noise._replace(least_deviation=least_deviation))
        self.watch.is_normal[...] = False
        self._schedule_refresh()
        last_runs = self.watch.sensors.learn(rows)

        n_moving = np.count_nonzero(warmup.noise.roughness)
        is_unsteady = wander(warmup.vectors, 5).sum() > UNSTEADY * n_moving
        was_surprised = self.watch.adapting.tally["caution"] > 1
        if (is_unsteady or was_surprised) and n_kept < len(self.kept) and not keeps_baseline:
            self.schedule["warmup_length"] = min(2 * n_kept, len(self.kept))
        else:
            self._begin_warmup(0)
        if was_ready:
            return []
        self.schedule["is_ready"] = True
        self.watch.sensors.since[...] = first + last_runs
        self.watch.recent[(self.n_seen - 1) % len(self.watch.recent)] = vectors[-1]
        return [] if upset is None else self._tell(upset, vectors, first + lags, names)

    def _tell(
        self, upset: Upset, vectors: Array, first: int, names: tuple[str, ...]
    ) -> list[Event]:
        """Report what happened within the first warm-up, whose vectors begin at sample `first`."""
        if upset.end is None and upset.is_left_out:  # the alarm takes it from here
            chart, begun = self.watch.adapting, (SUSPECTED, first + upset.start, self.n_seen - 1)
            chart.tally[["phase", "start", "last_raised"]] = begun
            chart.averages[:CHANGE] = CARRIES[:CHANGE]
            return []
        last = upset.peak_sample + 1
        rows = vectors[max(upset.start, last - self.watch.adapting.smoothing) : last]
        _, shares, estimates = judge_rows(
            upset.before, *self.calibration[:2], rows, len(names), True
        )
        contributions = shares.mean(axis=0)
        suspects = find_suspects(contributions)
        estimate, reading = estimates[-1, suspects[0]], rows[-1, suspects[0] - len(names)]
        event = Event(
            signal="off_baseline",
            start=first + upset.start,
            end=first + (upset.end or len(vectors)),
            peak=upset.peak,
            peak_sample=first + upset.peak_sample,
            contributions=contributions,
            suspect=suspects[0],
            reading=(estimate if np.isnan(reading) else reading).item(),
            estimate=estimate.item(),
            channels=names,
            outcome="persisted" if upset.end is None else "recovered",
            suspects=suspects,
            sample=rows[-1].copy(),
            mean=upset.before.mean,
            baseline=self.baseline.moments if upset.is_left_out else upset.moments,
        )
        return [event]

    def _latest(self, count: int) -> tuple[Array, Array]:
        """The newest vectors, oldest first, and which of them are to be learned."""
        ring, stop = self.watch.recent, self.n_seen
        places = np.arange(stop - min(max(count, 1), len(ring)), stop) % len(ring)
        return ring.take(places, axis=0), self.watch.is_normal.take(places)

    def _schedule_refresh(self) -> None:
        period = (self.normal.covariance.params_["memory"] or NEVER) // 4
        self.schedule["next_refresh"] = self.n_seen + min(period, len(self.watch.recent))

    def _refresh(self) -> None:
        if self.watch.is_normal.any():
            vectors, is_normal = self._latest(len(self.watch.recent))
            self.normal.learn(vectors, is_normal, self.baseline.noise.roughness)
            self.watch.is_normal[...] = False
        self._schedule_refresh()

    def _respond(self, news: int) -> None:
        watch, patience = self.watch, self.params["patience"]
        tally = watch.adapting.tally
        age = self.n_seen - tally["start"].item()
        if news & SENSOR_NEWS:
            vector = self._latest(1)[0]
            estimates = self.judge("alarm", vector)[2][0]
            watch.sensors.review(vector[0, -self.n_channels :], estimates, self.n_seen - 1)
        if tally["phase"] == ENDED and not tally["was_learned"]:
            self._forget_fault(age)
        if news & SUPERSEDED:
            self._learn_change(age // 2)
            tally["phase"] = ENDED
        elif news & REVIEW_DUE and age < patience:
            self.normal.follow_resolution(self._latest(age)[0])
            tally["review"] = tally["start"] + min(age + age // 2, patience)
        elif news & REVIEW_DUE:
            self._learn_change(min(age, patience) // 2)
            tally["review"] = self.n_seen + patience // 2

    def _forget_fault(self, age: int) -> None:
        """An alarm has recovered. Its samples are no part of a new baseline."""
        if self.schedule["warmup_length"] == self.params["warmup"]:
            self.schedule["n_kept"] = max(self.schedule["n_kept"].item() - age, 0)
        frozen = self.watch.frozen
        if frozen.tally["is_silent"] and not frozen.tally["was_learned"]:
            frozen.tally["phase"], frozen.evidence[...] = IDLE, 0  # whatever remains is news

    def _learn_change(self, count: int) -> None:
        """Make the adapting model take the latest vectors for normal."""
        vectors, alarm, frozen = self._latest(count)[0], self.watch.adapting, self.watch.frozen
        self.normal.move_to(vectors)
        # If more has changed than the mean, they are learned again until they fit.
        passes, most = (
            1,
            min(2 * self.normal.covariance.effective_samples_ / len(vectors), _MOST_PASSES),
        )
        while True:
            for _ in range(passes):
                self.normal.covariance.update(vectors)
            self.normal.refit()
            statistics = self.judge("alarm", vectors)[0].mean(axis=0)
            excess = (statistics - alarm.limits[CENTRE, :CHANGE]) / alarm.limits[SPAN, :CHANGE]
            passes *= 2
            if excess.max() < 0.1 or passes > most:
                break
        alarm.tally["was_learned"] = True
        alarm.averages[...] = 0
        if not frozen.is_open or frozen.tally["is_silent"]:  # this change has been told
            told = OPEN, True, True, self.n_seen - 1
            frozen.tally[["phase", "is_silent", "was_learned", "last_raised"]] = told
            frozen.evidence[...] = frozen.enough


@cache
def _compiled_watch(dtype: np.dtype[Any]) -> Any:
    """`watch_rows` for one number type."""
    watch = new_watch({"lags": 0, "smoothing": 1}, 2, dtype, new_calibration(2))
    return entry_point(watch_rows, watch, np.zeros((2, 2), dtype), 0, 0, np.zeros((2, 2)))
