"""Measure a resistor from noisy readings of both its current and its voltage."""

import numpy as np

from minortrack.applications import TotalLeastSquares

OHMS, AMPS_NOISE, VOLTS_NOISE = 47.0, 0.01, 0.1

rng = np.random.default_rng(0)
current = rng.uniform(0.05, 0.15, 20_000)
amps = current + AMPS_NOISE * rng.normal(size=current.shape)
volts = OHMS * current + VOLTS_NOISE * rng.normal(size=current.shape)

model = TotalLeastSquares(noise_scales=[AMPS_NOISE, VOLTS_NOISE])
for batch in np.split(np.arange(len(amps)), 100):
    model.partial_fit(amps[batch, np.newaxis], volts[batch])

print(f"true resistance         {OHMS:.2f} ohms")
print(f"total least squares     {model.coef_[0]:.2f} +/- {model.standard_errors_[0]:.2f}")
print(f"ordinary least squares  {np.polyfit(amps, volts, 1)[0]:.2f}")
