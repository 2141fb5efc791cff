"""Of the lines above a table, the one that names its columns best is the header."""

import re
from collections.abc import Iterator

from minortrack_app.readers.cells.numbers import is_stamp
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.layout.bounds import Layout
from minortrack_app.readers.layout.delimiter import WHITESPACE, Row, is_comment, split
from minortrack_app.readers.layout.pattern import Kind, Pattern
from minortrack_app.readers.options import ReadError, quoted

_UNIT = r"[(\[].*|\S{1,7}/\S{1,7}|[kMmµun]?([VAWNsgm]|Hz|Pa|bar)|°.|[-%]?"
_UNIT += r"|(?i:volts?|amp(ere)?s?|watts?|sec(ond)?s?|deg ?\w*|rpm|utc|units?)"


def find_header(layout: Layout, is_first_line: bool | None) -> tuple[int, Row]:
    """The number of the line of names, or 0, and a name for each column."""
    above, width = layout.above, layout.pattern.width
    offered = [n for n in above if not layout.is_labview or above[n].startswith("X_Value")]
    if is_first_line is not None:
        offered = offered[:is_first_line]
    elif layout.delimiter == WHITESPACE:  # any sentence has cells; few are names
        near = (n for n in offered[-4:] if n >= offered[-1] - 4)
        offered = [n for n in near if not {"=", ":"}.intersection(above[n].split())]
    if fitting := {n: names for n in offered if (names := _as_names(above[n], layout))}:
        best = max(fitting, key=lambda n: _merit(n, fitting, layout.pattern))
        return best, fitting[best]
    for n in offered[-1:]:  # names that do not fit can mean that the rows were split wrongly
        count = 1 + sum(map(bool, split(above[n], layout.delimiter)[1:]))
        is_prose = layout.delimiter == WHITESPACE or is_comment(above[n]) or count < 2
        halves = layout.delimiter == "," and all(row[-1].isdigit() for row in layout.sample)
        if is_first_line or not is_prose or (halves and (count, width) == (1, 2)):
            hint = "--decimal , if its commas are decimal marks, " if halves else ""
            raise ReadError(
                f"line {n} ({quoted(above[n])}) has {count} names, but the rows below it have "
                f"{width} cells; use {hint}--delimiter, or --skip-lines {n} if it is no header"
            )
    return 0, [""] * width


def _merit(n: int, lines: dict[int, Row], pattern: Pattern) -> tuple[int, ...]:
    """Names are neither units nor groups. They differ, often include a time, and are long."""
    names = [lines[n][j] for j, kind in enumerate(pattern.kinds) if kind != Kind.BLANK]
    are_units = n - 1 in lines and len(names) > 1 and all(re.fullmatch(_UNIT, c) for c in names)
    are_groups = n + 1 in lines and not all(lines[n][j] for j in pattern.numeric if j)
    has_time = any(is_time_name(name) and len(name) > 3 for name in names)
    count = len({c for c in names if pattern.kind(c) == Kind.WORD}) + has_time * len(names) // 2
    are_long = 2 * sum(not re.fullmatch(rf"{_UNIT}|\D{{,4}}", c) for c in names) >= len(names)
    fits = len(lines[n]) == pattern.width
    return not are_units, not are_groups, count, has_time, fits, are_long, n


def _as_names(line: str, layout: Layout) -> Row | None:
    """The first reading of a line that has a name for most columns of numbers."""
    width, numeric = layout.pattern.width, layout.pattern.numeric
    for names in _readings(line, layout):
        while len(names) > width and not names[-1]:
            names.pop()
        if len(names) > width and layout.delimiter != WHITESPACE:  # rows may leave notes off
            is_shifted = any(is_time_name(names[j]) for j in numeric if j)
            return names if layout.pattern.is_names(names) and not is_shifted else None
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
    for names in (way for way in ways if len(way) == layout.pattern.width - 1 > 1):
        if is_numbered and (is_stamp(first[1]) or not is_time_name(names[0])):
            yield ["", *names]  # R names no row numbers
        elif is_time_name(names[0]) and ":" in first[1]:
            yield [names[0], "", *names[1:]]  # one name above a date and a time
