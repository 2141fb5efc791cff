"""Follow a moving transmitter and a fixed one with a line of eight antennas."""

import numpy as np

from minortrack import MinorTracker
from minortrack.applications import music

rng = np.random.default_rng(0)
positions = np.column_stack([np.arange(8) / 2, np.zeros(8)])  # in wavelengths
tracker = MinorTracker(memory=50)

for moving in range(40, 101, 10):
    azimuths = [moving, 130]
    waves = np.exp(2j * np.pi * np.outer(np.cos(np.radians(azimuths)), positions[:, 0]))
    signals, noise = (rng.normal(size=(1000, 2 * n)).view(complex) for n in (2, 8))
    tracker.update(signals @ waves + 0.3 * noise)

    found = music(tracker, positions)  # it counts the sources itself
    print(f"true {azimuths}, found {found.azimuth_deg.round(1)}")

print(found.ambiguity)
