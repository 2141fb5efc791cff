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
from minortrack.numerics.simd import add_product, add_scaled, any_above, load, vector_columns, zeros
from minortrack.samples import Array

LONGEST_REPEAT = 100  # equal samples in a row; more mean a frozen logger or an idle plant

# A few channels may step far, as valves and coarse sensors do. An impulse throws most of them.
SPIKE_DEVIATIONS = 300.0
IMPULSE_DEVIATIONS = 10.0  # the gate if most of several channels are thrown
THROWN_DEVIATIONS = 4.0
GATE_OPENS_AFTER = 8  # learned samples; fewer say too little of a channel's spread
GATE_SETTLES_AFTER = 100  # until then a lone channel may go farther: it may not yet have stepped

# Each spike doubles the gate, and 10 ordinary samples halve it again. So large values are
# learned once they last, or once they make up more than one sample in 10.
WIDENING = 4.0
NARROWING = WIDENING ** (-1 / 10)

OPENING_ROWS = 16
OPENING_SPIKE = 1e4  # times the typical deviation, which so few samples give only roughly
OPENING_OUTLIER = 5.0  # what `robust` takes in place of IMPULSE_DEVIATIONS there


@step
def is_learnable(state: State, settings: KernelSettings, sample: Array) -> bool:
    """Decide, and count the samples that are left out."""
    tally, channels, n = state.tally[0], state.channels, len(state.moments)
    tally.n_repeats = tally.n_repeats + 1 if _is_repeat(channels, sample, n) else 1
    if tally.n_repeats > settings.longest_repeat:
        tally.n_stuck += 1
        return False

    gate, is_beyond = IMPULSE_DEVIATIONS**2 / tally.total_weight, False
    for j in vector_columns(sample):
        deviation = load(sample, DEVIATION, j)
        squares = add_product(zeros(sample), deviation, deviation)
        is_beyond |= any_above(squares, add_scaled(zeros(sample), gate, load(channels, POWER, j)))
    if not is_beyond or tally.n_learned < GATE_OPENS_AFTER or not _is_spike(state, sample, 1.0):
        tally.allowance = max(1.0, tally.allowance * NARROWING)
    elif _is_spike(state, sample, tally.allowance):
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
def _is_spike(state: State, sample: Array, allowance: float) -> bool:
    """Whether the sample is beyond the widened gate. A dead channel gets the widest gate of all."""
    tally, channels, n = state.tally[0], state.channels, len(state.moments)
    early = max(1.0, GATE_SETTLES_AFTER / tally.n_learned)
    strongest, farthest, n_thrown = 0.0, 0.0, 0
    for j in range(n):
        strongest = max(strongest, channels[POWER, j].real)
    if strongest:
        for j in range(n):
            power = channels[POWER, j].real if channels[POWER, j].real else strongest
            square = min(energy(sample[DEVIATION, j]) / power * tally.total_weight, 1e300)
            farthest = max(farthest, square)
            n_thrown += square > THROWN_DEVIATIONS**2
    gate = IMPULSE_DEVIATIONS if n_thrown > max(1, n / 2) else early * SPIKE_DEVIATIONS
    return bool(farthest / allowance > gate * gate)


@large_step
def bound_influence(state: State, sample: Array) -> None:
    """Huber's rule: pull a sample in until its squared Mahalanobis distance is at most 2n + 8."""
    tally, n = state.tally[0], len(state.moments)
    if tally.n_learned < GATE_OPENS_AFTER:
        return
    distance = 0.0
    if has_few_samples(state) or not tally.inverse_unit:  # so take the channels as unrelated
        for j in range(n):
            variance = state.channels[POWER, j].real / tally.total_weight
            if variance > 0:
                distance += energy(sample[DEVIATION, j]) / variance
    else:
        for j in range(n):
            distance += (sample[DEVIATION, j] * dot(state.inverse, j, sample, DEVIATION)).real
        distance /= tally.inverse_unit
    if distance > 2 * n + 8:
        set_row(sample, DEVIATION, math.sqrt((2 * n + 8) / distance), sample, DEVIATION)


def find_opening_spikes(rows: Array, center: bool, robust: bool) -> Array:
    """Mark the spikes and impulses among a stream's first rows."""
    impulse = OPENING_OUTLIER if robust else IMPULSE_DEVIATIONS
    n_spiking, n_far, n_thrown = (
        find_spikes(rows, reach, center=center).sum(axis=1)
        for reach in (OPENING_SPIKE, impulse, THROWN_DEVIATIONS)
    )
    return np.asarray(np.where(n_thrown > max(1, rows.shape[1] / 2), n_far, n_spiking) > 0)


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
