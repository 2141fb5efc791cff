"""What a stream with a period keeps between its readings and its samples."""

from collections.abc import Mapping

import numpy as np

from minortrack.samples import Array, check_values
from minortrack_app.pipeline.aligner import Aligner
from minortrack_app.pipeline.config import DISCOVERY_SAMPLES, MAX_DISCOVERY_SAMPLES, StreamConfig

_VALUES_AT_ONCE = 65_536  # The aligner's tables take ten times the memory of its input.


class Readings:
    """The aligner, and for as long as new channels may come, the samples that it has made.

    A stream that gains a channel learns those samples again, with the new channel missing. So it
    loses nothing, and ends up as if it had had the channel from the start.

    Attributes
    ----------
    aligner : Aligner
    early : tuple of ndarray, or None
        The rows and the times of all samples so far. None once the channels are settled.
    """

    def __init__(self, config: StreamConfig) -> None:
        assert config.period is not None
        self.aligner = Aligner(config.dim, config.period, config.max_age)
        no_rows = np.empty((0, config.dim), complex if config.is_complex else float)
        self.early = (no_rows, np.empty(0)) if config.discover else None

    def update(self, rows: Array, times: Array) -> tuple[Array, Array]:
        """The samples that readings finish, and their times."""
        step = _VALUES_AT_ONCE // rows.shape[1] + 1
        parts = [
            self.aligner.update(rows[i : i + step], times[i : i + step])
            for i in range(0, len(rows), step)
        ]
        samples = _joined(parts)
        if self.early is not None and len(samples[1]):
            early = _joined([self.early, samples])
            self.early = early if _are_few(early[0]) else None
        return samples

    def reconfigure(self, config: StreamConfig) -> None:
        self.aligner.max_age = config.max_age
        if not config.discover:
            self.early = None
        elif self.early is not None:
            rows, times = self.early
            n_new = config.dim - rows.shape[1]
            self.aligner.add_channels(n_new)
            self.early = np.pad(rows, [(0, 0), (0, n_new)], constant_values=np.nan), times

    def get_state(self) -> dict[str, Array]:
        early = dict(zip(("early_rows", "early_times"), self.early or (), strict=False))
        return self.aligner.get_state() | early

    def set_state(self, state: Mapping[str, Array]) -> None:
        """For one that has had no readings."""
        self.aligner.set_state(state)
        check_values(state["values"][None], "impute")
        if self.early is None or "early_rows" not in state:
            self.early = None
        else:
            self.early = _joined([self.early, (state["early_rows"], state["early_times"])])


def _are_few(samples: Array) -> bool:
    """Whether channels may still be found. A sample that repeats the one before does not count."""
    if not DISCOVERY_SAMPLES <= len(samples) < MAX_DISCOVERY_SAMPLES:
        return len(samples) < DISCOVERY_SAMPLES
    is_same = np.isclose(samples[1:], samples[:-1], 0, 0, equal_nan=True).all(axis=1)
    return bool(len(samples) - is_same.sum() < DISCOVERY_SAMPLES)


def _joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    rows, times = zip(*parts, strict=True)
    return np.concatenate(rows), np.concatenate(times)
