"""A sample's own time: Unix seconds, or ISO 8601 in a text frame."""

import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from minortrack_client.wire.arrays import Array
from minortrack_client.wire.errors import ServiceError

MAX_SECONDS = 1e10
"""From 1653 to 2286. Any date after April 1970 is past this if it is given in milliseconds."""

_MISREAD = re.compile(r"[\d.]+|.{10}\+.*|.{11}\d\d(:\d\d)?[.,].*")
"""What Python takes wrongly: a Unix time in quotes, a date with a zone, a fraction of a minute."""


def parse_time(value: Any, row: int = 0) -> float:
    """Unix seconds from the JSON value of a `time`. Without a zone, it is taken as UTC.

    >>> parse_time("1970-01-01T01:00:10+01:00"), parse_time(10)
    (10.0, 10.0)
    """
    seconds: Any = _from_iso(value) if type(value) is str else value
    if type(seconds) not in (int, float) or not abs(seconds) < MAX_SECONDS:
        raise _invalid(value, row)
    return float(seconds)


def check_times(times: Array) -> Array:
    """Return Unix seconds, or refuse the first that is no date."""
    is_valid = np.abs(times) < MAX_SECONDS
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise _invalid(float(times[row]), row)
    return times


def unix_seconds(value: Any) -> float | None:
    """A number as Unix seconds, if it is a date since 1998 in those or in a finer unit.

    >>> unix_seconds(1_700_000_000_500), unix_seconds(21.5)
    (1700000000.5, None)
    """
    scales = (1, 1e3, 1e6, 1e9) if type(value) in (int, float) else ()
    return next((value / k for k in scales if 9e8 * k <= value < 2.2e9 * k), None)


def _from_iso(text: str) -> float | None:
    if _MISREAD.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _invalid(value: Any, row: int) -> ServiceError:
    advice = "give Unix seconds as a number, or ISO 8601, between the years 1653 and 2286"
    if type(value) in (int, float) and MAX_SECONDS <= value < np.inf:
        advice = "it must be Unix seconds, and this looks like milliseconds or a finer unit"
    shown = "not a single value" if isinstance(value, list | dict) else f"{value!r:.40}"
    return ServiceError("invalid_time", f"the time of row {row} is {shown}; {advice}")
