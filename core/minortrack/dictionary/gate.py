"""Which blocks of a stream are learned.

A machine that stops leaves only noise, and learning that would erase the dictionary. So a block
that is unlike the recent ones is tested first. Independent noise is never learned. Anything
else is learned at once if the atoms suit it, and otherwise when it has lasted.

If the noise keeps holding events that stand far above it, such as knocks, those are the signal.
The noise is then dropped sample by sample, so that blocks fill with events.
"""

from typing import Any

import numpy as np

from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import dot, energy, set_row
from minortrack.numerics.simd import (
    add_energy,
    add_scaled,
    horizontal_sum,
    load,
    store,
    vector_width,
    zeros,
)
from minortrack.samples import Array

GATE = np.dtype(
    [
        ("level", "f8"),  # the usual energy of a sample about its block's mean
        ("misfit", "f8"),  # the usual error, as a share of that
        ("structure", "f8"),  # smoothed over the present run of unusual blocks
        ("waited", "i8"),  # how many of them have been more than noise
        ("eventful", "i8"),  # how many have been noise with events in it
        ("floor", "f8"),  # the energy below which a sample is dropped as noise
        ("dropped", "i8"),  # since the last full block
        ("learned", "i8"),  # blocks
    ]
)

SILENCE = 1e-280  # an energy that is as good as none
_UNGATED_BLOCKS = 8  # blocks, before which there is nothing to protect

_USUAL_OCTAVES = 2.0  # of energy, either way
_WORSE = 2.0
_PATIENCE = 16  # blocks to wait for each further octave down, and at most for a louder signal
_LONGEST_WAIT = 192
_MOST_DROPPED = 2**16
_SMOOTHING = 0.125
_NOISE = 0.12  # independent noise has a smoothed structure of 0 ± 0.02
_PAIRED_ROWS = 64


@step
def is_above_floor(gate: Any, sample_energy: float) -> bool:
    """Whether a sample belongs in a block. A long time without events removes the floor."""
    if sample_energy > max(gate.floor, SILENCE):
        return True
    if gate.floor > 0:
        gate.dropped += 1
        gate.floor *= gate.dropped < _MOST_DROPPED
    return False


@large_step
def admit_block(gate: Any, samples: Array, n_features: int, error: float, floor: float) -> float:
    """Judge a block by its samples and mean error. Overwrites `samples`.

    `floor` is an energy that separates the block's events from the rest, or 0 if it has none.
    Returns 0 to refuse it. Otherwise returns how far the atoms can still be trusted: 1, or
    less if they fit much worse than usual.
    """
    gate.dropped = 0
    level = max(_centre(samples), SILENCE)
    misfit = error / level
    drop = np.log2(max(gate.level, SILENCE)) - np.log2(level)
    excess = abs(drop) - _USUAL_OCTAVES
    fits = gate.learned < _UNGATED_BLOCKS or misfit <= _WORSE * gate.misfit + 1e-20

    if gate.learned >= _UNGATED_BLOCKS and (excess > 0 or not fits or floor > 0):
        gate.structure += 0.25 * (_structure(samples, n_features) - gate.structure)
        gate.waited = gate.waited + 1 if gate.structure > _NOISE else 0
        gate.eventful += floor > 0 and gate.waited == 0
        if gate.eventful >= _PATIENCE:
            gate.floor, gate.eventful = floor, 0
        longest = min(2 * gate.learned, _LONGEST_WAIT if drop > 0 else _PATIENCE)
        if gate.waited <= (0 if fits else min(max(_PATIENCE * excess, 0), longest)):
            return 0.0

    trust = 1.0 if fits else max(gate.misfit / misfit, 1e-3)
    gate.structure, gate.waited, gate.eventful = 0.0, 0, 0
    gate.learned += 1
    share = max(_SMOOTHING, 1 / gate.learned)
    gate.misfit += share * (min(misfit, 1.0) - gate.misfit)
    gate.level = level if excess > 0 else gate.level + share * (level - gate.level)
    return trust


@step
def _centre(samples: Array) -> float:
    """Take the mean from the samples, and return the mean energy that is left."""
    spread = 0.0
    for j in range(0, samples.shape[1], vector_width(samples)):
        total = squares = zeros(samples)
        for i in range(len(samples)):
            total = add_scaled(total, 1.0, load(samples, i, j))
        for i in range(len(samples)):
            centred = add_scaled(load(samples, i, j), -1.0 / len(samples), total)
            squares = add_energy(squares, centred)
            store(samples, i, j, centred)
        spread += horizontal_sum(squares)
    return spread / len(samples)


@step
def _structure(samples: Array, n_features: int) -> float:
    """How far centred samples favour some directions, once every channel has the same power.

    The mean of cos⁴ over pairs is least when directions are uniform, as for independent
    Gaussian noise. This is its relative excess over that, up to a cap of 1.
    """
    n_live = 0
    for j in range(n_features):
        power = 0.0
        for i in range(len(samples)):
            power += energy(samples[i, j])
        n_live += power > SILENCE
        factor = 1.0 / np.sqrt(power) if power > SILENCE else 0.0
        for i in range(len(samples)):
            samples[i, j] *= factor
    for i in range(len(samples)):
        set_row(samples, i, 1.0 / np.sqrt(dot(samples, i, samples, i).real + SILENCE), samples, i)
    total = 0.0
    for i in range(_PAIRED_ROWS):  # pairs lie far apart in time, so smooth noise is uncorrelated
        for k in range(len(samples) - _PAIRED_ROWS, len(samples)):
            squared_cosine = energy(dot(samples, i, samples, k))
            total += squared_cosine * squared_cosine
    inverse = n_live * (n_live + 1) / 2 if np.iscomplexobj(samples) else n_live * (n_live + 2) / 3
    return min(inverse * total / (_PAIRED_ROWS * _PAIRED_ROWS) - 1.0, 1.0)
