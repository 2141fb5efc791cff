"""The tracker's parameters: their limits, their defaults, and the settings they come to."""

from typing import Any

import numpy as np

from minortrack.estimator import check_choice, check_count, check_number
from minortrack.tracker.state import Settings

_NEVER = 2**62


def resolve(given: dict[str, Any], n: int) -> dict[str, Any]:
    """Check the parameters for samples of n values, and work out every default."""
    r = given["n_components"]
    r = max(1, min(4, n // 2)) if r is None else check_count("n_components", r)
    if r > n:
        raise ValueError(f"n_components={r} is more than the samples' n_features={n}")
    method = check_choice("method", given["method"], "wpast", "past")
    weights = _resolve_weights(given["weights"], method, r)
    return {
        "n_components": r,
        "method": method,
        "solver": check_choice("solver", given["solver"], "direct", "gradient"),
        "memory": _resolve_memory(given["memory"], n),
        "stride": check_count("stride", given["stride"]),
        "center": check_choice("center", given["center"], False, True),
        "scale": check_choice("scale", given["scale"], False, True),
        "weights": weights,
        "learning_rate": _resolve_learning_rate(given["learning_rate"], weights or [1.0]),
        "screen": check_choice("screen", given["screen"], False, True),
        "missing": check_choice("missing", given["missing"], "error", "impute"),
        "random_state": check_count("random_state", given["random_state"], low=0),
    }


def kernel_settings(params: dict[str, Any], n: int) -> Settings:
    """Resolved parameters, as the kernels use them."""
    memory, stride = params["memory"], params["stride"]
    # Rounding in C grows as fast as the past is forgotten, so a short memory rebuilds sooner.
    rebuild_period = stride if stride > 1 else int(min(max(256, 8 * n), memory or _NEVER))
    return Settings(
        growth=memory / (memory - 1) if memory else 1.0,
        stride=stride,
        rebuild_period=rebuild_period,
        longest_repeat=int(max(100, memory / 10)) if memory else _NEVER,
        center=params["center"],
        scale=params["scale"],
        screen=params["screen"],
        impute=params["missing"] == "impute",
        is_weighted=params["method"] == "wpast",
        learning_rate=params["learning_rate"] if params["solver"] == "gradient" else 0.0,
    )


def _resolve_memory(memory: Any, n: int) -> float | None:
    if memory is None:
        return None
    if memory == "auto":
        return max(1000, 20 * n)
    try:
        samples = check_number("memory", memory, 1.99, _NEVER)
    except ValueError:
        raise ValueError(
            'memory must be a number of samples of at least 2, "auto", or None to never forget '
            f"(a forgetting factor β is a memory of 1 / (1 - β)); got {memory!r}"
        ) from None
    return int(samples) if samples.is_integer() else samples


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
