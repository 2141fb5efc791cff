"""Learning from a whole training set: the algorithm of Yu et al., section 2.2."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import eigh

from minortrack.covariance.screening import find_spikes
from minortrack.dictionary.atoms import LONGEST_MEMORY, SETTLED_AGE, update_atoms
from minortrack.dictionary.block import RAMP_BLOCKS
from minortrack.dictionary.codebook import new_codebook, refresh
from minortrack.dictionary.coding import SparseCodes, encode_rows, new_codes
from minortrack.dictionary.gate import SILENCE
from minortrack.dictionary.replacement import replace_atoms
from minortrack.dictionary.stream import DictionaryState, new_state, seed_atoms
from minortrack.numerics.jit import kernel
from minortrack.numerics.simd import padded
from minortrack.samples import Array

_SPIKE = 1e3  # times the energy of the loudest ordinary row
_DOMINANT = 0.5  # of all energy
_QUIET_PASSES = 5  # the last passes replace no atom, so that all have time to settle


def fit_batch(
    X: Array, first_atoms: Array, params: dict[str, Any], *, reseed: bool
) -> tuple[DictionaryState, Array]:
    """Learn from all rows. Returns the state, and the total squared error after each pass.

    With `reseed`, the first atoms are random ones that rows of X are to replace.
    """
    rows, unit = _ordinary_rows(X, len(first_atoms))
    starts = _starts(rows, first_atoms, params) if reseed and len(rows) else [first_atoms]
    sparsities = _sparsities(params, ramp=reseed)
    fits = (_descend(rows, unit, atoms, sparsities, params) for atoms in starts)
    state, history = min(fits, key=lambda fit: fit[1][-1])
    state.counts[0] = len(X)
    return state, history


def _starts(rows: Array, random_atoms: Array, params: dict[str, Any]) -> Iterator[Array]:
    """Rows picked at random; and if one direction dominates, that and the same rows without it.

    Rows that all lean one way, as on a wandering baseline, make atoms that are nearly parallel.
    """
    rng = np.random.default_rng(params["random_state"])
    rows = np.nan_to_num(rows[rng.permutation(len(rows))[: max(len(random_atoms), 1024)]])
    picked = rows[: len(random_atoms)]
    yield _seeded(random_atoms, picked)
    last = rows.shape[1] - 1
    power, direction = eigh(rows.T @ rows.conj(), subset_by_index=(last, last))
    if params["sparsity"] > 1 and power[0] > _DOMINANT * _energies(rows).sum():
        rest = picked[1:] - picked[1:] @ direction.conj() @ direction.T
        yield _seeded(random_atoms, np.vstack([direction.T, rest]))


def _seeded(random_atoms: Array, seeds: Array) -> Array:
    n = seeds.shape[1]
    atoms, samples = (padded(len(part), n, seeds.dtype) for part in (random_atoms, seeds))
    atoms[:, :n], samples[:, :n] = random_atoms, seeds
    seed_atoms(atoms, samples)
    return atoms[:, :n]


def _sparsities(params: dict[str, Any], *, ramp: bool) -> list[int]:
    """The sparsity of each pass. Long codes on poor atoms teach little, so a ramp starts short."""
    n_passes, sparsity = params["max_iter"], params["sparsity"]
    n_short = n_passes // 2 if ramp else 0
    short = [math.ceil(sparsity ** (i / n_short)) for i in range(n_short)]
    return short + [sparsity] * (n_passes - n_short)


def _descend(
    rows: Array, unit: float, atoms: Array, sparsities: list[int], params: dict[str, Any]
) -> tuple[DictionaryState, Array]:
    """Alternate between codes and atoms."""
    state = new_state(new_codebook(atoms, rows.dtype), params["sparsity"])
    n_passes, tol = len(sparsities), (params["tol"] or 0.0) / unit
    history = np.zeros(n_passes)
    if len(rows) == 0:
        return state, history
    residuals = padded(len(rows), rows.shape[1], rows.dtype)
    for i, sparsity in enumerate(sparsities):
        codes = new_codes(len(rows), sparsity, residuals)
        encode_rows(rows, state.book, tol, codes)
        _refit(state, codes, params["atom_update"] == "kpca", i < n_passes - _QUIET_PASSES)
        refresh(state.book)
        history[i] = np.vdot(residuals, residuals).real
    _prepare_to_stream(state, rows, unit, history[-1] / len(rows))
    return state, history * unit


def _ordinary_rows(rows: Array, n_atoms: int) -> tuple[Array, float]:
    """The rows without silence or spikes, at a mean energy of 1, and the energy that they had.

    Spikes are far louder than the rest and too few to learn from: fewer than the atoms.
    """
    energies = _energies(rows)
    kept = energies > SILENCE
    if not kept.any():
        return rows[:0], 1.0
    ordinary_share = 1 - (min(n_atoms, kept.sum() // 8) + 0.5) / kept.sum()
    is_spike = find_spikes(energies[kept, np.newaxis], _SPIKE, ordinary_share, center=False)
    kept[kept] = ~is_spike.ravel()
    unit = float(energies[kept].mean())
    return rows[kept] / np.sqrt(unit), unit


def _prepare_to_stream(state: DictionaryState, rows: Array, unit: float, error: float) -> None:
    """Leave the state as if a stream had taught the same atoms."""
    tallies, totals, moments = state.sums
    n_blocks = len(rows) / len(state.block.errors)
    keep = LONGEST_MEMORY / np.maximum(tallies["count"], LONGEST_MEMORY)
    tallies["count"] *= keep
    totals *= keep[:, np.newaxis]
    moments *= keep[:, np.newaxis]
    tallies["strength"] /= n_blocks
    tallies["blame"] /= n_blocks
    tallies["age"] = SETTLED_AGE
    mean = np.nansum(rows, axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    spread = max(float(_energies(rows - mean).mean()), SILENCE)
    state.gates["level"] = spread * unit
    state.gates["misfit"] = min(error / spread, 1.0)
    state.gates["learned"] = max(RAMP_BLOCKS, int(n_blocks))


def _energies(rows: Array) -> Array:
    """Each row's energy on its observed channels."""
    return np.nansum(np.abs(rows) ** 2, axis=1)  # type: ignore[no-any-return]


@kernel
def _refit(state: DictionaryState, codes: SparseCodes, centre: bool, replace: bool) -> None:
    update_atoms(state.book.atoms, state.sums, codes, centre, False)
    if replace:
        replace_atoms(state.book, state.sums, codes)
