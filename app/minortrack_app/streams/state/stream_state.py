"""All that a stream knows: a function of its configuration and its journal entries."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.samples import Array
from minortrack_app.pipeline.activity import Activity
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import EventLog
from minortrack_app.pipeline.events import AlarmEvent
from minortrack_app.pipeline.models import Output, Pipeline, join
from minortrack_app.pipeline.status import summarize
from minortrack_app.settings import Settings
from minortrack_app.streams.state.history import History
from minortrack_app.streams.state.producers import Producers
from minortrack_app.streams.state.readings import Readings
from minortrack_app.streams.state.recordings import Recorder
from minortrack_app.streams.state.repeats import Repeats
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.upgrade import FORMAT_VERSION


class Change(NamedTuple):
    """What applying an entry did."""

    entry: Entry
    output: Output | None
    events: list[AlarmEvent]
    times: Array | None
    """That of each sample that went into the output."""
    first_sample: int


class StreamState:
    time: float | None
    """That of the latest sample."""

    def __init__(self, config: StreamConfig, settings: Settings) -> None:
        self.config = config
        self.producers = Producers(settings.max_producers)
        self.repeats = Repeats()
        self.alarms = EventLog(settings.max_alarm_events)
        self._max_recordings = settings.max_recordings
        self.fault: str | None = None
        """Why the stream is quarantined. Until a reset, entries then move only the marks."""
        self._start()

    def apply(self, entry: Entry) -> Change:
        self.producers.advance(entry.marks)
        self.alarms.adopt(entry.events)
        first_sample = self.pipeline.n_samples
        output, news, times = None, [], None
        if entry.kind == "reset":
            self._start()
            self.alarms.clear()
            self.fault = None
        elif entry.kind == "acknowledge":
            self._acknowledge(entry.event_id, entry.time)
        elif entry.kind == "configure":
            news = self._configure(StreamConfig.model_validate(entry.config), entry.time)
        elif self.fault is None and entry.kind == "rebaseline":
            news = self._end_events(entry.time)
            self.history.note("rebaseline", entry.time)
        elif self.fault is None and entry.rows is not None:
            rows, times = self._samples_in(entry.rows, entry)
            output, news = self._learn(rows, times, entry.time)
            self.activity.add(len(rows), entry.time)
        return Change(entry, output, news, times, first_sample)

    @property
    def takes_new_channels(self) -> bool:
        return self.readings is not None and self.readings.early is not None

    def summary(self) -> dict[str, Any]:
        """What the journal keeps for lists, and what `records.status` judges."""
        summary = summarize(self.pipeline, self.alarms, self.activity, self.fault, self.time)
        return {"format": FORMAT_VERSION, **summary}

    def _samples_in(self, rows: Array, entry: Entry) -> tuple[Array, Array]:
        if entry.fingerprints is not None:
            self.repeats.add(entry.fingerprints)
        times = np.full(len(rows), entry.time) if entry.times is None else entry.times
        return (rows, times) if self.readings is None else self.readings.update(rows, times)

    def _acknowledge(self, event_id: int | None, time: float) -> None:
        cursor = self.alarms.cursor
        self.alarms.acknowledge(event_id, time)
        if self.alarms.cursor != cursor:
            self.history.note("acknowledge", time, event_id)

    def _end_events(self, time: float) -> list[AlarmEvent]:
        news = self.alarms.follow(self.pipeline.rebaseline(), self.history.time_of)
        self.alarms.acknowledge(None, time)
        return news

    def _configure(self, config: StreamConfig, time: float) -> list[AlarmEvent]:
        old, self.config = self.config, config
        if self.fault is not None:  # The reset that ends the quarantine starts from it.
            return []
        is_wider = config.dim > old.dim
        loses_monitor = old.monitor is not None and (config.monitor is None or is_wider)
        news = self._end_events(time) if loses_monitor else []
        self.alarms.rename(dict(zip(old.channel_names, config.channel_names, strict=False)))
        if self.readings is not None:
            self.readings.reconfigure(config)
        if is_wider:
            assert self.readings is not None
            assert self.readings.early is not None
            self._start_models()
            return news + self._learn(*self.readings.early, time)[1]
        self.pipeline.reconfigure(config)
        self.history.follow_series()
        if old.monitor is None or config.monitor is None:
            self._start_recorder()
        elif (rate := config.monitor["false_alarm_rate"]) != old.monitor["false_alarm_rate"]:
            self.history.note("sensitivity", time, rate=rate)
        return news

    def _learn(self, rows: Array, times: Array, arrival: float) -> tuple[Output, list[AlarmEvent]]:
        """Learn in growing pieces, so that even one large frame shows how the cosines settled."""
        if not len(rows):
            return self.pipeline.no_output(), []
        self.time = float(times[-1])
        first, done, outputs = self.pipeline.n_samples, 0, []

        def time_of(sample: int) -> float:
            if sample < first:
                return self.history.time_of(sample)
            return float(times[min(sample - first, len(times) - 1)])

        news = []
        while done < len(rows):
            piece = slice(done, done + self.history.samples_between_angles())
            if self.recorder is None:
                outputs.append(self.pipeline.update(rows[piece]))
            else:
                outputs.append(self.recorder.update(rows[piece], times[piece]))
            news += self.alarms.follow(outputs[-1].events, time_of)
            self.history.record(outputs[-1], times[piece], arrival)
            done = piece.stop
        return outputs[0] if len(outputs) == 1 else join(outputs), news

    def _start(self) -> None:
        self._start_models()
        self.readings = None if self.config.period is None else Readings(self.config)
        self.activity = Activity()
        self.time = None

    def _start_models(self) -> None:
        self.pipeline = Pipeline(self.config)
        self.config = self.pipeline.config
        self.history = History(self.pipeline)
        self._start_recorder()

    def _start_recorder(self) -> None:
        is_on = self.config.monitor is not None and self._max_recordings
        self.recorder = Recorder(self.pipeline, self._max_recordings) if is_on else None
