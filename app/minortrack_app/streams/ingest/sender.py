"""Where frames come from: one websocket or one HTTP request."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from minortrack_app import metrics
from minortrack_app.streams.mailbox import Mailbox
from minortrack_app.streams.state.producers import Producers
from minortrack_client import wire
from minortrack_client.wire import ServiceError

Frame = str | bytes
Reply = dict[str, Any]


@dataclass(slots=True, eq=False)
class Sender:
    """A client puts frames into its `inbox`, and the stream removes those that it answers."""

    dtype: str | None = None
    dim: int | None = None
    is_timed: bool = False
    wants_arrays: bool = True
    producer: str | None = None
    first: int = 0
    incarnation: str | None = None
    """Given by the client, or that of the first stream that this sender reaches."""
    period: float | None = None
    max_age: float | None = None
    """These two are for a stream that this sender creates."""
    dedupes: bool = False
    inbox: Mailbox = field(default_factory=Mailbox)
    displaced: bool = False
    next_frame: int = field(init=False)
    mark: int | None = field(init=False, default=None)
    """The producer's mark when the stream last answered this sender."""
    _replies: asyncio.Future[list[Reply]] = field(init=False)

    def __post_init__(self) -> None:
        self.next_frame = self.first

    @property
    def is_complex(self) -> bool:
        return self.dtype is not None and wire.is_complex_type(self.dtype)

    def expect_replies(self) -> asyncio.Future[list[Reply]]:
        self._replies = asyncio.get_running_loop().create_future()
        return self._replies

    def settle(self, outcome: list[Reply] | ServiceError) -> None:
        """Answer the first few frames of the inbox, or end this sender with an error."""
        if self._replies.cancelled():
            return
        if isinstance(outcome, ServiceError):
            metrics.REFUSALS.labels(outcome.code).inc()
            self._replies.set_exception(outcome)
        else:
            metrics.count_replies(outcome)
            self.next_frame += len(outcome)
            for _ in outcome:
                self.inbox.take()
            self._replies.set_result(outcome)

    def admit(self, incarnation: str | None, producers: Producers) -> int:
        """Return the producer's mark, or raise if this sender cannot go on in this stream."""
        if self.displaced:
            message = f"a newer connection of producer {self.producer} has displaced this one"
            raise ServiceError("displaced", message)
        if self.incarnation not in (None, incarnation):
            message = "the stream that this client was sending to has been deleted or made anew"
            raise ServiceError("wrong_incarnation", message)
        if self.producer is None:
            return -1
        if self.mark is not None:  # An open connection goes on even if its mark has expired.
            return producers.marks.get(self.producer, self.mark)
        mark = producers.mark(self.producer)
        if self.first > mark + 1:
            message = f"first is {self.first}, but the next frame of {self.producer} is {mark + 1}"
            raise ServiceError("gap", message)
        return mark


def refusal(number: int, error: ServiceError) -> Reply:
    return {"frame": number, "error": error.to_json()}
