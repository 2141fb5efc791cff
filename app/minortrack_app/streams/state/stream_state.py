"""All that a stream knows: a function of its configuration and its journal entries."""

from dataclasses import asdict
from typing import Any, NamedTuple

from minortrack.samples import Array
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Output, Pipeline, join
from minortrack_app.settings import Settings
from minortrack_app.streams.state.activity import Activity
from minortrack_app.streams.state.alarms import AlarmLog, Event
from minortrack_app.streams.state.history import History
from minortrack_app.streams.state.producers import Producers
from minortrack_app.streams.storage.entry import Entry


class Change(NamedTuple):
    """What applying an entry did."""

    entry: Entry
    output: Output | None
    events: list[Event]


class StreamState:
    def __init__(self, config: StreamConfig, settings: Settings) -> None:
        self.config = config
        self.producers = Producers(settings.max_producers)
        self.alarms = AlarmLog(settings.max_alarm_events)
        self.fault: str | None = None
        """Why the stream is quarantined. Until a reset, entries then move only the marks."""
        self._start()

    def apply(self, entry: Entry) -> Change:
        self.producers.advance(entry.marks)
        self.alarms.store(entry.events)
        output, episodes = None, []
        if entry.kind == "reset":
            self._start()
            self.alarms.clear()
            self.fault = None
        elif self.fault is None and entry.kind == "rebaseline":
            episodes = self.pipeline.rebaseline()
        elif self.fault is None and entry.rows is not None:
            output = self._learn(entry.rows, entry.time)
            episodes = output.events
            self.activity.add(len(entry.rows), entry.time)
        return Change(entry, output, self.alarms.follow(episodes, entry.time) if episodes else [])

    def summary(self) -> dict[str, Any]:
        """The status, in the form that is stored. `with_rate` completes it."""
        pipeline, monitored = self.pipeline, self.config.monitor is not None
        warmup = pipeline.warmup()
        state = "ready" if warmup["tracker_ready"] else "warming_up"
        return {
            "dim": self.config.dim,
            "dtype": self.config.dtype,
            "state": "quarantined" if self.fault else state,
            "n_samples": pipeline.n_samples,
            "n_vectors": pipeline.n_vectors,
            "n_imputed": pipeline.n_imputed,
            "warmup": warmup,
            "alarm": "alarm" in self.alarms.open if monitored else None,
            "off_baseline": "off_baseline" in self.alarms.open if monitored else None,
            "fault": self.fault,
            "activity": asdict(self.activity),
        }

    def _learn(self, rows: Array, time: float) -> Output:
        """In growing pieces, so that even one large frame shows how the cosines settled."""
        outputs = []
        while len(rows):
            count = self.history.samples_between_angles()
            outputs.append(self.pipeline.update(rows[:count]))
            self.history.record(outputs[-1], time)
            rows = rows[count:]
        return outputs[0] if len(outputs) == 1 else join(outputs)

    def _start(self) -> None:
        self.pipeline = Pipeline(self.config)
        self.config = self.pipeline.config
        self.history = History(self.pipeline)
        self.activity = Activity()


def with_rate(summary: dict[str, Any], now: float) -> dict[str, Any]:
    activity = Activity(**summary.pop("activity"))
    return summary | {"rate": activity.rate(now), "updated": activity.updated}
