"""A journal entry: one change to a stream."""

from dataclasses import dataclass, field
from typing import Literal, Self

from minortrack.samples import Array
from minortrack_app.pipeline.event_log import EventRecord
from minortrack_app.streams.storage import container, upgrade


@dataclass(slots=True)
class Entry:
    kind: Literal["samples", "reset", "rebaseline", "acknowledge"]
    time: float
    rows: Array | None = None
    """An entry of samples has none if all its frames were invalid, and only moves the marks."""
    marks: dict[str, int] = field(default_factory=dict)
    events: list[EventRecord] = field(default_factory=list)
    """Alarm events that earlier entries ended. Once stored here, no replay can alter them."""
    event_id: int | None = None
    """The event to acknowledge; None stands for all."""

    def pack(self) -> bytes:
        header = {"kind": self.kind, "time": self.time, "marks": self.marks, "events": self.events}
        if self.event_id is not None:
            header["event_id"] = self.event_id
        return container.pack(header, {} if self.rows is None else {"rows": self.rows})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays, version = container.unpack(data)
        return cls(**upgrade.entry(header, version), rows=arrays["rows"].copy() if arrays else None)
