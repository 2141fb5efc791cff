"""Tell a motor's 47.3 Hz from 50 Hz mains, with windows whose Fourier bins are 8 Hz wide."""

import numpy as np

from minortrack import DelayEmbedding, MinorTracker
from minortrack.applications import tone_frequencies

RATE, TONES = 1000, [47.3, 50.0, 189.2]

time = np.arange(10 * RATE)[:, np.newaxis] / RATE
vibration = 9.81 + np.sin(2 * np.pi * time * TONES).sum(axis=1, keepdims=True)
vibration += 0.1 * np.random.default_rng(0).normal(size=vibration.shape)

embedding, tracker = DelayEmbedding(window=128), MinorTracker(stride=256)
for frame in np.split(vibration, 100):
    tracker.update(embedding.update(frame))

found = tone_frequencies(tracker, sample_rate=RATE)
print(f"true {TONES}, found {found.round(2)} Hz")
