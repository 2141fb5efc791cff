"""Telling subscribers what happens in a stream, without ever waiting for one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.streams.mailbox import Mailbox
from minortrack_app.streams.state.stream_state import Change
from minortrack_client import wire

_VALUES_PER_MESSAGE = 4096  # Websocket libraries accept messages of up to 1 MB.


@dataclass(eq=False)
class Subscriber:
    outbox: Mailbox
    wants_results: bool
    dropped: int = 0

    def has_room(self, is_frequent: bool) -> bool:
        """Events have room of their own, which results, bearings and other clients cannot take."""
        outbox = self.outbox
        return not outbox.is_full() if is_frequent else outbox.size < 2 * outbox.capacity

    def report_drops(self) -> None:
        if self.dropped:
            self.outbox.put(_text({"type": "dropped", "messages": self.dropped}))
            self.dropped = 0


class Subscribers(set[Subscriber]):
    def publish(self, change: Change, config: StreamConfig) -> None:
        if not self:
            return
        entry = change.entry
        if entry.kind != "samples":
            config_if_new = {"config": entry.config} if entry.config else {}
            self._offer({"type": entry.kind, "time": entry.time, **config_if_new})
        if change.output is not None:
            for message in _results(change, config):
                self._offer(message)
            for look in change.output.looks:
                assert change.times is not None
                time = change.times[look.sample - change.first_sample]
                self._offer({"type": "bearings", "time": time, **look._asdict()})
        for event in change.events:
            self._offer({"type": "event", "event": event})

    def dismiss(self) -> None:
        """The stream is gone."""
        for subscriber in self:
            subscriber.report_drops()
            subscriber.outbox.put(_text({"type": "deleted"}))
            subscriber.outbox.close()
        self.clear()

    def _offer(self, message: dict[str, Any]) -> None:
        is_results, text = message["type"] == "results", None
        is_frequent = is_results or message["type"] == "bearings"
        for subscriber in self:
            if is_results and not subscriber.wants_results:
                continue
            if not subscriber.has_room(is_frequent):
                subscriber.dropped += 1
            else:
                text = text or _text(message)
                subscriber.report_drops()
                subscriber.outbox.put(text)


def _results(change: Change, config: StreamConfig) -> Iterator[dict[str, Any]]:
    output, times = change.output, change.times
    assert output is not None
    assert times is not None
    has_own_times = change.entry.times is not None or config.period is not None
    for start in range(0, output.n_vectors, _VALUES_PER_MESSAGE):
        end = min(start + _VALUES_PER_MESSAGE, output.n_vectors)
        samples = config.last_sample_of(output.first_vector + np.arange(start, end))
        own_times = times[samples - change.first_sample]
        yield {
            "type": "results",
            "count": end - start,
            "first_vector": output.first_vector + start,
            "n_samples": samples[-1] + 1,
            "time": own_times[-1],
            **({"times": own_times} if has_own_times else {}),
            **{name: values[start:end] for name, values in output.values.items()},
        }


def _text(message: dict[str, Any]) -> str:
    return wire.dumps(message).decode()
