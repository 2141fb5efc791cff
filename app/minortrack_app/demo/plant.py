"""A simulated plant: a valve divides a flow between two pipes, beside a tank."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

STREAM = "demo-plant"
CHANNELS = ["flow_in", "flow_a", "flow_b", "valve", "level", "pressure", "temperature"]
CONFIG: dict[str, Any] = {
    "dim": len(CHANNELS),
    "channels": CHANNELS,
    "tracker": {"n_components": 3, "center": True, "scale": True, "memory": 50_000},
    "monitor": {"warmup": 2000, "smoothing": 16, "false_alarm_rate": 1e-5, "patience": 2000},
}
LAWS = [
    "pressure = 9.81·level + 101.3",
    "flow_in = flow_a + flow_b",
    "flow_a = flow_b + valve − 50",
]

_NOISE = np.array([1, 0.2, 0.2, 0.2, 0.002, 0.02, 0.1])
_SPEEDS = 2 * np.pi * np.array([[1, 7], [2, 5], [3, 11], [4, 9]])  # two waves for each cause


class Fault(NamedTuple):
    """A sensor that reads wrong by a fixed offset."""

    channel: str
    offset: float


_FAULTS = [Fault("flow_in", 10), Fault("valve", -4), Fault("flow_in", -10), Fault("valve", 4)]
_FIRST_FAULT, _FAULT_LENGTH, _FAULT_EVERY = 7, 1, 30


def fault_at(time: float) -> Fault | None:
    """Every half minute, one sensor reads wrong for a second.

    >>> fault_at(6.9), fault_at(7)
    (None, Fault(channel='flow_in', offset=10))
    """
    turn, since = divmod(time - _FIRST_FAULT, _FAULT_EVERY)
    return _FAULTS[int(turn) % len(_FAULTS)] if since < _FAULT_LENGTH else None


def read(times: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """What the sensors say at these times, in seconds."""
    demand, opening, filling, weather = np.sin(times[:, None, None] * _SPEEDS).sum(axis=2).T
    flow, valve, level = 80 + 10 * demand, 50 + 10 * opening, 3 + 0.5 * filling
    flow_a = (flow + valve - 50) / 2
    truth = [flow, flow_a, flow - flow_a, valve, level, 101.3 + 9.81 * level, 60 + 2 * weather]
    rows = rng.normal(np.column_stack(truth), _NOISE)
    if fault := fault_at(times[0]):
        rows[:, CHANNELS.index(fault.channel)] += fault.offset
    return rows
