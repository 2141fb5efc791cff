"""C = R⁻¹: updated with each sample, and rebuilt from R before rounding can build up."""

import numpy as np

from minortrack.numerics.cholesky import invert_factor, square_factor
from minortrack.numerics.jit import routine, step
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import add_row, dot, energy, set_row, weigh_row
from minortrack.tracker.moments import flush_pending
from minortrack.tracker.state import GAIN, OFFSET, POWER, Scratch, Settings, State

# A rank-one update loses as many digits as its leverage, xᴴCx, has.
SHAKING_LEVERAGE = 1e6
RUINOUS_LEVERAGE = 1e15

LOADING = 1e-12  # added to each diagonal entry of R, relative to that entry
DEAD_LOADING = 1e-14  # for a dead channel, relative to the weakest live one
UNSCALED_FLOOR = 1e-32  # relative to the strongest channel
DEAD_POWER = 1e-60  # a channel this far below the strongest has decayed to nothing
SMALLEST_POWER = 1e-260


@step
def apply_inverse(state: State, settings: Settings, scratch: Scratch, n_rows: int) -> None:
    """Z = C(σ∘W), and with one more row also Cx, in a single pass over C."""
    W = state.state_rows if settings.learning_rate else state.basis
    for k in range(len(W)):
        weigh_row(scratch.probe, k, W, k, state.channels, GAIN)
    multiply(scratch.image, scratch.probe, state.inverse, n_rows)


@step
def finish_scaling(state: State, settings: Settings, scratch: Scratch) -> None:
    """Z ← σ∘Z, which makes it the product with the standardised samples' C."""
    if settings.scale:
        for k in range(len(state.basis)):
            weigh_row(scratch.image, k, scratch.image, k, state.channels, GAIN)


@step
def trace_of_inverse(state: State) -> float:
    """tr(C), in the units of Z."""
    trace = 0.0
    for j in range(len(state.inverse)):
        trace += energy(state.channels[GAIN, j]) * state.inverse[j, j].real
    return trace


@step
def rank_one_update(state: State, scratch: Scratch) -> None:
    """Sherman and Morrison's update of C, and of the product Z that was taken before it."""
    tally, probe, image, x = state.tally[0], scratch.probe, scratch.image, len(state.basis)
    form = dot(image, x, probe, x).real
    if not 0 <= form <= SHAKING_LEVERAGE * tally.level:
        tally.is_shaken = 1
        if not 0 <= form <= RUINOUS_LEVERAGE * tally.level:
            return
    factor = -1 / (tally.level + form)
    for k in range(x):
        add_row(image, k, factor * dot(probe, k, image, x), image, x)
    for j in range(len(state.inverse)):
        add_row(state.inverse, j, factor * image[x, j].conjugate(), image, x)
    tally.inverse_unit = tally.level / tally.total_weight


@step
def is_rebuild_due(state: State, settings: Settings) -> bool:
    """At fixed counts, which double until they are a period apart, and after a shake."""
    tally = state.tally[0]
    count = tally.n_learned
    if count >= tally.next_rebuild:
        return True
    # A rebuild costs about n/8 samples' work, so this pace at most doubles the cost.
    pause = min(len(state.inverse) // 2, count) // 4
    return bool(tally.is_shaken and settings.stride == 1 and tally.since_rebuild >= pause)


@routine
def rebuild_inverse(state: State, settings: Settings) -> None:
    """Invert R, loaded just enough that dead and duplicated channels leave it definite."""
    tally, n = state.tally[0], len(state.moments)
    flush_pending(state)
    weakest, strongest = _clear_dead_channels(state)
    count, period = tally.n_learned, settings.rebuild_period
    if count >= tally.next_rebuild:
        tally.next_rebuild = min(2 * count, count - count % period + period)
    tally.since_rebuild = 0
    tally.is_shaken = strongest == 0
    tally.level, tally.inverse_unit = strongest or 1.0, strongest / tally.total_weight
    if strongest == 0:
        return
    tally.least_variance = weakest / tally.total_weight

    factor = np.empty(state.moments.shape, state.moments.dtype)
    floor, loading = 0.0 if settings.scale else UNSCALED_FLOOR, LOADING
    while loading < 1:  # more than once only if rounding has left R indefinite
        for j in range(n):
            set_row(factor, j, 1 / strongest, state.moments, j)
            power = factor[j, j].real
            least = floor if power else max(floor, DEAD_LOADING * weakest / strongest)
            # Unequal loads give each dead channel a component of its own.
            factor[j, j] = power + max(loading * power, least * (1 + j / n))
        if invert_factor(factor):
            square_factor(state.inverse, factor)
            return
        loading *= 100


@step
def _clear_dead_channels(state: State) -> tuple[float, float]:
    """Zero what has decayed past use. Returns the least and greatest power that is left."""
    channels, n = state.channels, len(state.moments)
    strongest = 0.0
    for j in range(n):
        strongest = max(strongest, channels[POWER, j].real)
    weakest = strongest
    for j in range(n):
        if channels[POWER, j].real > max(DEAD_POWER * strongest, SMALLEST_POWER):
            weakest = min(weakest, channels[POWER, j].real)
            continue
        channels[POWER, j] = channels[OFFSET, j] = 0
        for k in range(n):
            state.moments[j, k] = state.moments[k, j] = 0
    return weakest, strongest if strongest > SMALLEST_POWER else 0.0
