"""What the tracker remembers, laid out for its kernels.

Vectors are rows here, so every matrix is the transpose of the paper's: `moments` is Rᵀ up to
a factor, `inverse` is Cᵀ, `basis` is Qᵀ, and the product Z = CQ reads `basis @ inverse`.
"""

from typing import Any, NamedTuple

import numpy as np

from minortrack.numerics.lanes import padded
from minortrack.samples import Array

PENDING_ROWS = 64


def _row_numbers(count: int) -> list[int]:
    """As numpy integers, since numba compiles a callee anew for each plain constant."""
    return list(np.arange(count))


# Rows of State.channels. The mean is ORIGIN + OFFSET: in one number, the small steps of
# Welford's update would be rounded away on a channel that lies far from zero.
CHANNEL_ROWS = ("origin", "offset", "power", "gain", "inverse_scale", "previous", "is_observed")
ORIGIN, OFFSET, POWER, GAIN, INVERSE_SCALE, PREVIOUS, IS_OBSERVED = _row_numbers(len(CHANNEL_ROWS))

# Rows of Scratch.sample. After them come the rows that express doubt in filled values.
RAW, STANDARD, DEVIATION = _row_numbers(3)

TALLY = np.dtype(
    [
        ("n_seen", "i8"),
        ("n_learned", "i8"),
        ("n_stuck", "i8"),
        ("n_spikes", "i8"),
        ("n_imputed", "i8"),
        ("n_unobserved", "i8"),  # channels that have not yet had a value
        ("n_pending", "i8"),
        ("n_repeats", "i8"),
        ("since_rebuild", "i8"),
        ("next_rebuild", "i8"),  # as a value of n_learned
        ("is_shaken", "i8"),  # the inverse has lost precision and wants rebuilding
        # Forgetting makes new samples heavier, which spares a pass over both matrices.
        ("weight", "f8"),
        ("total_weight", "f8"),
        ("total_square_weight", "f8"),
        ("level", "f8"),  # inverse = (moments / level)⁻¹, which keeps it in range
        ("inverse_unit", "f8"),  # inverse = (R / inverse_unit)⁻¹, as of when it was last current
        ("least_variance", "f8"),  # of a live channel; a dead one is scaled by it
        ("shift", "f8"),  # of the direct solver's last component, relative to its eigenvalue
        ("drift_limit", "f8"),  # squared; past it, the direct solver takes another step
        ("allowance", "f8"),  # how far recent spikes have widened the gate
    ]
)


class Settings(NamedTuple):
    """The parameters, as the kernels use them."""

    growth: float  # 1/β
    stride: int
    rebuild_period: int
    longest_repeat: int
    center: bool
    scale: bool
    screen: bool
    impute: bool
    is_weighted: bool
    learning_rate: float  # 0 selects the direct solver


class State(NamedTuple):
    moments: Array  # (n, n) upper triangle of Σ weight · conj(x)ᵀ x
    pending: Array  # weighted samples that wait to join the moments as one product
    inverse: Array  # (n, n)
    basis: Array  # (r, n) orthonormal
    state_rows: Array  # (r, n) the gradient solver's W, or direct PAST's unsorted basis
    start: Array  # (r, n) the random start
    channels: Array
    weights: Array  # (r,) D's diagonal, ascending
    tally: Any  # one TALLY record, in an array so that it can be changed


class Scratch(NamedTuple):
    """Working rows, which carry nothing from one sample to the next."""

    sample: Array
    probe: Array  # (r + 1, n) the rows to multiply by the inverse
    image: Array  # (r + 1, n) the products
    square: Array  # (r, r)


def new_state(n: int, weights: Array, dtype: np.dtype[Any], seed: int) -> State:
    """The state before the first sample."""
    r = len(weights)
    heights = (n, PENDING_ROWS, n, r, r, r, len(CHANNEL_ROWS))
    moments, pending, inverse, basis, state_rows, start, channels = (
        padded(height, n, dtype) for height in heights
    )
    state = State(
        moments, pending, inverse, basis, state_rows, start, channels, weights, np.zeros(1, TALLY)
    )
    start[:, :n] = np.linalg.qr(np.random.default_rng(seed).normal(size=(n, r)))[0].T
    basis[...] = start
    state_rows[...] = start / np.sqrt(weights)[:, np.newaxis]
    np.fill_diagonal(inverse, 1)
    channels[[GAIN, INVERSE_SCALE], :n] = 1
    state.tally[["weight", "level", "least_variance", "allowance"]] = 1
    state.tally["n_unobserved"] = n
    return state


def named_arrays(state: State) -> dict[str, Array]:
    """Views of the state without its padding, which is no part of the stored format."""
    n = len(state.moments)
    matrices = ("moments", "pending", "inverse", "basis", "state_rows", "start")
    return {
        **{name: getattr(state, name)[:, :n] for name in matrices},
        **dict(zip(CHANNEL_ROWS, state.channels[:, :n], strict=True)),
        **{name: state.tally[name] for name in state.tally.dtype.names},
    }


def new_scratch(state: State, settings: Settings) -> Scratch:
    n, r = len(state.moments), len(state.basis)
    rows = padded(2 * r + 5 + (n if settings.impute else 0), n, state.basis.dtype)
    probe, image, sample = rows[: r + 1], rows[r + 1 : 2 * r + 2], rows[2 * r + 2 :]
    return Scratch(sample, probe, image, np.empty((r, r), rows.dtype))
