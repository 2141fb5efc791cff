"""The monitor's parameters: their bounds, and what follows from them."""

from collections.abc import Mapping
from typing import Any

from minortrack.estimator import check_choice, check_count, check_number
from minortrack.monitor.limits import LEAST_RATE

MAX_COLUMNS = 1024
MAX_WARMUP_VALUES = 2**24
MAX_MEMORY = 10**15

RETUNABLE = frozenset({"false_alarm_rate", "memory", "patience"})

_LONG_MEMORY = 16_000
_LONG_WARMUP = 2000  # one of this length was chosen on purpose, and does not grow by default
_MOST_GROWTH = 16
_MOST_GROWN_VALUES = 2**19
_PATIENCE = 500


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
    longest = MAX_WARMUP_VALUES // n_channels
    if warmup > longest:
        raise ValueError(
            f"warmup={warmup} is too long for {n_channels} channels: its samples are held in "
            f"memory, which allows at most {longest}"
        )

    def given(name: str, default: int) -> Any:
        return default if params[name] == "auto" else params[name]

    grown = min(_MOST_GROWTH * warmup, _MOST_GROWN_VALUES // n_columns)
    max_warmup = given("max_warmup", grown if 2 * warmup <= grown and warmup < _LONG_WARMUP else 0)
    memory = given("memory", max(warmup, min(4 * warmup, _LONG_MEMORY)))
    rate = check_number("false_alarm_rate", params["false_alarm_rate"], LEAST_RATE, 0.25)
    return {
        "warmup": warmup,
        "lags": lags,
        "false_alarm_rate": rate,
        "smoothing": check_count("smoothing", params["smoothing"], high=warmup // 4),
        "memory": None if memory is None else check_count("memory", memory, shortest, MAX_MEMORY),
        "missing": check_choice("missing", params["missing"], "error", "impute"),
        "max_warmup": check_count("max_warmup", max_warmup or warmup, warmup, longest),
        "patience": check_count("patience", given("patience", min(warmup, _PATIENCE)), low=20),
    }


def least_vectors(n_columns: int) -> int:
    """The shortest warm-up: half of it must be enough for a model that can predict the rest."""
    return max(40, 3 * n_columns)
