"""What goes into a stream's block, and how a full one is prepared for learning."""

from typing import Any

import numpy as np

from minortrack.dictionary.codebook import Codebook
from minortrack.dictionary.coding import SparseCodes, add_atoms
from minortrack.dictionary.gate import admit_block, is_above_floor
from minortrack.dictionary.influence import (
    CEILING,
    OUTLYING,
    bound_samples,
    scale_code,
    skip_near_repeats,
    typical_energy,
)
from minortrack.dictionary.replacement import MATURE_AGE
from minortrack.numerics.jit import step
from minortrack.numerics.rows import add_row, dot, energy, set_row
from minortrack.samples import Array

# Long codes on poor atoms teach little, so the first blocks are learned from shorter ones.
RAMP_BLOCKS = 24


@step
def compact_block(gate: Any, block: SparseCodes, start: int, stop: int) -> int:
    """Remove silent and repeated rows, which teach nothing. Returns the block's new length."""
    indices, values, residuals, errors = block
    end = start
    for i in range(start, stop):
        is_repeat = end > 0 and errors[i] == errors[end - 1]
        for t in range(values.shape[1] if is_repeat else 0):
            is_repeat &= values[i, t] == values[end - 1, t] and indices[i, t] == indices[end - 1, t]
        size = errors[i]
        for t in range(values.shape[1]):
            size += energy(values[i, t])
        if is_repeat or not is_above_floor(gate, size):
            continue
        if end < i:
            for t in range(values.shape[1]):
                indices[end, t], values[end, t] = indices[i, t], values[i, t]
            set_row(residuals, end, 1.0, residuals, i)
            errors[end] = errors[i]
        end += 1
    return end


@step
def rebuild_samples(samples: Array, energies: Array, atoms: Array, block: SparseCodes) -> None:
    """The block's samples, with what their codes say in place of missing values."""
    for i in range(len(samples)):
        set_row(samples, i, 1.0, block.residuals, i)
        energies[i] = add_atoms(samples, i, 1.0, atoms, block.indices, block.values)


@step
def prepare_block(
    gate: Any, block: SparseCodes, book: Codebook, tallies: Array, samples: Array, energies: Array
) -> bool:
    """Tell whether the block is to be learned. If so, leave it bounded and at unit level."""
    typical, error, floor = typical_energy(energies), 0.0, 0.0
    for value in energies:
        floor = OUTLYING * typical if value > CEILING * typical else floor
    mean_energy = bound_samples(samples, energies, block, max(typical, gate.level))
    for value in block.errors:
        error += value
    skip_near_repeats(samples, block, min(typical, gate.level))
    trust = admit_block(gate, samples, len(book.adjoint), error / len(samples), floor)
    if trust == 0:
        return False
    for k in range(len(tallies)):  # younger atoms move faster
        tallies[k].age = min(tallies[k].age, max(MATURE_AGE, trust * tallies[k].age))
    factor = 1.0 / np.sqrt(max(mean_energy, gate.level))
    for i in range(len(samples)):
        scale_code(block, i, factor)
    if gate.learned < RAMP_BLOCKS:
        length = 1.5 + (block.values.shape[1] - 1) * gate.learned / RAMP_BLOCKS
        _shorten_codes(block, book.atoms, int(length))
    return True


@step
def _shorten_codes(block: SparseCodes, atoms: Array, length: int) -> None:
    """Keep the first `length` atoms of each code, and add the rest back to its residual."""
    indices, values, residuals, errors = block
    for i in range(len(values)):
        for t in range(length, values.shape[1]):
            add_row(residuals, i, values[i, t], atoms, indices[i, t])
            values[i, t] = 0
        errors[i] = dot(residuals, i, residuals, i).real
