"""The tracker's loop over samples (Du, Kong & Feng 2020, with C = R⁻¹: see docs/tracker.md)."""

from minortrack.covariance.imputation import fill_gaps
from minortrack.covariance.inverse import consolidate, invert, is_rebuild_due
from minortrack.covariance.kernel import admit, standardize
from minortrack.covariance.moments import accumulate, age_and_centre, read_sample, refresh_scale
from minortrack.covariance.state import COORDINATES, DEVIATION, STANDARD, KernelSettings, State
from minortrack.numerics.jit import lean_kernel, step
from minortrack.numerics.rows import dot, dots, energy, set_row
from minortrack.samples import MAX_MAGNITUDE, Array
from minortrack.tracker.direct import converge, follow
from minortrack.tracker.gradient import descend, gradient_step
from minortrack.tracker.inverse import apply_inverse, is_repair_due, rank_one_update
from minortrack.tracker.orthonormal import gram_schmidt, stay_unsorted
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
    first: int,
) -> int:
    """Score each row of X[first:], then learn it if asked. Either output may have no rows.

    Returns 0, or the row to go on from once the exact components are in `solver.image`.
    """
    if first:
        gram_schmidt(solver.basis, solver.image, solver.square, X.shape[1])
        _follow_unsorted(solver)
    for i in range(first, len(X)):
        n_gaps = read_sample(state, settings, sample, X, i, learn)
        n_rows = 1 + fill_gaps(state, sample, X[i]) if n_gaps else 1
        row = standardize(state, settings, sample, standardized, i)
        if len(residuals):
            residuals[i] = _residual(solver.basis, sample, row)
        if learn and admit(state, settings, sample, n_gaps):
            _accumulate(state, settings, solver, sample, n_rows)
            if not _solve(state, settings, solver, sample):
                return i + 1
    return 0


@step
def _residual(basis: Array, sample: Array, row: int) -> float:
    """‖Qᴴx‖²."""
    dots(sample, COORDINATES, sample, row, basis, 0, len(basis))
    total = 0.0
    for k in range(len(basis)):
        total += energy(sample[COORDINATES, k])
    return total if total < LARGEST_RESIDUAL else LARGEST_RESIDUAL


@step
def _is_off_scale(settings: KernelSettings, sample: Array) -> bool:
    """Whether the scale cannot wait for the end of a stride, as the scaled R could overflow."""
    return settings.scale and not dot(sample, STANDARD, sample, STANDARD).real < MAX_MAGNITUDE


@step
def _accumulate(
    state: State, settings: KernelSettings, solver: Solver, sample: Array, n_rows: int
) -> None:
    """R ← βR + x xᴴ, and without a stride the matching change of C."""
    tally, r = state.tally[0], len(solver.basis)
    share = age_and_centre(state, settings, sample)
    for row in range(DEVIATION, DEVIATION + n_rows):
        accumulate(state, sample, row, share)
        if solver.stride == 1:
            set_row(solver.probe, r, 1.0, state.pending, tally.n_pending - 1)
            refresh_scale(state, settings)
            apply_inverse(state, solver, r + 1)
            rank_one_update(state, solver)


@step
def _solve(state: State, settings: KernelSettings, solver: Solver, sample: Array) -> bool:
    """Take the solver's steps that are due. Returns False if they do not converge."""
    is_stale = is_repair_due(state) if solver.stride == 1 else _is_off_scale(settings, sample)
    if is_stale or is_rebuild_due(state):
        n_steps = state.tally[0].since_rebuild if solver.stride > 1 else 1
        consolidate(state, settings)
        invert(state, settings)
        refresh_scale(state, settings)
        if solver.learning_rate:
            descend(state, settings, solver, n_steps)
        elif not converge(state, settings, solver):
            return False
    elif solver.stride > 1:
        return True
    elif solver.learning_rate:
        gradient_step(state, settings, solver)
    else:
        follow(state, settings, solver)
    _follow_unsorted(solver)
    return True


@step
def _follow_unsorted(solver: Solver) -> None:
    if not (solver.is_weighted or solver.learning_rate):
        stay_unsorted(solver.state_rows, solver.basis, solver.probe, solver.square)
