"""Telling signals from noise that may be white, unequal between sensors, or coloured."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal, lapack, toeplitz

from minortrack.samples import Array

MAX_MODELLED = 128
"""With more channels than this, no model of the noise is fitted."""

MAX_ROUNDS = 60
"""The most decompositions that are spent on one kind of noise."""

_ROUNDS_PER_RANK = 12
_MANY_CHANNELS = 40  # From here on, it pays to leave out the noise's eigenvectors.
_FLOOR_STEP = 1.5  # The eigenvalues of coloured noise seldom rise so much from one to the next.

ROUNDING = 1e-13  # relative to the largest eigenvalue

Score = Callable[[Array, Array], Array]
"""The step in a model's parameters, from the noise's whitening vectors and their excess powers."""
NoiseModel = Callable[[Array, int], tuple[Array, Score]]


class Split(NamedTuple):
    """The covariance that the same signals would have in white noise, decomposed."""

    eigenvalues: Array
    """Smallest first, and positive."""
    vectors: Array
    """As rows, the strongest last. Those of the noise may be left out."""
    rank: int
    """How many independent signals stand above the noise."""


class _NoiseFit(NamedTuple):
    information: float  # Akaike's criterion, halved
    rank: int
    eigenvalues: Array  # of the whitened covariance
    vectors: Array  # as rows, with the whitening undone


def split(covariance: Array, n_samples: float, n_signals: int = 0) -> Split:
    """Count the signals in each kind of noise, and choose the kind by Akaike's criterion.

    No more than `n_signals` in white noise is taken at face value.
    """
    if n_signals and len(covariance) >= _MANY_CHANNELS:
        parts = _split_leading(covariance, n_samples, n_signals)
        if parts.rank == n_signals:
            return parts
    eigenvalues, columns = np.linalg.eigh(covariance)
    n, unit, vectors = len(eigenvalues), eigenvalues[-1] or 1.0, columns.T
    eigenvalues = np.maximum(eigenvalues, ROUNDING * unit)
    rank = description_length_count(eigenvalues, n_samples)
    if rank <= n_signals or n_samples < 2 * n:
        return Split(eigenvalues, vectors, rank)
    if n > MAX_MODELLED:
        return Split(eigenvalues, vectors, _clear_count(eigenvalues, rank, n_signals))

    white = _NoiseFit(_information(eigenvalues, n_samples, rank, 1), rank, eigenvalues, vectors)
    covariance = covariance / unit + ROUNDING * np.eye(n)
    # No sensor's own noise exceeds what the others fail to predict of it (Guttman).
    unpredicted = 1 / (np.abs(vectors.T) ** 2 @ (1 / eigenvalues)).min()
    n_certain = np.count_nonzero(eigenvalues > 8 * unpredicted)  # with room for sampling error
    best = _fit_noise(covariance, n_samples, range(n_certain, rank), _unequal, n, white)
    # A moving source, or a few close ones, look much like correlated noise. But they leave a floor
    # of equal eigenvalues, which that noise does not, and it must explain away two at least.
    if 2 * rank > n:
        best = _fit_noise(covariance, n_samples, range(n_signals, rank - 1), _correlated, 3, best)
    rank = _clear_count(best.eigenvalues, best.rank, n_signals)
    if best is white:
        return Split(eigenvalues, vectors, rank)
    n_noise = n - max(rank, n_signals)
    level = best.eigenvalues[:n_noise].mean()
    signals = (
        np.sqrt(np.maximum(best.eigenvalues - level, 0))[n_noise:, None] * best.vectors[n_noise:]
    )
    noise = level * np.vdot(best.vectors, best.vectors).real / n
    eigenvalues, columns = np.linalg.eigh(signals.T @ signals.conj())
    return Split(unit * (np.maximum(eigenvalues, 0) + noise), columns.T, rank)


def split_signals(signals: Array, noise: float, n_samples: float) -> Split:
    """As `split`, for white noise plus the outer products of a few rows, in O(nk²)."""
    _, singular_values, vectors = np.linalg.svd(signals, full_matrices=False)
    eigenvalues = np.full(signals.shape[1], noise)
    eigenvalues[-len(vectors) :] += singular_values[::-1] ** 2
    eigenvalues = np.maximum(eigenvalues, ROUNDING * (eigenvalues[-1] or 1.0))
    return Split(eigenvalues, vectors[::-1], description_length_count(eigenvalues, n_samples))


def description_length_count(eigenvalues: Array, n_samples: float) -> int:
    """How many eigenvalues (smallest first) stand above white noise, by Wax and Kailath's MDL."""
    n, price = len(eigenvalues), math.log(n_samples) / 2
    lengths = [
        n_samples * loss + price * (n * n - m * m)  # The signals have that many parameters.
        for m, loss in enumerate(_unevenness(eigenvalues), 1)
    ]
    return n - 1 - lengths.index(min(lengths))


def _split_leading(covariance: Array, n_samples: float, k: int) -> Split:
    """Every eigenvalue of a complex covariance, but only k vectors, from one tridiagonal form."""
    n, unit = len(covariance), covariance.trace().real
    reflectors, diagonal, below, factors, _ = lapack.zhetrd(covariance * (1 / unit), lower=1)
    columns = eigh_tridiagonal(diagonal, below, select="i", select_range=(n - k, n - 1))[1] + 0j
    columns[1:] = lapack.zunmqr("L", "N", reflectors[1:, :-1], factors, columns[1:], k)[0]
    eigenvalues = unit * lapack.dsterf(diagonal, below)[0]
    eigenvalues = np.maximum(eigenvalues, ROUNDING * eigenvalues[-1])
    return Split(eigenvalues, columns.T, description_length_count(eigenvalues, n_samples))


def _clear_count(eigenvalues: Array, rank: int, n_signals: int) -> int:
    """Take from a count what noise of an unknown colour may have added, down to `n_signals`.

    Such noise leaves no wide floor of equal eigenvalues, and no step up from a narrow one. It is
    taken to be as uneven as white noise looks in 2n samples.
    """
    n, n_floor = len(eigenvalues), len(eigenvalues) - rank
    step = _FLOOR_STEP if n_floor > 1 else 2 * _FLOOR_STEP  # One alone shows no floor.
    if rank <= n_floor or eigenvalues[n_floor] > step * eigenvalues[n_floor - 1]:
        return rank
    return min(rank, max(description_length_count(eigenvalues, 2 * n), n_signals))


def _unevenness(eigenvalues: Array) -> list[float]:
    """The log-likelihood that a sample loses if the first 1, 2, … eigenvalues are held equal."""
    values = np.maximum(eigenvalues / (eigenvalues[-1] or 1.0), ROUNDING).tolist()
    sums = zip(accumulate(values), accumulate(map(math.log, values)), strict=True)
    return [m * math.log(total / m) - logarithms for m, (total, logarithms) in enumerate(sums, 1)]


def _information(eigenvalues: Array, n_samples: float, rank: int, n_noise_parameters: int) -> float:
    misfit = n_samples * _unevenness(eigenvalues)[-1 - rank]
    return float(misfit + rank * (2 * len(eigenvalues) - rank) + n_noise_parameters)


def _fit_noise(
    covariance: Array,
    n_samples: float,
    ranks: range,
    model: NoiseModel,
    n_parameters: int,
    rival: _NoiseFit,
) -> _NoiseFit:
    """Factor analysis by Fisher scoring, with the fewest signals that suffice, or the rival."""
    n, rank = len(covariance), ranks.start
    parameters, before, n_left = np.zeros(n_parameters), np.inf, _ROUNDS_PER_RANK
    for _ in range(MAX_ROUNDS):
        if rank not in ranks or (n - rank) ** 2 < n_parameters:  # such a model would fit anything
            break
        noise, score = model(parameters, n)
        eigenvalues, duals = eigh(covariance, noise, check_finite=False)
        information = _information(eigenvalues, n_samples, rank, n_parameters)
        gain, n_left = before - information, n_left - 1
        if n_left and gain > max(1, (information - rival.information) / n_left):
            levels = np.maximum(eigenvalues[: n - rank], ROUNDING * eigenvalues[-1])
            step = score(duals[:, : n - rank], levels / levels.mean() - 1)
            parameters, before = parameters + step / max(1, np.abs(step).max()), information
        elif (count := description_length_count(eigenvalues, n_samples)) <= rank:
            fit = _NoiseFit(information, count, eigenvalues, (noise @ duals).T)
            return fit if information < rival.information else rival
        else:
            rank += 1 + rank // 4
            parameters, before, n_left = 0 * parameters, np.inf, _ROUNDS_PER_RANK
    return rival


def _unequal(parameters: Array, n: int) -> tuple[Array, Score]:
    """Independent noise. The parameters are the logarithms of the sensors' powers."""
    powers = np.exp(parameters)

    def score(duals: Array, excess: Array) -> Array:
        rows = np.sqrt(powers)[:, np.newaxis] * duals
        return _solve(np.abs(rows @ rows.conj().T) ** 2, np.abs(rows) ** 2 @ excess)

    return np.diag(powers), score


def _correlated(parameters: Array, n: int) -> tuple[Array, Score]:
    """Noise that is autoregressive from each channel to the next."""

    def noise(z: complex) -> Array:
        correlations: Array = toeplitz((z / np.hypot(1, abs(z))) ** np.arange(n))
        return correlations

    def score(duals: Array, excess: Array) -> Array:
        changes = np.array(
            [noise(z), (noise(z + 1e-6) - noise(z)) / 1e-6, (noise(z + 1e-6j) - noise(z)) / 1e-6]
        )
        seen = duals.conj().T @ changes @ duals
        flat = seen.reshape(3, -1)
        return _solve((flat @ flat.conj().T).real, seen.diagonal(0, 1, 2).real @ excess)

    z = complex(*parameters[1:])
    return noise(z), score


def _solve(information: Array, slope: Array) -> Array:
    ridge = 1e-9 * information.trace() * np.eye(len(slope))
    step: Array = np.linalg.solve(information + ridge, slope)
    return step
