"""The tracker's loop over samples (Du, Kong & Feng 2020, with C = R⁻¹: see docs/tracker.md)."""

from minortrack.numerics.jit import kernel, large_step, step
from minortrack.numerics.rows import dot, energy, weigh_row
from minortrack.samples import Array
from minortrack.tracker.direct import direct_step, nudge, settle
from minortrack.tracker.gradient import gradient_step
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
from minortrack.tracker.state import (
    DEVIATION,
    INVERSE_SCALE,
    STANDARD,
    Scratch,
    Settings,
    State,
    new_scratch,
)

LARGEST_RESIDUAL = 1e300


@kernel
def run(
    state: State, settings: Settings, X: Array, learn: bool, residuals: Array, standardized: Array
) -> None:
    """Score each row of X, then learn it if asked. `standardized` may have no rows."""
    _run(state, settings, new_scratch(state, settings), X, learn, residuals, standardized)


@large_step
def _run(
    state: State,
    settings: Settings,
    scratch: Scratch,
    X: Array,
    learn: bool,
    residuals: Array,
    standardized: Array,
) -> None:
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
            if n_gaps == X.shape[1] or (n_doubts and is_too_early_to_fill(state)):
                continue
            if is_learnable(state, settings, sample):
                _learn(state, settings, scratch, n_doubts)


@step
def _residual(basis: Array, sample: Array) -> float:
    """‖Qᴴx‖²."""
    total = 0.0
    for k in range(len(basis)):
        total += energy(dot(sample, STANDARD, basis, k))
    return total if total < LARGEST_RESIDUAL else LARGEST_RESIDUAL


@step
def _learn(state: State, settings: Settings, scratch: Scratch, n_doubts: int) -> None:
    """R ← βR + x xᴴ, the matching change of C, and one step of the solver."""
    share = age_and_centre(state, settings, scratch.sample)
    for row in range(DEVIATION, DEVIATION + 1 + n_doubts):
        accumulate(state, scratch, row, share)
        if settings.stride == 1:
            refresh_scale(state, settings)
            apply_inverse(state, settings, scratch, len(state.basis) + 1)
            rank_one_update(state, scratch)
    if is_rebuild_due(state, settings):
        _solve_afresh(state, settings, scratch)
    elif settings.stride == 1:
        _advance(state, settings, scratch)


@step
def _advance(state: State, settings: Settings, scratch: Scratch) -> None:
    """One step of the solver, from the product Z = CW that `apply_inverse` left."""
    if settings.learning_rate:
        gradient_step(state, settings, scratch)
        return
    direct_step(state, settings, scratch, settings.is_weighted)
    if not settings.is_weighted:
        stay_unsorted(state.state_rows, state.basis, scratch.probe, scratch.square)


@large_step
def _solve_afresh(state: State, settings: Settings, scratch: Scratch) -> None:
    n_new = state.tally[0].since_rebuild
    rebuild_inverse(state, settings)
    refresh_scale(state, settings)
    if not settings.learning_rate:
        nudge(state)
        if settings.stride > 1:
            settle(state, settings, scratch)
    for _ in range(n_new if settings.learning_rate and settings.stride > 1 else 1):
        apply_inverse(state, settings, scratch, len(state.basis))
        _advance(state, settings, scratch)
