"""Which columns are no channels. A name such as HR, T or Target needs the values to bear it out."""

import re

import numpy as np

from minortrack_app.readers.cells.numbers import is_stamp
from minortrack_app.readers.channels.names import CLOCK, is_time_name, words_of
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.table import Array

TIME, DATE_PART, EMPTY = "time", "part of a date", "empty"

_SPAN = "ms|(m|milli|micro|nano)?sec(ond)?s?|minutes|hours|days|ticks?"
_ELAPSED = rf"^({_SPAN}|x value|x axis|millis|micros|tow|m?jd|tijd|tid|czas|zeitpunkt)$"
_ELAPSED += rf"|\b({CLOCK}|stamp|elapsed|uptime)\b"
_TIME_UNIT = f"{_SPAN}|[µμun]?s|min|h|hrs?|d"
_NO_QUANTITY = f"(?i){_TIME_UNIT}|[-#1]?|(utc|gmt|unix|epoch|local|yy).*|samples?|0/1|bool|no"
_COUNTER = (
    r"#|\b(record|index|idx|row|sample|scan|seq|sequence|frame|packet|counter|id|no|nr|unnamed)\b"
)
_LABEL = "(is )?(anomaly|changepoint|label|class|fault|attack|outlier|train(ing)?)( number| label)?"
_IDENTIFIER = "(.* |device|logger|sensor|station|node|unit)?(id|serial( number| no)?)"
_DATE_PARTS = {
    "year": ("year|jahr", "yyyy|yy|yr", 2200),
    "month": ("month|monat", "mo|mm", 12),
    "day": ("day|doy", "dd|dy|tag|julian day|day of year", 366),
    "hour": ("hour|stunde", "hh|hr|hhmm|hour minute", 2400),
    "minute": ("minute", "mm|mn|min", 60),
    "second": ("second|sekunde", "ss|sec", 60),
    "ms": ("millitm", "ms|msec", 999),
    "ns": (".*stamp (nsecs?|nanosec)", "ns", 10**9),
}
"""Names, names that count only beside a time or another part, and the greatest value."""
_IP_ADDRESS = r"\d{1,3}(\.\d{1,3}){3}(:\d+)?"
_ENOUGH = 20
"""Fewer values than this may rise evenly by chance."""


def reasons_to_leave_out(profile: Profile, by_name: bool = True) -> dict[int, str]:
    """The columns that are no channels, by their index, each with the reason."""
    names = profile.table.names
    found = {j: why for j in range(len(names)) if (why := _why_no_numbers(j, profile))}
    if not by_name or profile.table.signals_only:
        return found
    is_first, parts = len(names) > 1, date_parts(profile)
    for j, name in enumerate(names):
        if j not in found and not _is_quantity(name):
            is_beside = found.get(j - 1) in (TIME, DATE_PART) or j + 1 in parts.values()
            unit = next((unit for unit in parts if parts[unit] == j), None)
            if unit and (is_beside or re.fullmatch(_DATE_PARTS[unit][0], words_of(name))):
                found[j] = DATE_PART
            elif why := _why_no_measurement(j, profile, is_first):
                found[j] = why
        is_first &= found.get(j) not in (None, TIME)
    return dict(sorted(found.items()))


def date_parts(profile: Profile) -> dict[str, int]:
    """The columns that may hold the year, the month and so on, by their names and values."""
    names = [words_of(name) for name in profile.table.names]
    parts: dict[str, int] = {}
    for j, name in enumerate(names):
        if name == "tag" and "monat" not in names:  # a historian's, and no German day
            continue
        units = [u for u, forms in _DATE_PARTS.items() if re.fullmatch("|".join(forms[:2]), name)]
        if units and profile.low[j] >= 0:
            unit = units[-1 if "hour" in parts else 0]  # "mm" after an hour is the minute
            is_whole = name == "second" or not (profile.sample.values[:, j].real % 1 > 0).any()
            if is_whole and profile.high[j] <= _DATE_PARTS[unit][2]:
                parts.setdefault(unit, j)
    return parts


def unix_scale(values: Array) -> float | None:
    """How many of these make a second, if they can be times since 1970."""
    low, high = values.min(), values.max()
    return next((k for k in (1, 1e3, 1e6, 1e9) if 9e8 <= low / k <= high / k < 2.2e9), None)


def are_digit_dates(values: Array) -> bool:
    """Whether numbers read as 20240301, perhaps with a time of day."""
    date = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"
    return all(re.fullmatch(date, f"{value:.15g}") for value in (values.min(), values.max()))


def _unit(name: str) -> str:
    return found[1].strip(" .") if (found := re.search(r".[(\[]([^)\]]*)", name)) else ""


def _is_quantity(name: str) -> bool:
    """Whether a unit shows that the column measures something other than time or rows."""
    says_otherwise = re.search(rf"\b({CLOCK}|elapsed|sample|scan|record|counter)$", words_of(name))
    return not (says_otherwise or re.fullmatch(_NO_QUANTITY, _unit(name)))


def _why_no_numbers(j: int, profile: Profile) -> str | None:
    numbers, words, sample = profile.numbers[j], profile.words[j], profile.sample
    if numbers + words == 0:
        return EMPTY
    first_word = sample.cell(sample.words[j].argmax(), j) if j in sample.words else ""
    is_date = not numbers and is_stamp(first_word) and not re.fullmatch(_IP_ADDRESS, first_word)
    if is_date or is_time_name(profile.table.names[j]):
        return TIME
    if words > 4 * numbers:
        return "mostly text" if numbers else "text"
    if np.isinf(profile.low[j]) and profile.low[j] == profile.high[j]:
        return "infinite"
    return "notes" if words and numbers + words < profile.rows / 10 else None


def _why_no_measurement(j: int, profile: Profile, is_first: bool) -> str | None:
    names, values = profile.table.names, profile.sample.values[:, j].real
    if not len(values := values[abs(values) < 1e30]):
        return None
    words, steps, low, high = words_of(names[j]), np.diff(values), profile.low[j], profile.high[j]
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    is_ordered = 20 * min(rises, falls) < max(rises, falls) or len(values) == 1  # restarts aside
    is_long, is_whole = len(values) >= _ENOUGH, (np.floor(values) == values).all()
    runs_on = is_ordered and rises >= len(values) / 2
    is_even = runs_on and len(steps) > 0 and steps.max() < 1.02 * steps.min()
    is_index = j == 0 and not names[0] and len(names) > 1 and all(names[1:])  # R's and pandas'

    if is_long and is_ordered:
        is_regular = np.isclose(steps, np.median(steps), 0.02, 0).mean() > 0.5
        is_epoch = unix_scale(values) and (is_first or is_regular or words in ("", "t", "ts"))
        if is_epoch or are_digit_dates(values):
            return TIME
    if is_long and not (rises or falls) and are_digit_dates(values):
        return TIME
    if is_ordered and not (is_long and rises + falls < 5):  # else a setting that was changed
        if re.search(_ELAPSED, words) or (is_long and re.fullmatch(_TIME_UNIT, _unit(names[j]))):
            return TIME
        # These are as often temperatures, and an axis of depth or distance serves as a clock does.
        if (is_first or low == 0) and re.fullmatch("ts?|temp[so]", words):
            is_steady = is_long and 0 < steps.max() < 3 * steps.min()
            if is_steady or not names[j].startswith("T"):
                return TIME
    counts_rows = (
        (is_long and np.mean(steps == 1) > 0.95)
        or (runs_on and re.search(_COUNTER, words))
        or (is_even and re.search(r"\b(count|step|cycle|n|number)\b", words))
    )
    if is_whole and (is_index or counts_rows):
        return "counter"
    may_be_millis = runs_on and not falls and not words and len(names) > 2
    if is_first and is_long and (may_be_millis or (is_even and words in ("", "depth", "dept"))):
        return "always rises, like a clock"
    if is_whole and low >= 0 and re.fullmatch(_IDENTIFIER, words) and names[j] != "Id":  # a current
        return "identifier" if low == high else "identifier; it varies, so the rows may mix sources"
    is_label = re.fullmatch(_LABEL, words) or (words == "target" and high < 10)
    return "label" if is_whole and is_label and -1 <= low <= high < 100 else None
