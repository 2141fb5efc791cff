"""A running covariance's loop over samples. The tracker's loop is made of the same steps."""

from minortrack.covariance.imputation import fill_gaps, is_too_early_to_fill
from minortrack.covariance.inverse import consolidate, invert, is_rebuild_due
from minortrack.covariance.moments import accumulate, age_and_centre, read_sample, refresh_scale
from minortrack.covariance.screening import bound_influence, is_learnable
from minortrack.covariance.state import (
    DEVIATION,
    INVERSE_SCALE,
    PREVIOUS,
    RAW,
    STANDARD,
    KernelSettings,
    State,
)
from minortrack.numerics.jit import kernel, lean_kernel, step
from minortrack.numerics.rows import set_row, weigh_row
from minortrack.samples import MAX_MAGNITUDE, Array


@lean_kernel
def run(
    state: State,
    settings: KernelSettings,
    sample: Array,
    X: Array,
    learn: bool,
    standardized: Array,
) -> None:
    """Standardise each row of X, or learn it. `standardized` may have no rows."""
    for i in range(len(X)):
        n_gaps = read_sample(state, settings, sample, X, i, learn)
        n_rows = 1 + fill_gaps(state, sample, X[i]) if n_gaps else 1
        if len(standardized):
            standardize(state, settings, sample, standardized, i)
        if learn and admit(state, settings, sample, n_gaps):
            share = age_and_centre(state, settings, sample)
            for row in range(DEVIATION, DEVIATION + n_rows):
                accumulate(state, sample, row, share)
            if is_rebuild_due(state):
                consolidate(state, settings)
                if settings.impute:
                    invert(state, settings)
    if learn and state.tally[0].n_learned:
        refresh_scale(state, settings)


@kernel
def refresh(state: State, settings: KernelSettings) -> None:
    """Bring the inverse and the scale up to date with every sample that was learned."""
    if state.tally[0].n_learned:
        consolidate(state, settings)
        invert(state, settings)
        refresh_scale(state, settings)


@step
def standardize(state: State, settings: KernelSettings, sample: Array, out: Array, i: int) -> int:
    """Scale the sample's deviation, and return the row of `sample` that holds the result.

    If `out` has rows, out[i] gets a copy that saturates at MAX_MAGNITUDE, so that it is valid
    input for any other model.
    """
    row = STANDARD if settings.scale else DEVIATION
    if settings.scale:
        weigh_row(sample, STANDARD, sample, DEVIATION, state.channels, INVERSE_SCALE)
    if len(out):
        for j in range(out.shape[1]):
            z = sample[row, j]
            size = max(abs(z.real), abs(z.imag))
            out[i, j] = z if size <= MAX_MAGNITUDE else z / size * MAX_MAGNITUDE
    return row


@step
def admit(state: State, settings: KernelSettings, sample: Array, n_gaps: int) -> bool:
    """Count the sample, and decide whether it is to be learned."""
    tally = state.tally[0]
    tally.n_seen += 1
    tally.n_imputed += n_gaps
    if n_gaps == len(state.moments) or (n_gaps and is_too_early_to_fill(state)):
        return False
    is_admitted = not settings.screen or is_learnable(state, settings, sample)
    set_row(state.channels, PREVIOUS, 1.0, sample, RAW)
    if is_admitted and settings.robust:
        bound_influence(state, sample)
    return is_admitted
