"""Which blocks of a stream are learned, and how much each sample counts.

A machine that stops leaves only noise, and learning that would erase the dictionary. So a block
that is unlike the recent ones is looked at twice. Independent noise is never learned. Anything
else is learned at once if the atoms suit it, and otherwise when it has lasted.
"""

from typing import Any

import numpy as np

from minortrack.dictionary.coding import Codes, add_atoms
from minortrack.dictionary.influence import scale_code, typical_energy
from minortrack.numerics.jit import routine, step
from minortrack.numerics.rows import add_row, dot, energy, set_row
from minortrack.samples import Array

GATE = np.dtype(
    [
        ("level", "f8"),  # the usual energy of a sample about its block's mean
        ("misfit", "f8"),  # the usual error, as a share of that
        ("structure", "f8"),  # of the present run of unusual blocks, summed
        ("waited", "i8"),  # the length of that run
        ("learned", "i8"),  # blocks
    ]
)

SILENCE = 1e-280  # an energy that is as good as none

_CEILING = 32.0  # the most energy that a sample may bring, in typical samples
_YOUNG = 8  # blocks, before which there is nothing to protect
_OTHER_LEVEL = 2.0  # octaves of energy
_WORSE = 2.0
_PATIENCE = 16.0  # blocks to wait for each further octave
_LONGEST_WAIT = 256
_SMOOTHING = 0.125
_PAIRED_ROWS = 64


@routine
def admit_block(gates: Array, atoms: Array, codes: Codes, n_features: int) -> bool:
    """Decide on a coded block. If it is to be learned, leave it bounded and at unit level."""
    gate = gates[0]
    samples = codes.residuals.copy()
    mean_energy = _bound_samples(samples, atoms, codes, gate.level)
    level = max(_centre(samples), SILENCE)
    misfit = min(codes.errors.mean() / level, 1e30)

    octaves = abs(np.log2(level) - np.log2(max(gate.level, SILENCE))) - _OTHER_LEVEL
    fits = misfit <= _WORSE * gate.misfit + 1e-20
    if gate.learned >= _YOUNG and (octaves > 0 or not fits):
        patience = 0 if fits else min(_PATIENCE * octaves, 2 * gate.learned, _LONGEST_WAIT)
        if not _has_lasted(gate, _structure(samples, n_features), patience):
            return False

    share = 1.0 if octaves > 0 and gate.waited != 1 else _SMOOTHING
    gate.level += share * (level - gate.level) if share < 1 else 0.0
    if share == 1:
        gate.level = level
    gate.misfit = (1 - share) * gate.misfit + share * misfit
    gate.structure, gate.waited = 0.0, 0
    gate.learned += 1
    factor = 1.0 / np.sqrt(max(mean_energy, gate.level))
    for i in range(len(samples)):
        scale_code(codes, i, factor)
    return True


@step
def _has_lasted(gate: Any, structure: float, patience: float) -> bool:
    """Count one more unusual block. Is the run long enough, and clearly more than noise?"""
    gate.waited += 1
    gate.structure += structure
    if gate.structure < 0.1 * gate.waited + 0.3:  # noise scores 0 ± 0.05 a block
        if gate.waited >= _PATIENCE:  # so that hours of noise do not count against what follows
            gate.structure, gate.waited = 0.0, 0
        return False
    return bool(gate.waited > patience)


@routine
def _bound_samples(samples: Array, atoms: Array, codes: Codes, level: float) -> float:
    """Turn residuals into samples, and shrink the wild ones. Returns their mean energy."""
    energies = np.empty(len(samples))
    for i in range(len(samples)):
        energies[i] = add_atoms(samples, i, 1.0, atoms, codes.indices, codes.values)
    typical = max(typical_energy(energies), level)
    for i in range(len(samples)):
        size = max(energies[i] / _CEILING, codes.errors[i])  # it is the error that moves atoms
        if size > typical:
            factor = np.sqrt(typical) / np.sqrt(size)
            scale_code(codes, i, factor)
            set_row(samples, i, factor, samples, i)
            energies[i] = energies[i] * factor * factor
    return energies.mean()  # type: ignore[no-any-return]


@routine
def _centre(samples: Array) -> float:
    """Take the mean from the samples, and return the mean energy that is left."""
    total = np.zeros((1, samples.shape[1]), samples.dtype)
    for i in range(len(samples)):
        add_row(total, 0, 1.0, samples, i)
    spread = 0.0
    for i in range(len(samples)):
        add_row(samples, i, -1.0 / len(samples), total, 0)
        spread += dot(samples, i, samples, i).real
    return spread / len(samples)


@routine
def _structure(samples: Array, n_features: int) -> float:
    """How far centred samples favour some directions, once every channel has the same power.

    The mean of cos⁴ over pairs is least when directions are uniform, as for independent
    Gaussian noise. This is its excess over that, from 0 up to a cap of 1. Overwrites `samples`.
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
    for i in range(_PAIRED_ROWS):
        for k in range(len(samples) - _PAIRED_ROWS, len(samples)):
            total += energy(dot(samples, i, samples, k)) ** 2
    uniform = n_live * (n_live + 1) / 2 if np.iscomplexobj(samples) else n_live * (n_live + 2) / 3
    return min(uniform * total / _PAIRED_ROWS**2 - 1.0, 1.0)
