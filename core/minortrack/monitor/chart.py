"""A control chart: one signal's model, limit, running score and open episode."""

from typing import Any, NamedTuple

import numpy as np

from minortrack.monitor.calibration import Calibration
from minortrack.monitor.model import Model, new_model
from minortrack.monitor.results import Event, Signal
from minortrack.samples import Array

CLOSED = -1

TALLY = np.dtype(
    [
        ("limit", "f8"),  # of the smoothed, weighted sum of misfits
        ("sample_limit", "f8"),  # of one sample's sum
        ("level", "f8"),  # the smoothed score that the next sample starts from
        ("start", "i8"),  # of the open episode, or CLOSED
        ("peak", "f8"),
        ("peak_sample", "i8"),
        ("suspect", "i8"),
    ]
)


class Chart(NamedTuple):
    model: Model
    weights: Array  # (d,) of each column's misfit
    typical: Array  # (d,) the misfit that stands in for a missing value's
    evidence: Array  # (n,) the open episode's contributions, averaged like its score
    contributions: Array  # (n,) the evidence at the peak
    suspect_values: Array  # (2,) the reading and the estimate, at the peak
    tally: Any  # one TALLY record, in an array so that it can be changed

    def arm(self, calibration: Calibration) -> None:
        """Take the baseline and the limits that a warm-up gave, and start from its usual score."""
        for own, given in zip(self.model, calibration.baseline, strict=True):
            own[...] = given
        self.weights[...] = calibration.weights
        self.typical[...] = calibration.typical
        usual = min(calibration.weights @ calibration.typical / calibration.limit, 1.0)
        limits = calibration.limit, calibration.sample_limit
        self.tally[["limit", "sample_limit", "level"]] = *limits, usual

    def episode(self, signal: Signal, end: int | None, names: tuple[str, ...]) -> list[Event]:
        """The open episode, if there is one. Giving it an `end` closes it."""
        _, _, _, start, peak, peak_sample, suspect = self.tally.item()
        if start == CLOSED:
            return []
        if end is not None:
            self.tally["start"] = CLOSED
        reading, estimate = self.suspect_values.tolist()
        blame = self.contributions.copy(), suspect, reading, estimate
        outcome: Any = None if end is None else "recovered"
        return [Event(signal, start, end, peak, peak_sample, *blame, names, outcome, (suspect,))]

    def state_arrays(self) -> dict[str, Array]:
        arrays = self.model._asdict() | self._asdict()
        del arrays["model"], arrays["tally"]
        arrays["precision"] = self.model.precision[:, : len(self.weights)]
        return arrays | {name: self.tally[name] for name in self.tally.dtype.names}


def new_chart(n_channels: int, n_columns: int, dtype: np.dtype[Any]) -> Chart:
    tally = np.zeros(1, TALLY)
    tally[["limit", "sample_limit", "start"]] = 1, 1, CLOSED
    weights, typical = np.zeros((2, n_columns))
    blame = np.zeros(n_channels), np.zeros(n_channels), np.zeros(2, dtype)
    return Chart(new_model(n_columns, dtype), weights, typical, *blame, tally)
