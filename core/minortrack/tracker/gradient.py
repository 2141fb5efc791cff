"""The gradient solver: the paper's eq. 3, descending its criterion (eq. 2) on C / tr(C)."""

import math

from minortrack.numerics.jit import large_step
from minortrack.numerics.rows import add_row, dot, energy, set_row
from minortrack.tracker.inverse import finish_scaling
from minortrack.tracker.orthonormal import gram_schmidt
from minortrack.tracker.state import GAIN, Scratch, Settings, State

LONGEST_STEP = 0.5  # of a column's length, so that too high a rate cannot overflow


@large_step
def gradient_step(state: State, settings: Settings, scratch: Scratch) -> None:
    """W += η (2Z - (Z(GD + DG) + W(HD + DH)) / 2), with Z = CW, G = WᴴW and H = WᴴZ."""
    W, Z, change, d = state.state_rows, scratch.image, scratch.probe, state.weights
    finish_scaling(state, settings, scratch)
    trace = 0.0
    for j in range(len(state.inverse)):
        trace += energy(state.channels[GAIN, j]) * state.inverse[j, j].real

    for k in range(len(W)):
        set_row(change, k, 2.0, Z, k)
        for i in range(len(W)):
            weight = (d[i] + d[k]) / 2
            add_row(change, k, -weight * dot(W, k, W, i), Z, i)
            add_row(change, k, -weight * dot(Z, k, W, i), W, i)

    for k in range(len(W)):
        longest = LONGEST_STEP * math.sqrt(dot(W, k, W, k).real / dot(change, k, change, k).real)
        if longest > 0 and trace > 0:
            add_row(W, k, min(settings.learning_rate / trace, longest), change, k)
        set_row(Z, k, 1.0, W, k)
    gram_schmidt(state.basis, Z, scratch.square, len(state.inverse))
