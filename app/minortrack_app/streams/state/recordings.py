"""The samples around the start and the peak of a stream's events, and what was expected of them.

Everything is counted in vectors. A recording has the newest sample of each.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from minortrack.monitor import LOOKBACK, Event, Monitor
from minortrack.samples import Array
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import Serial
from minortrack_app.pipeline.events import AlarmEvent, Signal, is_told
from minortrack_app.pipeline.models import Output, Pipeline
from minortrack_app.pipeline.results import Integers, Result, Values, example, sent_as

_BEFORE_START, _AFTER_START, _AROUND_PEAK = 50, 100, 25
_MOST_ROWS = _BEFORE_START + _AFTER_START + 2 * _AROUND_PEAK
_NAME_BYTES = 100

_Rows = Annotated[Array, sent_as(list[list[float | list[float | None] | None]])]


class EventRecording(Result):
    channels: Annotated[list[str], example(["flow_in", "flow_out"])]
    sample: Annotated[Integers, example([5209, 5210])]
    time: Annotated[Values, example([1798868400.1, 1798868400.2])]
    readings: Annotated[_Rows, example([[41.6, 41.7], [41.7, 44.9]])]
    expected: Annotated[_Rows, example([[41.7, 41.6], [44.9, 41.7]])]
    complete: bool


class TakeNotes(Result):
    """All of a take but its rows, as it is stored."""

    signal: Signal
    start: Serial
    peak: float
    channels: list[str]
    spans: list[tuple[Serial, Serial]]
    """The vectors that each clip is to hold: those around the start, then around the peak."""


@dataclass
class _Take:
    """An event's recording in the making. A clip's row is a time, readings and expectations."""

    notes: TakeNotes
    clips: list[Array]

    @property
    def is_complete(self) -> bool:
        spans = zip(self.notes["spans"], self.clips, strict=True)
        return all(first + len(clip) >= stop for (first, stop), clip in spans)


class Recorder:
    """Feeds a monitored pipeline, and records its events.

    An expectation comes from the monitor's model as it stood when the row was first wanted. The
    monitor reports before each change to that model, so framing changes nothing.

    Parameters
    ----------
    pipeline : Pipeline
    capacity : int
        Half this many recordings are of the latest events, and the rest of the strongest.
    """

    def __init__(self, pipeline: Pipeline, capacity: int) -> None:
        self._pipeline, self._capacity = pipeline, capacity
        self._takes: dict[tuple[Signal, int], _Take] = {}
        self._monitor: Monitor = pipeline.require("monitor")
        self._lead = pipeline.monitor_lead()
        self._is_ready = self._is_waiting = False
        self._floor = 0
        """The first vector that a new span may hold."""
        config, dtype = pipeline.config, pipeline.tracker.dtype_
        self._recent = _Recent(_reach(config), config.width, dtype, pipeline.n_vectors)
        self._no_rows = np.empty((0, 1 + 2 * config.dim), dtype)

    def update(self, rows: Array, times: Array) -> Output:
        """As `Pipeline.update`, with a time for each row."""
        pipeline, config = self._pipeline, self._pipeline.config
        if config.is_windowed:
            first = config.last_sample_of(pipeline.n_vectors) - pipeline.n_samples
            times = times[first :: config.hop]
        self._floor = self._recent.first
        output = pipeline.update(rows, partial(self._witness, times))
        self._recent.keep_batch()
        return output

    def recording(self, event: AlarmEvent) -> EventRecording | None:
        take, config = self._takes.get((event["signal"], event["start"])), self._pipeline.config
        if take is None or not any(map(len, take.clips)):
            return None
        spans = zip(take.notes["spans"], take.clips, strict=True)
        numbers = np.concatenate([first + np.arange(len(clip)) for (first, _), clip in spans])
        vectors, places = np.unique(numbers, return_index=True)
        rows = np.concatenate(take.clips)[places]
        # An event that has ended keeps the names that it was told with.
        has_old_names = event["end"] is not None and event["suspect"] in take.notes["channels"]
        return {
            "channels": take.notes["channels"] if has_old_names else config.channel_names,
            "sample": config.last_sample_of(vectors),
            "time": rows[:, 0].real.copy(),
            "readings": rows[:, 1 : 1 + config.dim].copy(),
            "expected": rows[:, 1 + config.dim :].copy(),
            "complete": take.is_complete and event["end"] is not None,
        }

    @property
    def notes(self) -> list[TakeNotes]:
        """The part of the state that is not arrays. Set it before `set_state`."""
        return [take.notes for take in self._takes.values()]

    @notes.setter
    def notes(self, notes: list[TakeNotes]) -> None:
        self._takes = {(each["signal"], each["start"]): _Take(each, []) for each in notes}

    def get_state(self) -> dict[str, Array]:
        clips = (clip for take in self._takes.values() for clip in take.clips)
        return {str(i): clip for i, clip in enumerate(clips)} | self._recent.get_state()

    def set_state(self, state: Mapping[str, Array]) -> None:
        self._lead = self._pipeline.monitor_lead()
        self._recent.restore(state, self._pipeline.n_vectors)
        for i, take in enumerate(self._takes.values()):
            take.clips = [np.r_[self._no_rows, state[str(2 * i + k)]] for k in (0, 1)]
            fits = len(take.notes["channels"]) == self._pipeline.config.dim
            for (first, stop), clip in zip(take.notes["spans"], take.clips, strict=True):
                is_lost = first + len(clip) < min(stop, self._recent.first)
                fits &= len(clip) <= stop - first <= _MOST_ROWS and not is_lost
            if not fits:
                raise ValueError("a recording does not fit the stream")
        self._trim()
        self._is_waiting = True

    def _witness(self, times: Array, vectors: Array, events: list[Event]) -> None:
        self._recent.batch = vectors, times
        if self._is_ready and not (events or self._is_waiting):
            return
        now, self._is_ready = self._monitor.n_samples_seen_ - self._lead, self._monitor.is_ready_
        if self._is_ready:
            self._follow(events)
            self._record(now)
        else:  # The end of a long warm-up may tell of samples that only a large frame still has.
            self._floor = max(self._floor, now - len(self._recent.times))

    def _follow(self, events: list[Event]) -> None:
        config, has_changed = self._pipeline.config, False
        for event in (event for event in events if is_told(event, config)):
            signal, names = event.signal, config.channel_names
            start = int(config.last_sample_of(max(event.start - self._lead, 0)))
            if (take := self._takes.get((signal, start))) is None:
                spans = [self._span(event.start, _BEFORE_START, _AFTER_START), (0, 0)]
                notes = TakeNotes(signal=signal, start=start, peak=0, channels=names, spans=spans)
                take = self._takes[signal, start] = _Take(notes, [self._no_rows] * 2)
                has_changed = True
            take.notes["channels"] = names
            # A sensor event's peak is only its length.
            if signal != "sensor" and event.peak > take.notes["peak"]:
                take.notes["peak"], take.clips[1] = float(event.peak), self._no_rows
                take.notes["spans"][1] = self._span(event.peak_sample, _AROUND_PEAK, _AROUND_PEAK)
                has_changed = True
        if has_changed:
            self._trim()

    def _span(self, monitors_vector: int, before: int, after: int) -> tuple[int, int]:
        vector = monitors_vector - self._lead
        return max(vector - before, self._floor), max(vector + after, self._floor)

    def _record(self, now: int) -> None:
        """Add the rows that have come to the clips that want them."""
        self._is_waiting = False
        for take in self._takes.values():
            for k, (first, stop) in enumerate(take.notes["spans"]):
                begin, end = first + len(take.clips[k]), min(stop, now)
                if begin < end:
                    rows = self._rows(take.notes["signal"], begin, end)
                    take.clips[k] = np.concatenate([take.clips[k], rows])
                self._is_waiting |= now < stop

    def _rows(self, signal: Signal, begin: int, end: int) -> Array:
        dim, lags = self._pipeline.config.dim, self._monitor.params_["lags"]
        vectors, times = self._recent.between(max(begin - lags, self._floor), end)
        diagnosis = self._monitor.diagnose(vectors, "alarm" if signal == "sensor" else signal)
        rows = np.column_stack([times, vectors[:, -dim:], diagnosis.estimates[:, -dim:]])
        return rows[begin - end :]

    def _trim(self) -> None:
        """An event that drops out of one of these lists can never return to it."""
        newest = sorted(self._takes, key=lambda key: key[::-1], reverse=True)
        judged = [key for key in newest if key[0] != "sensor"]
        # The newest event of each signal may yet become one of the strongest.
        growing = {key[0]: key for key in reversed(judged)}.values()
        strongest = sorted(judged, key=lambda key: -self._takes[key].notes["peak"])
        half = self._capacity // 2
        kept = {*newest[: self._capacity - half], *strongest[:half], *growing}
        self._takes = {key: self._takes[key] for key in newest if key in kept}


class _Recent:
    """The latest vectors and their times, in a ring, and then those of the batch in hand."""

    def __init__(self, size: int, width: int, dtype: np.dtype[np.generic], end: int) -> None:
        self.vectors, self.times = np.zeros((size, width), dtype), np.zeros(size)
        self.first = self.end = end
        self.batch = self._no_batch = self.vectors[:0], self.times[:0]

    def keep_batch(self) -> None:
        (vectors, times), size = self.batch, len(self.times)
        self.end += len(vectors)
        if len(vectors) > size:
            vectors, times = vectors[-size:], times[-size:]
        at = (self.end - len(vectors)) % size
        n = min(len(vectors), size - at)
        self.vectors[at : at + n], self.times[at : at + n] = vectors[:n], times[:n]
        if rest := len(vectors) - n:
            self.vectors[:rest], self.times[:rest] = vectors[n:], times[n:]
        self.first, self.batch = max(self.first, self.end - size), self._no_batch

    def between(self, begin: int, end: int) -> tuple[Array, Array]:
        places = np.arange(begin, min(end, self.end)) % len(self.times)
        part = slice(max(begin - self.end, 0), max(end - self.end, 0))
        vectors, times = self.batch
        return np.r_[self.vectors[places], vectors[part]], np.r_[self.times[places], times[part]]

    def get_state(self) -> dict[str, Array]:
        return dict(zip(("vectors", "times"), self.between(self.first, self.end), strict=True))

    def restore(self, state: Mapping[str, Array], end: int) -> None:
        """A stream that was stored with no recorder has none."""
        self.batch = state.get("vectors", self.batch[0]), state.get("times", self.batch[1])
        self.first = self.end = end - len(self.batch[0])
        self.keep_batch()


def recording_bytes(config: StreamConfig, capacity: int) -> int:
    """The most that a recorder holds, in memory or stored."""
    if config.monitor is None or not capacity:
        return 0
    value = 16 if config.is_complex else 8
    take = _MOST_ROWS * (1 + 2 * config.dim) * value + config.dim * _NAME_BYTES
    return _reach(config) * (config.width * value + 8) + (capacity + 2) * take


def _reach(config: StreamConfig) -> int:
    """How many of the latest vectors an event that is reported now may want."""
    return LOOKBACK + _BEFORE_START + int((config.monitor or {})["lags"])
