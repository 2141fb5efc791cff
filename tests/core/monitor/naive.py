"""The monitor's method in plain numpy, for complete, real samples and a clean warm-up."""

import numpy as np
import scipy.linalg


def residuals(train, X):
    """The level, relations and change residuals of X[1:], by view, against a model of `train`."""
    n, d = train.shape
    Z, R = (X[1:] - train.mean(axis=0)) / train.std(axis=0), np.corrcoef(train.T)
    floored = R + 0.01 * np.eye(d)
    n_directions = np.trace(np.linalg.solve(floored, R))
    level = Z @ np.linalg.inv(scipy.linalg.sqrtm(floored)) * np.sqrt(1 - n_directions / n)
    relations = np.empty_like(Z)
    for j in range(d):
        design = np.c_[np.delete(train, j, axis=1), np.ones(n)]
        coefficients = np.linalg.lstsq(design, train[:, j])[0]
        errors = X[1:, j] - np.c_[np.delete(X[1:], j, axis=1), np.ones(len(Z))] @ coefficients
        relations[:, j] = errors / np.std(train[:, j] - design @ coefficients) * (1 - d / n)
    roughness = np.mean(np.diff(train, axis=0) ** 2, axis=0)
    changes = np.clip(np.diff(X, axis=0) / np.sqrt(roughness), -10, 10)
    return np.array([level, relations, changes])


def weights(train):
    """Of the level view's columns, and of those of the relations."""
    n, block = len(train), len(train) // 20
    seen = residuals(train, np.r_[train[:1], train])[:2]
    held_out = []
    for start in range(0, n, block):
        rest = train[: start - block] if start >= n // 2 else train[start + 2 * block :]
        held_out.append(residuals(rest, np.r_[train[:1], train[start : start + block]])[:2] ** 2)
    typical = np.minimum(np.hstack(held_out), 9 * np.maximum(seen**2, 1)).mean(axis=1)
    between = seen.reshape(2, 10, n // 10, -1).mean(axis=2).var(axis=1) / seen.var(axis=1)
    return 1 / np.maximum(typical, 1) / (1 + 12 * np.maximum(between - 20 / n, 0))


def scores(statistics, centres, spans, sudden_spans, gain=1 / 8):
    """From each sample's statistics: level, relations and, for the alarm, change."""
    averages, slow, result = np.zeros(len(centres)), 0.0, []
    for row in statistics:
        averages += gain * ((row - centres) / spans - averages)
        sudden = np.where(row - centres > sudden_spans, (row - centres) / sudden_spans, -np.inf)
        others = max(*sudden, *averages[1:])
        excess = max(averages[0], others ** (1 / 8) if others > 1 else others)
        score = excess if excess > 1 else (2 - excess) ** -2
        slow += (min(score, 1) - slow) / 1000
        result.append(max(score, slow))
        averages = np.minimum(averages, [1.5, 2.5, 1.2][: len(averages)])
    return np.array(result)
