"""Control limits from a short, autocorrelated run of a statistic."""

import numpy as np
from scipy import special

from minortrack.numerics.jit import kernel
from minortrack.samples import Array

LEAST_RATE = 1e-13
RATES = np.array([LEAST_RATE / 100, 1e-11, 1e-8, 1e-6, 1e-5, *np.geomspace(1e-4, 0.25, 11)])
"""Limits are kept for each of these rates, so that a new rate needs no new warm-up."""

FITTED, OBSERVED = range(2)

_CARRY = 1.2  # as on a chart, an average carries on little more than its limit
_USUAL_RATE = 0.005
_LEAST_SPAN = 1e-3  # between the centre and a limit; noiseless data would give 0
_LONE = 1.5  # times the next highest excursion
_LONGEST_EXCURSION = 64
_FEWEST_BEYOND = 3  # samples past a quantile that can still be read from them


def tail_curves(values: Array, gain: float) -> tuple[float, Array]:
    """The median of a statistic's moving average, and the levels that it passes at RATES.

    The levels come twice: as FITTED, and as OBSERVED.
    """
    averages = moving_average(values, gain, np.median(values), np.inf)
    if gain < 1:
        centre, high = np.median(averages), cautious_limit(_curves(averages, gain), _USUAL_RATE)
        averages = moving_average(values, gain, centre, centre + _CARRY * (high - centre))
    centre = float(np.median(averages))
    return centre, np.maximum(_curves(averages, gain), centre + _LEAST_SPAN)


def without_lone_excursion(values: Array, gain: float) -> Array:
    """Leave out the stretch around the highest average, if nothing else comes near it."""
    centre = np.median(values)
    excess = moving_average(values - centre, gain, 0.0, np.inf)
    peak, reach = excess.argmax(), min(len(values) // 16, _LONGEST_EXCURSION // 2)
    is_rest = np.abs(np.arange(len(values)) - peak) > reach
    return values[is_rest] if excess[peak] > _LONE * excess[is_rest].max() else values


def level_at(curve: Array, rate: float) -> float:
    return float(np.interp(np.log(rate), np.log(RATES), curve))


def cautious_limit(curves: Array, rate: float) -> float:
    """The fitted limit, plus twice whatever the observed one exceeds it by.

    A tail that is heavier than the fitted one is known only from a few excursions, and the
    next ones will often be larger.
    """
    fitted, observed = level_at(curves[FITTED], rate), level_at(curves[OBSERVED], rate)
    return fitted + 2 * max(observed - fitted, 0)


def _curves(averages: Array, gain: float) -> Array:
    rarest = min(_FEWEST_BEYOND / len(averages), 0.05)
    bulk, last, *observed = np.quantile(averages, 1 - np.r_[0.01, rarest, RATES])
    fitted = _gamma_levels(np.minimum(averages, bulk), gain)
    # Past the data, the observed tail goes on drawing away from the fitted one.
    ratio = max(last / level_at(fitted, rarest), 1.0)
    beyond = fitted * ratio ** np.minimum(np.log(RATES) / np.log(rarest), 4)
    return np.array([fitted, np.where(rarest > RATES, beyond, observed)])


def _gamma_levels(averages: Array, gain: float) -> Array:
    """The levels that further such averages pass at RATES, if they are shifted gamma variables.

    Their mean and variance are only estimates, so the tail is widened as Student's t widens a
    normal one.
    """
    mean, n = averages.mean(), len(averages)
    spread = averages - mean
    variance = spread @ spread / n
    if variance <= 1e-12:
        return np.full(len(RATES), max(2 * mean, 1.0))

    correlation = max(spread[1:] @ spread[:-1] / (n * variance), 1 - gain)
    samples_for_mean = max(n * (1 - correlation) / (1 + correlation), 2)
    samples_for_variance = max(n * (1 - correlation**2) / (1 + correlation**2), 4)
    t = special.stdtrit(samples_for_variance, RATES)
    tails = np.maximum(special.ndtr(t * np.sqrt(1 + 1 / samples_for_mean)), RATES**2)

    # The skewness of a moving average of independent gamma variables with these moments.
    skewness = 2 * np.sqrt(variance) / mean * (2 - gain) ** 2 / (3 - 3 * gain + gain**2)
    shape = 4 / skewness**2
    levels: Array = mean + (special.gammainccinv(shape, tails) - shape) * np.sqrt(variance / shape)
    return levels


@kernel
def moving_average(values: Array, gain: float, start: float, most_carried: float) -> Array:
    averages, average = np.empty(len(values)), start
    for i in range(len(values)):
        averages[i] = average + gain * (values[i] - average)
        average = min(averages[i], most_carried)
    return averages
