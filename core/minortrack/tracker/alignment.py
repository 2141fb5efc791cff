"""How well tracked components line up with reference directions (eqs. 28 and 29)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import subspace_angles

from minortrack.samples import Array, as_samples

TIE = 6.0
"""Sampling splits two equal eigenvalues by more than TIE/√N of their size once in 100 times."""


class Alignment(NamedTuple):
    """How well the components line up with their reference directions.

    Attributes
    ----------
    cosines, angles_deg : ndarray of shape (r,)
        |wᵢᴴuᵢ| / (‖wᵢ‖‖uᵢ‖) for each component, and its angle.
    subspace_angle_deg : float
        The largest principal angle between the two spans.
    tied : ndarray of bool, shape (r,)
        True where the data cannot tell an eigenvalue from its neighbour. Such a component has no
        direction of its own, and the subspace angle is what counts.
    """

    cosines: Array
    angles_deg: Array
    subspace_angle_deg: float
    tied: Array


def align(components: Array, reference: ArrayLike, tied: Array) -> Alignment:
    """Compare unit rows with reference rows of any length."""
    directions = as_samples(reference, streaming=True)
    if directions.shape != components.shape:
        raise ValueError(
            f"the reference must have one row for each component, so shape {components.shape}; "
            f"got {directions.shape}"
        )
    largest = np.abs(directions).max(axis=1, keepdims=True)
    if largest.min() < np.finfo(float).tiny:
        raise ValueError(f"row {largest.argmin()} of the reference is zero, so it has no direction")
    directions = directions / largest
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    overlaps = np.vecdot(directions, components)
    # arccos alone cannot resolve small angles.
    sines = np.linalg.norm(components - overlaps[:, np.newaxis] * directions, axis=1)
    angles = np.arctan2(sines, np.abs(overlaps))
    widest = subspace_angles(components.T, directions.T).max()
    return Alignment(np.cos(angles), np.degrees(angles), float(np.degrees(widest)), tied)


def find_ties(eigenvalues: Array, magnitudes: Array, effective_samples: float) -> Array:
    """Mark the sorted eigenvalues that lie within sampling error, or rounding, of a neighbour.

    Each eigenvalue's rounding is relative to its entry of `magnitudes`.
    """
    sampling = TIE / np.sqrt(max(effective_samples, 1)) * eigenvalues
    tolerance = sampling + 1e-12 * magnitudes
    is_close = np.abs(np.diff(eigenvalues)) <= (tolerance[:-1] + tolerance[1:]) / 2
    tied: Array = np.append(is_close, False) | np.append(False, is_close)
    return tied
