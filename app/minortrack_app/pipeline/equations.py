"""Minor components as the relations that they are, in physical units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minortrack.samples import Array
from minortrack.tracker import MinorTracker

_MOST_TERMS = 8
_NEGLIGIBLE = 0.25  # of the relation's own deviation
_SPECK = 0.05  # of its weightiest term


def describe_relations(tracker: MinorTracker, names: Sequence[str]) -> dict[str, Any]:
    """Each relation says Σ conj(relation)·x ≈ constant ± deviation."""
    relations, mean, scale, R = (
        tracker.relations_,
        tracker.mean_,
        tracker.scale_,
        tracker.covariance_,
    )
    scaled = relations * scale
    deviations = np.sqrt(np.maximum(np.vecdot(scaled, scaled @ R.T).real, 0))
    return {
        "relations": relations,
        "constants": relations.conj() @ mean,
        "deviations": deviations,
        "equations": [
            spell_out(relation.conj(), _weighty_terms(row, R, deviation), mean, deviation, names)
            for relation, row, deviation in zip(relations, scaled, deviations, strict=True)
        ],
    }


def spell_out(
    coefficients: Array, terms: Array, mean: Array, deviation: float, names: Sequence[str]
) -> str:
    """An equation in the channels `terms`, which are given weightiest first.

    Its constant goes with the coefficients as shown, so that it holds as it is written.

    >>> spell_out(np.array([-0.6, 0.8]), np.array([1, 0]), np.array([10, 5]), 0.01, ["a", "b"])
    '0.6·a − 0.8·b ≈ 2'
    """
    shown = np.sort(terms[:_MOST_TERMS])
    leading = coefficients[shown[0]]
    turned = coefficients[shown] * (abs(leading) / leading if leading else 1)
    rounded = [_rounded(value, 3) for value in turned]
    text = " + ".join(
        f"{_text(value)}·{names[term]}" for value, term in zip(rounded, shown, strict=True)
    )
    constant = np.dot(rounded, mean[shown])
    digits = np.log10(abs(constant)) - np.log10(deviation) if constant and deviation else 6
    constant = _rounded(constant, int(min(digits + 2, 8))) if digits > -0.5 else 0.0
    rest = " + …" if len(terms) > _MOST_TERMS else ""
    return f"{text.replace(' + −', ' − ')}{rest} ≈ {_text(constant)}"


def _weighty_terms(scaled: Array, R: Array, deviation: float) -> Array:
    """The channels that move the sum by more than its noise does, weightiest first.

    Small terms that cancel each other, being a speck of another relation, go together.
    """
    swings = np.abs(scaled) * np.sqrt(R.diagonal().real)
    order = np.argsort(-swings, kind="stable")
    floor = max(_NEGLIGIBLE * deviation, 1e-6 * swings.max())
    tail = order[:0:-1]
    tail = tail[swings[tail] <= max(floor, _SPECK * swings.max())]
    products = scaled[tail].conj()[:, None] * R[np.ix_(tail, tail)] * scaled[tail]
    is_negligible = products.cumsum(0).cumsum(1).diagonal().real <= floor**2
    return order[: len(order) - np.flatnonzero(np.r_[True, is_negligible])[-1]]


def _rounded(value: complex, digits: int) -> complex:
    if not value:
        return 0.0
    places = digits - 1 - int(np.floor(np.log10(abs(value))))
    return complex(round(float(value.real), places), round(float(value.imag), places))


def _text(value: complex) -> str:
    text = f"({value:.8g})" if value.imag else f"{value.real:.8g}"
    return text.replace("-", "−").replace("e−", "e-")
