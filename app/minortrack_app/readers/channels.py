"""Which columns are channels, and why the others are not.

A name such as HR, T or Target may be a sensor's, so the values must bear it out.
"""

import re
from collections.abc import Sequence

from minortrack_app.readers.survey import Survey

TIME = "time"
_DATE_PART = "part of a date"
_CLOCKLIKE = "always rises, like a clock"

_CLOCK = "time|times|timestamp|date|datetime|epoch|unixtime|utc|zeit|zeitstempel|uhrzeit|datum"
_CLOCK += "|tiempo|fecha|hora|heure|时间|時間|日期|日時|время|дата"
_SPAN = "ms|(m|milli|micro|nano)?sec(ond)?s?|minutes|hours|days|ticks?"
_ELAPSED = f"{_SPAN}|t|ts|x value|millis|micros|tow|m?jd|temps|tempo|tijd|tid|czas|zeitpunkt"
_TIME_UNIT = f"{_SPAN}|[µμun]?s|min|h|hrs?|d"
_NO_QUANTITY = f"(?i){_TIME_UNIT}|[-#1]?|(utc|gmt|unix|epoch|local|yy).*|samples?|0/1|bool|no"
_COUNTER = "record|index|idx|row|sample|scan|seq|sequence|frame|packet|counter|id|no|nr|unnamed"
_LABEL = "(is )?(anomaly|changepoint|label|class|target|fault|attack|outlier)( number| label)?"
_IDENTIFIER = "(.* |device|logger|sensor|station|node|unit)?(id|serial( number| no)?)"
_CALENDAR = "year|month|day|doy|hour|minute|second"
_DATE_PARTS = {
    "year|yyyy|yy|yr": 2200,
    "month|mo": 12,
    "day|doy": 366,
    "dd": 31,
    "hour|hhmm": 2400,
    "hh|hr": 24,
    "minute|second|mm|mn|min|ss|sec": 60,
    "ms|msec|millitm": 999,
    ".*stamp (nsecs?|nanosec)": 1e9,
}
"""Names, with the greatest value of each."""
_STAMP = re.compile(r"\d[:/.-]\d+[:/.-]\d|\d:\d\d|\d[ -][A-Z][a-z]{2}[ -]\d")
_DIGIT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_EVEN_ROWS = 20
"""Fewer values than this may rise evenly by chance."""


def _words(name: str) -> str:
    """A name in lower-case words, without its unit: "LoggerID [-]" is "logger id"."""
    name = re.sub(r"[(\[].*", "", name) or name
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+", name)).lower()


def _unit(name: str) -> str:
    found = re.search(r".[(\[]([^)\]]*)", name)
    return found[1].strip(" .") if found else ""


def _is_quantity(name: str) -> bool:
    """Whether a unit shows that the column measures something other than time or rows."""
    says_otherwise = re.search(rf"\b({_CLOCK}|elapsed|sample|scan|record|counter)$", _words(name))
    return not (says_otherwise or re.fullmatch(_NO_QUANTITY, _unit(name)))


def is_time_name(name: str) -> bool:
    unit = r"( (in )?(s|sec|seconds|ms|us|ns|min|h|utc|local))?"
    return bool(re.fullmatch(f"({_CLOCK}|time stamp|date time){unit}", _words(name)))


def reasons_to_leave_out(
    names: Sequence[str], survey: Survey, signals_only: bool
) -> dict[int, str]:
    """The columns that are no channels, by their index, each with the reason."""
    found = {j: why for j, name in enumerate(names) if (why := _why_no_number(j, name, survey))}
    if signals_only:
        return found
    parts = {j for j, name in enumerate(names) if _may_be_date_part(j, name, survey)}
    is_first = len(names) > 1
    for j, name in enumerate(names):
        if j not in found and not _is_quantity(name):
            in_date = found.get(j - 1) in (TIME, _DATE_PART) or j + 1 in parts
            if j in parts and (in_date or re.fullmatch(_CALENDAR, _words(name))):
                found[j] = _DATE_PART
            elif _is_clock(j, name, survey):
                found[j] = TIME
            elif why := _why_no_measurement(j, names, survey, is_first):
                found[j] = why
        is_first &= found.get(j) not in (None, TIME, _CLOCKLIKE)
    return dict(sorted(found.items()))


def _why_no_number(j: int, name: str, survey: Survey) -> str | None:
    if survey.numbers[j] + survey.words[j] == 0:
        return "empty"
    if is_time_name(name) or (not survey.numbers[j] and _STAMP.search(survey.first_word[j])):
        return TIME
    if survey.words[j] > 4 * survey.numbers[j]:
        return "mostly text" if survey.numbers[j] else "text"
    is_sparse = survey.numbers[j] + survey.words[j] < survey.rows / 10
    return "notes" if survey.words[j] and is_sparse else None


def _may_be_date_part(j: int, name: str, survey: Survey) -> bool:
    if not (survey.whole[j] and survey.low[j] >= 0):
        return False
    words, high = _words(name), survey.high[j]
    return any(re.fullmatch(part, words) and high <= most for part, most in _DATE_PARTS.items())


def _is_clock(j: int, name: str, survey: Survey) -> bool:
    words, steps, low, high = _words(name), survey.steps(j), survey.low[j], survey.high[j]
    is_long = survey.rows >= _EVEN_ROWS
    is_date = survey.whole[j] and all(_DIGIT_DATE.fullmatch(f"{v:.0f}") for v in (low, high))
    if is_long and is_date and not steps.falls:
        return True
    if not (steps.is_ordered or survey.rows == 1):
        return False
    if is_long and any(1e9 <= low / k <= high / k < 2.2e9 for k in (1, 1e3, 1e6, 1e9)):
        return True  # since 1970
    if is_long and steps.rises + steps.falls < 5:
        return False  # a setting, such as a cycle time, that was changed
    if is_long and re.fullmatch(_TIME_UNIT, _unit(name)):
        return True
    if re.match(r"Ts?\b", name):  # as often a temperature
        return is_long and 0 < steps.greatest < 3 * steps.least
    return bool(re.search(rf"^({_ELAPSED})$|\b({_CLOCK}|elapsed|uptime)\b", words))


def _why_no_measurement(j: int, names: Sequence[str], survey: Survey, is_first: bool) -> str | None:
    words, steps, low, high = _words(names[j]), survey.steps(j), survey.low[j], survey.high[j]
    whole, is_long = survey.whole[j], survey.rows >= _EVEN_ROWS
    is_index = j == 0 and not names[0] and len(names) > 1 and all(names[1:])  # R's and pandas'
    runs_on = steps.is_ordered and steps.rises >= survey.rows / 2
    counts_rows = (
        (is_long and steps.ones > 0.95 * (survey.rows - 1))
        or (runs_on and re.search(rf"\b({_COUNTER})\b", words))
        or (steps.is_even and re.search(r"\b(count|step|cycle|n|number)\b", words))
    )
    if whole and (is_index or counts_rows):
        return "counter"
    may_be_millis = runs_on and not steps.falls and not names[j] and len(names) > 2
    if is_first and is_long and (steps.is_even or may_be_millis):
        return _CLOCKLIKE
    if whole and low >= 0 and re.fullmatch(_IDENTIFIER, words) and names[j] != "Id":  # a current
        return "identifier" if low == high else "identifier; it varies, so the rows may mix sources"
    if whole and -1 <= low <= high < 100 and re.fullmatch(_LABEL, words):
        return "label"
    return None
