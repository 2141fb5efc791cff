"""Which channel is at fault, by reconstruction-based contributions.

A channel's contribution is the fall in zᴴCz when its values, at all lags together, are
replaced by what the other channels predict. A large fault in one channel therefore gives
no other channel a larger contribution.
"""

from typing import NamedTuple

import numpy as np

from minortrack.monitor.model import Model
from minortrack.monitor.views import Tile, change
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import large_step, routine
from minortrack.numerics.rows import energy, place_of_largest
from minortrack.samples import Array

# Noise alone can put the faulty channel this far behind another: three deviations, squared.
_NOISE_MARGIN = 9.0
_WIDEST_MARGIN = 0.25  # of the largest contribution, or a faint fault would name every channel
_MODEL_MARGIN = 0.02  # of the largest contribution, for the model's own error
_LEVEL_SHARE = 0.25  # a broken relation lies nearer to a fault's cause than the swings that follow


class Blame(NamedTuple):
    """One sample's findings, by channel."""

    contributions: Array  # (n,)
    readings: Array  # (n,) the newest value that is present, or else its estimate
    estimates: Array  # (n,) what the other channels predict for it
    system: Array  # (lags + 1, lags + 2) working space: one channel's part of C, and of Cz


@routine
def new_blame(model: Model, n_channels: int) -> Blame:
    window = len(model.mean) // n_channels
    values = empty((2, n_channels), model.mean.dtype)
    system = empty((window, window + 1), model.mean.dtype)
    return Blame(empty((n_channels,), np.float64), values[0], values[1], system)


@large_step
def blame_relations(model: Model, X: Array, i: int, tile: Tile, t: int, blame: Blame) -> None:
    """Fill in `blame` for X[i], which is row t of the tile."""
    has_gaps = tile.is_missing[place_of_largest(tile.is_missing)]
    precision, system = tile.marginal if has_gaps else model.precision, blame.system
    n, window = len(blame.contributions), len(system)
    for channel in range(n):
        for a in range(window):
            system[a, window] = tile.gradient[t, a * n + channel]
            for b in range(window):
                system[a, b] = precision[b * n + channel, a * n + channel]

        j = (window - 1) * n + channel
        offset = tile.standard[t, j] / model.inverse_scale[j] if model.inverse_scale[j] else 0
        blame.contributions[channel] = 0
        blame.readings[channel] = blame.estimates[channel] = model.mean[j] + offset
        # Gaussian elimination, oldest first, so that the newest is estimated free of the rest.
        for a in range(window):
            j, pivot = a * n + channel, system[a, a].real
            if tile.is_missing[j] or not pivot > 0:
                continue
            blame.contributions[channel] += energy(system[a, window]) / pivot
            if not tile.is_missing[(window - 1) * n + channel]:
                expected = tile.standard[t, j] - system[a, window] / pivot
                blame.readings[channel] = X[i, j]
                blame.estimates[channel] = model.mean[j] + expected / model.inverse_scale[j]
            for b in range(a + 1, window):
                factor = system[b, a] / pivot
                for c in range(a + 1, window + 1):
                    system[b, c] -= factor * system[a, c]


@large_step
def blame_level(model: Model, X: Array, i: int, tile: Tile, t: int, blame: Blame) -> None:
    """After `blame_relations`, when the level is abnormal: also blame what has left its range.

    Channels that move together break no relation. A lone fault stays first, since Cⱼⱼ ≥ 1.
    """
    n = len(blame.contributions)
    for channel in range(n):
        j = X.shape[1] - n + channel
        square = _LEVEL_SHARE * energy(tile.standard[t, j])
        if square > blame.contributions[channel] and not tile.is_missing[j]:
            blame.contributions[channel], blame.estimates[channel] = square, model.mean[j]


@large_step
def blame_change(model: Model, X: Array, i: int, previous: Array, blame: Blame) -> None:
    """After `blame_relations`, when only the change is abnormal: blame the channels that jumped."""
    n = len(blame.contributions)
    for channel in range(n):
        blame.contributions[channel] = 0
        for j in range(channel, X.shape[1], n):
            jump = energy(change(model, X[i, j], previous[j], j))
            if model.inverse_scale[j] and jump > blame.contributions[channel]:
                blame.contributions[channel] = jump
                blame.readings[channel], blame.estimates[channel] = X[i, j], previous[j]


def find_suspects(contributions: Array) -> tuple[int, ...]:
    """The channel that contributes most, then those that the data cannot tell from it.

    >>> find_suspects(np.array([3.0, 96, 100, 50]))
    (2, 1)
    """
    values = contributions.tolist()
    largest = max(values)
    margin = max(min(_NOISE_MARGIN, _WIDEST_MARGIN * largest), _MODEL_MARGIN * largest)
    near = (j for j, value in enumerate(values) if value >= largest - margin)
    return tuple(sorted(near, key=lambda j: -values[j]))
