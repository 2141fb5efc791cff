"""The atom update (Yu et al., eqs. 7 and 8), for a whole training set or one block of a stream.

Over the samples that use atom d, let e be the residual with d's own part put back. The new atom
is the top eigenvector of the covariance of e (KPCA) or of its second moment (K-SVD). Power steps
find it from three sums: N = Σ 1, M = Σ e and V = Σ conj(dᴴe) e.
"""

from typing import NamedTuple

import numpy as np

from minortrack.dictionary.coding import Codes
from minortrack.numerics.jit import routine, step
from minortrack.numerics.rows import add_row, dot, energy, set_row
from minortrack.samples import Array

TALLY = np.dtype([("count", "f8"), ("strength", "f8"), ("age", "f8")])
"""For each atom: N, the energy that it has lately explained, and its age in blocks."""

_MEAN_SHARE = 0.1  # centring would destroy an atom whose values have more than this in their mean
_SETTLED = 1e-18  # the squared move at which power steps stop
_NOTHING = 1e-250


class Sums(NamedTuple):
    """What each atom remembers of the samples that used it."""

    tallies: Array  # of TALLY
    totals: Array  # M, padded
    moments: Array  # V, padded


@routine
def update_atoms(
    atoms: Array, sums: Sums, codes: Codes, centre: bool, memory: float, max_steps: int
) -> Array:
    """Refit each atom in turn, and its part of the residuals. Returns each one's Σ |dᴴe|².

    The sums keep about `memory` earlier uses. More than one step makes sense only without any.
    """
    starts, users, values = _group_by_atom(codes, len(atoms))
    explained = np.zeros(len(atoms))
    scratch = np.zeros((1, atoms.shape[1]), atoms.dtype)
    for k in range(len(atoms)):
        if starts[k] < starts[k + 1]:
            group = slice(starts[k], starts[k + 1])
            explained[k] = _update_atom(
                atoms, k, sums, codes.residuals, users[group], values[group],
                centre, memory, max_steps, scratch,
            )  # fmt: skip
    return explained


@step
def _update_atom(
    atoms: Array, k: int, sums: Sums, residuals: Array, users: Array, values: Array,
    centre: bool, memory: float, max_steps: int, direction: Array,
) -> float:  # fmt: skip
    tally, totals, moments = sums.tallies[k], sums.totals, sums.moments
    keep = memory / (memory + len(users))
    tally.count = keep * tally.count + len(users)
    set_row(totals, k, keep, totals, k)
    for u in range(len(users)):
        add_row(residuals, users[u], values[u], atoms, k)
        add_row(totals, k, 1.0, residuals, users[u])

    for n_steps in range(max_steps):
        set_row(moments, k, keep, moments, k)
        for i in users:
            add_row(moments, k, dot(atoms, k, residuals, i), residuals, i)
        set_row(direction, 0, 1.0, moments, k)
        if centre:
            along = dot(atoms, k, totals, k)
            if n_steps == 0:
                spread = tally.count * dot(moments, k, atoms, k).real
                centre = tally.count >= 3 and energy(along) <= _MEAN_SHARE * spread
            if centre:
                add_row(direction, 0, -along / tally.count, totals, k)
        if _turn_atom(atoms, k, direction) < _SETTLED:
            break

    explained = 0.0
    for i in users:
        value = dot(residuals, i, atoms, k)
        add_row(residuals, i, -value, atoms, k)
        explained += energy(value)
    return explained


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
def _group_by_atom(codes: Codes, n_atoms: int) -> tuple[Array, Array, Array]:
    """A counting sort: atom k's rows and values lie from starts[k] to starts[k + 1]."""
    indices, values = codes.indices, codes.values
    starts = np.zeros(n_atoms + 2, np.int64)
    for i in range(len(indices)):
        for t in range(indices.shape[1]):
            starts[indices[i, t] + 2] += values[i, t] != 0
    for k in range(n_atoms):
        starts[k + 2] += starts[k + 1]
    users, grouped = np.empty(indices.size, np.int64), np.empty(indices.size, values.dtype)
    for i in range(len(indices)):
        for t in range(indices.shape[1]):
            if values[i, t] != 0:
                place = starts[indices[i, t] + 1]
                users[place], grouped[place] = i, values[i, t]
                starts[indices[i, t] + 1] = place + 1
    return starts, users, grouped
