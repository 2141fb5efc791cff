"""The rows of a file that no event covers, as the model that `analyze` finds its laws from."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from minortrack.covariance import RunningCovariance
from minortrack_app.pipeline.events import Episode
from minortrack_app.readers.table import Array

_ENOUGH = 10  # complete rows for each channel


class NormalRows:
    """An event is told late, so rows wait here until none can come to cover them.

    Rows with gaps are left out, since a model that never forgets would keep its first fillings.
    """

    def __init__(self, dim: int, is_complex: bool) -> None:
        self._model = RunningCovariance(memory=None).start(dim, complex if is_complex else float)
        self._waiting: deque[tuple[int, Array]] = deque()
        self._n_normal = 0

    def add(self, first: int, rows: Array) -> None:
        """Take rows that begin with sample `first`."""
        self._waiting.append((first, rows))

    def settle(self, events: Iterable[Episode], before: float = math.inf) -> None:
        """Learn the waiting rows that end before a sample, apart from those in these events."""
        spans = [(event["start"], event["end"] or math.inf) for event in events]
        while self._waiting and self._waiting[0][0] + len(self._waiting[0][1]) <= before:
            first, rows = self._waiting.popleft()
            is_normal = np.ones(len(rows), bool)
            for start, end in spans:
                if end > first:
                    is_normal[max(start - first, 0) : int(min(end - first, len(rows)))] = False
            self._n_normal += int(is_normal.sum())
            if (is_usable := is_normal & ~np.isnan(rows).any(axis=1)).any():
                self._model.update(rows[is_usable])

    @property
    def model(self) -> RunningCovariance | None:
        """None if gaps leave too few rows."""
        enough = min(_ENOUGH * self._model.n_features_in_, self._n_normal / 2)
        return self._model if self._model.n_samples_seen_ > enough else None
