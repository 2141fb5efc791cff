"""A law's numbers, given its channels: total least squares, then the roundest values that fit."""

import numpy as np

from minortrack.applications.laws.law import round_to
from minortrack.samples import Array

# A number may be rounded by this many standard errors.
_TOLERANCE = 3.5
# Standard errors are those of at most so many samples. Real samples are not independent, and
# digits that change a law's variance by a fiftieth would only flicker.
_MOST_SAMPLES = 500
# Unequal noise may excuse a rounding that adds up to this share to the law's variance.
_MOST_EXCESS = 0.1


def fit_law(
    R: Array, spread: Array, mean: Array, n_samples: float
) -> tuple[Array, complex, float, int]:
    """The coefficients, constant, deviation and target of the one law among these channels.

    R is their correlation matrix, and `spread` their deviations.
    """
    values, vectors = np.linalg.eigh(R)
    target = _choose_target(vectors[:, 0], spread)
    others, freedom = np.arange(len(R)) != target, n_samples - len(R)

    def numbers(laws: Array) -> Array:
        """The other channels' coefficients, then the constant, of each standardised column."""
        coefficients = laws / laws[target] * (spread[target] / spread)[:, np.newaxis]
        return np.vstack([coefficients[others], mean @ coefficients])

    estimate = numbers(vectors[:, :1])[:, 0]
    # The estimate's errors are `factor` times independent standard errors.
    slopes = np.linalg.inv(np.linalg.cholesky(R[np.ix_(others, others)])).conj().T
    slopes /= spread[others, np.newaxis]
    factor = np.block([[slopes, np.zeros((len(slopes), 1))], [mean[others] @ slopes, np.ones(1)]])
    deviation = spread[target] * np.sqrt(values[0]) / abs(vectors[target, 0])
    n_counted = min(freedom, _MOST_SAMPLES)
    factor *= deviation * np.sqrt(n_samples / freedom / n_counted)

    # Whichever channels carry the noise, the truth lies among the regressions of each channel on
    # the others (Frisch's bounds).
    bias = np.abs(numbers(np.linalg.inv(R)) - estimate[:, np.newaxis]).max(axis=1)
    leeway = np.minimum(bias / _norms(factor), np.sqrt(_MOST_EXCESS * n_counted))
    rounded = _round_together(estimate, factor, _TOLERANCE + leeway)

    coefficients, constant = np.insert(rounded[:-1], target, 1), rounded[-1].item()
    scaled = coefficients * spread / spread[target]
    variance = np.vdot(scaled, R @ scaled).real * n_samples / freedom
    offset = abs(mean @ coefficients - constant)
    offset += np.finfo(float).eps * np.abs(mean * coefficients).sum()
    return coefficients, constant, np.hypot(spread[target] * np.sqrt(variance), offset), target


def _choose_target(law: Array, spread: Array) -> int:
    """The channel to solve for: with whole numbers if it can be, then with the fewest minus signs.

    Next comes the channel that leaves no coefficient below 1, and then the first. A channel that
    hardly moves the law is passed over, as the law says little about it.
    """
    coefficients, weights = law / spread, np.abs(law)

    def awkwardness(j: int) -> tuple[bool, int, bool]:
        right = -np.delete(coefficients, j) / coefficients[j]
        sizes = np.abs(right)
        are_whole = np.allclose(sizes, np.round(sizes).clip(1, 10), rtol=0.05)
        return not are_whole, np.sum(right.real < -0.9 * sizes), sizes.min() < 0.8

    return int(min(np.flatnonzero(weights >= 0.3 * weights.max()).tolist(), key=awkwardness))


def _round_together(estimate: Array, factor: Array, tolerances: Array) -> Array:
    """Fix the numbers one by one, roundest first; the rest then move to make up for it.

    The last is the constant. It may become 0 early, but otherwise waits for all the coefficients.
    """
    values, last = estimate.copy(), len(estimate) - 1
    free = list(range(len(values)))

    def offer(j: int, value: complex) -> None:
        nonlocal values, factor
        error = _norms(factor[j])
        if abs(value - values[j]) <= tolerances[j] * error:
            direction = factor[j] / error
            response = factor @ direction.conj()
            free.remove(j)
            values[free] += response[free] * ((value - values[j]) / error)
            values[j], factor = value, factor - np.outer(response, direction)

    for j in range(last):
        offer(j, 1.0 if values[j].real > 0 else -1.0)
    for digits in range(1, 18):
        for j in [j for j in free if j != last]:
            offer(j, round_to(values[j], digits))
        if digits == 1:
            offer(last, 0.0)
    for digits in range(18):
        if last in free:
            offer(last, round_to(values[last], digits) if digits else 0.0)
    return values


def _norms(rows: Array) -> Array:
    """Norms that do not overflow, as coefficients can differ by hundreds of decades."""
    norms: Array = np.hypot.reduce(np.abs(rows), axis=-1)
    return norms
