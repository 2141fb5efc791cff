"""The direct solver: the criterion's minimum in two closed-form steps, with no learning rate."""

import math

from minortrack.covariance.state import GAIN, KernelSettings, State
from minortrack.numerics.jit import large_step, step
from minortrack.numerics.rows import add_row, dot, dots, energy, weigh_row
from minortrack.samples import Array
from minortrack.tracker.alignment import TIE
from minortrack.tracker.inverse import apply_inverse, finish_scaling, trace_of_inverse
from minortrack.tracker.orthonormal import gram_schmidt
from minortrack.tracker.rotation import jacobi_sweep
from minortrack.tracker.state import Solver

MOST_STEPS = 16
TRIAL_STEPS = 6
TOLERATED_LAG = math.radians(0.25)
CONVERGED_TURN = math.radians(0.015)  # in one step; leaves 0.5° if eigenvalues are 3% apart
TIED_CONTRACTION = 0.85  # any slower, and sampling error far outweighs the lag
WHITE_MARGIN = 1.05  # The edge of few eigenvalues wanders.
TIGHT = 1e-3  # an eigenvalue of the scaled R
SHIFT_CYCLE = (0.0, 1.6, 1.0)  # roughly Chebyshev's nodes: each damps what another amplifies
LARGEST_SHIFT = 0.4  # from 0.5 on, the shifted iteration would turn to principal components


@step
def direct_step(
    state: State, settings: KernelSettings, solver: Solver, shift: float
) -> tuple[float, float]:
    """Turn the PAST step Z = CQ into the new basis. Returns the squared drift and turn."""
    Z, H, last = solver.image, solver.square, len(solver.basis) - 1
    finish_scaling(state, settings, solver)
    for i in range(last + 1):
        dots(H, i, Z, i, solver.basis, i, last + 1)
    drift = _drift(Z, H)
    jacobi_sweep(Z, H)
    # The last component lags most, being nearest those outside. C - sI widens that gap.
    add_row(Z, last, -shift * H[last, last].real, solver.basis, last)
    return drift, gram_schmidt(solver.basis, Z, H, len(state.inverse))


@step
def _drift(Z: Array, H: Array) -> float:
    """The squared angle by which Z's last row leaves the old subspace."""
    last = len(H) - 1
    outside: float = dot(Z, last, Z, last).real
    for k in range(len(H)):
        outside -= energy(H[k, last])
    return outside / energy(H[last, last])


@step
def follow(state: State, settings: KernelSettings, solver: Solver) -> None:
    """Follow one sample: one step, and more only if the sample moved the subspace far."""
    tally, control = state.tally[0], solver.control[0]
    for steps_left in range(MOST_STEPS - 1, -1, -1):
        shift = 0.0 if tally.needs_rebuild else control.shift
        drift, _ = direct_step(state, settings, solver, shift)
        if drift < control.drift_limit or tally.needs_rebuild or not steps_left:
            return
        apply_inverse(state, solver, len(solver.basis))


@large_step
def converge(state: State, settings: KernelSettings, solver: Solver) -> bool:
    """On a rebuilt C, iterate to convergence after a stride, or else measure the rate of it.

    Returns False if iteration is so slow that a decomposition must finish the work.
    """
    tally, control = state.tally[0], solver.control[0]
    r, n = len(solver.basis), len(state.inverse)
    # Iteration cannot find a direction that Q lacks exactly, as it may a dead channel's.
    add_row(solver.basis, r - 1, 1e-12, solver.start, r - 1)
    is_trial = solver.stride == 1
    # LAPACK is quicker than more steps, though for a few channels calling it is most of its cost.
    n_steps = TRIAL_STEPS if is_trial else max(min(8 * n // r, 64), 4000 // (n * r), 4)
    trace, drift = trace_of_inverse(state), 0.0
    unit = tally.total_weight if settings.scale else 0.0
    tie = min(TIE * math.sqrt(tally.total_square_weight) / tally.total_weight, 1 - TIED_CONTRACTION)
    cycle_drift = reach = first_turn = 0.0
    for i in range(n_steps):
        shift = 0.0 if is_trial else control.shift * SHIFT_CYCLE[i % len(SHIFT_CYCLE)]
        apply_inverse(state, solver, r)
        earlier_drift = drift
        drift, turn = direct_step(state, settings, solver, shift)
        if not shift:
            control.shift = _choose_shift(solver.square, trace, n, unit)
        if is_trial:
            continue
        if turn < CONVERGED_TURN**2:
            return True
        if i % len(SHIFT_CYCLE) == 0:
            # A drift that a whole cycle hardly changes lies along eigenvalues that tie with the
            # last one. White noise fixes no such direction, so only the rest must converge.
            progress = math.log(cycle_drift / drift)
            first_turn = first_turn if i else turn
            lag = first_turn * _untied_contraction(solver.square, tie) ** (2.0 * i)
            if abs(progress) < 2 * reach * tie and lag < CONVERGED_TURN**2:
                if _is_white(state, solver, trace, drift):
                    return True
                cycles_left = (n_steps - i) / len(SHIFT_CYCLE)
                if progress * cycles_left < math.log(turn / CONVERGED_TURN**2):
                    break
            cycle_drift, reach = drift, 0.0
        reach += 1 / (1 - shift)  # a shift widens a small gap by this much
    if is_trial:
        control.drift_limit = _choose_drift_limit(earlier_drift, drift, control.shift) ** 2
    return bool(is_trial or tally.n_learned <= n)  # with so few, the least eigenvalues are all zero


@large_step
def _is_white(state: State, solver: Solver, trace: float, drift: float) -> bool:
    """Whether the last eigenvalue is no farther from the untracked ones than sampling puts it.

    tr(C²) / tr(C) is a mean of C's eigenvalues in which strong signals count for nothing.
    White noise reaches (1 + √(n/N))² times that (Marchenko and Pastur).
    """
    tally, n, row = state.tally[0], len(state.inverse), solver.probe
    squares = 0.0
    for j in range(n):
        weigh_row(row, 0, state.inverse, j, state.channels, GAIN)
        squares += energy(state.channels[GAIN, j]) * dot(row, 0, row, 0).real
    rounding = 1e-12 * squares  # beside a far tighter relation, the rest cannot be judged
    for k in range(len(solver.square)):
        eigenvalue = 1 / math.sqrt(solver.square[k, k].real)
        trace, squares = trace - eigenvalue, squares - eigenvalue * eigenvalue
    edge = (1 + math.sqrt(n * tally.total_square_weight) / tally.total_weight) ** 2
    eigenvalue *= 1 + 2 * math.sqrt(drift)  # It is still a mean of eigenvalues that spread so far.
    return bool(0 < eigenvalue * trace < WHITE_MARGIN * edge * (squares - rounding))


@step
def _untied_contraction(square: Array, tie: float) -> float:
    """What a step leaves of the lag of the last component that no run of ties joins to the end."""
    last = len(square) - 1
    for k in range(last - 1, -1, -1):
        if math.sqrt(square[k, k].real / square[k + 1, k + 1].real) < 1 - tie:
            return math.sqrt(square[k, k].real / square[last, last].real)
    return 0.0


@step
def _choose_drift_limit(earlier_drift: float, drift: float, shift: float) -> float:
    """The drift in one step that leaves the tolerated lag, at the observed rate of convergence."""
    contraction = math.sqrt(drift / earlier_drift) if earlier_drift > 1e-13 else 0.0
    if not shift < contraction < TIED_CONTRACTION:
        return TOLERATED_LAG
    left_per_drift = (contraction - shift) / (1 - shift) / (1 - contraction)
    # Squared, since a few steps show an average rate and the slowest direction lags most.
    return max(TOLERATED_LAG / max(left_per_drift, 1.0) ** 2, TOLERATED_LAG / 3)


@step
def _choose_shift(square: Array, trace: float, n: int, unit: float) -> float:
    """Twice the mean of C's untracked eigenvalues, as a share of the last tracked one.

    A shift overshoots the far directions, and each change of scale turns a relation along
    those. So a tight relation gets none; `unit` brings scaled eigenvalues to C's own units.
    """
    for k in range(len(square)):
        eigenvalue = 1 / math.sqrt(square[k, k].real)
        trace -= eigenvalue
    shift = 2 * trace / (max(n - len(square), 1) * eigenvalue)
    return min(shift, LARGEST_SHIFT) if shift > 0 and eigenvalue * unit < 1 / TIGHT else 0.0
