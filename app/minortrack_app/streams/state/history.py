"""What a stream's results and direction cosines have been."""

from typing import Any

import numpy as np

from minortrack.samples import Array
from minortrack_app.pipeline.cost import longest_step_seconds
from minortrack_app.pipeline.models import FLAGS, SERIES, Output, Pipeline
from minortrack_app.streams.state.peaks import Peaks

KEPT_RESULTS = 5000

_KEPT_COSINES = 512
_SECONDS_BETWEEN_COSINES = 0.25


class History:
    """Both tables' records begin with a sample number and a time."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.results = Peaks(2 + len(pipeline.series), KEPT_RESULTS)
        self.angles = Peaks(2 + pipeline.config.tracker["n_components"], _KEPT_COSINES)
        self._pause = max(_SECONDS_BETWEEN_COSINES, 20 * longest_step_seconds(pipeline.config))
        self.measured = (0, 0.0)
        """The vector count and the time at the last measurement of the angles."""

    def record(self, output: Output, time: float) -> None:
        pipeline = self._pipeline
        end = output.first_vector + output.n_vectors
        records = np.empty((2 + len(output.values), output.n_vectors))
        records[0] = pipeline.config.last_sample_of(np.arange(output.first_vector, end))
        records[1] = time
        for field, name in enumerate(pipeline.series, 2):
            records[field] = output.values[name]
        self.results.extend(records)
        if self._angles_are_due(end, time) and pipeline.tracker.is_ready_:
            self.measured = (end, time)
            angles = pipeline.tracker.alignment().angles_deg
            self.angles.extend(np.r_[pipeline.n_samples - 1, time, angles][:, np.newaxis])

    def residuals(self, limit: int) -> dict[str, Any]:
        latest = self._named(self.results.latest(limit))
        values = {name: latest[name] for name in ("residual", "sparse_error")}
        return {
            "n_samples": self._pipeline.n_samples,
            "sample": latest["sample"],
            **values,
            "summary": {name: _summarise(series) for name, series in values.items()},
        }

    def thinned(self, last: int | None, points: int) -> dict[str, Any]:
        n_samples = self._pipeline.n_samples
        since = n_samples - last if last else 0
        angles = self.angles.thinned(since, points)
        return {
            "n_samples": n_samples,
            **self._named(self.results.thinned(since, points)),
            "limit": None if self._pipeline.monitor is None else 1.0,
            "cosines": {
                "sample": angles[0].astype(np.int64),
                "time": angles[1],
                "values": np.cos(np.radians(angles[2:])),
            },
        }

    def samples_between_angles(self) -> int:
        """After this many more, a measurement is due however little time has passed."""
        config = self._pipeline.config
        return max(4 * config.width, self._pipeline.n_vectors // 4 + 1) * config.hop

    def _angles_are_due(self, n_vectors: int, time: float) -> bool:
        """An exact decomposition costs as much as many updates, so it waits for many."""
        then_vectors, then_time = self.measured
        if n_vectors - then_vectors < 4 * self._pipeline.config.width:
            return False
        return time - then_time >= self._pause or n_vectors >= 1.25 * then_vectors

    def _named(self, records: Array) -> dict[str, Any]:
        named = {"sample": records[0].astype(np.int64), "time": records[1], **dict.fromkeys(SERIES)}
        for name, values in zip(self._pipeline.series, records[2:], strict=True):
            named[name] = values > 0 if name in FLAGS else values
        return named


def _summarise(values: Array | None) -> dict[str, float] | None:
    if values is None or len(values) == 0:
        return None
    low, median, p95, high = np.percentile(values, [0, 50, 95, 100])
    std = (values / high).std() * high if high > 0 else 0.0  # squares of squares could overflow
    return {
        "mean": values.mean(),
        "std": std,
        "min": low,
        "median": median,
        "p95": p95,
        "max": high,
    }
