"""Which columns are channels, and why the others are not."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence

from minortrack_app.readers.options import ReadError, quoted
from minortrack_app.readers.survey import Survey

TIME = "time"
DATE_PART = "part of a date"
_CLOCKLIKE = "always rises, like a clock"

_CLOCK = r"time|times|timestamp|date|datetime|epoch|unixtime|utc"
_CLOCK += r"|zeit|zeitstempel|uhrzeit|datum|tiempo|fecha|hora|heure|时间|時間|日期|日時|время|дата"
_CALENDAR = r"year|month|day|hour|minute|doy|yyyy|yy|yr|mo|dd|hh|hr"
_ELAPSED = r"t|ts|x value|elapsed|uptime|(milli|micro|nano)?sec(ond)?s?|millis|micros|ms|ticks?|tow"
_COUNTER = r"record|index|idx|row|sample|scan|seq|sequence|frame|packet"
_COUNTER += r"|count(er)?|step|cycle|id|no|nr|n|number|unnamed"
_LABEL = r"(is )?(anomaly|changepoint|label|class|target|fault|attack|outlier)( number| label)?"
_STAMP = re.compile(r"\d[:/.-]\d+[:/.-]\d|\d:\d\d|\d[ -][A-Z][a-z]{2}[ -]\d")
_DIGIT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_EVEN_ROWS = 20
"""Fewer values than this may rise evenly by chance."""


def _words(name: str) -> str:
    """A name in lower-case words, without its unit: "LoggerID [-]" is "logger id"."""
    name = re.sub(r"[(\[].*", "", name) or name
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+", name)).lower()


def is_time_name(name: str) -> bool:
    unit = r"( (in )?(s|sec|seconds|ms|us|ns|min|h|utc|local))?"
    return bool(re.fullmatch(f"({_CLOCK}|time stamp|date time){unit}", _words(name)))


def reasons_to_leave_out(
    names: Sequence[str], survey: Survey, signals_only: bool
) -> dict[int, str]:
    """The columns that are no channels, by their index, each with the reason."""
    found = {j: _why_no_number(j, name, survey) for j, name in enumerate(names)}
    for j, name in enumerate([] if signals_only else names):
        is_first = all(found[k] not in (None, TIME, _CLOCKLIKE) for k in range(j))
        found[j] = found[j] or _why_no_measurement(j, name, survey, is_first)
        # These are also units, so they count only beside a date.
        parts = {TIME: "ms msec", DATE_PART: "mm mn min ss sec ms msec"}.get(
            found.get(j - 1) or "", ""
        )
        if survey.whole[j] and _words(name) in parts.split():
            found[j] = DATE_PART
    return {j: why for j, why in found.items() if why}


def _why_no_number(j: int, name: str, survey: Survey) -> str | None:
    if survey.numbers[j] + survey.words[j] == 0:
        return "empty"
    if is_time_name(name) or (not survey.numbers[j] and _STAMP.search(survey.first_word[j])):
        return TIME
    if survey.words[j] > 4 * survey.numbers[j]:
        return "mostly text" if survey.numbers[j] else "text"
    if survey.words[j] and survey.numbers[j] + survey.words[j] < survey.rows / 10:
        return "notes"
    return None


def _why_no_measurement(j: int, name: str, survey: Survey, is_first: bool) -> str | None:
    words, whole = _words(name), survey.whole[j]
    low, high = survey.low[j], survey.high[j]
    least, greatest = survey.least_step[j], survey.greatest_step[j]
    rises = not least < 0 and (greatest > 0 or survey.rows == 1)
    ordered = rises or (least < 0 and greatest <= 0)
    is_long = survey.rows >= _EVEN_ROWS
    is_temperature = re.match(r"T\b(?!.*\b(m?s|sec)\b)", name) and not (is_long and least > 0)
    says_time = set(_CLOCK.split("|")) & set(words.split()) or re.fullmatch(_ELAPSED, words)
    if says_time and ordered and not is_temperature:
        return TIME
    if whole and re.fullmatch(f"{_CALENDAR}|second", words):
        return DATE_PART
    if ordered and is_long and any(1e9 <= low / k <= high / k < 2.2e9 for k in (1, 1e3, 1e6, 1e9)):
        return TIME  # since 1970
    if (
        whole
        and is_long
        and not least < 0
        and all(_DIGIT_DATE.fullmatch(f"{v:.0f}") for v in (low, high))
    ):
        return TIME
    says_count = any(re.fullmatch(_COUNTER, word) for word in words.split())
    if whole and least > 0 and (says_count or (is_long and greatest == 1)):
        return "counter"
    is_even = greatest < 1.02 * least or (not name and len(survey.low) > 2)
    if is_first and is_long and least > 0 and is_even and len(survey.low) > 1:
        return _CLOCKLIKE
    says_id = re.fullmatch(r"(.* )?(id|serial( number| no)?)", words) and name != "Id"  # a current
    if whole and (says_id or (low == high and words.endswith("id"))):
        return "identifier"
    if whole and re.fullmatch(_LABEL, words):
        return "label"
    return None


def unique_names(names: Sequence[str]) -> list[str]:
    """Printable names, no two alike. A column without one is called by its number, from 1."""
    unique: dict[str, None] = {}
    for j, raw in enumerate(names):
        printable = "".join(
            c if c.isprintable() else " " for c in unicodedata.normalize("NFC", raw)
        )
        name = base = " ".join(printable.split())[:200] or f"column {j + 1}"
        copy = 1
        while name in unique:
            copy += 1
            name = f"{base} ({copy})"
        unique[name] = None
    return list(unique)


def find_columns(terms: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """The columns that an option lists: names, patterns such as `Spd*`, numbers or ranges."""
    found: list[int] = []
    for term in terms:
        for part in [term] if _matches(term, names) else term.split(","):
            if not (matches := _matches(part, names)):
                known = ", ".join(map(quoted, names[:30])) + ", …" * (len(names) > 30)
                raise ReadError(f"{option}: no column is called {quoted(part)}; there are {known}")
            found += matches
    return list(dict.fromkeys(found))


def same_name(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def _matches(term: str, names: Sequence[str]) -> list[int]:
    if term.strip() in names:
        return [names.index(term.strip())]
    wanted = same_name(term)
    if loose := [j for j, name in enumerate(names) if same_name(name) == wanted]:
        return loose
    if span := re.fullmatch(r"#?(\d{1,9})(?:-(\d{1,9}))?", wanted):
        first, last = int(span[1]), int(span[2] or span[1])
        return list(range(first - 1, last)) if 1 <= first <= last <= len(names) else []
    pattern = wanted.replace("[", "[[]")
    return [j for j, name in enumerate(names) if fnmatch.fnmatchcase(same_name(name), pattern)]
