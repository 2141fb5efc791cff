"""C = R⁻¹, rebuilt from R at fixed counts of samples."""

from minortrack.covariance.moments import flush_pending
from minortrack.covariance.state import OFFSET, ORIGIN, POWER, PREVIOUS, SUM, KernelSettings, State
from minortrack.numerics.allocation import empty
from minortrack.numerics.cholesky import invert_factor, square_factor
from minortrack.numerics.jit import large_step, routine, step
from minortrack.numerics.rows import set_row

LOADING = 1e-12  # added to each diagonal entry of R, relative to that entry
DEAD_LOADING = 1e-14  # for a dead channel, relative to the weakest live one
UNSCALED_FLOOR = 1e-32  # relative to the strongest channel
DEAD_POWER = 1e-60  # a channel this far below the strongest has decayed to nothing
SMALLEST_POWER = 1e-260
WIDE = 512  # channels; with more, a rebuild for each of the first samples would take seconds


@step
def is_rebuild_due(state: State) -> bool:
    """Rebuilds fall on fixed counts, which double until they are a period apart."""
    return bool(state.tally[0].n_learned >= state.tally[0].next_rebuild)


@step
def least_pause(state: State) -> int:
    """The fewest samples between two rebuilds. For wide samples, one costs about what they do."""
    return len(state.moments) // 32 if len(state.moments) > WIDE else 0


@large_step
def consolidate(state: State, settings: KernelSettings) -> None:
    """Begin a rebuild: complete the moments, clear dead channels, and choose the next count."""
    tally = state.tally[0]
    flush_pending(state)
    weakest, strongest = _clear_dead_channels(state, settings)
    count, period = tally.n_learned, settings.rebuild_period
    if is_rebuild_due(state):
        pause = max(count, least_pause(state))
        tally.next_rebuild = min(count + pause, count - count % period + period)
    tally.since_rebuild = 0
    tally.needs_rebuild = strongest == 0
    tally.level, tally.inverse_unit = strongest or 1.0, strongest / tally.total_weight
    if strongest:
        tally.least_variance = weakest / tally.total_weight


@routine
def invert(state: State, settings: KernelSettings) -> None:
    """Invert the consolidated R, loaded so that dead and duplicated channels leave it definite."""
    tally, n = state.tally[0], len(state.moments)
    if not tally.inverse_unit:
        return
    factor = empty(state.moments.shape, state.moments.dtype)
    floor, loading = 0.0 if settings.scale else UNSCALED_FLOOR, LOADING
    dead_floor = max(floor, DEAD_LOADING * tally.least_variance / tally.inverse_unit)
    while loading < 1:  # more than once only if rounding has left R indefinite
        for j in range(n):
            set_row(factor, j, 1 / tally.level, state.moments, j)
            power = factor[j, j].real
            least = floor if power else dead_floor
            # Unequal loads give each dead channel a component of its own.
            factor[j, j] = power + max(loading * power, least * (1 + j / n))
        if invert_factor(factor):
            square_factor(state.inverse, factor)
            return
        loading *= 100


@step
def _clear_dead_channels(state: State, settings: KernelSettings) -> tuple[float, float]:
    """Zero what has decayed past use. Returns the least and greatest power that is left."""
    channels, n = state.channels, len(state.moments)
    strongest = 0.0
    for j in range(n):
        strongest = max(strongest, channels[POWER, j].real)
    weakest = strongest
    for j in range(n):
        power = channels[POWER, j].real
        if power > max(DEAD_POWER * strongest, SMALLEST_POWER):
            weakest = min(weakest, power)
            continue
        if power and settings.center:
            # A mean that still crept towards the reading would revive it on an ever finer scale.
            channels[ORIGIN, j] = channels[PREVIOUS, j]
        channels[POWER, j] = channels[OFFSET, j] = channels[SUM, j] = 0
        for k in range(n):
            state.moments[j, k] = state.moments[k, j] = 0
    return weakest, strongest if strongest > SMALLEST_POWER else 0.0
