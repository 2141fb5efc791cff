"""Which samples may teach the model: not those of a stuck input, and not lone spikes.

`is_learnable` judges a sample as it arrives. `find_spikes` and `find_stuck` judge a block of
rows in hindsight, when no model is known yet.
"""

import numpy as np

from minortrack.covariance.state import DEVIATION, POWER, PREVIOUS, RAW, KernelSettings, State
from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import energy
from minortrack.numerics.simd import add_product, add_scaled, any_above, load, vector_columns, zeros
from minortrack.samples import Array

LONGEST_REPEAT = 100  # equal samples in a row; more mean a frozen logger or an idle plant

SPIKE_DEVIATIONS = 300.0
GATE_OPENS_AFTER = 8  # learned samples; fewer say too little of a channel's spread
GATE_SETTLES_AFTER = 100  # until then it is wider: a coarse sensor may not yet have stepped

# Each spike doubles the gate, and 50 ordinary samples halve it again. So large values are
# learned once they last, or once they make up more than one sample in 50.
WIDENING = 4.0
NARROWING = WIDENING ** (-1 / 50)

OPENING_ROWS = 16
OPENING_SPIKE = 1e4  # times the typical deviation, which so few samples give only roughly


@step
def is_learnable(state: State, settings: KernelSettings, sample: Array) -> bool:
    """Decide, and count the samples that are left out."""
    tally, channels, n = state.tally[0], state.channels, len(state.moments)
    tally.n_repeats = tally.n_repeats + 1 if _is_repeat(channels, sample, n) else 1
    if tally.n_repeats > settings.longest_repeat:
        tally.n_stuck += 1
        return False

    gate, is_beyond = SPIKE_DEVIATIONS**2 / tally.total_weight, False
    if tally.n_learned < GATE_SETTLES_AFTER:
        gate *= (GATE_SETTLES_AFTER / tally.n_learned) ** 2
    for j in vector_columns(sample):
        deviation = load(sample, DEVIATION, j)
        squares = add_product(zeros(sample), deviation, deviation)
        is_beyond |= any_above(squares, add_scaled(zeros(sample), gate, load(channels, POWER, j)))
    excess = _largest_excess(channels, sample, gate, n) if is_beyond else 0.0
    if excess <= 1 or tally.n_learned < GATE_OPENS_AFTER:
        tally.allowance = max(1.0, tally.allowance * NARROWING)
    elif excess > tally.allowance:
        tally.n_spikes += 1
        if tally.n_repeats == 1:  # a frozen reading is no evidence of a new level
            tally.allowance = min(tally.allowance * WIDENING, 1e300)
        return False
    return True


@step
def _is_repeat(channels: Array, sample: Array, n: int) -> bool:
    j = 0
    while j < n and sample[RAW, j] == channels[PREVIOUS, j]:
        j += 1
    return j == n


@large_step
def _largest_excess(channels: Array, sample: Array, gate: float, n: int) -> float:
    """The worst squared deviation over its gate. A dead channel gets the widest gate of all."""
    strongest = excess = 0.0
    for j in range(n):
        strongest = max(strongest, channels[POWER, j].real)
    if strongest:
        for j in range(n):
            power = channels[POWER, j].real if channels[POWER, j].real else strongest
            excess = max(excess, energy(sample[DEVIATION, j]) / (gate * power))
    return min(excess, 1e300)


def find_spikes(
    rows: Array, reach: float = OPENING_SPIKE, share: float = 0.75, center: bool = True
) -> Array:
    """Mark each value that is over `reach` times its column's spread from the column's median.

    The spread is the distance within which `share` of the column's values lie. A column that
    rests on one value has none, so only OPENING_SPIKE times the widest spread marks it. Without
    `center`, distances are from zero. NaN is never marked.

    >>> find_spikes(np.array([[1.0], [2], [np.nan], [3], [90]]), reach=10).ravel()
    array([False, False, False, False,  True])
    """
    parts = rows.view(np.float64)
    distances = np.abs(parts - _quantile(parts, 0.5) if center else parts)
    spread = np.nan_to_num(_quantile(distances, share))
    limit = np.where(spread, reach * spread, OPENING_SPIKE * spread.max() or np.inf)
    return np.asarray((distances > limit).reshape(*rows.shape, -1).any(axis=2))


def find_stuck(rows: Array, longest: int = LONGEST_REPEAT) -> Array:
    """Mark the rows of each run of more than `longest` equal ones. NaN equals NaN here.

    >>> find_stuck(np.array([[1], [1], [2], [2], [2]]), longest=2)
    array([False, False,  True,  True,  True])
    """
    is_same = (rows[1:] == rows[:-1]) | (np.isnan(rows[1:]) & np.isnan(rows[:-1]))
    run = np.append(0, np.cumsum(~is_same.all(axis=1)))[: len(rows)]
    return np.asarray(np.bincount(run)[run] > longest)


def _quantile(values: Array, share: float) -> Array:
    """Of each column's present values. (`nanquantile` loops in Python, and warns on none.)"""
    ranks = np.ceil(share * np.count_nonzero(~np.isnan(values), axis=0)).astype(int) - 1
    return np.asarray(np.sort(values, axis=0)[ranks, np.arange(values.shape[1])])
