"""A simulated line of antennas, and a transmitter that moves to and fro in front of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

STREAM = "demo-antenna"
POSITIONS = np.column_stack([np.arange(8) / 2, np.zeros(8)])  # in wavelengths
CONFIG: dict[str, Any] = {
    "dim": len(POSITIONS),
    "dtype": "complex",
    "channels": [f"antenna_{number}" for number in range(1, len(POSITIONS) + 1)],
    "tracker": {"n_components": 3, "memory": 40},
    "array": {"positions": POSITIONS.tolist(), "n_sources": 1, "every": 50},
}

_ROUND_TRIP_SECONDS = 44
_NOISE = 0.2


def azimuth_deg(time: Any) -> Any:
    """Where the transmitter is, measured from the line.

    >>> float(azimuth_deg(0)), float(azimuth_deg(22))
    (40.0, 140.0)
    """
    return 90 - 50 * np.cos(2 * np.pi * time / _ROUND_TRIP_SECONDS)


def read(times: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.complex128]:
    """What the antennas receive at these times, in seconds."""
    delays = np.outer(np.cos(np.radians(azimuth_deg(times))), POSITIONS[:, 0])
    signal, noise = (
        rng.normal(size=(len(times), 2 * n)).view(complex) for n in (1, len(POSITIONS))
    )
    return np.asarray(signal * np.exp(2j * np.pi * delays) + _NOISE * noise)
