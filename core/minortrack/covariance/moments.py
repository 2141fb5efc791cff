"""The running mean, deviations and second moments, with exponential forgetting."""

import math

from minortrack.covariance.state import (
    DEVIATION,
    GAIN,
    INVERSE_SCALE,
    IS_OBSERVED,
    OFFSET,
    ORIGIN,
    PENDING_ROWS,
    POWER,
    PREVIOUS,
    RAW,
    SUM,
    KernelSettings,
    State,
)
from minortrack.numerics.allocation import empty
from minortrack.numerics.jit import kernel, large_step, routine, step
from minortrack.numerics.products import adjoint, multiply_part, span
from minortrack.numerics.rows import add_row, set_row
from minortrack.numerics.simd import (
    add_energy,
    add_scaled,
    any_missing,
    load,
    load_clipped,
    store,
    vector_columns,
    vector_width,
    zeros,
)
from minortrack.samples import Array


@step
def read_sample(
    state: State, settings: KernelSettings, sample: Array, X: Array, i: int, learn: bool
) -> int:
    """Find X[i]'s deviation from the mean, and return how many of its values are missing."""
    channels, has_gaps = state.channels, False
    if state.tally[0].n_unobserved and settings.center and learn:
        _adopt_first_values(channels, state.tally, X[i])
    for j in vector_columns(sample):
        x = load_clipped(X, i, j)
        store(sample, RAW, j, x)
        has_gaps |= any_missing(x)
        if settings.center:
            x = add_scaled(x, -1.0, load(channels, ORIGIN, j))
            x = add_scaled(x, -1.0, load(channels, OFFSET, j))
        store(sample, DEVIATION, j, x)
    return _hold_gaps(channels, sample, X.shape[1]) if has_gaps else 0


@large_step
def _hold_gaps(channels: Array, sample: Array, n: int) -> int:
    """Count the gaps. Each reads as the value before it, so that a stuck input still repeats."""
    n_gaps = 0
    for j in range(n):
        if sample[RAW, j] != sample[RAW, j]:
            sample[RAW, j] = channels[PREVIOUS, j]
            n_gaps += 1
    return n_gaps


@large_step
def _adopt_first_values(channels: Array, tally: Array, x: Array) -> None:
    for j in range(len(x)):
        if channels[IS_OBSERVED, j] == 0 and x[j] == x[j]:
            channels[IS_OBSERVED, j] = 1
            channels[ORIGIN, j] = x[j]
            tally[0].n_unobserved -= 1


@step
def age_and_centre(state: State, settings: KernelSettings, sample: Array) -> float:
    """Welford's update of the mean. Returns the share of the deviation's square that R gains."""
    tally = state.tally[0]
    earlier_weight = tally.total_weight
    tally.n_learned += 1
    tally.since_rebuild += 1
    tally.weight *= settings.growth
    tally.total_weight += tally.weight
    tally.total_square_weight += tally.weight * tally.weight
    if not settings.center:
        add_row(state.channels, SUM, tally.weight, sample, DEVIATION)
        return 1.0
    add_row(state.channels, OFFSET, tally.weight / tally.total_weight, sample, DEVIATION)
    return earlier_weight / tally.total_weight  # type: ignore[no-any-return]


@step
def accumulate(state: State, sample: Array, row: int, share: float) -> None:
    """Queue a row of `sample` for the moments, after making room for it."""
    if state.tally[0].n_pending == PENDING_ROWS:
        flush_pending(state)
    queue_row(state, sample, row, share)


@step
def queue_row(state: State, sample: Array, row: int, share: float) -> float:
    """Add a row of `sample` to the pending ones. Returns the factor that it was weighted by."""
    tally, channels = state.tally[0], state.channels
    factor, place = math.sqrt(share * tally.weight), tally.n_pending
    for j in vector_columns(channels):
        x = add_scaled(zeros(channels), factor, load(sample, row, j))
        store(state.pending, place, j, x)
        store(channels, POWER, j, add_energy(load(channels, POWER, j), x))
    tally.n_pending += 1
    return factor


@routine
def flush_pending(state: State) -> None:
    """Add the pending rows to the moments, and make the latest sample's weight 1 again."""
    tally, pending, channels = state.tally[0], state.pending, state.channels
    n, n_rows, decay = len(state.moments), tally.n_pending, 1 / tally.weight
    transposed = empty((n, n_rows), pending.dtype)
    adjoint(transposed, decay, pending, n_rows, n)
    # One strip of columns at a time stays in the nearest cache while the rows above it pass.
    for first in range(0, n, vector_width(pending)):
        end = min(first + vector_width(pending), n)
        rows, columns = span(0, end), span(first, end)
        multiply_part(state.moments, decay, transposed, pending, rows, span(0, n_rows), columns)
    for j in range(n):
        channels[POWER, j] = state.moments[j, j].real
    rebase_weights(state)


@step
def rebase_weights(state: State) -> None:
    """Empty the queue, and decay the mean's sums and the tally until the latest weight is 1."""
    tally, channels = state.tally[0], state.channels
    decay = 1 / tally.weight
    for j in range(len(state.moments)):
        origin = channels[ORIGIN, j] + channels[OFFSET, j]
        channels[OFFSET, j] -= origin - channels[ORIGIN, j]
        channels[ORIGIN, j] = origin
    set_row(channels, SUM, decay, channels, SUM)
    tally.unsummed_weight *= decay
    tally.n_pending = 0
    tally.weight = 1.0
    tally.total_weight *= decay
    tally.total_square_weight *= decay * decay
    tally.level *= decay


@step
def refresh_scale(state: State, settings: KernelSettings) -> None:
    """Take the current deviations as the scale. R itself stays in physical units.

    Scaling samples as they arrive would mix many different scales into one R.
    """
    if not settings.scale:
        return
    tally, channels = state.tally[0], state.channels
    per_weight, unit = 1 / tally.total_weight, 1 / math.sqrt(tally.level)
    least_variance = tally.least_variance
    for j in range(len(state.moments)):
        variance = channels[POWER, j].real * per_weight
        deviation = math.sqrt(variance if variance > 0 else least_variance)
        channels[GAIN, j] = deviation * unit
        channels[INVERSE_SCALE, j] = 1 / deviation


@kernel
def write_covariance(
    R: Array, moments: Array, pending: Array, channels: Array, tally: Array
) -> None:
    """R of the scaled samples, the pending ones included. The state is left as it is."""
    n, per_weight = len(R), 1 / tally[0].total_weight if tally[0].total_weight else 0.0
    row = empty((1, moments.shape[1]), moments.dtype)
    for i in range(n):
        set_row(row, 0, 1.0, moments, i)
        for k in range(tally[0].n_pending):
            add_row(row, 0, pending[k, i].conjugate(), pending, k)
        row[0, i] = row[0, i].real
        for j in range(i, n):
            scaled = row[0, j] * per_weight * channels[INVERSE_SCALE, i].real
            R[j, i] = scaled * channels[INVERSE_SCALE, j].real
            R[i, j] = R[j, i].conjugate()
