"""A stream's alarm events."""

from collections import deque
from collections.abc import Iterable
from typing import Any

Event = dict[str, Any]


class AlarmLog:
    """An event is `open`, then `ended`, then `stored`.

    Open and ended events follow from the samples. The next journal entry carries the ended
    ones, and only what an entry carries is stored: so a replay on a machine that rounds
    differently cannot rewrite them.
    """

    def __init__(self, capacity: int) -> None:
        self.open: dict[str, Event] = {}
        self.ended: deque[Event] = deque(maxlen=capacity)
        self.stored: deque[Event] = deque(maxlen=capacity)
        self.next_id = 0
        self._capacity = capacity

    def store(self, events: list[Event]) -> None:
        self.ended.clear()
        if events:
            self.stored.extend(events)
            self.next_id = max(self.next_id, 1 + max(event["id"] for event in events))

    def follow(self, episodes: Iterable[Event], time: float) -> list[Event]:
        """Take in the episodes that a batch touched. Returns the events that began or ended."""
        news = []
        for episode in sorted(episodes, key=lambda episode: (episode["start"], episode["signal"])):
            before = self.open.pop(episode["signal"], None)
            event = {
                "id": before["id"] if before else self.next_id,
                **episode,
                "start_time": before["start_time"] if before else time,
                "end_time": None,
            }
            if not before:
                self.next_id += 1
                news.append(event | {"end": None})
            if event["end"] is None:
                self.open[event["signal"]] = event
            else:
                event["end_time"] = time
                self.ended.append(event)
                news.append(event)
        return news

    def clear(self) -> None:
        self.open.clear()
        self.ended.clear()
        self.stored.clear()

    def page(self, limit: int, before: int | None, signal: str | None) -> dict[str, Any]:
        kept = [*self.stored, *self.ended][-self._capacity :]
        events = [
            event
            for event in [*kept, *self.open.values()]
            if (before is None or event["id"] < before) and signal in (None, event["signal"])
        ]
        events.sort(key=lambda event: -event["id"])
        more = len(events) > limit
        return {"events": events[:limit], "next": events[limit - 1]["id"] if more else None}
