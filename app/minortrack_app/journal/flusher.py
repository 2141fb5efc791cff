"""Writing SQLite's log to disk in the background, where commits do not do so themselves."""

import contextlib
import os
import threading
from pathlib import Path

from minortrack_app.settings import MB

_BYTES = 2 * MB
_SECONDS = 1


class Flusher:
    """SQLite syncs its log when it is full, and no commit can pass until that is done.

    Syncing as the log fills leaves little to wait for. It also limits what a power cut can take.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unflushed = 0
        self._is_running = True
        self._due = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="flusher", daemon=True)
        self._thread.start()

    def expect(self, size: int) -> None:
        self._unflushed += size
        if self._unflushed >= _BYTES:
            self._unflushed = 0
            self._due.set()

    def stop(self) -> None:
        self._is_running = False
        self._due.set()
        self._thread.join()

    def _serve(self) -> None:
        while self._is_running:
            self._due.wait(_SECONDS)
            self._due.clear()
            # A failing disk is reported by SQLite's own writes.
            with contextlib.suppress(OSError), self._path.open("r+b", buffering=0) as log:
                os.fsync(log.fileno())
