"""A journal entry: one change to a stream."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from minortrack.samples import Array
from minortrack_app.streams.storage import container


@dataclass(slots=True)
class Entry:
    kind: Literal["samples", "reset", "rebaseline"]
    time: float
    rows: Array | None = None
    """None also for samples, if only invalid frames used up their numbers."""
    marks: dict[str, int] = field(default_factory=dict)
    events: list[dict[str, Any]] = field(default_factory=list)
    """Alarm events that earlier entries ended. Once stored here, no replay can alter them."""

    def pack(self) -> bytes:
        header = {"kind": self.kind, "time": self.time, "marks": self.marks, "events": self.events}
        return container.pack(header, {} if self.rows is None else {"rows": self.rows})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays = container.unpack(data)
        return cls(**header, rows=arrays["rows"].copy() if arrays else None)
