"""The one ingest path: waiting frames become one journal entry, and its results their replies."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from minortrack.samples import Array
from minortrack_app import metrics
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.models import Output
from minortrack_app.streams.ingest.sender import Frame, Sender
from minortrack_app.streams.limits import Budget
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.replica import Replica
from minortrack_client.wire import ServiceError

Reply = dict[str, Any]

_MOST_FRAMES = 128  # the event loop decodes them, and does nothing else meanwhile


class Push(NamedTuple):
    """A sender's next frames. `replies` gets those of the first few, or the error that ends it."""

    sender: Sender
    frames: Iterable[Frame]
    replies: asyncio.Future[list[Reply]]

    def settle(self, outcome: list[Reply] | ServiceError) -> None:
        if self.replies.cancelled():
            return
        if isinstance(outcome, ServiceError):
            metrics.REFUSALS.labels(outcome.code).inc()
            self.replies.set_exception(outcome)
        else:
            metrics.count_replies(outcome)
            self.sender.next_frame += len(outcome)
            self.replies.set_result(outcome)


class Batch:
    """A plan for as many waiting frames as fit. Making one changes nothing."""

    def __init__(self, replica: Replica, pushes: Iterable[Push]) -> None:
        self._replica = replica
        self._n_samples = self._first_sample = replica.state.pipeline.n_samples
        self._marks: dict[str, int] = {}
        self._rows: list[Array] = []
        self._array_replies: list[Reply] = []
        self._n_frames = 0
        self.has_refusals = False
        self._outcomes: list[tuple[Push, list[Reply] | ServiceError]] = []
        for push in pushes:
            try:
                self._outcomes.append((push, self._take(push)))
            except ServiceError as error:
                self.has_refusals = True
                self._outcomes.append((push, error))
            if self._is_full():
                break

    def __len__(self) -> int:
        """How many pushes it answers."""
        return len(self._outcomes)

    def entry(self) -> Entry | None:
        """None if there is nothing to store."""
        if not self._rows:
            return Entry("samples", time.time(), None, self._marks) if self._marks else None
        rows = self._rows[0] if len(self._rows) == 1 else np.concatenate(self._rows)
        return Entry("samples", time.time(), rows, self._marks)

    def answer(self, output: Output | None) -> None:
        """Send the replies, once the entry is stored and applied."""
        if output is not None:
            metrics.SAMPLES.inc(self._n_samples - self._first_sample)
            self._add_results(output)
        replica = self._replica
        for push, outcome in self._outcomes:
            sender = push.sender
            if outcome and isinstance(outcome, list):
                if sender.producer is not None:
                    if sender.mark is None:
                        outcome[0]["incarnation"] = replica.record.incarnation
                    known = replica.state.producers.marks.get(sender.producer, sender.mark or 0)
                    sender.mark = max(known, outcome[-1]["frame"])
                sender.incarnation = replica.record.incarnation
            push.settle(outcome)

    def _take(self, push: Push) -> list[Reply]:
        sender, replica = push.sender, self._replica
        mark = sender.admit(replica.record.incarnation, replica.state.producers)
        mark = self._marks.get(sender.producer or "", mark)
        replies = []
        for number, frame in enumerate(push.frames, sender.next_frame):
            replies.append(self._take_frame(sender, frame, number, is_duplicate=number <= mark))
            self._n_frames += 1
            if self._is_full():
                break
        if sender.producer is not None and replies and replies[-1]["frame"] > mark:
            self._marks[sender.producer] = replies[-1]["frame"]
        return replies

    def _take_frame(self, sender: Sender, frame: Frame, number: int, is_duplicate: bool) -> Reply:
        config = self._replica.config
        try:
            rows = decode_frame(sender, frame, config, self._replica.budget)
        except ServiceError as error:
            self.has_refusals = True
            return refusal(number, error) | ({"duplicate": True} if is_duplicate else {})
        if is_duplicate:
            return {"frame": number, "duplicate": True, "count": 0, "n_samples": self._n_samples}
        self._rows.append(rows)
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
        n_samples = self._n_samples - self._first_sample
        return n_samples >= self._replica.budget.batch_samples or self._n_frames >= _MOST_FRAMES


def decode_frame(sender: Sender, frame: Frame, config: StreamConfig, budget: Budget) -> Array:
    rows = sender.decode(frame, config.dim, config.is_complex, config.missing)
    if len(rows) > budget.frame_samples:
        limit = f"this stream's max_frame_samples is {budget.frame_samples}"
        raise ServiceError("too_large", f"the frame has {len(rows)} samples; {limit}")
    return rows


def refusal(number: int, error: ServiceError) -> Reply:
    return {"frame": number, "error": error.to_json()}
