"""A monitor's moving parts, from the start of one warm-up until a new baseline is asked for."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from minortrack.estimator import check_count
from minortrack.monitor import parameters
from minortrack.monitor.backlog import keep_rows, new_backlog
from minortrack.monitor.calibration import calibrate, teach
from minortrack.monitor.chart import Chart, new_chart
from minortrack.monitor.model import new_covariance, noise_floor, take_snapshot
from minortrack.monitor.results import Event, MonitorResult, Signal
from minortrack.monitor.scoring import COUNTS, HOLD, Watch, watch_rows
from minortrack.numerics.jit import entry_point
from minortrack.samples import Array


class Engine:
    def __init__(self, params: Mapping[str, Any], n_channels: int, dtype: np.dtype[Any]) -> None:
        self.params, self.n_channels, self.dtype = params, n_channels, dtype
        self.counts = np.zeros(1, COUNTS)
        self.begin_warmup()

    def begin_warmup(self) -> None:
        """Forget all but the counts."""
        params, n, dtype = self.params, self.n_channels, self.dtype
        d = n * (params["lags"] + 1)
        self.counts[["warmup_end", "hold"]] = self.n_seen + params["warmup"], 0
        self.covariance = new_covariance(d, dtype, params["memory"])
        self.warmup = new_backlog(params["warmup"], n, dtype)
        self.least_scale = np.zeros(d)
        adapting, frozen = new_chart(n, d, dtype), new_chart(n, d, dtype)
        self.charts: dict[Signal, Chart] = {"alarm": adapting, "off_baseline": frozen}
        backlog = new_backlog(parameters.refresh_period(params, d), d, dtype)
        self.watch = Watch(adapting, frozen, backlog, self.counts, parameters.gain(params))

    @property
    def n_seen(self) -> int:
        return int(self.counts.item()[0])

    @property
    def n_watched(self) -> int:
        """Samples since the end of the warm-up: negative before it."""
        n_seen, warmup_end, _, _ = self.counts.item()
        return int(n_seen - warmup_end)

    def process(self, rows: Array, vectors: Array, names: tuple[str, ...]) -> MonitorResult:
        """Take the next rows. `vectors` are the same with their lags, less any that lack some."""
        shape = 2, len(rows)
        scores, is_raised = np.zeros(shape), np.zeros(shape, bool)
        i = self._warm_up(rows) if self.n_watched < 0 else 0
        if i < len(rows) and len(vectors) < len(rows):
            vectors = np.pad(vectors, ((len(rows) - len(vectors), 0), (0, 0)))

        events: list[Event] = []
        while i < len(rows):
            run = _compiled_watch(self.dtype)
            i, has_news, is_due = run(self.watch, vectors, i, scores, is_raised)
            if has_news:
                for k, (signal, chart) in enumerate(self.charts.items()):
                    if not is_raised[k, i - 1]:
                        events += chart.episode(signal, self.n_seen - 1, names)
                    elif i == len(rows):
                        events += chart.episode(signal, None, names)
            if is_due and self.watch.backlog.n_kept[0]:
                self.covariance.update(self.watch.backlog.take())
                self._refresh()
        if len(events) > 1:
            events.sort(key=lambda event: (event.start, event.signal))
        return MonitorResult(scores[0], is_raised[0], is_raised[1], scores[1], events)

    def state_arrays(self) -> dict[str, Array]:
        parts = {"warmup": self.warmup._asdict(), "backlog": self.watch.backlog._asdict()}
        parts |= {signal: chart.state_arrays() for signal, chart in self.charts.items()}
        arrays = {name: self.counts[name] for name in COUNTS.names or ()}
        for part, own in parts.items():
            arrays |= {f"{part}.{name}": array for name, array in own.items()}
        return arrays | {"least_scale": self.least_scale}

    def check_state(self, state: Mapping[str, Array]) -> None:
        n_seen, warmup = state["n_seen"].item(), self.params["warmup"]
        remaining = state["warmup_end"].item() - n_seen
        n_warming = warmup - remaining if remaining > 0 else 0
        bounds = {
            "n_seen": (0, 2**62),
            "warmup_end": (warmup, n_seen + warmup),
            "hold": (0, HOLD),
            "warmup.n_kept": (n_warming, n_warming),
            "backlog.n_kept": (0, len(self.watch.backlog.rows)),
        } | {f"{signal}.suspect": (0, self.n_channels - 1) for signal in self.charts}
        for name, (low, high) in bounds.items():
            check_count(name, state[name].item(), low, high)

    def _warm_up(self, rows: Array) -> int:
        """Take the rows that belong to the warm-up, and return their number."""
        done = 0
        while done < len(rows) and self.n_watched < 0:
            taken = rows[done : done - self.n_watched]
            keep_rows(self.warmup, taken)
            self.counts["n_seen"] += len(taken)
            done += len(taken)
            if self.n_watched == 0:
                self._end_warmup()
        return done

    def _end_warmup(self) -> None:
        lags, rate = self.params["lags"], self.params["false_alarm_rate"]
        calibration = calibrate(self.warmup.take(), lags, self.watch.gain, rate)
        if calibration is None:
            self.begin_warmup()
            return
        for chart in self.charts.values():
            chart.arm(calibration)
        self.least_scale[...] = noise_floor(calibration.baseline, len(calibration.vectors))
        teach(self.covariance, calibration.vectors)
        self._refresh()

    def _refresh(self) -> None:
        n_samples = self.params["warmup"] + self.n_watched
        take_snapshot(self.watch.adapting.model, self.covariance, n_samples, self.least_scale)


@cache
def _compiled_watch(dtype: np.dtype[Any]) -> Any:
    """`watch_rows` for one number type."""
    chart = new_chart(1, 1, dtype)
    watch = Watch(chart, chart, new_backlog(1, 1, dtype), np.zeros(1, COUNTS), 1.0)
    example = watch, np.zeros((1, 1), dtype), 0, np.zeros((2, 1)), np.zeros((2, 1), bool)
    return entry_point(watch_rows, *example)
