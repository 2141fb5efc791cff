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
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.upgrade import FORMAT_VERSION


class Change(NamedTuple):
    """What applying an entry did."""

    entry: Entry
    output: Output | None
    events: list[AlarmEvent]


class StreamState:
    def __init__(self, config: StreamConfig, settings: Settings) -> None:
        self.config = config
        self.producers = Producers(settings.max_producers)
        self.alarms = EventLog(settings.max_alarm_events)
        self.fault: str | None = None
        """Why the stream is quarantined. Until a reset, entries then move only the marks."""
        self._start()

    def apply(self, entry: Entry) -> Change:
        self.producers.advance(entry.marks)
        self.alarms.adopt(entry.events)
        output, news = None, []
        if entry.kind == "reset":
            self._start()
            self.alarms.clear()
            self.fault = None
        elif entry.kind == "acknowledge":
            self.alarms.acknowledge(entry.event_id, entry.time)
        elif self.fault is None and entry.kind == "rebaseline":
            news = self.alarms.follow(self.pipeline.rebaseline(), self.history.time_of)
            self.alarms.acknowledge(None, entry.time)
        elif self.fault is None and entry.rows is not None:
            # This is the one place where samples get their times.
            times = np.full(len(entry.rows), entry.time)
            output, news = self._learn(entry.rows, times)
            self.activity.add(len(entry.rows), entry.time)
        return Change(entry, output, news)

    def summary(self) -> dict[str, Any]:
        """What the journal keeps for lists, and what `records.status` judges."""
        summary = summarize(self.pipeline, self.alarms, self.activity, self.fault)
        return {"format": FORMAT_VERSION, **summary}

    def _learn(self, rows: Array, times: Array) -> tuple[Output, list[AlarmEvent]]:
        """Learn in growing pieces, so that even one large frame shows how the cosines settled."""
        first, done, outputs = self.pipeline.n_samples, 0, []

        def time_of(sample: int) -> float:
            if sample < first:
                return self.history.time_of(sample)
            return float(times[min(sample - first, len(times) - 1)])

        news = []
        while done < len(rows):
            piece = slice(done, done + self.history.samples_between_angles())
            outputs.append(self.pipeline.update(rows[piece]))
            news += self.alarms.follow(outputs[-1].events, time_of)
            self.history.record(outputs[-1], times[piece])
            done = piece.stop
        return outputs[0] if len(outputs) == 1 else join(outputs), news

    def _start(self) -> None:
        self.pipeline = Pipeline(self.config)
        self.config = self.pipeline.config
        self.history = History(self.pipeline)
        self.activity = Activity()
