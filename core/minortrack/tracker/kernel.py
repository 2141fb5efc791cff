"""The tracker's loop over samples (Du, Kong & Feng 2020, with C = R⁻¹: see docs/tracker.md)."""

from minortrack.covariance.imputation import fill_gaps
from minortrack.covariance.inverse import consolidate, invert, is_rebuild_due
from minortrack.covariance.kernel import admit, standardize
from minortrack.covariance.moments import accumulate, age_and_centre, read_sample, refresh_scale
from minortrack.covariance.state import DEVIATION, STANDARD, KernelSettings, State
from minortrack.numerics.jit import lean_kernel, stage, step
from minortrack.numerics.rows import dot, energy, set_row
from minortrack.samples import MAX_MAGNITUDE, Array
from minortrack.tracker.direct import converge, follow
from minortrack.tracker.gradient import descend, gradient_step
from minortrack.tracker.inverse import apply_inverse, is_repair_due, rank_one_update
from minortrack.tracker.orthonormal import stay_unsorted
from minortrack.tracker.state import Solver

LARGEST_RESIDUAL = 1e300


@lean_kernel
def run(
    state: State,
    settings: KernelSettings,
    solver: Solver,
    sample: Array,
    X: Array,
    learn: bool,
    standardized: Array,
    residuals: Array,
) -> None:
    """Score each row of X, then learn it if asked. Either output may have no rows."""
    for i in range(len(X)):
        n_gaps = read_sample(state, settings, sample, X, i, learn)
        n_rows = 1 + fill_gaps(state, sample, X[i]) if n_gaps else 1
        standardize(state, sample, standardized, i)
        if len(residuals):
            residuals[i] = _residual(solver.basis, sample)
        if learn and admit(state, settings, sample, n_gaps):
            _learn(state, settings, solver, sample, n_rows)


@step
def _residual(basis: Array, sample: Array) -> float:
    """‖Qᴴx‖²."""
    total = 0.0
    for k in range(len(basis)):
        total += energy(dot(sample, STANDARD, basis, k))
    return total if total < LARGEST_RESIDUAL else LARGEST_RESIDUAL


@step
def _is_off_scale(settings: KernelSettings, sample: Array) -> bool:
    """Whether the scale cannot wait for the end of a stride, as the scaled R could overflow."""
    return settings.scale and not dot(sample, STANDARD, sample, STANDARD).real < MAX_MAGNITUDE


@stage
def _learn(
    state: State, settings: KernelSettings, solver: Solver, sample: Array, n_rows: int
) -> None:
    """R ← βR + x xᴴ, the matching change of C, and one step of the solver."""
    tally, r = state.tally[0], len(solver.basis)
    share = age_and_centre(state, settings, sample)
    for row in range(DEVIATION, DEVIATION + n_rows):
        accumulate(state, sample, row, share)
        if solver.stride == 1:
            set_row(solver.probe, r, 1.0, state.pending, tally.n_pending - 1)
            refresh_scale(state, settings)
            apply_inverse(state, solver, r + 1)
            rank_one_update(state, solver)

    is_stale = is_repair_due(state) if solver.stride == 1 else _is_off_scale(settings, sample)
    if is_stale or is_rebuild_due(state):
        n_steps = tally.since_rebuild if solver.stride > 1 else 1
        consolidate(state, settings)
        invert(state, settings)
        refresh_scale(state, settings)
        if solver.learning_rate:
            descend(state, settings, solver, n_steps)
        else:
            converge(state, settings, solver)
    elif solver.stride > 1:
        return
    elif solver.learning_rate:
        gradient_step(state, settings, solver)
    else:
        follow(state, settings, solver)

    if not (solver.is_weighted or solver.learning_rate):
        stay_unsorted(solver.state_rows, solver.basis, solver.probe, solver.square)
