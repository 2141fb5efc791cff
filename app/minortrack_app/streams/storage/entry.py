"""A journal entry: one change to a stream."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from minortrack.samples import Array
from minortrack_app.pipeline.event_log import EventRecord
from minortrack_app.streams.storage import container, upgrade

_ARRAYS = ("rows", "times", "fingerprints")
_OPTIONAL = ("event_id", "config", "n_finished")


@dataclass(slots=True)
class Entry:
    kind: Literal["samples", "reset", "rebaseline", "acknowledge", "configure"]
    time: float
    rows: Array | None = None
    """An entry of samples has none if all its frames were invalid, and only moves the marks."""
    marks: dict[str, int] = field(default_factory=dict)
    events: list[EventRecord] = field(default_factory=list)
    """Alarm events that earlier entries ended. Once stored here, no replay can alter them."""
    event_id: int | None = None
    """The event to acknowledge; None stands for all."""
    times: Array | None = None
    """One for each row, if any row came with its own. Otherwise all have the entry's."""
    fingerprints: Array | None = None
    """Those of the rows that are not to be applied again."""
    n_finished: int | None = None
    """If the rows are readings, how many samples they make. It tells the work in advance."""
    config: dict[str, Any] | None = None
    """The whole new configuration, with every default worked out."""

    def pack(self) -> bytes:
        header = {"kind": self.kind, "time": self.time, "marks": self.marks, "events": self.events}
        header |= {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        arrays = {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}
        return container.pack(header, arrays)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, arrays, version = container.unpack(data)
        copies: dict[str, Any] = {name: array.copy() for name, array in arrays.items()}
        return cls(**upgrade.entry(header, version), **copies)
