"""The rows of a file that no event covers, as the model that `analyze` finds its laws from."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from minortrack.covariance import RunningCovariance
from minortrack.covariance.screening import find_stuck
from minortrack_app.pipeline.events import Episode
from minortrack_app.readers.table import Array

_ENOUGH = 10  # complete rows for each channel


class NormalRows:
    """An event is told late, so rows wait here until none can come to cover them.

    Rows with gaps are left out, since a model that never forgets would keep its first fillings.
    """

    def __init__(self, dim: int, is_complex: bool) -> None:
        self._model = RunningCovariance(memory=None).start(dim, complex if is_complex else float)
        self._waiting: deque[tuple[Array, Array, Array]] = deque()
        self._n_normal = 0

    def add(self, samples: Array, rows: Array, is_off_baseline: Array | bool = False) -> None:
        """Take rows, with their sample numbers."""
        if len(samples):
            self._waiting.append((samples, rows, np.broadcast_to(is_off_baseline, len(rows))))

    def settle(
        self, events: Sequence[Episode], first_watched: float, before: float = math.inf
    ) -> None:
        """Learn the waiting rows that end before a sample, but for stuck ones and these events."""
        ready = []
        while self._waiting and self._waiting[0][0][-1] < before:
            ready.append(self._waiting.popleft())
        if not ready:
            return
        samples, rows, is_off_baseline = map(np.concatenate, zip(*ready, strict=True))
        # A law that broke for good is still broken after its event, until the baseline holds again.
        lasting = [e["start"] for e in events if e["outcome"] == "persisted" and e["laws"]]
        broken = min(lasting, default=math.inf)
        # If it broke in the warm-up, the baseline has learned the fault and cannot tell.
        is_changed = (is_off_baseline | (broken < first_watched)) & (samples >= broken)
        is_normal = ~is_changed & ~find_stuck(rows)
        for event in events:
            first, last = np.searchsorted(samples, [event["start"], event["end"] or math.inf])
            is_normal[first:last] = False
        self._n_normal += int(is_normal.sum())
        if (is_usable := is_normal & ~np.isnan(rows).any(axis=1)).any():
            self._model.update(rows[is_usable])

    @property
    def model(self) -> RunningCovariance | None:
        """None if gaps leave too few rows."""
        enough = min(_ENOUGH * self._model.n_features_in_, self._n_normal / 2)
        return self._model if self._model.n_samples_seen_ > enough else None
