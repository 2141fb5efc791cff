"""Where the table lies in a text.

One rule finds it. The last lines of the head show what a row looks like: which of its cells hold
numbers, dates or words. The table begins with the first line that looks so and has no names below
it. What lies above is the heading, and a later line that is no row is a remark or a bad row.
"""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from enum import Enum, IntEnum
from itertools import islice
from statistics import mode, multimode

import numpy as np

from minortrack_app.readers.cells.numbers import (
    MISSING,
    decimal_marks,
    is_number,
    is_stamp,
    is_status,
)
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock

Row = list[str]
Kind = Enum("Kind", "BLANK MISSING NUMBER LABELLED DATE WORD")
"""What a cell holds. A labelled number has a unit or a name with it, as in "12 mV" or "T=21.5"."""
Likeness = IntEnum("Likeness", "NO_ROW BAD_ROW ROW", start=0)

WHITESPACE = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", WHITESPACE: "spaces"}
"""In order of preference: a file that has one of the first seldom has it by chance."""

_STATED = re.compile(r'(?:"?sep=(?=."?$)|LabVIEW Measurement(?=[\t,]))(.)')
"""A first line that gives the delimiter."""
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_LONE_NUMBER = re.compile(r'(?:^|[,;\s"])[-+]?[\d.]+(?:[,;\s"]|$)')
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


class Pattern:
    """What rows look like: the kind of cell that each column holds."""

    def __init__(self, rows: Sequence[Row], missing: Sequence[str]) -> None:
        self.missing = MISSING.union(missing)
        self.width = max(multimode(len(row) for row in rows[-30:] for _ in row))
        rows = [row for row in rows if len(row) == self.width]
        rows = rows[len(rows) // 8 :][-max(5, 1000 // self.width) :]  # the first may be settings
        self.kinds = [self._usual_kind(cells) for cells in zip(*rows, strict=True)]
        self.numeric = [j for j, k in enumerate(self.kinds) if k in (Kind.NUMBER, Kind.LABELLED)]
        self.has_labels = self.kinds[0] != Kind.DATE and 0 not in self.numeric

    def kind(self, cell: str) -> Kind:
        if is_number(cell):
            return Kind.NUMBER if decimal_marks(cell) else Kind.LABELLED
        if cell in self.missing:
            return Kind.MISSING if cell.strip("-") else Kind.BLANK
        return Kind.DATE if is_stamp(cell) else Kind.WORD

    def _usual_kind(self, cells: Sequence[str]) -> Kind:
        kinds = Counter(
            self.kind(cell) for cell in cells if cell not in self.missing or is_number(cell)
        )
        return max(kinds, key=kinds.__getitem__, default=Kind.BLANK)

    def words(self, row: Row) -> Row:
        """What a line has in place of numbers. Above bare ones, "10 cm" is such a word."""
        fitting = (Kind.BLANK, Kind.MISSING, Kind.NUMBER)
        cells = ((row[j], self.kinds[j]) for j in self.numeric if j < len(row))
        return [cell for cell, kind in cells if self.kind(cell) not in (*fitting, kind)]

    def likeness(self, row: Row) -> Likeness:
        """A row begins as the others do, and has their date or most of their numbers."""
        begins_so = row[0] in self.missing or re.search(r"(?i)\d|^[+-]?inf(inity)?$", row[0])
        if 2 * len(row) <= self.width or not (begins_so or self.has_labels) or is_time_name(row[0]):
            return Likeness.NO_ROW
        date = next((c for c, kind in zip(row, self.kinds) if kind == Kind.DATE), "")  # noqa: B905
        if len(row) == self.width and date[:1].isdigit() and is_stamp(date):
            return Likeness.ROW
        words = self.words(row)
        values = sum(bool(row[j].strip("-")) for j in self.numeric if j < len(row)) - len(words)
        flaws = sum(not is_status(word) for word in words)
        fits = len(row) > max(self.numeric, default=0) and not any(row[self.width :])
        is_stray = is_number(date) or (self.kinds[0] == Kind.BLANK and row[0])
        if values > 2 * flaws:
            return Likeness.ROW if fits and not is_stray else Likeness.BAD_ROW
        return Likeness.BAD_ROW if values and flaws == 1 else Likeness.NO_ROW

    def is_names(self, row: Row) -> bool:
        """Whether a line has a word above every column of numbers, most of them different."""
        return 2 * len(set(words := self.words(row))) > len(words) == len(self.numeric)

    def is_summary(self, label: str) -> bool:
        """Among labels only a total stands out, among numbers "Max" too, among dates any word."""
        words = _TOTAL if self.has_labels else f"{_TOTAL}|{_STATISTIC}"
        any_word = rf"|{_TOTAL}\b|[A-Za-z][^\d/]*$" * (self.kinds[0] == Kind.DATE)
        return bool(re.match(rf"(?i)\W*(?:{words})\W*${any_word}", label))


class Layout:
    """A text's delimiter, the pattern of its rows, and where they begin.

    Attributes
    ----------
    sample : list of Row
        The first rows, from `first_line` on.
    above : dict
        The lines above them that hold anything, by their numbers.
    """

    def __init__(self, head: TextBlock, options: ReadOptions) -> None:
        count = min(2000, max(300, 50_000 * head.n_lines // max(1, len(head.data))))
        numbered = enumerate(head.lines, head.first_line)
        lines = dict(islice((pair for pair in numbered if pair[1].strip(",; \t")), count))
        if not any(map(_LONE_NUMBER.search, [*lines.values()][-10:])):  # only times, so far
            lines |= islice((pair for pair in numbered if _LONE_NUMBER.search(pair[1])), count)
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
        self.pattern = pattern = Pattern(last, options.missing)

        if options.header:
            rows.pop(min(cells), None)
        first = self._find_start(rows) if options.header is None else _first_row(rows, pattern)
        has_names = any(pattern.is_names(cells[n]) for n in cells if n < first)
        if options.header is None and not has_names and _numbers_columns(first, rows, pattern):
            first = _first_row({n: row for n, row in rows.items() if n > first}, pattern)
        self.first_line = first
        below = (row for n, row in rows.items() if n >= first and len(row) == pattern.width)
        self.sample = [row for row in below if pattern.likeness(row)] or last[-1:]
        self.above = {n: lines[n] for n in cells if n < first}
        self._cells_above = {tuple(cells[n]) for n in self.above}
        self.start = _labview_start([cells[n] for n in self.above]) if self.is_labview else None

    def _is_aside(self, line: str) -> bool:
        """LabVIEW's settings can look like names and like data, but only they begin with a word."""
        return bool(is_comment(line) or (self.is_labview and re.match("[A-Za-z*]", line)))

    def _find_start(self, rows: Mapping[int, Row]) -> int:
        """The first row, past settings such as "Rate,100" that look like one until names follow."""
        pattern, first = self.pattern, _first_row(rows, self.pattern)
        before = [row for n, row in rows.items() if n < first]
        if pattern.width > 2 and any(map(pattern.is_names, before)):
            return first
        begins_with_word = not (is_number(rows[first][0]) or is_stamp(rows[first][0]))
        for n in [n for n in rows if n >= first][:61][:-1]:
            if (
                pattern.is_names(rows[n])
                and not pattern.likeness(rows[n])
                and rows[n] not in before
            ):
                return _first_row({k: row for k, row in rows.items() if k > n}, pattern)
            if not begins_with_word and any(map(is_number, rows[n])):
                break
        return first

    def remark(self, row: Row, number: int, names: Row) -> str | None:
        """What a line among the rows is, if it is none of them."""
        pattern, filled = self.pattern, [cell for cell in row if cell]
        if not filled:
            return "blank row"
        if tuple(row) in self._cells_above and not pattern.likeness(row):
            return "repeated header line"
        if re.match(r"[-+.]?\d", row[0]) or (row[0] and row[0] in pattern.missing):
            return None
        if self._is_aside(row[0]):
            return "title or header line" if self.is_labview else "comment line"
        if pattern.is_names(row) and 2 * len({*filled} & {*names}) > len(filled) > 1:
            raise ReadError(f"line {number} names other columns than before; split the file there")
        if any(is_number(cell) for cell in filled[1:]) and pattern.is_summary(row[0]):
            return "summary row"
        has_values = any(is_number(row[j]) for j in pattern.numeric if j < len(row))
        is_alone = filled == row[:1] and pattern.width > 1 and not pattern.has_labels
        return "text line" if is_alone or not (has_values or len(row) == pattern.width) else None

    def may_lead_remark(self, cell: str) -> bool:
        """Whether a line with this first cell may be a remark, even if it has numbers."""
        return self._is_aside(cell) or self.pattern.is_summary(cell)


def _first_row(rows: Mapping[int, Row], pattern: Pattern) -> int:
    """The line of the first row, or of the bad rows that lead up to it: none may be skipped.

    A stray line of the heading may look like a bad row too, but most of its lines do not.
    """
    likeness = [*map(pattern.likeness, rows.values())]
    if not (alike := np.flatnonzero(likeness).tolist()):
        raise NoDataError("no line is a row of numbers; try --delimiter or --skip-lines")
    k = likeness.index(max(likeness))
    while k and likeness[k - 1]:
        k -= 1
    return [*rows][k if 2 * alike.index(k) <= k else alike[0]]


def _numbers_columns(line: int, rows: Mapping[int, Row], pattern: Pattern) -> bool:
    """Whether what looks like the first row names the columns by numbers.

    It may lack the date that rows have, count from 0 as pandas does, or rise as wavelengths do.
    """
    first, second = rows[line], next((rows[n] for n in rows if n > line), None)
    if second is None or any(map(is_stamp, first)):
        return False
    if pattern.kinds[0] == Kind.DATE and line == min(rows) and not first[0]:
        return True
    above, below = ([float(c) for c in row if _PLAIN.fullmatch(c)] for row in (first, second))
    rises = len(above) >= 8 and (np.diff(above) > 0).all()  # by chance, once in 40,000 rows
    if rises and 4 * (np.diff(below) > 0).sum() < 3 * (len(below) - 1):
        return True
    counts = [c for c in first if c.isdigit()] == [*map(str, range(max(1, len(above))))]
    stands_out = not (first[0] and all(cell.lstrip("-").isdigit() for cell in second))
    return counts and stands_out and len(above) + 1 >= len(first) > 1


def _labview_start(settings: Sequence[Row]) -> datetime | None:
    """The date and time of the first segment, which follow those of the file."""
    said = {row[0]: row[1] for row in settings if len(row) > 1}
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(f"{said['Date'].replace('/', '-')} {said['Time']}")
    return None
