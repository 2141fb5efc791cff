"""When a stream is checkpointed, and which checkpoint it starts from."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from minortrack_app.journal import Stored
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.settings import Settings
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import snapshot
from minortrack_client.wire import ServiceError

log = logging.getLogger(__name__)

_AGE_SECONDS = 300
_REPLAY_SECONDS = 2
_RETRY_SECONDS = 1
_SECONDS_PER_ENTRY = 2e-4
_REPLAY_SECONDS_PER_MODEL_BYTE = 5e-8


class CheckpointSchedule:
    """Often enough to keep the journal and a restart short, yet never most of the work."""

    def __init__(self, journal_bytes: float, model_bytes: int) -> None:
        self._most_bytes = journal_bytes and max(journal_bytes, model_bytes)
        self._most_seconds = _REPLAY_SECONDS + _REPLAY_SECONDS_PER_MODEL_BYTE * model_bytes
        self.restart()

    def restart(self) -> None:
        self.unsaved_bytes = 0
        self._unsaved_seconds = 0.0
        self._earliest = -math.inf
        self._latest = time.monotonic() + _AGE_SECONDS

    def add(self, size: int, seconds: float) -> None:
        """Count an entry, which would take this long to replay."""
        self.unsaved_bytes += size
        self._unsaved_seconds += _SECONDS_PER_ENTRY + seconds

    def hasten(self) -> None:
        self._latest = -math.inf

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Count afresh. After a failure, wait so that trying again is a small part of the work."""
        started, unsaved = time.monotonic(), (self.unsaved_bytes, self._unsaved_seconds)
        self.restart()
        try:
            yield
        except BaseException:
            self.add(*unsaved)
            self.hasten()
            self._earliest = time.monotonic() + _RETRY_SECONDS + 10 * (time.monotonic() - started)
            raise

    def is_due(self) -> bool:
        now = time.monotonic()
        if not self.unsaved_bytes or now < self._earliest:
            return False
        return (
            self.unsaved_bytes >= self._most_bytes
            or self._unsaved_seconds >= self._most_seconds
            or now >= self._latest
        )


def restore(
    stream_id: str, checkpoints: list[Stored], config: StreamConfig, settings: Settings
) -> tuple[StreamState, int, list[Stored]]:
    """The newest readable state, its sequence number, and the checkpoints that were damaged."""
    damaged: list[Stored] = []
    for checkpoint in checkpoints:
        try:
            return snapshot.load(checkpoint.data, settings), checkpoint.sequence, damaged
        except ServiceError as error:
            log.error("Stream %s has a damaged checkpoint: %s", stream_id, error)
            damaged.append(checkpoint)
    blank = StreamState(config, settings)
    # Entries are trimmed only by a second checkpoint; one at 0 is an imported snapshot.
    if len(damaged) > 1 or (damaged and damaged[0].sequence == 0):
        blank.fault = "its checkpoints are damaged"
        return blank, damaged[-1].sequence, damaged
    return blank, 0, damaged
