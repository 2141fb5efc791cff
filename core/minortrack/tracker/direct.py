"""The direct solver: the criterion's minimum in two closed-form steps, with no learning rate."""

from minortrack.numerics.jit import step
from minortrack.numerics.rows import add_row, dot, energy
from minortrack.samples import Array
from minortrack.tracker.inverse import apply_inverse, finish_scaling
from minortrack.tracker.orthonormal import gram_schmidt
from minortrack.tracker.rotation import jacobi_sweep
from minortrack.tracker.state import Scratch, Settings, State

MOST_STEPS = 16


@step
def direct_step(
    state: State, settings: Settings, scratch: Scratch, shift: float
) -> tuple[float, float]:
    """Turn the PAST step Z = CQ into the new basis. Returns the squared drift and turn."""
    Z, H, last = scratch.image, scratch.square, len(state.basis) - 1
    finish_scaling(state, settings, scratch)
    for i in range(last + 1):
        for j in range(i, last + 1):
            H[i, j] = dot(Z, i, state.basis, j)
    drift = _drift(Z, H)
    jacobi_sweep(Z, H)
    # The last component lags most, being nearest those outside. C - sI widens that gap.
    add_row(Z, last, -shift * H[last, last].real, state.basis, last)
    return drift, gram_schmidt(state.basis, Z, H, len(state.inverse))


@step
def _drift(Z: Array, H: Array) -> float:
    """The squared angle by which Z's last row leaves the old subspace."""
    last = len(H) - 1
    outside: float = dot(Z, last, Z, last).real
    for k in range(len(H)):
        outside -= energy(H[k, last])
    return outside / energy(H[last, last])


@step
def follow(state: State, settings: Settings, scratch: Scratch) -> None:
    """Follow one sample: one step, and more only if the sample moved the subspace far."""
    tally = state.tally[0]
    for steps_left in range(MOST_STEPS - 1, -1, -1):
        drift, _ = direct_step(state, settings, scratch, 0.0 if tally.is_shaken else tally.shift)
        if drift < tally.drift_limit or tally.is_shaken or not steps_left:
            return
        apply_inverse(state, settings, scratch, len(state.basis))
