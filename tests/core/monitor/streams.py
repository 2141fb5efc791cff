"""Simulated plants for the monitor's tests."""

import numpy as np


def plant(n_samples, n=8, seed=0, dtype=float):
    """Two hidden causes, seen by n sensors that each have noise of deviation 0.1."""
    rng = np.random.default_rng(seed)
    parts = 2 if dtype is complex else 1

    def normal(rows, columns):
        return rng.normal(size=(rows, columns * parts)).view(dtype) / np.sqrt(parts)

    angles = np.pi * (np.arange(n) + 0.3) / n
    mixing = np.array([np.cos(angles), np.sin(angles)])
    if dtype is complex:
        mixing = mixing * np.exp(1j * np.arange(n))
    return normal(n_samples, 2) @ mixing + 0.1 * normal(n_samples, n)


def plain(event):
    """An event that == can compare, NaN included."""
    return repr(event._replace(contributions=event.contributions.tolist(), sample=[*event.sample]))


def told(events):
    return [(event.signal, event.suspect, event.outcome) for event in events]
