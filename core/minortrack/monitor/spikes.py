"""Glitches in a warm-up. Left in, one of them would hide faults of its own size for good."""

import numpy as np

from minortrack.samples import Array

TAIL = 0.025  # the share of a channel's values, at each end, that may be glitches
REACH = 2.0  # widths of the range between the tails; for a normal variable, 9.8 deviations


def blank_wild_values(samples: Array) -> Array:
    """A copy in which values far outside their channel's usual range are missing."""
    parts = samples.view(np.float64)
    low, high = _quantiles(parts, TAIL, 1 - TAIL)
    reach = REACH * (high - low)
    # A channel that rests on one value has no range to judge by: its rare steps are normal.
    is_wild = ((parts < low - reach) | (parts > high + reach)) & (reach > 0)
    return np.where(is_wild.reshape(*samples.shape, -1).any(axis=2), np.nan, samples)


def breaks_relations(vectors: Array, misfits: Array) -> Array:
    """Which vectors hold a value that is in range, but far from what the others predict."""
    (usual,) = _quantiles(misfits, 1 - 2 * TAIL)
    low, high = _quantiles(vectors.real + vectors.imag, TAIL, 1 - TAIL)
    limit = np.maximum((1 + 2 * REACH) ** 2 * usual, 16)  # 16: rounding noise is no glitch
    return np.asarray(((misfits > limit) & (high > low)).any(axis=1))


def _quantiles(values: Array, *shares: float) -> list[Array]:
    """Of each column's present values. (`nanquantile` loops in Python, and warns on none.)"""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    columns = np.arange(values.shape[1])
    return [ordered[np.rint(share * last).astype(int), columns] for share in shares]
