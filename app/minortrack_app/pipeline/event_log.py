"""The events of a stream or of a file: their ids, their changes, and which of them are kept."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Literal

from pydantic import Field

from minortrack_app.pipeline.events import (
    AlarmEvent,
    Episode,
    EventSpan,
    Key,
    Signal,
    is_pending,
    key_of,
    span_of,
    urgency,
)
from minortrack_app.pipeline.results import Result, example
from minortrack_client.wire import ServiceError

ChangeKind = Literal["begun", "ended", "acknowledged"]
Order = Literal["newest", "strongest"]
Serial = Annotated[int, Field(ge=0, le=2**62)]


class EventRecord(Result):
    """An event as it is stored, with the cursor of each change that it has been through."""

    event: AlarmEvent
    cursors: dict[ChangeKind, Serial]


class EventLogState(Result):
    records: list[EventRecord]
    unsaved: list[Serial]
    next_id: Serial
    cursor: Serial


class EventChange(AlarmEvent):
    change: ChangeKind
    cursor: int


class EventPage(Result):
    events: list[AlarmEvent] | list[EventChange]
    next: Annotated[int | None, example(None)]
    cursor: Annotated[int, example(14)]


class EventLog:
    """Numbers the events that a monitor reports, and keeps those that matter.

    An event is never dropped while it is open, or persisted and unacknowledged. No event is
    altered in place, so one that was handed out stays as it was then.

    Parameters
    ----------
    capacity : int
        How many other events are kept: half are those that changed last, and the rest are the
        strongest.

    Attributes
    ----------
    next_id : int
        How many events have begun.
    cursor : int
        The number of the latest change to any event.
    """

    def __init__(self, capacity: int) -> None:
        self.next_id = self.cursor = 0
        self._capacity = capacity
        self._held: dict[int, EventRecord] = {}
        self._droppable: dict[int, EventRecord] = {}
        self._open: dict[Key, int] = {}
        self._unsaved: set[int] = set()
        self._unacknowledged: tuple[int, list[int]] | None = None

    def __getitem__(self, event_id: int) -> AlarmEvent:
        if record := self._find(event_id):
            return record["event"]
        problem = "is no longer kept" if 0 <= event_id < self.next_id else "does not exist"
        raise ServiceError("not_found", f"event {event_id} {problem}")

    @property
    def events(self) -> list[AlarmEvent]:
        return [record["event"] for record in self._records()]

    @property
    def open_signals(self) -> set[Signal]:
        return {signal for signal, _, _ in self._open}

    @property
    def n_changed(self) -> int:
        """How many events have persisted, and are not acknowledged."""
        return len(self._held) - len(self._open)

    @property
    def n_pending(self) -> int:
        return self.n_changed + sum(is_pending(self[id_]) for id_ in self._open.values())

    @property
    def unacknowledged(self) -> list[int]:
        """Their ids: the most urgent first, and of those the newest.

        Every frame asks for them, so they are sorted again only after a change.
        """
        if self._unacknowledged is None or self._unacknowledged[0] != self.cursor:
            events = (event for event in self.events if event["acknowledged"] is None)
            ranks = sorted(((urgency(e["outcome"]), e["id"]) for e in events), reverse=True)
            self._unacknowledged = self.cursor, [event_id for _, event_id in ranks]
        return self._unacknowledged[1]

    def spans(self, start: int, end: int) -> list[EventSpan]:
        """The events that cover some of the samples from `start` up to `end`, oldest first."""
        events = (e for e in self.events if e["start"] < end and start < (e["end"] or math.inf))
        return sorted(map(span_of, events), key=lambda span: span["start"])

    def follow(
        self, episodes: Iterable[Episode], time_of: Callable[[int], float]
    ) -> list[AlarmEvent]:
        """Take in a monitor's reports, and return each event as it began and as it ended.

        `time_of` dates a sample, which may lie well before the batch that brought the report.
        """
        news = []
        for episode in episodes:
            if (event_id := self._open.get(key_of(episode))) is None:
                record = self._begin(episode, time_of(episode["start"]))
                news.append(_as_of(record, "begun"))
            else:
                record = self._take(event_id)
                record = {**record, "event": {**record["event"], **episode}}
            if (end := episode["end"]) is not None:
                event = record["event"]
                # A clock can step back, but nothing ends before it begins.
                event["end_time"] = max(time_of(end), event["start_time"])
                record = self._changed(record, "ended")
                self._unsaved.add(event["id"])
                news.append(event)
            self._put(record)
        self._trim()
        return news

    def acknowledge(self, event_id: int | None, time: float) -> None:
        """Acknowledge one event, or with None all of them. The first acknowledgement stands."""
        for record in sorted(self._records(), key=lambda record: record["event"]["id"]):
            event = record["event"]
            if event_id in (None, event["id"]) and event["acknowledged"] is None:
                self._take(event["id"])
                record = {**record, "event": {**event, "acknowledged": time}}
                self._put(self._changed(record, "acknowledged"))
        self._trim()

    def rename(self, names: Mapping[str, str]) -> None:
        """Give the open events' channels new names. An ended event stays as it was told."""
        for record in [self._take(event_id) for event_id in list(self._open.values())]:
            event = record["event"].copy()
            event["suspect"] = names[event["suspect"]]
            event["suspects"] = [names[name] for name in event["suspects"]]
            event["top_channels"] = [
                {**top, "channel": names[top["channel"]]} for top in event["top_channels"]
            ]
            self._put({**record, "event": event})

    def clear(self) -> None:
        """Forget every event. Ids and cursors go on rising."""
        for events in (self._held, self._droppable, self._open, self._unsaved):
            events.clear()
        self._unacknowledged = None

    def page(
        self,
        limit: int,
        before: int | None = None,
        signal: Signal | None = None,
        order: Order = "newest",
        pending: bool = False,
    ) -> EventPage:
        """The events that follow the one numbered `before` in that order."""
        events = [record["event"] for record in self._records(signal, pending)]
        rank = _strength if order == "strongest" else lambda event: (0.0, event["id"])
        if before is not None:
            bound = rank(self[before]) if order == "strongest" else (0.0, before)
            events = [event for event in events if rank(event) < bound]
        events.sort(key=rank, reverse=True)
        following = events[limit - 1]["id"] if len(events) > limit else None
        return {"events": events[:limit], "next": following, "cursor": self.cursor}

    def changes(
        self, limit: int, after: int, signal: Signal | None = None, pending: bool = False
    ) -> EventPage:
        """The changes to the kept events since a cursor, oldest first."""
        if after > self.cursor:  # It came from a stream that this one has replaced.
            after = 0
        changes: list[EventChange] = [
            {**_as_of(record, kind), "change": kind, "cursor": cursor}
            for record in self._records(signal, pending)
            for kind, cursor in record["cursors"].items()
            if cursor > after
        ]
        changes.sort(key=lambda change: change["cursor"])
        if len(changes) <= limit:
            return {"events": changes, "next": None, "cursor": self.cursor}
        last = changes[limit - 1]["cursor"]
        # After a replay that differed, two changes may share a cursor. A page does not part them.
        page = [change for change in changes if change["cursor"] <= last]
        return {"events": page, "next": last, "cursor": last}

    @property
    def unsaved(self) -> list[EventRecord]:
        """The ended events that the journal lacks. Its next entry carries them."""
        return [record for id_ in sorted(self._unsaved) if (record := self._find(id_))]

    def adopt(self, saved: list[EventRecord]) -> None:
        """Take the ended events that a journal entry carries in place of this log's own.

        They differ only in a replay by another release, or on a machine that rounds differently.
        What was told then stands, and an event that only the replay found gets a free id.
        """
        if not (saved or self._unsaved):
            return
        saved_ids = {record["event"]["id"] for record in saved}
        own_ids = self._unsaved | saved_ids.intersection(self._open.values())
        own = [self._take(event_id) for event_id in sorted(own_ids)]
        self._unsaved.clear()
        self._unacknowledged = None
        for record in saved:
            self._put(record)
        for record in own:
            event = record["event"]
            if self._find(event["id"]) == record or self._was_told(event):
                continue
            if self._find(event["id"]):
                record = {**record, "event": {**event, "id": self.next_id}}
                for kind in record["cursors"]:
                    record = self._changed(record, kind)
            if event["end"] is not None:
                self._unsaved.add(record["event"]["id"])
            self._put(record)
        self._trim()

    def get_state(self) -> EventLogState:
        return {
            "records": self._records(),
            "unsaved": sorted(self._unsaved),
            "next_id": self.next_id,
            "cursor": self.cursor,
        }

    def set_state(self, state: EventLogState) -> None:
        """Fill a log that is still empty."""
        self.next_id, self.cursor = state["next_id"], state["cursor"]
        for record in state["records"]:
            self._put(record)
        self._unsaved = {event_id for event_id in state["unsaved"] if self._find(event_id)}
        self._trim()

    def _begin(self, episode: Episode, time: float) -> EventRecord:
        event: AlarmEvent = {
            "id": self.next_id,
            **episode,
            "start_time": time,
            "end_time": None,
            "acknowledged": None,
        }
        return self._changed({"event": event, "cursors": {}}, "begun")

    def _changed(self, record: EventRecord, kind: ChangeKind) -> EventRecord:
        self.cursor += 1
        return {**record, "cursors": {**record["cursors"], kind: self.cursor}}

    def _was_told(self, event: AlarmEvent) -> bool:
        """Whether a kept event of the same kind covers some of this ended one's samples."""
        signal, start, sensor = key_of(event)
        return event["end"] is not None and any(
            key_of(told)[::2] == (signal, sensor)
            and event["outcome"] in ("recovered", told["outcome"])
            and told["start"] < event["end"]
            and start < (told["end"] or math.inf)
            for told in self.events
        )

    def _records(self, signal: Signal | None = None, pending: bool = False) -> list[EventRecord]:
        return [
            record
            for record in [*self._held.values(), *self._droppable.values()]
            if signal in (None, record["event"]["signal"])
            and (not pending or is_pending(record["event"]))
        ]

    def _find(self, event_id: int) -> EventRecord | None:
        return self._held.get(event_id) or self._droppable.get(event_id)

    def _put(self, record: EventRecord) -> None:
        event = record["event"]
        if event["end"] is None:
            self._open[key_of(event)] = event["id"]
        is_held = event["end"] is None or is_pending(event)
        (self._held if is_held else self._droppable)[event["id"]] = record
        self.next_id = max(self.next_id, event["id"] + 1)
        self.cursor = max([self.cursor, *record["cursors"].values()])

    def _take(self, event_id: int) -> EventRecord:
        record = self._held.pop(event_id, None) or self._droppable.pop(event_id)
        if record["event"]["end"] is None:
            del self._open[key_of(record["event"])]
        return record

    def _trim(self) -> None:
        if (excess := len(self._droppable) - self._capacity) <= 0:
            return
        records = sorted(self._droppable.values(), key=lambda r: max(r["cursors"].values()))
        older = [record["event"] for record in records[: len(records) - self._capacity // 2]]
        for event in sorted(older, key=_strength)[:excess]:
            self._take(event["id"])
            self._unsaved.discard(event["id"])


def _strength(event: AlarmEvent) -> tuple[float, int]:
    return event["peak"], event["id"]


def _as_of(record: EventRecord, kind: ChangeKind) -> AlarmEvent:
    """The event without the changes that came after this one."""
    event, cursors = record["event"].copy(), record["cursors"]
    if cursors.get("ended", math.inf) > cursors[kind]:
        event.update({"end": None, "end_time": None, "outcome": None})
    if cursors.get("acknowledged", math.inf) > cursors[kind]:
        event["acknowledged"] = None
    return event
