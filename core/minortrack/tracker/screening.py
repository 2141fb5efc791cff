"""Which samples may teach the model: not those of a stuck input, and not lone spikes."""

import numpy as np

from minortrack.numerics.jit import large_step, step
from minortrack.numerics.lanes import add_product, add_scaled, any_above, lane_columns, load, zeros
from minortrack.numerics.rows import energy, set_row
from minortrack.samples import Array
from minortrack.tracker.state import DEVIATION, POWER, PREVIOUS, RAW, Settings, State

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
def is_learnable(state: State, settings: Settings, sample: Array) -> bool:
    """Decide, and count the samples that are left out."""
    tally, channels, n = state.tally[0], state.channels, len(state.moments)
    tally.n_repeats = tally.n_repeats + 1 if _is_repeat(channels, sample, n) else 1
    set_row(channels, PREVIOUS, 1.0, sample, RAW)
    if tally.n_repeats > settings.longest_repeat:
        tally.n_stuck += 1
        return False

    gate, is_beyond = SPIKE_DEVIATIONS**2 / tally.total_weight, False
    if tally.n_learned < GATE_SETTLES_AFTER:
        gate *= (GATE_SETTLES_AFTER / tally.n_learned) ** 2
    for j in lane_columns(sample):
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


def opening_spikes(rows: Array, center: bool) -> Array:
    """Mark the spikes among a stream's first rows, which came before any gate was known."""
    parts = rows.view(np.float64)
    parts = parts[:, ~np.isnan(parts).any(axis=0)]
    sizes = np.abs(parts - np.sort(parts, axis=0)[len(parts) // 2] if center else parts)
    typical = np.sort(sizes, axis=0)[len(parts) * 3 // 4 - 1]
    if not typical.any():
        return np.zeros(len(rows), bool)
    spikes: Array = (sizes > OPENING_SPIKE * np.where(typical, typical, typical.max())).any(axis=1)
    return spikes
