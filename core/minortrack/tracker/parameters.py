"""The solver's parameters: their limits and their defaults."""

from typing import Any

import numpy as np

from minortrack.estimator import check_choice, check_count, check_number


def resolve(given: dict[str, Any], n: int) -> dict[str, Any]:
    """Check the parameters for samples of n values, and work out every default."""
    shared = resolve_shared(given, n)
    weights = _resolve_weights(given["weights"], shared["method"], shared["n_components"])
    return shared | {
        "solver": check_choice("solver", given["solver"], "direct", "gradient"),
        "stride": check_count("stride", given["stride"]),
        "weights": weights,
        "learning_rate": _resolve_learning_rate(given["learning_rate"], weights or [1.0]),
    }


def resolve_shared(given: dict[str, Any], n: int) -> dict[str, Any]:
    """The same, for those that both trackers have."""
    r = given["n_components"]
    r = max(1, min(4, n // 2)) if r is None else check_count("n_components", r)
    if r > n:
        raise ValueError(f"n_components={r} is more than the samples' n_features={n}")
    return {
        "n_components": r,
        "method": check_choice("method", given["method"], "wpast", "past"),
        "random_state": check_count("random_state", given["random_state"], low=0),
    }


def _resolve_weights(weights: Any, method: str, r: int) -> list[float] | None:
    if method == "past":
        if weights is not None:
            raise ValueError('weights need method="wpast"; PAST weighs every component alike')
        return None
    if weights is None:
        return [float(k) for k in range(1, r + 1)]
    if np.ndim(weights) != 1 or len(weights) != r:
        raise ValueError(f"weights must list one number for each of the {r} components")
    values = [check_number("each of the weights", weight, 1e-12, 1e12) for weight in weights]
    if len(set(values)) < r:
        raise ValueError(f"weights must be distinct, or they cannot order components; got {values}")
    return values


def _resolve_learning_rate(rate: Any, weights: list[float]) -> float:
    if rate == "auto":  # descent stiffens with the spread of the weights
        return min(0.2, 0.8 * min(weights) / max(weights))
    return check_number("learning_rate", rate, 0, 1)
