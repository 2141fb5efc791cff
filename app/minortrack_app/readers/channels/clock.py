"""Which columns give each row's time, and how they are read."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from itertools import permutations
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from minortrack_app.readers.cells import dates
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import TIME, are_digit_dates, date_parts, unix_scale
from minortrack_app.readers.options import ReadOptions
from minortrack_app.readers.table import Array, Block

_DAY = 86400
_EPOCHS = (25569, 719529)
"""1970 in the counts of days that spreadsheets and MATLAB keep."""
_NO_DATE = "the file gives no date"


@dataclass(frozen=True)
class Clock:
    """Each row's time, or NaN. Seconds that are no Unix times still order and space the rows."""

    seconds: Callable[[Block], Array]
    zone: tzinfo | None = None
    """That of times which give none."""
    columns: Sequence[int] = ()
    """Those that spell the time, if any do."""
    flaw: str = ""
    """Why the seconds are no Unix times."""
    note: str = ""
    is_calendar: bool = True
    """Whether these are surely dates or times of day, and not numbers in some unit."""

    def describe(self) -> str:
        zoned = f"{self.zone} where no zone is given (--timezone)" if self.zone else ""
        return f"not used: {self.flaw}" if self.flaw else self.note + zoned


def find_clock(profile: Profile, reasons: Mapping[int, str], options: ReadOptions) -> Clock | None:
    """Of all ways to read the columns of time, what dates the rows and tells the most apart."""
    columns, sample = [j for j, reason in reasons.items() if reason == TIME][:4], profile.sample
    pairs = [(i, j) for i, j in permutations(columns, 2) if abs(i - j) == 1 and j in sample.text]
    clocks = [_from_columns(some, profile, options) for some in [*zip(columns), *pairs]]
    parts = {unit: j for unit, j in date_parts(profile).items() if j in reasons}
    if {"year", "day"} <= parts.keys():
        clocks.append(_from_parts(parts, None, profile, options))
    elif "hour" in parts:
        days = (_from_columns([j], profile, replace(options, timezone=None)) for j in columns)
        clocks += [_from_parts(parts, day, profile, options) for day in days if day.is_calendar]
    if (start := profile.table.start) and (rate := profile.table.sample_rate):
        note = "from the waveform's start and rate"
        clocks.append(Clock(lambda block: start.timestamp() + (block.places - 1) / rate, note=note))
    merits = {}
    for k, clock in enumerate(clocks):
        seconds, is_dated = clock.seconds(sample), clock.flaw != _NO_DATE
        if 2 * len(known := seconds[~np.isnan(seconds)]) > len(seconds):
            count = len(np.unique(known))
            merits[k] = (is_dated and count > 1, count, is_dated)
    return clocks[max(merits, key=merits.__getitem__)] if merits else None


def runs_backwards(clock: Clock, profile: Profile) -> bool:
    """Whether the newest row is first. A column such as "time to failure" does not tell."""
    steps = np.diff(clock.seconds(profile.sample))
    is_falling = (steps < 0).sum() > 20 * (steps > 0).sum() + 1
    is_time = clock.is_calendar or is_time_name(profile.table.names[clock.columns[0]])
    return bool(is_falling and is_time)


def _zone(name: str, options: ReadOptions) -> tzinfo:
    """The zone that a column's name states, as "Time, GMT+02:00" does, or else the user's."""
    if stated := re.search(r"(?:UTC|GMT) ?([+-][01]?\d(?::?[0-5]\d)?)?", name.upper()):
        return dates.fixed_zone(stated[1]) if stated[1] else UTC
    return ZoneInfo(options.timezone) if options.timezone else UTC


def _from_columns(columns: Sequence[int], profile: Profile, options: ReadOptions) -> Clock:
    name = " ".join(profile.table.names[j] for j in columns)
    zone, numbers = _zone(name, options), profile.sample.values[:, columns[0]].real
    numbers = numbers[np.isfinite(numbers)]
    if len(columns) > 1 or not len(numbers) or are_digit_dates(numbers):
        return _from_stamps(columns, zone, profile, options)

    def read(block: Block) -> Array:
        values = block.values[:, columns[0]].real
        return np.where(np.isfinite(values), values, np.nan)

    if scale := unix_scale(numbers):
        return Clock(lambda block: read(block) / scale, None, columns, note="Unix time")
    if epoch := _epoch_of_days(numbers, name):
        return Clock(lambda b: dates.in_zone(np.round((read(b) - epoch) * _DAY, 3), zone), zone)
    if start := profile.table.start:
        origin = start.replace(tzinfo=start.tzinfo or zone).timestamp() - numbers[0]
        return Clock(lambda block: origin + read(block), zone)
    return Clock(read, zone, columns, _NO_DATE, is_calendar=False)


def _epoch_of_days(days: Array, name: str) -> int | None:
    """Where numbers are counted from if they are days, and not the seconds since some start."""
    is_whole_seconds = np.allclose(days * _DAY, np.round(days * _DAY), 0, 0.05)
    if re.search("(?i)dat[eu]", name) or (is_whole_seconds and (days.round(5) != days).any()):
        return next((e for e in _EPOCHS if e < days.min() <= days.max() < e + 35000), None)
    return None


def _from_stamps(
    columns: Sequence[int], zone: tzinfo, profile: Profile, options: ReadOptions
) -> Clock:
    """A column of dates, of times of day or of both, or one of each."""

    def stamps(block: Block) -> Any:
        is_typed = len(columns) == 1 and first is not None and first.type != pa.string()
        return block.text[columns[0]] if is_typed else block.joined(columns)

    first = profile.sample.text.get(columns[0])
    if stamps(profile.sample).type != pa.string():
        return Clock(lambda block: dates.to_seconds(stamps(block), None, zone), zone, columns)
    seen = dates.dates_in(stamps(profile.sample))
    formats = dates.fitting_formats(seen, options.date_order)
    for block in profile.blocks() if len(formats) > 1 and not profile.table.live else ():
        seen |= dates.dates_in(stamps(block))
        if len(formats := dates.fitting_formats(seen, options.date_order)) == 1:
            break
    best, flaw = next(iter(formats), None), "" if formats else _NO_DATE
    if len(formats if profile.table.live else {*formats.values()}) > 1:
        flaw = f"{min(seen)} may have the day or the month first; give --date-order dmy or mdy"
    order = {"%d %m": "day first; ", "%m %d": "month first; "}.get(str(best)[:5], "")
    return Clock(lambda b: dates.to_seconds(stamps(b), best, zone), zone, columns, flaw, order)


def _from_parts(
    parts: Mapping[str, int], day: Clock | None, profile: Profile, options: ReadOptions
) -> Clock:
    """A column each for the hour, the minute and so on. The date may have one to itself."""
    zone = _zone(" ".join(profile.table.names[j] for j in parts.values()), options)
    hundreds = 100 if "hour" in parts and profile.high[parts["hour"]] > 24 else 1  # as in 1430

    def seconds(block: Block) -> Array:
        part = {unit: block.values[:, j].real for unit, j in parts.items()}
        if day:
            midnight = day.seconds(block) // _DAY * _DAY
        else:
            years = np.where(part["year"] < 100, (part["year"] + 30) % 100, part["year"] - 1970)
            months = 12 * years + part.get("month", 1) - 1
            firsts = months.astype("M8[M]").astype("M8[D]").astype(float)
            midnight = (np.where(np.isnan(months), np.nan, firsts) + part["day"] - 1) * _DAY
        hours, minutes = np.divmod(part.get("hour", 0), hundreds)
        minutes = 60 * hours + minutes + part.get("minute", 0)
        rest = part.get("second", 0) + part.get("ms", 0) / 1e3
        return dates.in_zone(midnight + 60 * minutes + rest, zone)

    return Clock(seconds, zone, flaw=day.flaw if day else "", note=day.note if day else "")
