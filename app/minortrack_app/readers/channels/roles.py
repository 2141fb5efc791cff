"""Which columns are no channels.

A column of numbers is a channel unless it plainly is a time, a counter or a label. A name such as
HR, T or Target may be a sensor's, so the values must bear it out.
"""

import re

import numpy as np

from minortrack_app.readers.cells.dates import are_digit_dates, unix_scale
from minortrack_app.readers.cells.numbers import decimal_marks, is_stamp
from minortrack_app.readers.channels.names import CLOCK, is_time_name, words_of
from minortrack_app.readers.channels.profile import Profile
from minortrack_app.readers.table import Array

TIME, DATE_PART, EMPTY = "time", "part of a date", "empty"
_RISES = "always rises, like a clock"
Reasons = dict[int, str]
"""Why columns are no channels, by their indices."""

_SPAN = "ms|(m|milli|micro|nano)?sec(ond)?s?|sekunden|secondes|segundos|minutes|hours|days|ticks?"
_ELAPSED = rf"{_SPAN}|x value|x axis|millis|micros|tow|m?jd|tijd|tid|czas|zeitpunkt"
_ELAPSED += rf"|.*\b({CLOCK}|stamp|elapsed|uptime)\b.*"
_TIME_UNIT = f"{_SPAN}|[µμun]?s|min|h|hrs?|d"
_NO_QUANTITY = f"(?i){_TIME_UNIT}|[-#1]?|(utc|gmt|unix|epoch|local|yy).*|samples?|0/1|bool|no"
_COUNTER = "record|index|idx|row|sample|scan|seq|sequence|frame|packet|counter|id|no|nr|unnamed"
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


def reasons_to_leave_out(profile: Profile, by_name: bool = True) -> Reasons:
    """Without `by_name`, only the columns that hold no numbers."""
    names, parts = profile.table.names, {j: unit for unit, j in date_parts(profile).items()}
    found, is_first = Reasons(), len(names) > 1
    for j, name in enumerate(names):
        why = _why_no_numbers(j, profile)
        if not why and by_name and not profile.table.signals_only and not _is_quantity(name):
            is_named = j in parts and re.fullmatch(_DATE_PARTS[parts[j]][0], words_of(name))
            is_beside = j in parts and (found.get(j - 1) in (TIME, DATE_PART) or j + 1 in parts)
            why = DATE_PART if is_named or is_beside else _why_no_measurement(j, profile, is_first)
        found |= {j: why} if why else {}
        is_first &= why not in (None, TIME, _RISES)
    return found


def date_parts(profile: Profile) -> dict[str, int]:
    """The columns that may hold the year, the month and so on, by their names and values."""
    names = [words_of(name) for name in profile.table.names]
    parts: dict[str, int] = {}
    for j, name in enumerate(names):
        units = [u for u, forms in _DATE_PARTS.items() if re.fullmatch("|".join(forms[:2]), name)]
        if units and (name != "tag" or "monat" in names):  # a German day, and no historian's tag
            unit = units[-1 if "hour" in parts else 0]  # "mm" after an hour is the minute
            is_whole = name == "second" or not (profile.sample.values[:, j].real % 1 > 0).any()
            if is_whole and 0 <= profile.low[j] <= profile.high[j] <= _DATE_PARTS[unit][2]:
                parts.setdefault(unit, j)
    return parts


def _unit(name: str) -> str:
    return found[1].strip(" .") if (found := re.search(r".[(\[](?!\d+\])([^)\]]*)", name)) else ""


def _is_quantity(name: str) -> bool:
    """Whether a unit shows that the column measures something other than time or rows."""
    says_otherwise = re.search(rf"\b({CLOCK}|elapsed|sample|scan|record|counter)$", words_of(name))
    return not (says_otherwise or re.fullmatch(_NO_QUANTITY, _unit(name)))


def _why_no_numbers(j: int, profile: Profile) -> str | None:
    numbers, words, sample = profile.numbers[j], profile.words[j], profile.sample
    if numbers + words == 0:
        return EMPTY
    first_word = sample.cell(sample.words[j].argmax(), j) if j in sample.text else ""
    is_date = not numbers and is_stamp(first_word) and not re.fullmatch(_IP_ADDRESS, first_word)
    if is_date or is_time_name(profile.table.names[j]):
        return TIME
    if words > 4 * numbers and not decimal_marks(first_word):  # or it has the other decimal mark
        return "mostly text" if numbers else "text"
    if np.isinf(profile.low[j]) and profile.low[j] == profile.high[j]:
        return "infinite"
    return "notes" if words and numbers + words < profile.rows / 10 else None


def _why_no_measurement(j: int, profile: Profile, is_first: bool) -> str | None:
    """`is_first` says that no number or time comes before the column."""
    names, values = profile.table.names, profile.sample.values[:, j].real
    if not len(values := values[abs(values) < 1e30]):
        return None
    words, steps, low, high = words_of(names[j]), np.diff(values), profile.low[j], profile.high[j]
    if _is_time(names[j], values, is_first):
        return TIME
    is_whole, is_long = (np.floor(values) == values).all(), len(values) >= _ENOUGH
    rises = _is_ordered(steps) and (steps > 0).sum() >= len(values) / 2
    is_even = rises and steps.max() < 1.02 * steps.min()
    is_index = j == 0 and not names[0] and len(names) > 1 and all(names[1:])  # R's and pandas'
    counts_rows = (  # the vaguer the name, the more regular the steps must be
        (rises and re.search(rf"#|\b({_COUNTER})\b", words))
        or (is_even and re.search(r"\b(count|step|cycle|n|number)\b", words))
        or (is_long and np.mean(steps == 1) > 0.95)
    )
    if is_whole and (is_index or counts_rows):
        return "counter"
    may_be_millis = rises and steps.min() >= 0 and not words and len(names) > 2
    if is_first and is_long and (may_be_millis or (is_even and words in ("", "depth", "dept"))):
        return _RISES
    if is_whole and low >= 0 and re.fullmatch(_IDENTIFIER, words) and names[j] != "Id":  # a current
        return "identifier" if low == high else "identifier; it varies, so the rows may mix sources"
    is_label = re.fullmatch(_LABEL, words) or (words == "target" and high < 10)
    return "label" if is_whole and is_label and -1 <= low <= high < 100 else None


def _is_ordered(steps: Array) -> bool:
    """Whether values run one way, restarts aside."""
    fewer, more = sorted([(steps > 0).sum(), (steps < 0).sum()])
    return bool(20 * fewer < more or not len(steps))


def _is_time(name: str, values: Array, is_first: bool) -> bool:
    """A time runs one way, and holds dates or has the name or the unit of one."""
    words, steps, is_long = words_of(name), np.diff(values), len(values) >= _ENOUGH
    is_ordered = _is_ordered(steps)
    if is_long and (is_ordered or not steps.any()) and are_digit_dates(values):
        return True
    if is_long and is_ordered and unix_scale(values):  # a meter's total is as large, but uneven
        is_regular = np.isclose(steps, np.median(steps), 0.02, 0).mean() > 0.5
        if is_regular or is_first or words in ("", "t", "ts"):
            return True
    if not is_ordered or (is_long and np.count_nonzero(steps) < 5):  # a setting that was changed
        return False
    if re.fullmatch("ts?|temp[so]", words) and (is_first or values.min() == 0):
        is_steady = is_long and 0 < steps.max() < 3 * steps.min()
        if is_steady or not name.startswith("T"):  # that is as often a temperature
            return True
    has_unit = is_long and re.fullmatch(_TIME_UNIT, _unit(name))
    return bool(has_unit or re.fullmatch(_ELAPSED, words))
