"""What a stream's results and direction cosines have been, and what its operators did."""

from collections import deque
from typing import Annotated, Literal, cast

import numpy as np

from minortrack.samples import Array
from minortrack_app.pipeline import cost
from minortrack_app.pipeline.events import EventSpan
from minortrack_app.pipeline.models import FLAGS, SERIES, Output, Pipeline
from minortrack_app.pipeline.results import (
    Counted,
    Flags,
    Integers,
    Result,
    ValueRows,
    Values,
    example,
)
from minortrack_app.streams.state.bearings import BearingHistory
from minortrack_app.streams.state.peaks import Peaks

KEPT_RESULTS = 5000
"""It is more than the monitor looks back, so an event that is reported late has exact times."""

_KEPT_COSINES = 512
_KEPT_ACTIONS = 200
_SECONDS_BETWEEN_COSINES = 0.25


class Statistics(Result):
    mean: float
    std: float
    min: float
    median: float
    p95: float
    max: float


class ResidualStatistics(Result):
    residual: Statistics | None
    sparse_error: Statistics | None


class Residuals(Counted):
    sample: Annotated[Integers, example([1024, 1025])]
    residual: Annotated[Values, example([0.0012, 0.0004])]
    sparse_error: Annotated[Values | None, example([0.31, 0.08])]
    summary: ResidualStatistics


class Series(Result):
    sample: Annotated[Integers, example([1025])]
    time: Annotated[Values, example([1798868400.2])]
    residual: Annotated[Values, example([0.0012])]
    sparse_error: Values | None
    score: Values | None
    baseline_score: Values | None
    alarm: Flags | None
    off_baseline: Flags | None


class CosineHistory(Result):
    sample: Annotated[Integers, example([511, 1023])]
    time: Annotated[Values, example([1798868349.0, 1798868400.0])]
    values: Annotated[ValueRows, example([[0.998, 0.9999]])]


ActionKind = Literal["acknowledge", "rebaseline", "sensitivity"]


class Action(Result):
    """What an operator did, before the sample of that number."""

    kind: ActionKind
    sample: int
    time: float
    event: int | None
    false_alarm_rate: float | None


class ThinnedHistory(Counted, Series):
    first_sample: Annotated[Integers, example([1018])]
    limit: Annotated[float | None, example(1.0)]
    cosines: CosineHistory
    events: list[EventSpan]
    actions: list[Action]


class History:
    """Tables of results, angles and bearings. Each record begins with a sample and its time."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._series = pipeline.series
        self.results = Peaks(2 + len(self._series), KEPT_RESULTS)
        self.angles = Peaks(2 + pipeline.config.tracker["n_components"], _KEPT_COSINES)
        self.bearings = BearingHistory() if pipeline.lookout else None
        self._pause = max(_SECONDS_BETWEEN_COSINES, 20 * cost.step(pipeline.config).seconds)
        self.measured = (0, 0.0)
        """The vector count and the arrival time at the last measurement of the angles."""
        self.actions: deque[Action] = deque(maxlen=_KEPT_ACTIONS)

    def record(self, output: Output, times: Array, arrival: float) -> None:
        """Add the pipeline's latest output. `times` has one for each sample that went into it."""
        pipeline = self._pipeline
        end = output.first_vector + output.n_vectors
        samples = pipeline.config.last_sample_of(np.arange(output.first_vector, end))
        records = np.empty((2 + len(output.values), output.n_vectors))
        records[0] = samples
        records[1] = times if len(times) == len(samples) else times[samples - pipeline.n_samples]
        for field, name in enumerate(self._series, 2):
            records[field] = output.values[name]
        self.results.extend(records)
        if self.bearings is not None:
            for look in output.looks:
                self.bearings.add(look, times[look.sample - pipeline.n_samples])
        has_angles = pipeline.config.subspace == "minor"
        if has_angles and self._angles_are_due(end, arrival) and pipeline.tracker.is_ready_:
            self.measured = (end, arrival)
            angles = pipeline.tracker.alignment().angles_deg
            self.angles.extend(np.r_[pipeline.n_samples - 1, times[-1], angles][:, np.newaxis])

    def note(
        self, kind: ActionKind, time: float, event: int | None = None, rate: float | None = None
    ) -> None:
        """Add an action, with the event that it acknowledged or the false alarm rate it set."""
        sample = self._pipeline.n_samples
        self.actions.append(
            Action(kind=kind, sample=sample, time=time, event=event, false_alarm_rate=rate)
        )

    def follow_series(self) -> None:
        """After a model was turned on or off. A new one's past is 0, as its warm-up is."""
        fields = {name: field for field, name in enumerate(self._series, 2)}
        self._series = self._pipeline.series
        self.results.select([0, 1, *map(fields.get, self._series)])
        self.bearings = (self.bearings or BearingHistory()) if self._pipeline.lookout else None

    def time_of(self, sample: int) -> float:
        """A sample's time: exact for the latest results, and that of its run's end before them.

        A sample that has yet to come gets the latest time.
        """
        latest = self.results.latest(1)
        return float(self.results.covering(min(sample, latest[0, 0]))[1, 0])

    def residuals(self, limit: int) -> Residuals:
        latest = self._named(self.results.latest(limit))
        residual, sparse_error = latest["residual"], latest["sparse_error"]
        return {
            "n_samples": self._pipeline.n_samples,
            "sample": latest["sample"],
            "residual": residual,
            "sparse_error": sparse_error,
            "summary": {
                "residual": _statistics(residual),
                "sparse_error": _statistics(sparse_error),
            },
        }

    def thinned(self, start: int, end: int, points: int, events: list[EventSpan]) -> ThinnedHistory:
        """The samples from `start` up to `end`. The first and last points may cover others too."""
        n_samples, config = self._pipeline.n_samples, self._pipeline.config
        last = config.last_sample_of(config.vectors_in(end) - 1)
        angles = self.angles.thinned(start, points, last)
        angles = angles[:, angles[0] < end]
        series = self._named(self.results.thinned(start, points, last))
        run = self.results.run_length(start)
        first = config.last_sample_of(config.vectors_in(start) // run * run)
        return {
            "n_samples": n_samples,
            **series,
            "first_sample": np.r_[first, series["sample"] + config.hop][:-1],
            "limit": None if self._pipeline.monitor is None else 1.0,
            "cosines": {
                "sample": angles[0].astype(np.int64),
                "time": angles[1],
                "values": np.cos(np.radians(angles[2:])),
            },
            "events": events,
            "actions": [action for action in self.actions if start <= action["sample"] <= end],
        }

    def samples_between_angles(self) -> int:
        """How many more samples make a measurement due, however little time has passed."""
        config = self._pipeline.config
        return max(4 * config.width, self._pipeline.n_vectors // 4 + 1) * config.hop

    def _angles_are_due(self, n_vectors: int, time: float) -> bool:
        """An exact decomposition costs as much as many updates, so it is done seldom."""
        then_vectors, then_time = self.measured
        if n_vectors - then_vectors < 4 * self._pipeline.config.width:
            return False
        return time - then_time >= self._pause or n_vectors >= 1.25 * then_vectors

    def _named(self, records: Array) -> Series:
        named = {"sample": records[0].astype(np.int64), "time": records[1], **dict.fromkeys(SERIES)}
        for name, values in zip(self._series, records[2:], strict=True):
            named[name] = values > 0 if name in FLAGS else values
        return cast(Series, named)


def _statistics(values: Array | None) -> Statistics | None:
    if values is None or len(values) == 0:
        return None
    low, median, p95, high = np.percentile(values, [0, 50, 95, 100])
    std = (values / high).std() * high if high > 0 else 0.0  # squares of squares could overflow
    return {
        "mean": values.mean(),
        "std": std,
        "min": low,
        "median": median,
        "p95": p95,
        "max": high,
    }
