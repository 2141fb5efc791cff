"""Of the lines above a table, the one that names its columns best is the header."""

import re
from collections.abc import Iterator

from minortrack_app.readers.cells.numbers import MISSING, is_number, is_stamp
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.layout import WHITESPACE, Layout, Row, is_comment, mostly, split
from minortrack_app.readers.options import ReadError, quoted

_UNIT = r"[(\[].*|\S{1,7}/\S{1,7}|[kMmµun]?([VAWNsgm]|Hz|Pa|bar)|°.|[-%]?"
_UNIT += r"|(?i:volts?|amp(ere)?s?|watts?|sec(ond)?s?|deg ?\w*|rpm|utc)"


def find_header(layout: Layout, is_first_line: bool | None) -> tuple[int, Row]:
    """The number of the line of names, or 0, and a name for each column."""
    above, width = layout.above, layout.width
    offered = [n for n in above if not layout.is_labview or above[n].startswith("X_Value")]
    if is_first_line is not None:
        offered = offered[:is_first_line]
    elif layout.delimiter == WHITESPACE:  # any sentence has cells; few are names
        offered = [n for n in offered[-4:] if not {"=", ":"}.intersection(above[n].split())]
    fitting = {n: names for n in offered if (names := _as_names(above[n], layout))}

    def merit(n: int) -> tuple[int, ...]:
        """Names are neither units nor groups. They differ, often include a time, and are long."""
        names = fitting[n]
        are_units = n - 1 in fitting and width > 1 and all(re.fullmatch(_UNIT, c) for c in names)
        are_groups = n + 1 in fitting and not all(names[j] for j in layout.numeric if j)
        words = {c for c in names[:width] if not (c in MISSING or is_number(c) or is_stamp(c))}
        has_time = any(is_time_name(name) and len(name) > 3 for name in names)
        are_brief = mostly(re.compile(rf"{_UNIT}|\D{{,4}}").fullmatch, names)
        count, fits = len(words) + has_time * width // 2, len(names) == width
        return not are_units, not are_groups, count, has_time, fits, not are_brief, n

    if fitting:
        return (best := max(fitting, key=merit)), fitting[best]
    for n in offered[-1:]:  # names that do not fit can mean that the rows were split wrongly
        count = sum(map(bool, split(above[n], layout.delimiter)))
        is_prose = layout.delimiter == WHITESPACE or is_comment(above[n]) or count < 2
        halves = layout.delimiter == "," and all(row[-1].isdigit() for row in layout.sample)
        if is_first_line or not is_prose or (halves and (count, width) == (1, 2)):
            hint = "--decimal , if its commas are decimal marks, " if halves else ""
            raise ReadError(
                f"line {n} ({quoted(above[n])}) has {count} names, but the rows below it have "
                f"{width} cells; use {hint}--delimiter, or --skip-lines {n} if it is no header"
            )
    return 0, [""] * width


def _as_names(line: str, layout: Layout) -> Row | None:
    """The first reading of a line that has a name for most columns of numbers."""
    width, numeric = layout.width, layout.numeric
    for names in _readings(line, layout):
        while len(names) > width and not names[-1]:
            names.pop()
        if len(names) > width and layout.delimiter != WHITESPACE:  # rows may leave notes off
            is_shifted = any(is_time_name(names[j]) for j in numeric if j)
            return names if layout.is_names(names) and not is_shifted else None
        if not any(any(row[len(names) :]) for row in layout.sample):
            names += [""] * (width - len(names))
        named = sum(bool(names[j]) for j in numeric if j < len(names))
        if len(names) == width and (2 * named > len(numeric) or (named and all(names[1:]))):
            return names
    return None


def _readings(line: str, layout: Layout) -> Iterator[Row]:
    """The ways in which a line may hold names."""
    delimiter, first = layout.delimiter, layout.sample[0]
    if delimiter == WHITESPACE or not line.startswith(f"#{delimiter}"):
        line = re.sub(r"^\s*(#+|//|%+(?! \w+[,;\t])|~A\w*) *", "", line)
    ways = [split(line, delimiter)]
    if delimiter == WHITESPACE:  # a unit stays with its name, or wider gaps part the names
        ways.append(re.findall(r"\S+(?: ?[(\[][^)\]]*[)\]])?", line))
        ways.append(re.split(r"\s{2,}|\t", line.strip()))
    yield from ways
    start = int(first[0]) if re.fullmatch("[0-9]{1,9}", first[0]) else 0
    is_numbered = [row[0] for row in layout.sample[:3]] == [str(start + k) for k in range(3)]
    for names in (way for way in ways if len(way) == layout.width - 1 > 1):
        if is_numbered and (is_stamp(first[1]) or not is_time_name(names[0])):
            yield ["", *names]  # R names no row numbers
        elif is_time_name(names[0]) and ":" in first[1]:
            yield [names[0], "", *names[1:]]  # one name above a date and a time
