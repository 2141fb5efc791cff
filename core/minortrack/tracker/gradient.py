"""The gradient solver: the paper's eq. 3, descending its criterion (eq. 2) on C / tr(C)."""

import math

from minortrack.covariance.state import KernelSettings, State
from minortrack.numerics.jit import large_step
from minortrack.numerics.rows import add_row, dot, set_row
from minortrack.tracker.inverse import apply_inverse, finish_scaling, trace_of_inverse
from minortrack.tracker.orthonormal import gram_schmidt
from minortrack.tracker.state import Solver

LONGEST_COLUMN = 2.0  # times its length at the minimum, so that too high a rate cannot overflow


@large_step
def gradient_step(state: State, settings: KernelSettings, solver: Solver) -> None:
    """W += η (2Z - (Z(GD + DG) + W(HD + DH)) / 2), with Z = CW, G = WᴴW and H = WᴴZ."""
    W, Z, change, d = solver.state_rows, solver.image, solver.probe, solver.weights
    finish_scaling(state, settings, solver)
    rate = solver.learning_rate / trace_of_inverse(state)
    for k in range(len(W)):
        set_row(change, k, 2.0, Z, k)
        for i in range(len(W)):
            weight = (d[i] + d[k]) / 2
            add_row(change, k, -weight * dot(W, k, W, i), Z, i)
            add_row(change, k, -weight * dot(Z, k, W, i), W, i)

    for k in range(len(W)):
        if 0 < rate * rate * dot(change, k, change, k).real < 1e100:
            add_row(W, k, rate, change, k)
        length = math.sqrt(d[k] * dot(W, k, W, k).real)
        if length > LONGEST_COLUMN:
            set_row(W, k, LONGEST_COLUMN / length, W, k)
        set_row(Z, k, 1.0, W, k)
    gram_schmidt(solver.basis, Z, solver.square, len(state.inverse))


@large_step
def descend(state: State, settings: KernelSettings, solver: Solver, n_steps: int) -> None:
    """Take several steps on one C, as a stride's samples would have taken one each."""
    for _ in range(n_steps):
        apply_inverse(state, solver, len(solver.basis))
        gradient_step(state, settings, solver)
