"""Where the table lies in a text.

One rule finds it: the last lines of the head show what a row looks like, and the table begins
with the first line that looks so. Any later line that does not is a remark, or a bad row.
"""

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from statistics import mode, multimode

from minortrack_app.readers.cells.numbers import MISSING, decimal_marks, is_number, is_stamp
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock

Row = list[str]

WHITESPACE = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", WHITESPACE: "spaces"}
"""In order of preference: a file that has one of the first seldom has it by chance."""

_STATED = re.compile(r'(?:"?sep=(?=."?$)|LabVIEW Measurement(?=[\t,]))(.)')
"""A first line that gives the delimiter."""
_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|std\D*|count|mittelwert"
is_comment = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+!))").match

csv.field_size_limit(1 << 27)


def split(line: str, delimiter: str) -> Row:
    """The trimmed cells of one line."""
    if delimiter == WHITESPACE:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().strip("\0\x1a") for cell in cells]


def find_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """The delimiter that sets numbers free, and leaves the fewest stuck to other text."""
    lines = [line[:400] for line in lines[-200:] if re.search(r"\d", line)]
    lines = [line for line in lines if not is_comment(line)][-40:]
    merits = {}
    for delimiter in (d for d in DELIMITERS if d != decimal):
        rows = [split(line, delimiter) for line in lines]
        rows = [row for row in rows if len(row) > 1 and any(map(is_number, row))]
        if 4 * len(rows) > len(lines):
            if not (stuck := mode(sum(map(_hides_number, row)) for row in reversed(rows))):
                return delimiter
            merits[delimiter] = -stuck, sum(map(is_number, rows[-1]))
    in_one_column = next((d for d in "\t;" if d in "".join(lines) or decimal == ","), ",")
    return max(merits, key=merits.__getitem__, default=in_one_column)


def _hides_number(cell: str) -> bool:
    """Whether a cell is no number, but would give one if it were split further."""
    if not cell or is_number(cell):
        return False
    return any(map(is_number, re.split(r" *[\t;|,] *", cell))) or all(map(is_number, cell.split()))


class Layout:
    """What a text's rows look like, and where they begin.

    Attributes
    ----------
    numeric : dict
        The columns of numbers, each with the test that its cells pass.
    sample : list of Row
        The first rows, from `first_line` on.
    above : dict
        The lines above them that hold anything, by their numbers.
    """

    def __init__(self, head: TextBlock, options: ReadOptions) -> None:
        self._missing = MISSING.union(options.missing)
        count = min(2000, max(300, 50_000 * head.n_lines // max(1, len(head.data))))
        numbered = enumerate(head.lines, head.first_line)
        lines = dict(islice((pair for pair in numbered if pair[1].strip(",; \t")), count))
        stated = _STATED.match(top := lines.get(head.first_line, ""))
        self.is_labview = top.startswith("LabVIEW Measurement")
        if stated and not self.is_labview:
            del lines[head.first_line]
        told = options.delimiter or (stated and stated[1])
        self.delimiter = told or find_delimiter([*lines.values()], options.decimal)
        cells = {n: row for n, line in lines.items() if any(row := split(line, self.delimiter))}
        rows = {n: row for n, row in cells.items() if not self._is_aside(lines[n])}
        if not (last := [row for row in rows.values() if any(map(is_number, row))][-200:]):
            example = "".join(f" (one reads {quoted(line)})" for line in [*lines.values()][-1:])
            raise NoDataError(f"there is no data: no line holds a number in its own cell{example}")
        self._learn(last)

        data = [n for n, row in rows.items() if self._is_row(row)]
        if data and options.header is not False:
            names = min(cells) if options.header else self._names_among(data[0], rows)
            data = [n for n in data if n > names]
        if not data:
            raise NoDataError("no line is a row of numbers; try --delimiter or --skip-lines")
        self.first_line = data[0]
        self.sample = [rows[n] for n in data if len(rows[n]) == self.width] or last[-1:]
        self.above = {n: lines[n] for n in cells if n < self.first_line}
        self._cells_above = {tuple(cells[n]) for n in self.above}
        self.start = _labview_start([cells[n] for n in self.above]) if self.is_labview else None

    def _is_aside(self, line: str) -> bool:
        """LabVIEW's settings can look like names and like data, but only they begin with a word."""
        return bool(is_comment(line) or (self.is_labview and re.match("[A-Za-z*]", line)))

    def _learn(self, last: Sequence[Row]) -> None:
        """Note what the last rows have in common. Further up, settings may outnumber them."""
        self.width = max(multimode(len(row) for row in last[-30:] for _ in row))
        rows = [row for row in last if len(row) == self.width][-max(5, 1000 // self.width) :]
        columns = [
            [cell for cell in cells if cell not in self._missing or is_number(cell)]
            for cells in zip(*rows, strict=True)
        ]
        # Above bare numbers, "10 cm" is a name and "Rate: 100" a setting.
        self.numeric: dict[int, Callable[[str], object]] = {
            j: decimal_marks if mostly(decimal_marks, cells) else is_number
            for j, cells in enumerate(columns)
            if mostly(is_number, cells)
        }
        dated = (j for j, c in enumerate(columns) if j not in self.numeric and mostly(is_stamp, c))
        self._date = next(dated, None)
        self._is_dated = self._date == 0
        self._has_labels = not (self._is_dated or 0 in self.numeric)
        # "Max" may be a label like the others, whereas any word stands out among dates.
        words = _TOTAL if self._has_labels else f"{_TOTAL}|{_STATISTIC}"
        any_word = rf"|{_TOTAL}\b|[A-Za-z][^\d/]*$" * self._is_dated
        self._is_summary = re.compile(rf"(?i)\W*(?:{words})\W*${any_word}").match

    def _words(self, row: Row) -> Row:
        """What a row has in place of numbers."""
        others = (row[j] for j, fits in self.numeric.items() if j < len(row) and not fits(row[j]))
        return [cell for cell in others if cell not in self._missing]

    def _is_row(self, row: Row) -> bool:
        """Whether a line begins as the rows do, and has their date or most of their numbers."""
        begins_so = row[0] in self._missing or re.search(r"(?i)\d|^[+-]?inf(inity)?$", row[0])
        if 2 * len(row) <= self.width or not (begins_so or self._has_labels):
            return False
        date = row[self._date] if self._date is not None and len(row) == self.width else ""
        if date[:1].isdigit() and is_stamp(date):
            return True
        words = len(self._words(row))
        values = sum(bool(row[j].strip("-")) for j in self.numeric if j < len(row)) - words
        return values > (2 * words if words > 1 else 0)

    def is_names(self, row: Row) -> bool:
        """Whether a line has a word above every column of numbers, most of them different."""
        return 2 * len(set(words := self._words(row))) > len(words) == len(self.numeric)

    def _names_among(self, first: int, rows: Mapping[int, Row]) -> int:
        """The line of names that look like a row, or that lie below settings which do; or 0."""
        row, below = rows[first], [n for n in rows if n > first][:60]
        before = [rows[n] for n in rows if n < first]
        if not below or (self.width > 2 and any(map(self.is_names, before))):
            return 0
        counting = [str(k) for k in range(self.width)]  # what pandas calls unnamed columns
        if self.width > 1 and row in (counting, ["", *counting[:-1]]):
            return 0 if all(cell.lstrip("-").isdigit() for cell in rows[below[0]]) else first
        if self._is_dated and not (before or row[0]):  # ",101,102" above the times
            return first
        if is_number(row[0]) or (self._is_dated and is_stamp(row[0])):
            return 0
        names = (n for n in below[:-1] if self.is_names(rows[n]) and not self._is_row(rows[n]))
        return next((n for n in names if rows[n] not in before), 0)

    def remark(self, row: Row, number: int, names: Row) -> str | None:
        """What a line among the rows is, if it is none of them."""
        if not (filled := [cell for cell in row if cell]):
            return "blank row"
        if tuple(row) in self._cells_above and not self._is_row(row):
            return "repeated header line"
        if re.match(r"[-+.]?\d", row[0]) or (row[0] and row[0] in self._missing):
            return None
        if self._is_aside(row[0]):
            return "title or header line" if self.is_labview else "comment line"
        if self.is_names(row) and 2 * len({*filled} & {*names}) > len(filled) > 1:
            raise ReadError(f"line {number} names other columns than before; split the file there")
        if filled == row[:1] and self.width > 1 and (len(row) < self.width or not self._has_labels):
            return "text line"
        return "summary row" if any(map(is_number, filled)) and self._is_summary(row[0]) else None

    def may_lead_remark(self, cell: str) -> bool:
        """Whether a line with this first cell may be a remark, even if it has numbers."""
        return self._is_aside(cell) or bool(self._is_summary(cell))


def _labview_start(settings: Sequence[Row]) -> datetime | None:
    """The date and time of the first segment, which follow those of the file."""
    said = {row[0]: row[1] for row in settings if len(row) > 1}
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(f"{said['Date'].replace('/', '-')} {said['Time']}")
    return None


def mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
