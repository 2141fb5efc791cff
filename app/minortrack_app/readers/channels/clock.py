"""Which columns give each row's time, and how they are read."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC
from itertools import permutations
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from minortrack_app.readers.cells import dates
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.channels.roles import TIME, are_digit_dates, unix_scale
from minortrack_app.readers.options import ReadOptions
from minortrack_app.readers.table import Array, Block

_EXCEL_EPOCH = 25569
"""1970 in a spreadsheet's count of days."""


class Clock:
    """A column of times, or one of dates with one of times of day."""

    def __init__(self, columns: Sequence[int], profile: Profile, options: ReadOptions) -> None:
        self.columns, sample = columns, profile.sample
        self._name = name = " ".join(profile.table.names[j] for j in columns)
        is_utc = not options.timezone or re.search("UTC|GMT(?![+-])", name.upper())
        self.zone = UTC if is_utc else ZoneInfo(str(options.timezone))
        numbers = sample.values[:, columns[0]].real
        numbers = numbers[np.isfinite(numbers)]
        self.is_text = len(columns) > 1 or not len(numbers) or are_digit_dates(numbers)
        self._scale = None if self.is_text else unix_scale(numbers)
        self._is_serial = not self.is_text and _are_serial_dates(numbers, name)
        self._formats: list[str] = []
        self._dates: set[str] = set()
        self._is_typed = self.is_text and self._stamps(sample).type != pa.string()
        if self.is_text and not self._is_typed:
            self._dates = dates.dates_in(self._stamps(sample))
            # No country puts the month first between dots, or a short year first between slashes.
            marks = "".join(self._dates)
            orders = ["dmy", *["mdy"] * ("." not in marks), *["ymd"] * ("-" in marks)]
            told = [options.date_order] if options.date_order else orders
            self._formats = [*dates.PLAIN, *(f for order in told for f in dates.ORDERS[order])]
            self._narrow()
        for block in profile.blocks() if len(self._formats) > 1 and not profile.table.live else ():
            self._dates |= dates.dates_in(self._stamps(block))
            if self._narrow() == 1:
                break
        readings = {tuple(self._days(date_format)) for date_format in self._formats}
        self.is_ambiguous = len(self._formats if profile.table.live else readings) > 1
        self.is_dated = bool(self._scale or self._is_serial or self._is_typed or self._formats)
        self.is_absolute = self.is_dated and not self.is_ambiguous
        """Whether `seconds` are Unix seconds. If not, they still order and space the rows."""

    def _stamps(self, block: Block) -> Any:
        cells = block.text.get(self.columns[0])
        is_typed = len(self.columns) == 1 and cells is not None and cells.type != pa.string()
        return cells if is_typed else block.joined(self.columns)

    def _days(self, date_format: str) -> Array:
        days = np.array([dates.midnight(date, date_format) for date in sorted(self._dates)])
        return np.asarray(days[~np.isnan(days)])

    def _narrow(self) -> int:
        """Keep the formats that read the most dates, first the one that puts them closest."""
        days = {date_format: self._days(date_format) for date_format in self._formats}
        most = max(1, *map(len, days.values()))
        best = [date_format for date_format in days if len(days[date_format]) == most]
        self._formats = sorted(best, key=lambda date_format: np.ptp(days[date_format]))
        return len(best)

    def seconds(self, block: Block) -> Array:
        """Each row's time, or NaN."""
        if not len(block.places):
            return np.zeros(0)
        if self.is_text:
            return dates.to_seconds(self._stamps(block), next(iter(self._formats), None), self.zone)
        numbers: Array = block.values[:, self.columns[0]].real
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        if self._is_serial:
            return dates.in_zone(np.round((numbers - _EXCEL_EPOCH) * 86400, 3), self.zone)
        return numbers / (self._scale or 1)

    def runs_backwards(self, block: Block) -> bool:
        """Whether the newest row is first. A column such as "time to failure" does not tell."""
        steps = np.diff(self.seconds(block))
        is_falling = (steps < 0).sum() > 20 * (steps > 0).sum() + 1
        return bool(is_falling and (self.is_dated or self.is_text or is_time_name(self._name)))

    def describe(self) -> str:
        if self.is_ambiguous:
            return (
                f"not used: {min(self._dates)} may have the day or the month first; "
                "say which with --date-order dmy or mdy"
            )
        if not self.is_absolute:
            return "not used: the file gives no date"
        order = {"%d %m": "day first; ", "%m %d": "month first; "}.get(
            "".join(self._formats)[:5], ""
        )
        return (
            "Unix time"
            if self._scale
            else f"{order}{self.zone} where no zone is given (--timezone)"
        )


def find_clock(profile: Profile, reasons: Mapping[int, str], options: ReadOptions) -> Clock | None:
    """Of the columns of time and their pairs, what dates the rows and tells the most apart."""
    columns = [j for j, reason in reasons.items() if reason == TIME][:4]
    pairs = [pair for pair in permutations(columns, 2) if abs(pair[0] - pair[1]) == 1]
    merits = {}
    for candidate in [*zip(columns), *(pair for pair in pairs if pair[1] in profile.sample.text)]:
        clock = Clock(candidate, profile, options)
        seconds = clock.seconds(profile.sample)
        if 2 * len(known := seconds[~np.isnan(seconds)]) > len(seconds):
            count = len(np.unique(known))
            merits[clock] = (clock.is_dated and count > 1, count, clock.is_dated)
    return max(merits, key=merits.__getitem__, default=None)


def _are_serial_dates(days: Array, name: str) -> bool:
    """Whether numbers are a spreadsheet's dates, and not the seconds since some start."""
    if not _EXCEL_EPOCH < days.min() <= days.max() < 60000:
        return False
    is_whole_seconds = np.allclose(days * 86400, np.round(days * 86400), 0, 0.05)
    return bool(
        re.search("(?i)dat[eu]", name) or (is_whole_seconds and (days.round(5) != days).any())
    )
