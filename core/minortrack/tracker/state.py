"""What the tracker keeps besides its running covariance, laid out for its kernels.

Vectors are rows, as they are there: `basis` is Qᵀ, and Z = CQ reads `basis @ inverse`.
"""

from typing import Any, NamedTuple

import numpy as np

from minortrack.numerics.reference import by_reference
from minortrack.numerics.simd import padded
from minortrack.samples import Array

STEP_CONTROL = np.dtype(
    [
        ("shift", "f8"),  # of the direct solver's last component, relative to its eigenvalue
        ("drift_limit", "f8"),  # squared; past it, the direct solver takes another step
    ]
)


@by_reference
class Solver(NamedTuple):
    """A solver's state, then its parameters, then its working space."""

    basis: Array  # (r, n) orthonormal
    state_rows: Array  # (r, n) the gradient solver's W, or direct PAST's unsorted basis
    control: Any  # one STEP_CONTROL record, in an array so that it can be changed

    start: Array  # (r, n) the random start
    weights: Array  # (r,) D's diagonal, ascending
    stride: int
    is_weighted: bool
    learning_rate: float  # 0 selects the direct solver

    probe: Array  # (r + 1, n) the rows to multiply by the inverse
    image: Array  # (r + 1, n) the products
    square: Array  # (r, r)


def random_basis(r: int, n: int, seed: int) -> Array:
    """r orthonormal rows."""
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n, r)))[0].T


def new_solver(params: dict[str, Any], n: int, dtype: np.dtype[Any]) -> Solver:
    """The solver before the first sample, from a tracker's resolved parameters."""
    r = params["n_components"]
    weights = np.sort(params["weights"] or np.ones(r))
    basis, state_rows, start = (padded(r, n, dtype) for _ in range(3))
    start[:, :n] = random_basis(r, n, params["random_state"])
    basis[...] = start
    state_rows[...] = start / np.sqrt(weights)[:, np.newaxis]
    work = padded(2 * r + 2, n, dtype)
    return Solver(
        basis=basis,
        state_rows=state_rows,
        control=np.zeros(1, STEP_CONTROL),
        start=start,
        weights=weights,
        stride=params["stride"],
        is_weighted=params["method"] == "wpast",
        learning_rate=params["learning_rate"] if params["solver"] == "gradient" else 0.0,
        probe=work[: r + 1],
        image=work[r + 1 :],
        square=np.empty((r, r), dtype),
    )
