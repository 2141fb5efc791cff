"""Replacing atoms that earn nothing, or that copy another, by what is coded worst."""

import numpy as np

from minortrack.dictionary.atoms import Sums
from minortrack.dictionary.codebook import Codebook
from minortrack.dictionary.coding import Codes
from minortrack.numerics.jit import routine, step
from minortrack.numerics.rows import dot, energy, set_row
from minortrack.samples import Array

_GROWN = 12
_WEAK = 0.1
_TWIN = 0.95**2
_SMOOTHING = 0.1


@step
def record_use(tallies: Array, explained: Array) -> None:
    for k in range(len(tallies)):
        tally = tallies[k]
        tally.age += 1
        tally.strength += max(_SMOOTHING, 1 / tally.age) * (explained[k] - tally.strength)


@routine
def renew_atoms(book: Codebook, sums: Sums, codes: Codes, limit: int) -> None:
    atoms, tallies = book.atoms, sums.tallies
    for _ in range(limit):
        k = _spare_atom(book.gram, tallies)
        worst = int(np.argmax(codes.errors))
        size = dot(codes.residuals, worst, codes.residuals, worst).real
        if k < 0 or size < 1e-20:
            return
        set_row(atoms, k, 1 / np.sqrt(size), codes.residuals, worst)
        set_row(sums.totals, k, 0.0, atoms, k)
        set_row(sums.moments, k, 0.0, atoms, k)
        tallies[k].count = tallies[k].age = tallies[k].strength = 0.0
        codes.errors[worst] = 0.0


@step
def _spare_atom(gram: Array, tallies: Array) -> int:
    spare, least = -1, np.inf
    for k in range(len(tallies)):
        strength = tallies[k].strength
        if tallies[k].age >= _GROWN and strength < least:
            far_stronger, has_twin = 0, False
            for j in range(len(tallies)):
                far_stronger += _WEAK * tallies[j].strength >= strength
                has_twin |= tallies[j].strength > strength and energy(gram[k, j]) > _TWIN
            if has_twin or 2 * far_stronger > len(tallies):
                spare, least = k, strength
    return spare
