"""A control chart: one signal's model, limit, running score and open episode."""

from typing import Any

import numpy as np

from minortrack.monitor.calibration import Calibration
from minortrack.monitor.model import new_model
from minortrack.monitor.results import Event, Signal
from minortrack.monitor.scoring import (
    CLOSED,
    TALLY,
    ChartState,
    judge_rows,
    score_until_episode_ends,
)
from minortrack.samples import Array

Names = tuple[str, ...]


class Chart:
    def __init__(
        self, signal: Signal, n_channels: int, n_columns: int, dtype: np.dtype[Any], gain: float
    ) -> None:
        self.signal = signal
        self.gain = gain
        self.model = new_model(n_columns, dtype)
        self.state = ChartState(
            weights=np.zeros(n_columns),
            typical=np.zeros(n_columns),
            contributions=np.zeros(n_channels),
            suspect_values=np.zeros(2, dtype),
            tally=np.zeros(1, TALLY),
        )
        self.state.tally[["limit", "sample_limit", "start"]] = 1, 1, CLOSED

    def arm(self, calibration: Calibration) -> None:
        """Take the limits that a warm-up gave, and start from its usual score."""
        self.state.weights[...] = calibration.weights
        self.state.typical[...] = calibration.typical
        usual = min(calibration.weights @ calibration.typical / calibration.limit, 1.0)
        limits = calibration.limit, calibration.sample_limit
        self.state.tally[["limit", "sample_limit", "level"]] = *limits, usual

    def watch(self, vectors: Array, first: int, scores: Array, names: Names) -> list[Event]:
        """Write the scores of samples numbered from `first`; return the episodes that end."""
        ended: list[Event] = []
        row = 0
        while True:
            row = score_until_episode_ends(
                self.model, self.state, self.gain, vectors, first, scores, row
            )
            if row == len(vectors):
                return ended
            ended += self.close(first + row, names)
            row += 1

    def judge(self, vectors: Array) -> tuple[Array, Array, Array]:
        """Each vector's own score, contributions and estimates."""
        return judge_rows(self.model, self.state, vectors)

    def episodes(self, names: Names, end: int | None = None) -> list[Event]:
        """The open episode, if there is one."""
        *_, start, peak, peak_sample, suspect = self.state.tally.item()
        if start == CLOSED:
            return []
        reading, estimate = self.state.suspect_values.tolist()
        blame = self.state.contributions.copy(), suspect, reading, estimate
        return [Event(self.signal, start, end, peak, peak_sample, *blame, names)]

    def close(self, end: int, names: Names) -> list[Event]:
        """End the open episode, if there is one, and return it."""
        ended = self.episodes(names, end)
        self.state.tally["start"] = CLOSED
        return ended

    def state_arrays(self) -> dict[str, Array]:
        arrays = self.model._asdict() | self.state._asdict()
        arrays["precision"] = self.model.precision[:, : len(self.model.mean)]
        tally = arrays.pop("tally")
        return arrays | {name: tally[name] for name in tally.dtype.names}
