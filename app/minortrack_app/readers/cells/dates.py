"""Dates and times of day as seconds. Arrow reads the usual forms, and `strptime` the others."""

import functools
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import chain
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minortrack_app.readers.table import Array, distinct, each, floats, from_numpy
from minortrack_client.wire import unix_seconds

_PLAIN = ("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y")
"""Formats that cannot be mistaken, with a space for each separator."""
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}

_STAMP = (
    r"^\W*(?:[A-Za-z]{3,9},? |\w+#)?(?P<date>\d{1,4}[-/._年]\d\d?[-/._月]\d{1,4}|\d{8}"
    r"|\d{1,4}[-/. ]*[A-Za-z]{3,9}[-/., ]*\d{1,4}|[A-Za-z]{3,9}\.? +\d\d?,? \d{4})?[-T_,: 日]*"
    r"(?:(?P<hour>\d\d?)[-:._]?(?P<minute>\d\d)(?:[-:._]?(?P<second>\d\d)(?:[.,: ](?P<part>\d+))?)?"
    r" *(?P<half>[AaPp]\.?[Mm]\.?)? *\(?(?P<zone>Z|UTC|GMT)?(?P<offset>[+-]\d\d?(?::?\d\d)?)?"
    r"(?: ?[A-Z]{3,4}| [(\[][^+-]*)?)?[)\] ]*$"
)
_TIME_FIRST = r"^(.*?)(\d\d?:\d\d[\d:.]*),? (\d[\d/.-]{3,9})$"
"""The time of day stands before the date, or before its year."""


class Moments(NamedTuple):
    """What some rows say of their time, in seconds. Each field is an array, or one for all."""

    seconds: Any
    """Since the midnight; NaN where the time cannot be read."""
    midnight: Any = 0.0
    """Since 1970 on the wall clock; NaN where a row leaves the date to one above it."""
    offset: Any = np.nan
    """From UTC; NaN where a row names no zone."""


def unix_scale(values: Array) -> float | None:
    """How many of these make a second, if they can be times since 1970."""
    low, high = float(values.min()), float(values.max())
    first, last = unix_seconds(low), unix_seconds(high)
    return round(low / first) if first and last and high < 3 * low else None


def are_digit_dates(values: Array) -> bool:
    """Whether numbers read as 20240301, perhaps with a time of day."""
    date = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"
    return all(re.fullmatch(date, f"{value:.15g}") for value in (values.min(), values.max()))


def dates_in(stamps: Any) -> set[str]:
    """The dates in an Arrow array of stamps. Of those that begin alike, the first is looked at."""
    _, firsts = np.unique(distinct(pc.utf8_slice_codeunits(stamps, 0, 12))[1], return_index=True)
    some = stamps.take(from_numpy(np.append(firsts, len(stamps) - 1)))
    return set(distinct(_split(some)[0])[0]) - {""}


def _split(stamps: Any) -> Any:
    """An Arrow array for each group of `_STAMP`."""
    if re.match(_TIME_FIRST, str(stamps[0])):
        stamps = pc.replace_substring_regex(stamps, _TIME_FIRST, r"\1\3 \2")
    return pc.extract_regex(stamps, _STAMP).flatten()


def fitting_formats(dates: set[str], order: str | None) -> dict[str, tuple[float, ...]]:
    """The formats that read the most dates, with their readings; first what puts them closest."""
    some = sorted(dates)[:: 1 + len(dates) // 400]  # so many days include some past a 12th
    days = {
        form: tuple(day for date in some if not np.isnan(day := _midnight(date, form)))
        for form in chain(_PLAIN, *([_ORDERS[order]] if order else _ORDERS.values()))
    }
    most = max(1, *map(len, days.values()))
    best = [form for form in days if len(days[form]) == most]
    best.sort(key=lambda form: np.ptp(days[form]))
    # Between dots the month is seldom first. Nor is a short year, unless that puts dates closest.
    marks = "".join(dates)
    odd = _ORDERS["mdy"] * ("." in marks) + _ORDERS["ymd"] * ("-" not in marks)
    closest = best[:1] if "/" in marks else []
    usual = [form for form in best if form not in odd or form in closest]
    return {form: days[form] for form in usual or best}


@functools.lru_cache(maxsize=1 << 12)
def _midnight(date: str, date_format: str) -> float:
    """The Unix time at which a date begins in UTC; NaN if it does not have the format."""
    parts = " ".join(re.findall(r"\d+|(?<![A-Za-z])[A-Za-z]{3}", date)) or "none"
    try:
        return datetime.strptime(parts, date_format).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return np.nan


def read_stamps(stamps: Any, date_format: str | None) -> Moments:
    """An Arrow array's timestamps, or its strings. Without a format, they are times of day."""
    if (parsed := _by_arrow(stamps, date_format)) is not None:
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[parsed.type.unit]
        seconds = np.round(floats(parsed.view(pa.int64())) / per_second, 6)
        return Moments(seconds, offset=0 if parsed.type.tz else np.nan)
    date, *clock, part, half, utc, offset = _split(stamps)
    hour, minute, second = (each(digits, lambda cell: int(cell or 0)) for digits in clock)
    afternoon = each(half, lambda cell: cell[0] in "Pp" if cell else np.nan)
    hour = np.where(np.isnan(afternoon), hour, hour % 12 + 12 * afternoon)
    seconds = 3600 * hour + 60 * minute + second + each(part, lambda cell: float(f"0.{cell}"))
    midnight = each(date, lambda cell: _midnight(cell, date_format or ""))
    is_whole = np.where(each(date, len), ~np.isnan(midnight), each(clock[0], len) > 0)
    seconds[~is_whole | (hour > 24) | (minute > 59) | (second > 60)] = np.nan
    if date_format is None:
        return Moments(seconds, offset=0)
    has_zone = each(utc, len) + each(offset, len) > 0
    return Moments(seconds, midnight, np.where(has_zone, each(offset, _offset), np.nan))


def _by_arrow(stamps: Any, date_format: str | None) -> Any:
    """Arrow timestamps, if every stamp has one usual form. That is twenty times as quick."""
    if pa.types.is_timestamp(stamps.type):
        return stamps
    separator = re.sub(r"\w", "", str(stamps[0]))[:1]
    date = str(date_format).replace(" ", separator)
    layouts = (f"{date} {clock}" for clock in ("%H:%M:%S", "%H:%M", "%I:%M:%S %p"))
    for form in (pa.timestamp("ns"), pa.timestamp("ns", "UTC"), *layouts):
        with suppress(pa.ArrowInvalid):
            for cells in (stamps[:1], stamps):  # a failure costs more for each cell than a success
                parsed = pc.strptime(cells, form, "s") if type(form) is str else cells.cast(form)
            return parsed
    return None


def _offset(cell: str) -> int:
    """The seconds in "+02:00", "-0530" or "+2"."""
    digits = int(cell[1:].replace(":", "") or 0)
    hours, minutes = divmod(digits, 100) if len(cell) > 3 else (digits, 0)
    return (3600 * hours + 60 * minutes) * (-1 if cell[:1] == "-" else 1)


def find_zone(name: str, default: str | None) -> tzinfo:
    """The zone that a column's name states, as "Time, GMT+02:00" does, or else the default."""
    if stated := re.search(r"(?:UTC|GMT) ?([+-][01]?\d(?::?[0-5]\d)?)?", name.upper()):
        return timezone(timedelta(seconds=_offset(stated[1] or "")))
    return ZoneInfo(default) if default else UTC


def in_zone(local: Array, zone: tzinfo) -> Array:
    """Unix seconds from a wall clock's. In autumn's double hour, a step back starts the second."""
    if zone == UTC:
        return local
    quarters, index = np.unique(np.nan_to_num(local) // 900 * 900, return_inverse=True)
    walls = [datetime.fromtimestamp(quarter, UTC) for quarter in quarters]
    first, second = (
        ([wall.replace(tzinfo=zone, fold=fold).timestamp() for wall in walls] - quarters)[index]
        for fold in (0, 1)
    )
    is_again = (second > first) & (local < np.fmax.accumulate(local))
    return np.asarray(local + np.where(is_again, second, first))
