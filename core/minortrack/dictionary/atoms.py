"""The atom update (Yu et al., eqs. 7 and 8), for a whole training set or one block of a stream.

Over the samples that use atom d, let e be the residual with d's own part put back. The new atom
is the top eigenvector of the covariance of e (KPCA) or of its second moment (K-SVD). Power steps
find it from three sums: N = Σ 1, M = Σ e and V = Σ conj(dᴴe) e.
"""

from typing import NamedTuple

import numpy as np

from minortrack.dictionary.coding import SparseCodes
from minortrack.numerics.allocation import empty, zeroed
from minortrack.numerics.jit import routine, step
from minortrack.numerics.reference import by_reference
from minortrack.numerics.rows import add_row, dot, energy, set_row
from minortrack.numerics.simd import add_scaled, load, store, vector_width, zeros
from minortrack.samples import Array

TALLY = np.dtype(
    [
        ("count", "f8"),  # N
        ("strength", "f8"),  # the energy that the atom has lately explained in a block
        ("blame", "f8"),  # and its part of the error
        ("age", "f8"),  # in blocks
    ]
)

# A stream's sums remember this many uses: few while an atom searches, more as it settles.
FIRST_MEMORY, LONGEST_MEMORY = 2.0, 32.0
SETTLED_AGE = 100.0

_MEAN_SHARE = 0.1  # centring would destroy an atom whose values have more than this in their mean
_SMOOTHING = 0.2
_MOST_STEPS = 100
_CONVERGED = 1e-16  # the squared move at which power steps stop
_NOTHING = 1e-250


@by_reference
class Sums(NamedTuple):
    """What each atom remembers of the samples that used it."""

    tallies: Array  # of TALLY
    totals: Array  # M, padded
    moments: Array  # V, padded


class Uses(NamedTuple):
    """Codes sorted by atom: those of atom k lie from starts[k] to starts[k + 1]."""

    starts: Array
    rows: Array
    values: Array
    blames: Array  # for each atom, its rows' errors, shared out by the energy of the values


@routine
def update_atoms(
    atoms: Array, sums: Sums, codes: SparseCodes, centre: bool, streaming: bool
) -> None:
    """Refit each atom in turn, with its part of the residuals.

    In a stream, one step adds to the earlier sums. Otherwise, steps on fresh sums converge.
    """
    uses = _sort_by_atom(codes, len(atoms))
    direction = zeroed((1, atoms.shape[1]), atoms.dtype)
    for k in range(len(atoms)):
        tally, explained = sums.tallies[k], 0.0
        if uses.starts[k] < uses.starts[k + 1]:
            explained = _refit(atoms, k, sums, codes.residuals, uses, centre, streaming, direction)
        tally.age = min(tally.age + 1, SETTLED_AGE)
        share = max(_SMOOTHING, 1 / tally.age) if streaming else 1.0
        tally.strength += share * (explained - tally.strength)
        tally.blame += share * (uses.blames[k] - tally.blame)


@step
def _refit(
    atoms: Array,
    k: int,
    sums: Sums,
    residuals: Array,
    uses: Uses,
    centre: bool,
    streaming: bool,
    direction: Array,
) -> float:
    """Returns the energy that the new atom explains."""
    tally, totals, moments = sums.tallies[k], sums.totals, sums.moments
    group = slice(uses.starts[k], uses.starts[k + 1])
    rows, values = uses.rows[group], uses.values[group]
    memory = FIRST_MEMORY + (LONGEST_MEMORY - FIRST_MEMORY) * tally.age / SETTLED_AGE
    keep = memory / (memory + len(rows)) if streaming else 0.0

    tally.count = keep * tally.count + len(rows)
    for u in range(len(rows)):
        add_row(residuals, rows[u], values[u], atoms, k)

    for n_steps in range(1 if streaming else _MOST_STEPS):
        _project(residuals, rows, atoms, k, values)
        _add_to_sums(sums, k, keep, residuals, rows, values)
        along = dot(atoms, k, totals, k)
        if centre and n_steps == 0:
            spread = tally.count * dot(moments, k, atoms, k).real
            centre = tally.count >= 3 and energy(along) <= _MEAN_SHARE * spread
        set_row(direction, 0, 1.0, moments, k)
        add_row(direction, 0, -along * (centre / tally.count), totals, k)
        if _turn_atom(atoms, k, direction) < _CONVERGED:
            break

    _project(residuals, rows, atoms, k, values)
    explained = 0.0
    for u in range(len(rows)):
        add_row(residuals, rows[u], -values[u], atoms, k)
        explained += energy(values[u])
    return explained


@step
def _project(errors: Array, rows: Array, atoms: Array, k: int, values: Array) -> None:
    for u in range(len(rows)):
        values[u] = dot(errors, rows[u], atoms, k)


@step
def _add_to_sums(
    sums: Sums, k: int, keep: float, errors: Array, rows: Array, values: Array
) -> None:
    for j in range(0, errors.shape[1], vector_width(errors)):
        total = add_scaled(zeros(errors), keep, load(sums.totals, k, j))
        moment = add_scaled(zeros(errors), keep, load(sums.moments, k, j))
        for u in range(len(rows)):
            error = load(errors, rows[u], j)
            total = add_scaled(total, 1.0, error)
            moment = add_scaled(moment, values[u].conjugate(), error)
        store(sums.totals, k, j, total)
        store(sums.moments, k, j, moment)


@step
def _turn_atom(atoms: Array, k: int, direction: Array) -> float:
    """Point atom k along `direction`, if there is one. Returns the square of its move."""
    size = dot(direction, 0, direction, 0).real
    if size < _NOTHING:
        return 0.0
    factor = 1.0 / np.sqrt(size)
    add_row(atoms, k, -factor, direction, 0)
    move = dot(atoms, k, atoms, k).real
    set_row(atoms, k, factor, direction, 0)
    return move  # type: ignore[no-any-return]


@routine
def _sort_by_atom(codes: SparseCodes, n_atoms: int) -> Uses:
    indices, values, _, errors = codes
    starts, blames = zeroed((n_atoms + 2,), np.int64), zeroed((n_atoms,), np.float64)
    for i in range(len(indices)):
        total = _NOTHING
        for t in range(indices.shape[1]):
            starts[indices[i, t] + 2] += values[i, t] != 0
            total += energy(values[i, t])
        for t in range(indices.shape[1]):
            blames[indices[i, t]] += errors[i] / total * energy(values[i, t])
    for k in range(n_atoms):
        starts[k + 2] += starts[k + 1]
    rows, grouped = empty((indices.size,), np.int64), empty((indices.size,), values.dtype)
    for i in range(len(indices)):
        for t in range(indices.shape[1]):
            if values[i, t] != 0:
                place = starts[indices[i, t] + 1]
                rows[place], grouped[place] = i, values[i, t]
                starts[indices[i, t] + 1] = place + 1
    return Uses(starts, rows, grouped, blames)
