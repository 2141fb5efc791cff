"""When a stream is checkpointed."""

import math
import time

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

    def postpone(self) -> None:
        self._earliest = time.monotonic() + _RETRY_SECONDS

    def is_due(self) -> bool:
        now = time.monotonic()
        if not self.unsaved_bytes or now < self._earliest:
            return False
        return (
            self.unsaved_bytes >= self._most_bytes
            or self._unsaved_seconds >= self._most_seconds
            or now >= self._latest
        )
