"""Where a text table's data starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from minortrack_app.readers.channels import is_time_name
from minortrack_app.readers.delimiter import WHITESPACE, is_comment, split, trim
from minortrack_app.readers.numbers import MISSING, is_number
from minortrack_app.readers.options import ReadError, ReadOptions, quoted

Row = list[str]

_UNITS = re.compile(r"[(\[].*|[^\d\s]{0,4}|\S{1,7}/\S{1,7}")
_DIGIT = re.compile(r"(?i)\d|^[+-]?inf(inity)?$")


class NoDataError(ReadError):
    """No line holds a number. In a live source, one may yet come."""


@dataclass
class Layout:
    names: list[str]
    start: int
    """The index of the first line of data."""
    header: int | None
    """The index of the line of names."""
    sample: list[Row]
    """Typical rows."""
    shape: "RowShape"


class RowShape:
    """What the typical rows have in common, by which other lines are told from them."""

    def __init__(self, sample: Sequence[Row], missing: Sequence[str]) -> None:
        self._missing = MISSING.union(missing)
        self.width = len(sample[0])
        filled = [
            [c for c in cells if is_number(c) or c not in self._missing]
            for cells in zip(*sample, strict=True)
        ]
        self.numeric = [j for j, cells in enumerate(filled) if _mostly(is_number, cells)]
        self.starts_with_digits = _mostly(_DIGIT.search, filled[0])
        self._stamped = self.starts_with_digits and 0 not in self.numeric
        self._stamp_marks = set(re.sub(r"[\w\s]", "", "".join(filled[0])))

    def is_data(self, row: Row) -> bool:
        cells = [row[j] for j in self.numeric if j < len(row)]
        numbers = sum(map(is_number, cells))
        words = sum(cell not in self._missing for cell in cells) - numbers
        if not row or 2 * len(row) <= self.width:
            return False
        if self.starts_with_digits and row[0] not in self._missing and not _DIGIT.search(row[0]):
            return False
        if self._stamped and row[0][:1].isdigit() and self._stamp_marks.intersection(row[0]):
            return len(row) == self.width or numbers > 0
        return numbers >= max(words, 1) or (not words and any(map(str.isalpha, cells)))

    def is_names(self, row: Row) -> bool:
        """Whether the row has a different word above every column of numbers."""
        words = {row[j] for j in self.numeric if j < len(row) and not is_number(row[j])}
        return len(words - self._missing) == len(self.numeric)


def find_layout(
    lines: Sequence[str], first_line: int, delimiter: str, options: ReadOptions
) -> Layout:
    """Read the start of a file."""
    header = options.header
    rows = [[] if is_comment(line) else split(line, delimiter) for line in lines]
    with_numbers = [row for row in rows if any(map(is_number, row))]
    if not with_numbers:
        raise NoDataError("no line holds a number" if any(rows) else "there is no data")
    widths = Counter(map(len, with_numbers[-30:]))  # the last, since settings may outnumber rows
    width = max(widths, key=lambda width: widths[width] * width)
    sample = [row for row in with_numbers if len(row) == width]
    shape = RowShape(sample[-max(5, 4000 // width) :], options.missing)
    first_filled = next(i for i, line in enumerate(lines) if line.strip())
    earliest = first_filled + 1 if header else 0
    start = next((i for i in range(earliest, len(rows)) if shape.is_data(rows[i])), None)
    if start is None:
        raise NoDataError("no line looks like a row of numbers; try --delimiter or --skip-lines")
    if header is None:
        start = _past_false_starts(rows, start, shape)
    above = {
        i: _names(lines[i], delimiter, sample[-1])
        for i in ([first_filled] if header else range(start) if header is None else [])
        if trim(lines[i]).strip(delimiter + '"')
    }
    fitting = {i: names for i, row in above.items() if (names := _fit(row, sample, shape))}
    chosen = max(fitting, key=lambda i: (*_header_merit(fitting[i]), i), default=None)
    if chosen is None and above:
        last = max(above)
        _check_is_title(lines[last], above[last], first_line + last, delimiter, sample, header)
    typical = [row for row in rows[start:] if len(row) == width and shape.is_data(row)]
    return Layout(
        [""] * width if chosen is None else fitting[chosen], start, chosen, typical, shape
    )


def _past_false_starts(rows: Sequence[Row], start: int, shape: RowShape) -> int:
    """Step over settings such as "Rate,100" above the names, and over names that are numbers."""
    if any(shape.is_names(row) for row in rows[:start]) and shape.width > 2:
        return start
    ahead = range(start + 1, min(start + 60, len(rows) - 1))
    for i in ahead:
        below = next((j for j in range(i + 1, len(rows))[:4] if shape.is_data(rows[j])), None)
        settings = all(not row or not is_number(row[0]) for row in rows[start:i])
        is_new = rows[i] not in rows[:start] and len(rows[i]) >= shape.width
        if below and settings and is_new and shape.is_names(rows[i]) and not shape.is_data(rows[i]):
            return below
    counting = [str(k) for k in range(shape.width)]  # what pandas calls unnamed columns
    if rows[start] in (counting, ["", *counting[:-1]]) and ahead and shape.width > 1:
        return start + (not all(cell.lstrip("-").isdigit() for cell in rows[start + 1]))
    return start


def _names(line: str, delimiter: str, typical: Row) -> Row:
    """The cells of a line that may hold names."""
    if is_comment(line):
        line = re.sub(r"^\s*(#+|//|%+) *", "", line)
    names = split(line, delimiter)
    if delimiter != WHITESPACE:
        return names
    with_units = re.findall(r"\S+(?: ?[(\[][^)\]]*[)\]])?", line)
    aligned = re.split(r"\s{2,}|\t", line.strip())
    options = [names, with_units, aligned]
    if len(typical) > 2 and ":" in typical[1]:  # one name above a date and a time
        options += [[row[0], "", *row[1:]] for row in options if row and is_time_name(row[0])]
    return next((row for row in options if len(row) == len(typical)), names)


def _fit(row: Row, sample: Sequence[Row], shape: RowShape) -> Row | None:
    """The row as one name for each column, if it can be that."""
    width, names = shape.width, list(row)
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width + 1 and re.fullmatch(r"(?i)comments?|notes?|remarks?", names[-1]):
        return names
    if len(names) == width - 1 and any(row[-1] for row in sample):  # R names no row labels
        labels = [row[0] for row in sample]
        counts = labels[:3] == ["1", "2", "3"] and width > 2
        names = ["", *names] if counts else names
    if len(names) < width and not any(any(row[len(names) :]) for row in sample):
        names += [""] * (width - len(names))
    named = sum(bool(names[j]) for j in shape.numeric if j < len(names))
    return names if len(names) == width and 2 * named > len(shape.numeric) else None


def _header_merit(names: Row) -> tuple[int, bool, bool]:
    words = {name for name in names if name not in MISSING and not is_number(name)}
    clock = any(is_time_name(name) and len(name) > 3 for name in names)
    return len(words) + clock * len(names) // 2, clock, not _mostly(_UNITS.fullmatch, names)


def _check_is_title(
    line: str, names: Row, number: int, delimiter: str, sample: Sequence[Row], header: bool | None
) -> None:
    """Refuse names that do not match the rows, since that can mean rows split wrongly."""
    width = len(sample[0])
    halves = delimiter == "," and all(row[-1].isdigit() for row in sample)
    is_prose = delimiter == WHITESPACE or is_comment(line) or len(list(filter(None, names))) < 2
    if header or not is_prose or (halves and width == 2 and len(names) == 1):
        hint = "--decimal , if its commas are decimal marks, " if halves else ""
        raise ReadError(
            f"line {number} ({quoted(line)}) has {len(names)} names, but the rows below it have "
            f"{width} cells; use {hint}--no-header if it is no header, or --delimiter"
        )


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
