"""The monitor's parameters: their bounds, and what follows from them."""

from collections.abc import Mapping
from typing import Any

from minortrack.estimator import check_choice, check_count, check_number

MAX_COLUMNS = 1024
MAX_WARMUP_VALUES = 2**24


def resolve(params: Mapping[str, Any], n_channels: int) -> dict[str, Any]:
    """Check the parameters for a stream of `n_channels`, and work out their defaults."""
    lags = check_count("lags", params["lags"], low=0)
    n_columns = n_channels * (lags + 1)
    shape = f"{n_channels} channels with lags={lags}"
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{shape} make {n_columns} columns; a monitor takes at most {MAX_COLUMNS}")

    warmup = check_count("warmup", params["warmup"])
    shortest = least_vectors(n_columns) + lags
    if warmup < shortest:
        raise ValueError(
            f"warmup={warmup} is too short for {shape}: it needs at least {shortest} samples, "
            f"and {max(500, 10 * n_columns)} or more give better limits"
        )
    if warmup * n_channels > MAX_WARMUP_VALUES:
        raise ValueError(
            f"warmup={warmup} is too long for {n_channels} channels: its samples are held in "
            f"memory, which allows at most {MAX_WARMUP_VALUES // n_channels}"
        )

    memory = params["memory"]
    if memory is not None:
        memory = check_count("memory", warmup if memory == "auto" else memory, low=shortest)
    return {
        "warmup": warmup,
        "lags": lags,
        "false_alarm_rate": check_number("false_alarm_rate", params["false_alarm_rate"], 0, 0.25),
        "smoothing": check_count("smoothing", params["smoothing"], high=warmup // 4),
        "memory": memory,
        "missing": check_choice("missing", params["missing"], "error", "impute"),
    }


def least_vectors(n_columns: int) -> int:
    """The shortest warm-up: half of it must be enough for a model that can predict the rest."""
    return max(40, 3 * n_columns)


def gain(params: Mapping[str, Any]) -> float:
    """The newest sample's weight in the score. Lags already spread a sample over several."""
    return 1 / int(max(1, params["smoothing"] - params["lags"]))


def refresh_period(params: Mapping[str, Any], n_columns: int) -> int:
    """Samples between refreshes of the adapting model: a small part of its memory."""
    memory: int = params["memory"] or params["warmup"]
    return min(memory // 8, max(256, n_columns))
