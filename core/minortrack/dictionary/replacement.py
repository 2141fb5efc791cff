"""Atom replacement: the least useful atoms are moved to where the error is.

Learning gets stuck with one atom between two true shapes, while another fits noise or copies
its neighbour. Splitting the first, at the cost of the second, frees both.
"""

import numpy as np

from minortrack.dictionary.atoms import Sums
from minortrack.dictionary.codebook import Codebook
from minortrack.dictionary.coding import SparseCodes
from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import add_row, dot, energy, set_row
from minortrack.samples import Array

MATURE_AGE = 6.0  # blocks that a new atom has to prove itself
DUPLICATE = 0.1  # within this sin² of a stronger atom, an atom is worth less in proportion

_ATOMS_PER_REPLACEMENT = 32
_WEAK = 0.4  # of the median strength
_AFFORDABLE = 20.0  # times the error per atom: rare atoms are safe once all is well coded
_IDLE = 0.1  # times the error per atom
_OFFSET = 0.5  # the tangent of the angle between a split atom and its parent
_EXACT = 1e-20


@large_step
def replace_atoms(book: Codebook, sums: Sums, codes: SparseCodes) -> None:
    """Replace a few weak atoms, given codes at unit level. The caller refreshes the book."""
    atoms, tallies = book.atoms, sums.tallies
    error = 0.0
    for value in codes.errors:
        error += value / len(atoms)
    for _ in range(max(1, len(atoms) // _ATOMS_PER_REPLACEMENT)):
        k = _least_useful_atom(book.gram, tallies, error)
        if k < 0 or not _place_atom(atoms, k, tallies, codes):
            return
        set_row(sums.totals, k, 0.0, atoms, k)
        set_row(sums.moments, k, 0.0, atoms, k)
        tally = tallies[k]
        tally.count = tally.strength = tally.blame = tally.age = 0.0


@step
def _least_useful_atom(gram: Array, tallies: Array, error: float) -> int:
    """The mature atom that is worth least, if that is little enough; otherwise -1."""
    spare, least = -1, _AFFORDABLE * error
    for k in range(len(tallies)):
        if tallies[k].age >= MATURE_AGE:
            worth = strength = tallies[k].strength
            n_close = 0
            for j in range(gram.shape[1]):  # this loop vectorises, and usually spares the next
                n_close += energy(gram[k, j]) > 1 - DUPLICATE
            for j in range(len(tallies) if n_close > 1 else 0):
                if energy(gram[k, j]) > 1 - DUPLICATE and tallies[j].strength > strength:
                    worth = min(worth, strength * (1 - energy(gram[k, j])) / DUPLICATE)
            if worth < least:
                spare, least = k, worth
    far_stronger = 0
    for j in range(len(tallies)):
        far_stronger += _WEAK * tallies[j].strength > least
    return spare if 2 * far_stronger >= len(tallies) or least < _IDLE * error else -1


@step
def _place_atom(atoms: Array, k: int, tallies: Array, codes: SparseCodes) -> bool:
    """Make atom k a sample that is mostly unexplained, or else split the atom most to blame."""
    indices, values, residuals, errors = codes
    parent = _most_blamed(tallies)
    worst, user = _worst_row(codes, -1), _worst_row(codes, parent)
    explained = 0.0
    for t in range(values.shape[1]):
        explained += energy(values[worst, t])
    splits = errors[worst] < explained and errors[user] > 0
    i = user if splits else worst
    size = dot(residuals, i, residuals, i).real
    if errors[i] < _EXACT or size < _EXACT:
        return False
    if splits:
        set_row(atoms, k, 1.0, atoms, parent)
        add_row(atoms, k, _OFFSET / np.sqrt(size), residuals, i)
        tallies[parent].blame = 0.0
    else:
        set_row(atoms, k, 1.0, residuals, i)
        for t in range(values.shape[1]):
            if indices[i, t] != k:
                add_row(atoms, k, values[i, t], atoms, indices[i, t])
    set_row(atoms, k, 1.0 / np.sqrt(dot(atoms, k, atoms, k).real), atoms, k)
    errors[i] = 0.0  # so that the next replacement takes another sample
    return True


@step
def _most_blamed(tallies: Array) -> int:
    parent, most = 0, -1.0
    for k in range(len(tallies)):
        if tallies[k].age >= MATURE_AGE and tallies[k].blame > most:
            parent, most = k, tallies[k].blame
    return parent


@step
def _worst_row(codes: SparseCodes, atom: int) -> int:
    """The row with the largest error, among those that use `atom` if any does."""
    worst, rank = 0, (False, -1.0)
    for i in range(len(codes.errors)):
        uses = False
        for t in range(codes.indices.shape[1]):
            uses |= codes.indices[i, t] == atom
        if (uses, codes.errors[i]) > rank:
            worst, rank = i, (uses, codes.errors[i])
    return worst
