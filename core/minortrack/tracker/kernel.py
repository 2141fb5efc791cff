"""The tracker's loop over samples (Du, Kong & Feng 2020, with C = R⁻¹: see docs/tracker.md)."""

from minortrack.numerics.jit import lean_kernel, stage, step
from minortrack.numerics.rows import dot, energy, weigh_row
from minortrack.samples import Array
from minortrack.tracker.direct import follow
from minortrack.tracker.gradient import descend, gradient_step
from minortrack.tracker.imputation import fill_gaps, is_too_early_to_fill
from minortrack.tracker.inverse import (
    apply_inverse,
    is_rebuild_due,
    rank_one_update,
    rebuild_inverse,
)
from minortrack.tracker.moments import accumulate, age_and_centre, read_sample, refresh_scale
from minortrack.tracker.orthonormal import stay_unsorted
from minortrack.tracker.screening import is_learnable
from minortrack.tracker.settling import settle
from minortrack.tracker.state import (
    DEVIATION,
    INVERSE_SCALE,
    STANDARD,
    Scratch,
    Settings,
    State,
)

LARGEST_RESIDUAL = 1e300


@lean_kernel
def run(
    state: State,
    settings: Settings,
    scratch: Scratch,
    X: Array,
    learn: bool,
    residuals: Array,
    standardized: Array,
) -> None:
    """Score each row of X, then learn it if asked. `standardized` may have no rows."""
    sample, tally = scratch.sample, state.tally[0]
    for i in range(len(X)):
        n_gaps = read_sample(state, settings, sample, X, i, learn)
        n_doubts = fill_gaps(state, sample, X[i]) if n_gaps else 0

        weigh_row(sample, STANDARD, sample, DEVIATION, state.channels, INVERSE_SCALE)
        residuals[i] = _residual(state.basis, sample)
        if len(standardized):
            for j in range(X.shape[1]):
                standardized[i, j] = sample[STANDARD, j]

        if learn:
            tally.n_seen += 1
            tally.n_imputed += n_gaps
            if n_gaps == X.shape[1] or (n_gaps and is_too_early_to_fill(state)):
                continue
            if not settings.screen or is_learnable(state, settings, sample):
                _learn(state, settings, scratch, n_doubts)


@step
def _residual(basis: Array, sample: Array) -> float:
    """‖Qᴴx‖²."""
    total = 0.0
    for k in range(len(basis)):
        total += energy(dot(sample, STANDARD, basis, k))
    return total if total < LARGEST_RESIDUAL else LARGEST_RESIDUAL


@stage
def _learn(state: State, settings: Settings, scratch: Scratch, n_doubts: int) -> None:
    """R ← βR + x xᴴ, the matching change of C, and one step of the solver."""
    r = len(state.basis)
    share = age_and_centre(state, settings, scratch.sample)
    for row in range(DEVIATION, DEVIATION + 1 + n_doubts):
        accumulate(state, scratch, row, share)
        if settings.stride == 1:
            refresh_scale(state, settings)
            apply_inverse(state, settings, scratch, r + 1)
            rank_one_update(state, scratch)

    if is_rebuild_due(state, settings):
        n_steps = state.tally[0].since_rebuild if settings.stride > 1 else 1
        rebuild_inverse(state, settings)
        refresh_scale(state, settings)
        if settings.learning_rate:
            descend(state, settings, scratch, n_steps)
        else:
            settle(state, settings, scratch)
    elif settings.stride > 1:
        return
    elif settings.learning_rate:
        gradient_step(state, settings, scratch)
    else:
        follow(state, settings, scratch)

    if not (settings.is_weighted or settings.learning_rate):
        stay_unsorted(state.state_rows, state.basis, scratch.probe, scratch.square)
