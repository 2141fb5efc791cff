"""States of every estimator, with what each went on to give.

Each `format-N.npz` was written by running this file with that format's release on the path.
"""

from pathlib import Path

import numpy as np

import minortrack
from minortrack import DelayEmbedding, KPCADictionary, MinorTracker, Monitor
from minortrack.applications import CircleFit, EllipsoidFit, PlaneFit, TotalLeastSquares

FOLDER = Path(__file__).parent
SAVED_AT, FAULT_AT = 333, 450


def cases():
    """Each estimator, and its samples: three channels that sum to 6, until the last one fails."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2)) @ [[1, 0, -1], [0, 1, -1]] + rng.normal(2, 0.05, (500, 3))
    X[FAULT_AT:, 2] += 5
    gappy = np.where(rng.random(X.shape) < 0.03, np.nan, X)
    waves = X + 1j * np.roll(X, 7, axis=0)
    sphere = rng.normal(size=X.shape)
    sphere = 3 * sphere / np.linalg.norm(sphere, axis=1, keepdims=True) + X / 100
    found = {
        "tracker": (MinorTracker(2, center=True, scale=True, missing="impute"), gappy),
        "past": (MinorTracker(2, method="past", memory=5), waves),
        "strided": (MinorTracker(solver="gradient", stride=50, scale=True), X),
        "dictionary": (KPCADictionary(missing="impute"), gappy),
        "embedding": (DelayEmbedding(4, 3, missing="impute"), gappy),
        "monitor": (Monitor(warmup=200, lags=1, missing="impute"), gappy),
        "warming_monitor": (Monitor(warmup=400), X),
        "regression": (TotalLeastSquares(), X),
        "plane": (PlaneFit(), X * [1, 1, 0.1]),
        "circle": (CircleFit(memory=100), sphere),
        "ellipsoid": (EllipsoidFit(), sphere),
    }
    if hasattr(minortrack, "SignalTracker"):  # since format 2
        found["signal"] = minortrack.SignalTracker(2, method="past", center=True), waves
        found["covariance"] = minortrack.RunningCovariance(scale=True, missing="impute"), gappy
    return found


def feed(model, X):
    """Learn X, and return what the model makes of it."""
    if isinstance(model, TotalLeastSquares):
        return model.partial_fit(X[:, :2], X[:, 2]).coef_
    if isinstance(model, PlaneFit):
        return model.partial_fit(X).normal_
    if isinstance(model, CircleFit | EllipsoidFit):
        return model.partial_fit(X).center_
    result = model.update(X)
    if result is model:
        return model.covariance_
    return result.alarm if isinstance(model, Monitor) else result


if __name__ == "__main__":
    arrays = {}
    for name, (model, X) in cases().items():
        feed(model, X[:SAVED_AT])
        state = model.get_state()
        arrays |= {f"{name}/{key}": array for key, array in state.items()}
        arrays[name] = feed(model, X[SAVED_AT:])
    np.savez_compressed(FOLDER / f"format-{state.get('format', 1)}.npz", **arrays)
