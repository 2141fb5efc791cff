"""Receive a weak signal beside a jammer that is 40 dB stronger."""

import numpy as np

from minortrack import MinorTracker
from minortrack.applications import mvdr_weights

rng = np.random.default_rng(0)
positions = np.column_stack([np.arange(8) / 2, np.zeros(8)])  # in wavelengths
wanted, jammer = np.exp(2j * np.pi * np.outer(np.cos(np.radians([80, 55])), positions[:, 0]))
signal, jamming, noise = (rng.normal(size=(2000, 2 * n)).view(complex) for n in (1, 1, 8))
X = signal * wanted + 100 * jamming * jammer + 0.3 * noise


def quality_db(weights):
    return 20 * np.log10(signal.std() / (X @ weights.conj() - signal[:, 0]).std())


weights = mvdr_weights(MinorTracker().fit(X), positions, azimuth_deg=80)
print(f"signal over the rest, delay-and-sum  {quality_db(wanted / 8):5.1f} dB")
print(f"signal over the rest, MVDR           {quality_db(weights):5.1f} dB")
