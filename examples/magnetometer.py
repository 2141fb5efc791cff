"""Calibrate a magnetometer: as it is turned about, its readings trace an ellipsoid."""

import numpy as np

from minortrack.applications import EllipsoidFit

HARD_IRON = np.array([12.0, -30.0, 7.5])  # microtesla
SOFT_IRON = np.array([[1.15, 0.08, -0.03], [0.08, 0.9, 0.05], [-0.03, 0.05, 1.0]])

rng = np.random.default_rng(0)
directions = rng.normal(size=(3000, 3))
directions /= np.linalg.norm(directions, axis=1, keepdims=True)
readings = 48 * directions @ SOFT_IRON + HARD_IRON + 0.3 * rng.normal(size=directions.shape)

ellipsoid = EllipsoidFit()
for batch in np.split(readings, 30):
    ellipsoid.partial_fit(batch)


def error_deg(vectors):
    cosines = (vectors * directions).sum(axis=1) / np.linalg.norm(vectors, axis=1)
    return np.degrees(np.arccos(cosines)).mean()


print(f"hard iron: true {HARD_IRON}, found {ellipsoid.center_.round(2)}")
print(f"direction error, raw         {error_deg(readings):5.2f} degrees")
print(f"direction error, calibrated  {error_deg(ellipsoid.calibrate(readings)):5.2f} degrees")
