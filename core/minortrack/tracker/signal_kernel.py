"""The signal tracker's loop: Du, Kong & Feng's criterion on R itself, which needs no inverse.

R is never formed. Its past is remembered as QΛQᴴ, so Z = RQ is QΛ plus x yᴴ for each new sample,
with y = Qᴴx: Yang's (1995) projection approximation. Z becomes the next Q once in a block of
samples, which spreads the O(nk²) of that step thinly. Vectors are rows, as in `state.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from minortrack.covariance.inverse import SMALLEST_POWER
from minortrack.covariance.kernel import admit, standardize
from minortrack.covariance.moments import age_and_centre, queue_row, read_sample, rebase_weights
from minortrack.covariance.state import (
    COORDINATES,
    DEVIATION,
    PENDING_ROWS,
    POWER,
    STANDARD,
    KernelSettings,
    State,
)
from minortrack.numerics.jit import large_step, lean_kernel, step
from minortrack.numerics.products import multiply_long, span
from minortrack.numerics.reference import by_reference
from minortrack.numerics.rows import add_row, dot, dots, energy, set_row
from minortrack.numerics.simd import padded
from minortrack.samples import Array
from minortrack.tracker.orthonormal import gram_schmidt, stay_unsorted
from minortrack.tracker.rotation import jacobi_sweep
from minortrack.tracker.state import random_basis

BLOCKS_PER_MEMORY = 32  # at least, so that waiting for a block's end adds little to the lag
CANCELLED = 1e-6  # a residual below this share of the energy is not taken as a difference
SEED = 1e-30  # of the start, added to Z: iteration cannot find a direction that Q lacks exactly

SOLVED = np.dtype([("solved_weight", "f8"), ("total_variance", "f8")])


@by_reference
class Subspace(NamedTuple):
    """The principal components, and one more in which a new signal can grow before it is kept."""

    basis: Array  # (k + 1, n) orthonormal, strongest first
    unsorted: Array  # (k, n) PAST's basis; no rows for WPAST
    variances: Array  # (k + 1,) Λ
    coordinates: Array  # (k + 1, PENDING_ROWS) conj(y) of each pending row
    solved: Any  # one SOLVED record: the total weight and R's trace at the last solve

    n_components: int
    start: Array  # (k + 1, n)
    image: Array  # (k + 1, n) Z
    square: Array  # (k + 1, k + 1)


def new_subspace(params: dict[str, Any], n: int, dtype: np.dtype[Any]) -> Subspace:
    """The subspace before the first sample, from a tracker's resolved parameters."""
    k = params["n_components"]
    m = min(k + 1, n)
    basis, start, image = (padded(m, n, dtype) for _ in range(3))
    basis[:, :n] = start[:, :n] = random_basis(m, n, params["random_state"])
    unsorted = padded(k if params["method"] == "past" else 0, n, dtype)
    unsorted[...] = basis[: len(unsorted)]
    coordinates, square = np.zeros((m, PENDING_ROWS), dtype), np.empty((m, m), dtype)
    return Subspace(
        basis, unsorted, np.zeros(m), coordinates, np.zeros(1, SOLVED), k, start, image, square
    )


@lean_kernel
def run(
    state: State,
    settings: KernelSettings,
    subspace: Subspace,
    sample: Array,
    X: Array,
    learn: bool,
    standardized: Array,
    residuals: Array,
) -> None:
    """Score each row of X, then learn it if asked. Either output may have no rows."""
    tally, m = state.tally[0], len(subspace.basis)
    for i in range(len(X)):
        n_gaps = read_sample(state, settings, sample, X, i, learn)
        if len(standardized):
            standardize(state, settings, sample, standardized, i)
        dots(sample, COORDINATES, sample, DEVIATION, subspace.basis, 0, m)
        if len(residuals):
            residuals[i] = _residual(subspace, sample)
        if learn and admit(state, settings, sample, n_gaps):
            factor = queue_row(state, sample, DEVIATION, age_and_centre(state, settings, sample))
            for k in range(m):
                y = sample[COORDINATES, k]
                subspace.coordinates[k, tally.n_pending - 1] = factor * y.conjugate()
            if tally.n_pending >= min(
                settings.rebuild_period, tally.n_learned // BLOCKS_PER_MEMORY
            ):
                _solve(state, subspace)


@step
def _residual(subspace: Subspace, sample: Array) -> float:
    """‖x - Qy‖²."""
    total: float = dot(sample, DEVIATION, sample, DEVIATION).real
    outside = total
    for k in range(subspace.n_components):
        outside -= energy(sample[COORDINATES, k])
    if outside < CANCELLED * total:
        set_row(sample, STANDARD, 1.0, sample, DEVIATION)
        for k in range(subspace.n_components):
            add_row(sample, STANDARD, -sample[COORDINATES, k], subspace.basis, k)
        outside = dot(sample, STANDARD, sample, STANDARD).real
    return outside


@large_step
def _solve(state: State, subspace: Subspace) -> None:
    """Take the pending rows into the subspace."""
    tally, solved, n = state.tally[0], subspace.solved[0], len(state.moments)
    trace = 0.0
    for j in range(n):
        trace += state.channels[POWER, j].real
    solved.total_variance = trace / tally.total_weight
    if trace > SMALLEST_POWER:
        _multiply(state, subspace, 1 / trace)
        _turn(subspace, n)
    else:
        subspace.variances[:] = 0.0
    set_row(state.channels, POWER, 1 / tally.weight, state.channels, POWER)
    rebase_weights(state)
    solved.solved_weight, tally.since_rebuild = tally.total_weight, 0


@step
def _multiply(state: State, subspace: Subspace, unit: float) -> None:
    """Z = RQ / tr(R), which keeps its squares in range."""
    Z, m = subspace.image, len(subspace.basis)
    for k in range(m):
        set_row(Z, k, subspace.solved[0].solved_weight * subspace.variances[k], subspace.basis, k)
    pending, columns = span(0, state.tally[0].n_pending), span(0, Z.shape[1])
    multiply_long(Z, 1.0, subspace.coordinates, state.pending, span(0, m), pending, columns)
    for k in range(m):
        set_row(Z, k, unit, Z, k)
        add_row(Z, k, SEED, subspace.start, k)


@step
def _turn(subspace: Subspace, n: int) -> None:
    """The direct solver's step: sort Z by rotations, and orthonormalise it. Its lengths give Λ."""
    Q, Z, H, variances = subspace.basis, subspace.image, subspace.square, subspace.variances
    for i in range(len(Q)):
        dots(H, i, Z, i, Q, i, len(Q))
    jacobi_sweep(Z, H)
    for k in range(len(Q)):
        variances[k] = dot(Z, k, Z, k).real
    gram_schmidt(Q, Z, H, n)
    for k in range(len(Q)):  # a row that vanished has been replaced by a longer one
        share = math.sqrt(min(variances[k], 1 / H[k, k].real))
        variances[k] = share * subspace.solved[0].total_variance
    if len(subspace.unsorted):
        stay_unsorted(subspace.unsorted, Q[: subspace.n_components], Z, H)
