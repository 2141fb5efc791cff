"""The defaults for channels that have names, whether they come from a file or as objects."""

from typing import Any

WIDEST_MONITORED = 256
"""On wider vectors, the monitor and its warm-up take long enough to be a choice."""


def named_config(channels: list[str], is_complex: bool, span: int = 1) -> dict[str, Any]:
    """A stream's configuration. Named channels are in mixed units, so they are centred and scaled.

    `span` is how many samples the monitor sees at once.

    >>> named_config(["flow", "level"], is_complex=False)["monitor"]
    {'warmup': 500}
    """
    width = len(channels) * span
    return {
        "dim": len(channels),
        "dtype": "complex" if is_complex else "real",
        "channels": channels,
        "missing": "impute",
        "tracker": {"center": not is_complex, "scale": not is_complex},
        "dictionary": {},
        "monitor": monitor_params(width) if 1 < width <= WIDEST_MONITORED else None,
    }


def monitor_params(width: int) -> dict[str, Any]:
    """Those of a monitor that sees this many values at once."""
    return {"warmup": max(500, 5 * width)}
