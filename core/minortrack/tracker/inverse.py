"""The solvers' products with C = R⁻¹, and the update of C that shares their pass over it."""

from minortrack.covariance.inverse import least_pause
from minortrack.covariance.state import GAIN, KernelSettings, State
from minortrack.numerics.jit import step
from minortrack.numerics.products import multiply
from minortrack.numerics.rows import add_row, dot, energy, weigh_row
from minortrack.numerics.simd import element
from minortrack.tracker.state import Solver

# A rank-one update loses as many digits as its leverage, xᴴCx, has.
IMPRECISE_LEVERAGE = 1e6
RUINOUS_LEVERAGE = 1e15


@step
def apply_inverse(state: State, solver: Solver, n_rows: int) -> None:
    """Z = C(σ∘W), and with one more row also Cx, in a single pass over C."""
    W = solver.state_rows if solver.learning_rate else solver.basis
    for k in range(len(W)):
        weigh_row(solver.probe, k, W, k, state.channels, GAIN)
    multiply(solver.image, solver.probe, state.inverse, n_rows)


@step
def finish_scaling(state: State, settings: KernelSettings, solver: Solver) -> None:
    """Z ← σ∘Z, which makes it the product with the standardised samples' C."""
    if settings.scale:
        for k in range(len(solver.basis)):
            weigh_row(solver.image, k, solver.image, k, state.channels, GAIN)


@step
def trace_of_inverse(state: State) -> float:
    """tr(C), in the units of Z."""
    trace = 0.0
    for j in range(len(state.inverse)):
        trace += energy(state.channels[GAIN, j]) * state.inverse[j, j].real
    return trace


@step
def rank_one_update(state: State, solver: Solver) -> None:
    """Sherman and Morrison's update of C, and of the product Z that was taken before it."""
    tally, probe, image, x = state.tally[0], solver.probe, solver.image, len(solver.basis)
    form = dot(image, x, probe, x).real
    if not 0 <= form <= IMPRECISE_LEVERAGE * tally.level:
        tally.needs_rebuild = 1
        if not 0 <= form <= RUINOUS_LEVERAGE * tally.level:
            return
    factor = -1 / (tally.level + form)
    for k in range(x):
        add_row(image, k, factor * dot(probe, k, image, x), image, x)
    for j in range(len(state.inverse)):
        add_row(state.inverse, j, factor * element(image, x, j).conjugate(), image, x)
    tally.inverse_unit = tally.level / tally.total_weight


@step
def is_repair_due(state: State) -> bool:
    """Whether C has lost precision, and the last rebuild is long enough ago to afford another."""
    tally = state.tally[0]
    pause = max(min(len(state.inverse) // 2, tally.n_learned) // 4, least_pause(state))
    return bool(tally.needs_rebuild and tally.since_rebuild >= pause)
