"""What a running covariance remembers, laid out for its kernels.

Vectors are rows here, so every matrix is the transpose of the usual one: `moments` is Rᵀ and
`inverse` is Cᵀ, each up to a factor, where R is the covariance and C = R⁻¹.
"""

from typing import Any, NamedTuple

import numpy as np

from minortrack.numerics.reference import by_reference
from minortrack.numerics.simd import padded
from minortrack.samples import Array

PENDING_ROWS = 64


def _row_numbers(count: int) -> list[int]:
    """As numpy integers, since numba compiles a callee anew for each plain constant."""
    return list(np.arange(count))


# Rows of State.channels. The mean is ORIGIN + OFFSET: in one number, the small steps of
# Welford's update would be rounded away on a channel that lies far from zero. SUM is
# Σ weight · x, kept only without centring. GAIN is the deviation in the units of `inverse`;
# it is worked out before each use, so it is not stored.
STORED_ROWS = ("origin", "offset", "power", "inverse_scale", "previous", "is_observed", "sum")
ORIGIN, OFFSET, POWER, INVERSE_SCALE, PREVIOUS, IS_OBSERVED, SUM, GAIN = _row_numbers(8)

# Rows of a sample's working space. COORDINATES are along a tracker's components. After
# DEVIATION comes a factor of the gaps' covariance.
RAW, STANDARD, COORDINATES, DEVIATION = _row_numbers(4)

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
        ("wary_until", "i8"),  # the n_learned up to which a recent impulse narrows the gate
        ("since_rebuild", "i8"),
        ("next_rebuild", "i8"),  # as a value of n_learned
        ("needs_rebuild", "i8"),  # whether the inverse has lost precision
        # Forgetting makes new samples heavier, which spares a pass over both matrices.
        ("weight", "f8"),
        ("total_weight", "f8"),
        ("total_square_weight", "f8"),
        ("unsummed_weight", "f8"),  # of samples that a state of format 1 held, and SUM lacks
        ("level", "f8"),  # inverse = (moments / level)⁻¹, which keeps it in range
        ("inverse_unit", "f8"),  # inverse = (R / inverse_unit)⁻¹, as of when it was last current
        ("least_variance", "f8"),  # of a live channel; a dead one is scaled by it
        ("allowance", "f8"),  # how far recent spikes have widened the gate
    ]
)


@by_reference
class KernelSettings(NamedTuple):
    """The parameters, as the kernels use them."""

    growth: float  # 1/β
    rebuild_period: int
    longest_repeat: int
    center: bool
    scale: bool
    screen: bool
    robust: bool
    impute: bool


@by_reference
class State(NamedTuple):
    """The weighted sums, and the counts that go with them."""

    moments: Array  # (n, n) upper triangle of Σ weight · conj(x)ᵀ x
    pending: Array  # weighted samples that wait to join the moments as one product
    inverse: Array  # (n, n)
    channels: Array
    tally: Any  # one TALLY record, in an array so that it can be changed


def new_state(n: int, dtype: np.dtype[Any], has_matrices: bool = True) -> State:
    """The state before the first sample. Without `has_matrices`, the n x n ones have no columns."""
    moments, inverse = (padded(n, n if has_matrices else 0, dtype) for _ in range(2))
    pending, channels = padded(PENDING_ROWS, n, dtype), padded(GAIN + 1, n, dtype)
    np.fill_diagonal(inverse, 1)
    channels[[GAIN, INVERSE_SCALE], :n] = 1
    tally = np.zeros(1, TALLY)
    tally[["weight", "level", "least_variance", "allowance"]] = 1
    tally["n_unobserved"] = n
    return State(moments, pending, inverse, channels, tally)


def named_arrays(state: State) -> dict[str, Array]:
    """Views of the state without its padding, which is no part of the stored format."""
    n = len(state.moments)
    return {
        **{name: getattr(state, name)[:, :n] for name in ("moments", "pending", "inverse")},
        **dict(zip(STORED_ROWS, state.channels[:GAIN, :n], strict=True)),
        **{name: state.tally[name] for name in state.tally.dtype.names},
    }


def new_sample(state: State, settings: KernelSettings) -> Array:
    """Working space for one sample."""
    n = len(state.moments)
    return padded(DEVIATION + 1 + (n if settings.impute else 0), n, state.moments.dtype)
