"""Glitches in a warm-up. Left in, one of them would hide faults of its own size for good.

Each rule reaches about 10 deviations of a normal variable. None applies to a channel that
rests on one value: it has no range to judge by, and its rare steps are how it behaves.
"""

import numpy as np

from minortrack.samples import Array


def blank_wild_values(samples: Array) -> Array:
    """A copy in which scattered spikes, or one burst of nonsense, are missing."""
    parts = samples.view(np.float64)
    is_spike = _is_outside(parts, tail=0.025, widths=2)
    is_far = _is_outside(parts, tail=0.25, widths=7)
    span = len(parts) - is_far[::-1].argmax(axis=0) - is_far.argmax(axis=0)
    is_wild = is_spike | (is_far & (span <= len(parts) // 4))
    return np.where(is_wild.reshape(*samples.shape, -1).any(axis=2), np.nan, samples)


def breaks_relations(vectors: Array, misfits: Array) -> Array:
    """Which vectors hold a value that is in range, but far from what the others predict."""
    (usual,) = _quantiles(misfits, 0.95)
    low, high = _quantiles(vectors.real + vectors.imag, 0.05, 0.95)
    limit = np.maximum(25 * usual, 16)  # 16: the rounding of an exact relation is no glitch
    return np.asarray(((misfits > limit) & (high > low)).any(axis=1))


def _is_outside(values: Array, tail: float, widths: float) -> Array:
    """Which values lie some widths outside the range that is left when both tails are cut."""
    low, high = _quantiles(values, tail, 1 - tail)
    reach = widths * (high - low)
    return np.asarray(((values < low - reach) | (values > high + reach)) & (reach > 0))


def _quantiles(values: Array, *shares: float) -> list[Array]:
    """Of each column's present values. (`nanquantile` loops in Python, and warns on none.)"""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    columns = np.arange(values.shape[1])
    return [ordered[np.rint(share * last).astype(int), columns] for share in shares]
