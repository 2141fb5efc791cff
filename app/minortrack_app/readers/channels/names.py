"""Columns' names: made printable, compared, and looked up."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence

from minortrack_app.readers.options import ReadError, listed, quoted

CLOCK = "time|times|timestamp|date|datetime|epoch|unixtime|utc|zeit|zeitstempel|uhrzeit|datum"
CLOCK += "|tiempo|fecha|hora|heure|时间|時間|日期|日時|время|дата"


def words_of(name: str) -> str:
    """A name in lower-case words, without its unit: "LoggerID [-]" is "logger id"."""
    name = re.sub(r"[(\[].*", "", name) or name
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|\d+|#", name)).lower()


def is_time_name(name: str) -> bool:
    unit = r"( (in )?(s|sec|seconds|ms|us|ns|min|h|utc|local))?"
    return bool(re.fullmatch(f"({CLOCK}|time stamp|date time){unit}", words_of(name)))


def unique_names(names: Sequence[str]) -> list[str]:
    """Printable names, no two alike. A column without one is called by its number, from 1."""
    unique: dict[str, None] = {}
    for j, raw in enumerate(names):
        composed = unicodedata.normalize("NFC", raw)
        printable = "".join(c if c.isprintable() else " " for c in composed)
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
                known = listed(names)
                raise ReadError(f"{option}: no column is called {quoted(part)}; there are {known}")
            found += matches
    return list(dict.fromkeys(found))


def same_name(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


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
