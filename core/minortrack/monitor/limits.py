"""A control limit from a short, autocorrelated run of scores."""

import numpy as np
from scipy import special

from minortrack.numerics.jit import kernel
from minortrack.samples import Array

LEAST_LIMIT = 1.0  # one column's usual misfit; noiseless data would give 0


def predictive_limit(scores: Array, gain: float, false_alarm_rate: float) -> float:
    """The level that the moving average of further such scores passes at the given rate.

    The average is taken to be a shifted gamma variable. Its mean and variance are only
    estimates, so the tail is widened as Student's t widens a normal one.
    """
    mean, n = scores.mean(), len(scores)
    smoothed = _smooth(scores - mean, gain)
    spread = smoothed - smoothed.mean()
    variance = max(spread @ spread / n, scores.var() * gain / (2 - gain))
    if variance <= 1e-12:
        return float(max(2 * mean, LEAST_LIMIT))

    correlation = max(spread[1:] @ spread[:-1] / (n * variance), 1 - gain)
    samples_for_mean = max(n * (1 - correlation) / (1 + correlation), 2)
    samples_for_variance = max(n * (1 - correlation**2) / (1 + correlation**2), 4)
    t = special.stdtrit(samples_for_variance, false_alarm_rate)
    tail = max(special.ndtr(t * np.sqrt(1 + 1 / samples_for_mean)), false_alarm_rate**2)

    # The skewness of a moving average of independent gamma variables with these moments.
    skewness = 2 * np.sqrt(variance) / mean * (2 - gain) ** 2 / (3 - 3 * gain + gain**2)
    shape = 4 / skewness**2
    deviations = (special.gammainccinv(shape, tail) - shape) / np.sqrt(shape)
    return float(max(mean + deviations * np.sqrt(variance), LEAST_LIMIT))


def observed_limit(scores: Array, gain: float, false_alarm_rate: float) -> float:
    """The level that these very scores passed at the given rate, whatever their distribution."""
    mean = scores.mean()
    return float(mean + np.quantile(_smooth(scores - mean, gain), 1 - false_alarm_rate))


@kernel
def _smooth(values: Array, gain: float) -> Array:
    smoothed = np.empty(len(values))
    level = 0.0
    for i in range(len(values)):
        level += gain * (values[i] - level)
        smoothed[i] = level
    return smoothed
