"""Minor components as the relations that they are, in physical units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minortrack.applications.laws.law import format_name, format_number, format_sum, round_to
from minortrack.samples import Array
from minortrack.tracker import MinorTracker

# Dropping terms, rounding the rest, and rounding the constant may each err by this share of a
# relation's deviation. The equation then misses by at most a few hundredths more than that.
_LEEWAY = 0.15
_ARITHMETIC = 1e-7  # what is smaller, relative to the largest term, is rounding error


def describe_relations(tracker: MinorTracker, names: Sequence[str]) -> dict[str, Any]:
    """Each relation says Σ conj(relation)·x ≈ constant ± deviation.

    Its equation says the same times its sign, so that the first term is positive.
    """
    relations, mean, scale = tracker.relations_, tracker.mean_, tracker.scale_
    R = tracker.covariance_
    scaled = relations * scale
    deviations = np.sqrt(np.maximum(np.vecdot(scaled, scaled @ R.T).real, 0))
    spelled = [
        _spell_out(relation.conj(), deviation, R, mean, scale, names)
        for relation, deviation in zip(relations, deviations, strict=True)
    ]
    return {
        "relations": relations,
        "constants": relations.conj() @ mean,
        "deviations": deviations,
        "equations": [equation for equation, _ in spelled],
        "signs": np.array([sign for _, sign in spelled]),
    }


def _spell_out(
    coefficients: Array, deviation: float, R: Array, mean: Array, scale: Array, names: Sequence[str]
) -> tuple[str, complex]:
    """An equation with as few terms and digits as let it hold to its deviation, and its sign."""
    weights, spread = np.abs(coefficients * scale), np.sqrt(R.diagonal().real)
    is_constant = spread == 0
    if weights[~is_constant].max(initial=0) < _ARITHMETIC * weights.max():
        only = int(np.argmax(weights))
        sign = abs(coefficients[only]) / coefficients[only]
        return f"{format_name(names[only])} = {format_number(mean[only])}", sign

    leeway = max(_LEEWAY * deviation, _ARITHMETIC * (weights * spread).max())
    order = np.argsort(weights * spread, kind="stable")
    weakest = (coefficients * scale)[order[:-1]]
    products = weakest[:, np.newaxis] * R[np.ix_(order[:-1], order[:-1])] * weakest.conj()
    # Terms go together, since small ones that cancel each other are a speck of another relation.
    can_go = products.cumsum(0).cumsum(1).diagonal().real <= leeway**2
    can_go &= (weights * spread)[order[:-1]] <= 0.05 * (weights * spread).max()
    terms = np.sort(order[np.flatnonzero(np.r_[True, can_go])[-1] :])

    sign = abs(coefficients[terms[0]]) / coefficients[terms[0]]
    exact = coefficients[terms] * sign
    for digits in range(3, 17):
        rounded = np.array([round_to(value, digits) for value in exact.tolist()])
        error = (rounded - exact) * scale[terms]
        if (error @ R[np.ix_(terms, terms)] @ error.conj()).real <= leeway**2:
            break
    constant = rounded @ mean[terms]
    options = (round_to(constant, digits) if digits else 0.0 for digits in range(17))
    constant = next((value for value in options if abs(value - constant) <= leeway), constant)
    left = format_sum(zip(rounded.tolist(), (names[j] for j in terms), strict=True))
    return f"{left} ≈ {format_number(constant)}", sign
