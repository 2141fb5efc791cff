"""The one ingest path: waiting frames become one journal entry, and its results their replies."""

import asyncio
import copy
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Self, TypeVar

import numpy as np

from minortrack.samples import Array
from minortrack_app import metrics
from minortrack_app.pipeline import cost
from minortrack_app.pipeline.aligner import MAX_GAP
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Output
from minortrack_app.streams.ingest.decoding import decode_frame, first_config, wider_config
from minortrack_app.streams.ingest.sender import Frame, Reply, Sender, refusal
from minortrack_app.streams.memory import Memory
from minortrack_app.streams.resources import Resources
from minortrack_app.streams.state.repeats import Fingerprint, fingerprint
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.replica import Replica
from minortrack_client import wire
from minortrack_client.wire import ServiceError

T = TypeVar("T")

_MOST_FRAMES = 128  # The event loop does nothing else while it decodes small frames.
_MOST_BYTES = 2**21
_TEXT_WEIGHT = 4  # Text takes longer to decode, so a batch holds less of it.
_SMALL_FRAME_BYTES = 2**18


class FrameBatch:
    """As many waiting frames as make one short turn of work. Only `commit` changes anything."""

    def __init__(self, replica: Replica, waiting: list[tuple[Sender, list[Frame]]]) -> None:
        self.has_refusals = False
        self._replica = replica
        self._arrival = replica.clock.now()
        readings = replica.state.readings
        self._periods = None if readings is None else readings.aligner.clock
        self._wider_config: StreamConfig | None = None
        """If a frame brings new channels, they are all that this batch commits."""
        self._n_samples = self._first_sample = replica.state.pipeline.n_samples
        self._marks: dict[str, int] = {}
        self._rows: list[Array] = []
        self._times: list[Array | None] = []
        self._fingerprints: dict[Fingerprint, None] = {}
        self._array_replies: list[Reply] = []
        self._size = 0
        self._seconds = 0.0
        self._most_seconds = replica.batch_seconds
        self._outcomes: list[tuple[Sender, list[Reply] | ServiceError]] = []
        for sender, frames in waiting:
            try:
                self._outcomes.append((sender, self._take(sender, frames)))
            except ServiceError as error:
                self.has_refusals = True
                self._outcomes.append((sender, error))
            if self._is_full():
                break

    @classmethod
    async def plan(cls, replica: Replica, senders: Iterable[Sender]) -> Self:
        waiting, offered = [], list[Frame]()
        for sender in senders:
            waiting.append((sender, sender.inbox.peek(_MOST_FRAMES - len(offered))))
            offered += waiting[-1][1]
            if len(offered) == _MOST_FRAMES:
                break
        largest = max(offered, key=len, default=b"")
        return await _decoding(partial(cls, replica, waiting), largest, replica.resources.memory)

    def __len__(self) -> int:
        """How many senders it answers."""
        return 0 if self._wider_config else len(self._outcomes)

    async def commit(self) -> None:
        """Store the frames, learn them, and reply."""
        replica = self._replica
        if self._wider_config:
            await replica.configure(self._wider_config)
            return
        output = None
        if self._rows or self._marks:
            output = (await replica.commit(self._entry())).output
            metrics.SAMPLES.inc(self._n_samples - self._first_sample)
        if self._array_replies:
            self._add_results(output or replica.state.pipeline.no_output())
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
        entry = Entry("samples", self._arrival, rows, self._marks)
        if any(times is not None for times in self._times):
            entry.times = np.concatenate([*map(self._dated, self._rows, self._times)])
        if self._fingerprints:
            entry.fingerprints = np.array(list(self._fingerprints))
        if self._periods is not None:
            entry.n_finished = self._n_samples - self._first_sample
        return entry

    def _dated(self, rows: Array, times: Array | None) -> Array:
        """A row that has no time of its own gets that of its arrival."""
        if times is None:
            return np.full(len(rows), self._arrival)
        return np.where(np.isnan(times), self._arrival, times)

    def _take(self, sender: Sender, frames: list[Frame]) -> list[Reply]:
        replica = self._replica
        mark = sender.admit(replica.record.incarnation, replica.state.producers)
        if sender.period not in (None, period := replica.config.period):
            message = f"?period= is {sender.period:g}, and this stream's is {period or 'null'}"
            raise ServiceError("conflict", message)
        mark = self._marks.get(sender.producer or "", mark)
        replies = []
        for number, frame in enumerate(frames, sender.next_frame):
            replies.append(self._take_frame(sender, frame, number, number <= mark))
            if self._is_full():
                break
        if sender.producer is not None and replies and replies[-1]["frame"] > mark:
            self._marks[sender.producer] = replies[-1]["frame"]
        return replies

    def _take_frame(self, sender: Sender, frame: Frame, number: int, is_duplicate: bool) -> Reply:
        try:
            rows, times = self._decode(sender, frame)
            if is_duplicate:
                reply = {"duplicate": True, "count": 0, "n_samples": self._n_samples}
                return {"frame": number, **reply}
            return self._add(sender, number, rows, times)
        except ServiceError as error:
            self.has_refusals = True
            return refusal(number, error) | ({"duplicate": True} if is_duplicate else {})

    def _decode(self, sender: Sender, frame: Frame) -> tuple[Array, Array | None]:
        replica = self._replica
        self._size += len(frame) * (_TEXT_WEIGHT if isinstance(frame, str) else 1)
        try:
            return decode_frame(sender, frame, replica.config, replica.budget)
        except ServiceError as error:
            if error.code == "unknown_channel" and replica.state.takes_new_channels:
                settings = replica.resources.settings
                self._wider_config = wider_config(sender, frame, replica.config, settings)
            elif error.code == "unknown_channel" and replica.config.discover:
                advice = "it took new ones only in its first samples, and again after a reset"
                raise ServiceError(error.code, f"{error}; {advice}") from None
            raise

    def _add(self, sender: Sender, number: int, rows: Array, times: Array | None) -> Reply:
        """Add a decoded frame. If it is refused, the batch stays as it was."""
        notes, fresh = {}, None
        if sender.dedupes and times is not None:
            kept, fresh = self._first_comers(rows, times)
            if len(kept) < len(rows):
                notes["repeated"] = len(rows) - len(kept)
                rows, times = rows[kept], times[kept]
        count = len(rows)
        if self._periods is not None:
            count, n_late = self._take_readings(self._dated(rows, times)) if count else (0, 0)
            notes |= {"readings": len(rows), "late": n_late} if n_late else {"readings": len(rows)}
        elif self._replica.config.missing == "impute" and (imputed := int(np.isnan(rows).sum())):
            notes["imputed"] = imputed
        if len(rows):
            self._rows.append(rows)
            self._times.append(times)
        if fresh:
            self._fingerprints |= fresh
        self._seconds += self._replica.budget.seconds_for(
            rows, None if self._periods is None else count
        )
        self._n_samples += count
        reply = {"frame": number, "count": count, "n_samples": self._n_samples, **notes}
        if sender.wants_arrays:
            self._array_replies.append(reply)
        return reply

    def _first_comers(self, rows: Array, times: Array) -> tuple[list[int], dict[Fingerprint, None]]:
        """The rows that are no repeats, and the fingerprints of those that have a time."""
        stored = self._replica.state.repeats.since(np.fmin.reduce(times))
        kept: list[int] = []
        fresh: dict[Fingerprint, None] = {}
        for i, time in enumerate(times.tolist()):
            if not math.isnan(time):
                mark = fingerprint(rows[i], time)
                if mark in stored or mark in self._fingerprints or mark in fresh:
                    continue
                fresh[mark] = None
            kept.append(i)
        return kept, fresh

    def _take_readings(self, times: Array) -> tuple[int, int]:
        """How many samples they will finish, and how many of them are late."""
        assert self._periods is not None
        periods = copy.copy(self._periods)
        schedule = periods.advance(times)
        count, limit = int(schedule.n_finished.sum()), self._replica.budget.sure_samples
        if count > MAX_GAP:  # A single reading cannot be split, so it is never too large.
            wire.check_count(count, limit)
        self._periods = periods
        return count, int(schedule.is_late.sum())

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
        is_long = self._seconds >= self._most_seconds or self._size >= _MOST_BYTES
        return is_long or self._wider_config is not None


async def decode_for(
    sender: Sender, frame: Frame, replica: Replica, **overrides: str
) -> tuple[Array, Array | None]:
    """`decode_frame` for a query about a stream, which may override some of its configuration."""
    config = replica.config.model_copy(update=overrides)
    decode = partial(decode_frame, sender, frame, config, replica.budget)
    return await _decoding(decode, frame, replica.resources.memory)


async def default_config(sender: Sender, resources: Resources) -> StreamConfig:
    """For the stream that the sender's next frame would create. Raises if it would be refused."""
    frame = next(iter(sender.inbox.peek(1)), b"")
    derive = partial(first_config, sender, frame, resources.settings)
    return await _decoding(derive, frame, resources.memory)


async def _decoding(work: Callable[[], T], frame: Frame, memory: Memory) -> T:
    """Do work that decodes a frame: at once if that is small, and otherwise in a thread."""
    if len(frame) <= _SMALL_FRAME_BYTES:
        return work()
    async with memory.borrow(cost.decoding_bytes(frame)):
        return await asyncio.to_thread(work)
