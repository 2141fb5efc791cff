"""Total least squares: the linear relation that noisy channels obey is their minor component."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minortrack.applications.moments import physical_covariance
from minortrack.covariance import BaseCovariance
from minortrack.estimator import check_count
from minortrack.numerics.eigen import decompose
from minortrack.samples import Array


class NoUniqueSolutionError(ValueError):
    """The samples so far do not single out one answer."""


class Relation(NamedTuple):
    """target ≈ others @ coef + intercept."""

    coef: Array
    """One for each of the other channels, in order."""
    intercept: float | complex
    standard_errors: Array
    """Of `coef`, to first order, for independent samples."""
    noise_variance: float
    """The variance of a channel's noise, over its noise scale squared."""


def least_squares_relation(
    tracker: BaseCovariance, target: int = -1, noise_scales: ArrayLike | None = None
) -> Relation:
    """Explain one channel by the others, allowing for noise in all of them.

    `noise_scales` are the channels' noise deviations in physical units, up to a common factor:
    equal by default, and 0 for an exact channel. A tracker that does not centre keeps no mean,
    so its relation passes through the origin.

    >>> from minortrack import MinorTracker
    >>> x = np.arange(10.0)
    >>> relation = least_squares_relation(MinorTracker(center=True).fit(np.c_[x, 3 * x + 1]))
    >>> relation.coef.round(6), round(relation.intercept, 6)
    (array([3.]), 1.0)
    """
    covariance = physical_covariance(tracker, getattr(tracker, "n_features_in_", 0) - 1)
    n = len(covariance)
    if n < 2:
        raise ValueError("a relation needs at least two channels")
    target = check_count("target", target, -n, n - 1) % n
    others = np.delete(np.arange(n), target)
    if count_exact_relations(covariance[np.ix_(others, others)]):
        raise NoUniqueSolutionError(
            "no unique solution exists: one of the inputs is constant, or a combination of the "
            "others, so its coefficient could be anything"
        )
    scales = _positive(check_noise_scales(noise_scales, n), np.sqrt(covariance.diagonal().real))
    whitened = covariance / scales / scales[:, np.newaxis]
    eigenvalues, vectors = decompose(whitened)
    # Golub and Van Loan's condition: the inputs alone must fit strictly worse.
    if eigenvalues[0] >= (1 - 1e-11) * decompose(whitened[np.ix_(others, others)])[0][0]:
        raise NoUniqueSolutionError(
            "no unique solution exists: the relation that fits best leaves out the target, "
            "or several fit equally well"
        )

    relations = vectors.conj() / scales
    relations /= -relations[0, target]
    coef = relations[0, others]
    noise, rest = eigenvalues[0], eigenvalues[1:, np.newaxis]
    turns = np.sqrt(noise) * np.sqrt(rest) / (rest - noise)  # how far it may turn to each other one
    shifts = turns * (relations[1:, others] + relations[1:, [target]] * coef)
    return Relation(
        coef=coef,
        intercept=(tracker.mean_[target] - tracker.mean_[others] @ coef).item(),
        standard_errors=np.hypot.reduce(np.abs(shifts)) / np.sqrt(tracker.effective_samples_),
        noise_variance=float(noise),
    )


def check_noise_scales(noise_scales: ArrayLike | None, n: int) -> Array:
    scales = np.ones(n) if noise_scales is None else np.asarray(noise_scales)
    if scales.shape != (n,):
        raise ValueError(
            f"noise_scales must list {n} numbers, one for each column and the target among them; "
            f"got shape {scales.shape}"
        )
    is_usable = scales.dtype.kind in "iuf" and (scales == 0) | (scales > 1e-50) & (scales < 1e50)
    if not (np.all(is_usable) and scales.any()):
        raise ValueError(
            f"noise_scales must each be 0 or from 1e-50 to 1e50, and not all 0; got {scales}"
        )
    return scales.astype(float)


def count_exact_relations(covariance: Array) -> int:
    """How many independent relations hold to within rounding, whatever the channels' units."""
    deviations = np.sqrt(covariance.diagonal().real)
    deviations[deviations == 0] = 1
    correlations = covariance / deviations / deviations[:, np.newaxis]
    return int((np.linalg.eigvalsh(correlations) < 1e-14 * len(covariance)).sum())


def _positive(scales: Array, deviations: Array) -> Array:
    """Give exact channels a noise too slight to matter, as the solution divides by it."""
    is_noisy = scales > 0
    clarity = (deviations[is_noisy] / scales[is_noisy]).max() or 1.0
    return np.where(is_noisy, scales, 1e-6 * np.where(deviations, deviations, 1) / clarity)
