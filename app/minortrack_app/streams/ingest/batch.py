"""The one ingest path: waiting frames become one journal entry, and its results their replies."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Self, TypeVar

import numpy as np

from minortrack.samples import Array
from minortrack_app import metrics
from minortrack_app.pipeline import cost
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Output
from minortrack_app.streams import limits
from minortrack_app.streams.ingest.sender import Frame, Reply, Sender, refusal
from minortrack_app.streams.limits import BATCH_SECONDS, Budget
from minortrack_app.streams.memory import Memory
from minortrack_app.streams.resources import Resources
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.replica import Replica
from minortrack_client.wire import ServiceError

T = TypeVar("T")

_MOST_FRAMES = 128  # The event loop does nothing else while it decodes small frames.


class Batch:
    """As many waiting frames as make a few milliseconds of work. Only `commit` changes anything."""

    def __init__(self, replica: Replica) -> None:
        self.has_refusals = False
        self._replica = replica
        self._n_samples = self._first_sample = replica.state.pipeline.n_samples
        self._marks: dict[str, int] = {}
        self._rows: list[Array] = []
        self._array_replies: list[Reply] = []
        self._n_frames = 0
        self._seconds = 0.0
        self._outcomes: list[tuple[Sender, list[Reply] | ServiceError]] = []

    @classmethod
    async def plan(cls, replica: Replica, senders: Iterable[Sender]) -> Self:
        batch = cls(replica)
        for sender in list(islice(senders, _MOST_FRAMES)):
            try:
                batch._outcomes.append((sender, await batch._take(sender)))
            except ServiceError as error:
                batch.has_refusals = True
                batch._outcomes.append((sender, error))
            if batch._is_full():
                break
        return batch

    def __len__(self) -> int:
        """How many senders it answers."""
        return len(self._outcomes)

    async def commit(self) -> None:
        """Store the frames, learn them, and reply."""
        replica = self._replica
        if self._rows or self._marks:
            output = (await replica.commit(self._entry())).output
            if output is not None:
                metrics.SAMPLES.inc(self._n_samples - self._first_sample)
                self._add_results(output)
        for sender, outcome in self._outcomes:
            if outcome and isinstance(outcome, list):
                if sender.producer is not None:
                    if sender.mark is None:
                        outcome[0]["incarnation"] = replica.record.incarnation
                    known = replica.state.producers.marks.get(sender.producer, sender.mark or 0)
                    sender.mark = max(known, outcome[-1]["frame"])
                sender.incarnation = replica.record.incarnation
            sender.settle(outcome)

    def _entry(self) -> Entry:
        rows = np.concatenate(self._rows) if len(self._rows) > 1 else next(iter(self._rows), None)
        return Entry("samples", self._replica.clock.now(), rows, self._marks)

    async def _take(self, sender: Sender) -> list[Reply]:
        replica = self._replica
        mark = sender.admit(replica.record.incarnation, replica.state.producers)
        mark = self._marks.get(sender.producer or "", mark)
        replies = []
        for number, frame in enumerate(sender.inbox.peek(_MOST_FRAMES), sender.next_frame):
            replies.append(await self._take_frame(sender, frame, number, number <= mark))
            if self._is_full():
                break
        if sender.producer is not None and replies and replies[-1]["frame"] > mark:
            self._marks[sender.producer] = replies[-1]["frame"]
        return replies

    async def _take_frame(
        self, sender: Sender, frame: Frame, number: int, is_duplicate: bool
    ) -> Reply:
        config = self._replica.config
        self._n_frames += 1
        self._seconds += cost.decoding(frame).seconds
        try:
            rows = await decode_frame(sender, frame, self._replica)
        except ServiceError as error:
            self.has_refusals = True
            return refusal(number, error) | ({"duplicate": True} if is_duplicate else {})
        if is_duplicate:
            return {"frame": number, "duplicate": True, "count": 0, "n_samples": self._n_samples}
        self._rows.append(rows)
        self._seconds += self._replica.budget.seconds_for(rows)
        self._n_samples += len(rows)
        reply = {"frame": number, "count": len(rows), "n_samples": self._n_samples}
        if config.missing == "impute" and (imputed := int(np.isnan(rows).sum())):
            reply["imputed"] = imputed
        if sender.wants_arrays:
            self._array_replies.append(reply)
        return reply

    def _add_results(self, output: Output) -> None:
        config = self._replica.config
        is_windowed, series = config.is_windowed, output.values.items()
        for reply in self._array_replies:
            end = reply["n_samples"]
            start = end - reply["count"]
            if is_windowed:
                start, end = config.vectors_in(start), config.vectors_in(end)
                reply["first_vector"] = start
            own = slice(start - output.first_vector, end - output.first_vector)
            for name, values in series:
                reply[name] = values[own]

    def _is_full(self) -> bool:
        return self._seconds >= BATCH_SECONDS or self._n_frames >= _MOST_FRAMES


async def decode_frame(sender: Sender, frame: Frame, replica: Replica) -> Array:
    """A frame's checked rows. A large frame is decoded in a thread."""
    decode = partial(_decode, sender, frame, replica.config, replica.budget)
    if cost.decoding(frame).seconds < BATCH_SECONDS:
        return decode()
    return await _in_thread(decode, frame, replica.resources.memory)


async def default_config(sender: Sender, resources: Resources) -> StreamConfig:
    """For the stream that the sender's next frame would create. Raises if it would be refused."""
    frame, settings = next(iter(sender.inbox.peek(1)), b""), resources.settings

    def derive() -> StreamConfig:
        dim = sender.decode(frame, sender.dim, sender.is_complex, "error").shape[1]
        limits.check_width(dim, settings)
        config = StreamConfig(dim=dim, dtype="complex" if sender.is_complex else "real")
        config = limits.accept(config, settings)
        _decode(sender, frame, config, limits.budget_for(config, settings))
        return config

    return await _in_thread(derive, frame, resources.memory)


def _decode(sender: Sender, frame: Frame, config: StreamConfig, budget: Budget) -> Array:
    rows = sender.decode(frame, config.dim, config.is_complex, config.missing)
    budget.check_frame(rows)
    return rows


async def _in_thread(decode: Callable[[], T], frame: Frame, memory: Memory) -> T:
    async with memory.borrow(cost.decoding(frame).memory):
        return await asyncio.to_thread(decode)
