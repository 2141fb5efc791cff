"""Which columns give each row's time, and how they are read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa

from minortrack_app.readers.cells import dates
from minortrack_app.readers.cells.dates import Moments
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import TIME, Reasons, date_parts
from minortrack_app.readers.options import ReadOptions
from minortrack_app.readers.table import Array, Block

NO_DATE = "the file gives no date"

_DAY = 86400
_EPOCHS = (25569, 719529)
"""1970 in the counts of days that spreadsheets and MATLAB keep."""


@dataclass(frozen=True)
class Clock:
    """A way to read the rows' times. Seconds that are no Unix times still order and space them."""

    read: Callable[[Block], Moments]
    zone: tzinfo | None = None
    """That of times which give none."""
    columns: Sequence[int] = ()
    """Those that spell the time, if any do."""
    flaw: str = ""
    """Why the seconds are no Unix times."""
    note: str = ""
    is_calendar: bool = True
    """Whether these are surely dates or times of day, and not numbers in some unit."""

    def date(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The blocks with their `times`. A row without a date has that of the row above."""
        last = np.nan
        for block in blocks:
            seconds, midnight, offset = self.read(block) if len(block) else Moments(np.zeros(0))
            if np.isnan(midnight).any():  # a long step back in the time of day begins the next day
                days = _DAY * np.cumsum(np.diff(seconds, prepend=last % _DAY) < -_DAY / 4)
                midnight = hold(midnight - days, last // _DAY * _DAY) + days
            wall = midnight + seconds
            last = next((time for time in wall[::-1] if not np.isnan(time)), last)
            times = np.where(np.isnan(offset), dates.in_zone(wall, self.zone or UTC), wall - offset)
            yield replace(block, times=times)

    def seconds(self, block: Block) -> Array:
        return np.asarray(next(self.date([block])).times)

    def midnights(self, block: Block) -> Any:
        seconds, midnight, _ = self.read(block)
        return (midnight + seconds) // _DAY * _DAY

    def describe(self) -> str:
        zoned = f"{self.zone} where no zone is given (--timezone)" if self.zone else ""
        return f"not used: {self.flaw}" if self.flaw else self.note + zoned


def hold(values: Array, before: float = np.nan) -> Array:
    """Each NaN replaced by the last number above it, or else by `before`, or the first below."""
    is_known = ~np.isnan(values := np.append(before, values))
    latest = np.maximum.accumulate(is_known * np.arange(len(values)))
    return np.asarray(values[np.maximum(latest, is_known.argmax())][1:])


def find_clock(profile: Profile, reasons: Reasons, options: ReadOptions) -> Clock | None:
    """Of all ways to read the columns of time, the one that dates the rows and tells most apart."""
    best, best_merit = None, (False, 0, False)
    for clock in _candidates(profile, reasons, options):
        seconds, is_dated = clock.seconds(profile.sample), clock.flaw != NO_DATE
        count = len(np.unique(known := seconds[~np.isnan(seconds)]))
        merit = is_dated and count > 1, count, is_dated
        if 2 * len(known) > len(seconds) and merit > best_merit:
            best, best_merit = clock, merit
    return best


def own_clocks(profile: Profile, reasons: Reasons, options: ReadOptions) -> dict[int, Clock]:
    """A clock for each channel, if each follows a column of times and those drift apart."""
    used = [j for j in range(len(profile.table.names)) if reasons.get(j, TIME) == TIME]
    if len(used) < 4 or [j in reasons for j in used] != [True, False] * (len(used) // 2):
        return {}
    pairs = zip(used[::2], used[1::2], strict=True)
    clocks = {j: _from_column(k, profile, options) for k, j in pairs}
    times = np.array([clock.seconds(profile.sample) for clock in clocks.values()])
    times = times[:, ~np.isnan(times).any(axis=0)]
    are_alike = len({profile.table.names[k] for k in used[::2]}) == 1
    if times.shape[1] < 2 or not (are_alike or all(c.is_calendar for c in clocks.values())):
        return {}  # times since a start may differ in their units
    is_held = (np.diff(times) == 0).mean(axis=1).max() > 0.5
    if is_held or times.min(axis=1).max() > times.max(axis=1).min():
        return {}  # such as the time of a last change, or a time of day beside a date
    # The channels of one scan, or the peaks of one interval, differ in time and still make a row.
    step = abs(times[:, -1] - times[:, 0]).min() / times.shape[1]
    is_apart = np.ptp(times - times[:, :1], axis=0) > 3 * step
    return clocks if 2 * is_apart.sum() > len(is_apart) else {}


def runs_backwards(profile: Profile, clock: Clock) -> bool:
    """Whether the newest row is first. A column such as "time to failure" does not tell."""
    steps = np.diff(clock.seconds(profile.sample))
    is_time = clock.is_calendar or is_time_name(profile.table.names[clock.columns[0]])
    return bool(is_time and (steps < 0).sum() > 20 * (steps > 0).sum() + 1)


def _candidates(profile: Profile, reasons: Reasons, options: ReadOptions) -> Iterator[Clock]:
    """Each column of time, each two side by side, a date in parts, and a waveform's timing."""
    columns = [j for j, reason in reasons.items() if reason == TIME][:4]
    singles = {j: _from_column(j, profile, options) for j in columns}
    yield from singles.values()
    for i, j in (pair for pair in permutations(columns, 2) if abs(pair[0] - pair[1]) == 1):
        if not singles[i].columns and not profile.high[j] >= 1:  # a count of days, and a time
            yield replace(singles[i], read=partial(_on_day, singles[i], j))
        elif j in profile.sample.text:
            yield _from_stamps([i, j], profile, options)
    parts = {unit: j for unit, j in date_parts(profile).items() if j in reasons}
    if {"year", "day"} <= parts.keys():
        yield _from_parts(parts, None, profile, options)
    elif "hour" in parts:
        days = (day for day in singles.values() if day.is_calendar)
        yield from (_from_parts(parts, day, profile, options) for day in days)
    if (start := profile.table.start) and (rate := profile.table.sample_rate):
        note, origin = "from the waveform's start and rate", start.timestamp()
        yield Clock(lambda block: Moments(origin + (block.places - 1) / rate), note=note)


def _zone(columns: Iterable[int], profile: Profile, options: ReadOptions) -> tzinfo:
    return dates.find_zone(" ".join(profile.table.names[j] for j in columns), options.timezone)


def _from_column(j: int, profile: Profile, options: ReadOptions) -> Clock:
    """Stamps, Unix time, a count of days, or the time since some start."""

    def read(block: Block) -> Array:
        return np.where(np.isfinite(values := block.values[:, j].real), values, np.nan)

    zone, first = _zone([j], profile, options), read(profile.sample)
    if not len(first := first[~np.isnan(first)]) or dates.are_digit_dates(first):
        return _from_stamps([j], profile, options)
    if scale := dates.unix_scale(first):
        return Clock(lambda block: Moments(read(block) / scale), None, [j], note="Unix time")
    if epoch := _epoch_of_days(first, profile.table.names[j]):
        return Clock(lambda block: Moments(np.round((read(block) - epoch) * _DAY, 3)), zone)
    if start := profile.table.start:
        origin = start.replace(tzinfo=start.tzinfo or zone).timestamp() - first[0]
        return Clock(lambda block: Moments(origin + read(block), offset=0), zone)
    return Clock(lambda b: Moments(read(b), offset=0), zone, [j], NO_DATE, is_calendar=False)


def _epoch_of_days(days: Array, name: str) -> int | None:
    """Where numbers are counted from if they are days, and not the seconds since some start."""
    is_whole_seconds = np.allclose(days * _DAY, np.round(days * _DAY), 0, 0.05)
    if re.search("(?i)dat[eu]", name) or (is_whole_seconds and (days.round(5) != days).any()):
        return next((e for e in _EPOCHS if e < days.min() <= days.max() < e + 35000), None)
    return None


def _on_day(day: Clock, j: int, block: Block) -> Moments:
    """A time of day is spelled out, or is a share of the day, as in a spreadsheet."""
    seconds = np.round(block.values[:, j].real * _DAY, 3)
    if j in block.text:
        seconds = np.fmax(seconds, dates.read_stamps(block.text[j], None).seconds % _DAY)
    return Moments(seconds, day.midnights(block))


def _from_stamps(columns: Sequence[int], profile: Profile, options: ReadOptions) -> Clock:
    """A column of dates, of times of day or of both, or one of each."""
    zone, cells = _zone(columns, profile, options), profile.sample.text.get(columns[0])
    if len(columns) == 1 and cells is not None and cells.type != pa.string():
        return Clock(lambda block: dates.read_stamps(block.text[columns[0]], None), zone, columns)
    seen = dates.dates_in(profile.sample.joined(columns))
    if len(dates.fitting_formats(seen, options.date_order)) > 1 and not profile.table.live:
        profile.read_to_end()  # any later date may settle it
        seen.update(*(dates.dates_in(b.joined(columns)) for b in profile.blocks() if len(b)))
    formats = dates.fitting_formats(seen, options.date_order)
    best, flaw = next(iter(formats), None), "" if formats else NO_DATE
    if len(formats if profile.table.live else {*formats.values()}) > 1:
        flaw = f"{min(seen)} may have the day or the month first; give --date-order dmy or mdy"
    order = {"%d %m": "day first; ", "%m %d": "month first; "}.get(str(best)[:5], "")
    return Clock(lambda b: dates.read_stamps(b.joined(columns), best), zone, columns, flaw, order)


def _from_parts(
    parts: Mapping[str, int], day: Clock | None, profile: Profile, options: ReadOptions
) -> Clock:
    """A column each for the hour, the minute and so on. The date may have one to itself."""
    hundreds = 100 if "hour" in parts and profile.high[parts["hour"]] > 24 else 1  # as in 1430

    def read(block: Block) -> Moments:
        part: dict[str, Any] = {unit: block.values[:, j].real for unit, j in parts.items()}
        if day:
            midnight = day.midnights(block)
        else:
            years = np.where(part["year"] < 100, (part["year"] + 30) % 100, part["year"] - 1970)
            months = 12 * years + part.get("month", 1) - 1
            firsts = months.astype("M8[M]").astype("M8[D]").astype(float)
            midnight = (np.where(np.isnan(months), np.nan, firsts) + part["day"] - 1) * _DAY
        hours, minutes = np.divmod(part.get("hour", np.zeros(len(block))), hundreds)
        minutes = 60 * hours + minutes + part.get("minute", 0)
        return Moments(60 * minutes + part.get("second", 0) + part.get("ms", 0) / 1e3, midnight)

    zone = _zone(parts.values(), profile, options)
    return Clock(read, zone, flaw=day.flaw if day else "", note=day.note if day else "")
