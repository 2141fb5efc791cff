"""Which samples may teach the model: not those of a stuck input, and not lone spikes.

`is_learnable` judges a sample as it arrives. `find_spikes` and `find_stuck` judge a block of
rows in hindsight, when no model is known yet. `bound_influence` shrinks milder outliers.
"""

import math

import numpy as np

from minortrack.covariance.imputation import has_few_samples
from minortrack.covariance.state import DEVIATION, POWER, PREVIOUS, RAW, KernelSettings, State
from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import dot, energy, set_row
from minortrack.numerics.simd import (
    add_energy,
    add_scaled,
    any_above,
    load,
    vector_columns,
    zeros,
)
from minortrack.samples import Array

LONGEST_REPEAT = 100  # equal samples in a row; more mean a frozen logger or an idle plant

# An impulse throws most channels, and meets the narrow gate. A valve or a coarse sensor may step
# far alone, so if half of the channels are calm, each of those triples the gate.
THROWN_DEVIATIONS = 4.0
IMPULSE_DEVIATIONS = 10.0
SPIKE_DEVIATIONS = 300.0  # the widest gate
GATE_OPENS_AFTER = 8  # learned samples; fewer say too little of a channel's spread
SETTLES_AFTER = 100  # until then a lone channel may go farther: it may not yet have stepped

# Some impulses are small by chance. So after one that heavy tails would hardly give, the narrow
# gate holds for any channel for a while, and the Mahalanobis distance per channel is gated too.
GROSS_DEVIATIONS = 30.0
WARY_DEVIATIONS = 5.0
WARY_SAMPLES = 1000

# Each spike doubles the gate, and 10 ordinary samples halve it again. So large values are
# learned once they last, or once they make up more than one sample in 10.
WIDENING = 4.0
NARROWING = WIDENING ** (-1 / 10)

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

    gate = IMPULSE_DEVIATIONS**2 / tally.total_weight
    is_suspect = tally.n_learned < tally.wary_until
    for j in vector_columns(sample):
        deviation = load(sample, DEVIATION, j)
        squares = add_energy(zeros(sample), deviation)
        is_suspect |= any_above(squares, add_scaled(zeros(sample), gate, load(channels, POWER, j)))
    excess = _excess(state, sample) if is_suspect and tally.n_learned >= GATE_OPENS_AFTER else 0.0
    if excess <= 1:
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
def _excess(state: State, sample: Array) -> float:
    """The square of the sample's deviation over its gate. A gross impulse makes the gate wary."""
    tally, channels, n = state.tally[0], state.channels, len(state.moments)
    strongest, farthest, before, n_calm = 0.0, 0.0, 0.0, 0
    for j in range(n):
        strongest = max(strongest, channels[POWER, j].real)
    if not strongest:
        return 0.0
    for j in range(n):
        precision = tally.total_weight / (channels[POWER, j].real or strongest)  # even if dead
        square = min(energy(sample[DEVIATION, j]) * precision, 1e300)
        n_calm += square <= THROWN_DEVIATIONS**2
        if square > farthest:
            mean = sample[RAW, j] - sample[DEVIATION, j]
            farthest, before = square, energy(channels[PREVIOUS, j] - mean) * precision
    gate, widest = IMPULSE_DEVIATIONS, SPIKE_DEVIATIONS * max(1.0, SETTLES_AFTER / tally.n_learned)
    excess = 0.0
    if tally.n_learned < tally.wary_until:
        excess = _distance(state, sample) / n / WARY_DEVIATIONS**2
    elif 2 * n_calm >= n:
        # A coarse sensor that steps by z deviations had been resting within 1/z of its mean.
        gate = widest if before * farthest < 4 else min(gate * 3.0 ** float(n_calm), widest)
    excess = max(farthest / gate**2, excess)
    if farthest > GROSS_DEVIATIONS**2 and 2 * n_calm <= n:  # Once it is learned, it is a new level.
        tally.wary_until = tally.n_learned + WARY_SAMPLES if excess > tally.allowance else 0
    return float(excess)


@large_step
def _distance(state: State, sample: Array) -> float:
    """The squared Mahalanobis distance. Without an inverse, the channels are taken as unrelated."""
    tally, distance = state.tally[0], 0.0
    is_unrelated = has_few_samples(state) or not tally.inverse_unit
    for j in range(len(state.moments)):
        deviation, power = sample[DEVIATION, j], state.channels[POWER, j].real
        if not is_unrelated:
            distance += (deviation * dot(state.inverse, j, sample, DEVIATION)).real
        elif power > 0:
            distance += energy(deviation) / power
    return float(distance * tally.total_weight if is_unrelated else distance / tally.inverse_unit)


@step
def bound_influence(state: State, sample: Array) -> None:
    """Huber's rule: pull a sample in until its squared Mahalanobis distance is at most 2n + 8."""
    distance, most = _distance(state, sample), 2 * len(state.moments) + 8
    if distance > most and state.tally[0].n_learned >= GATE_OPENS_AFTER:
        set_row(sample, DEVIATION, math.sqrt(most / distance), sample, DEVIATION)


def find_opening_spikes(rows: Array, center: bool, robust: bool) -> Array:
    """Mark the spikes among a stream's first rows, by gates like those that later samples meet."""
    n_calm = (~find_spikes(rows, THROWN_DEVIATIONS, center=center)).sum(axis=1, keepdims=True)
    narrow = WARY_DEVIATIONS if robust else IMPULSE_DEVIATIONS
    wide = np.where(n_calm > 2, OPENING_SPIKE, IMPULSE_DEVIATIONS * 3.0 ** n_calm.clip(max=2))
    reach = np.where(2 * n_calm >= rows.shape[1], wide, narrow)
    return np.asarray(find_spikes(rows, reach, center=center).any(axis=1))


def find_spikes(
    rows: Array, reach: float | Array, share: float = 0.75, center: bool = True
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
