"""Where the table lies in a text.

One rule finds it. The last lines of the head show what a row looks like: which of its cells hold
numbers, dates or words. The table begins with the first line that looks so and has no names below
it. What lies above is the heading, and a later line that is no row is a remark or a bad row.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice

import numpy as np

from minortrack_app.readers.cells.numbers import is_number, is_stamp
from minortrack_app.readers.layout.delimiter import Row, find_delimiter, is_comment, split
from minortrack_app.readers.layout.pattern import Kind, Likeness, Pattern
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock

_STATED = re.compile(r'(?:"?sep=(?=."?$)|LabVIEW Measurement(?=[\t,]))(.)')
"""A first line that gives the delimiter."""
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_LONE_NUMBER = re.compile(r'(?:^|[,;\s"])[-+]?[\d.]+(?:[,;\s"]|$)')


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
        likeness = {n: pattern.likeness(row) for n, row in rows.items()}
        first = self._find_start(rows, likeness) if options.header is None else _first_row(likeness)
        has_names = any(pattern.is_names(cells[n]) for n in cells if n < first)
        if options.header is None and not has_names and _numbers_columns(first, rows, pattern):
            first = _first_row(likeness, after=first)
        self.first_line = first
        below = (row for n, row in rows.items() if n >= first and likeness[n])
        self.sample = [row for row in below if len(row) == pattern.width] or last[-1:]
        self.above = {n: lines[n] for n in cells if n < first}
        skipped = [
            cells[n] for n in self.above if 2 * sum(map(is_number, cells[n])) > len(cells[n])
        ]
        if len(skipped) > max(20, 2 * len(self.sample)):
            raise ReadError(f"a larger table ends above line {first}; split the file there")
        self._cells_above = {tuple(cells[n]) for n in self.above}
        self.start = _labview_start([cells[n] for n in self.above]) if self.is_labview else None

    def _is_aside(self, line: str) -> bool:
        """LabVIEW's settings can look like names and like data, but only they begin with a word."""
        return bool(is_comment(line) or (self.is_labview and re.match("[A-Za-z*]", line)))

    def _find_start(self, rows: Mapping[int, Row], likeness: Mapping[int, Likeness]) -> int:
        """The first row, past settings such as "Rate,100" that look like one until names follow."""
        pattern, first = self.pattern, _first_row(likeness)
        before = [row for n, row in rows.items() if n < first]
        if pattern.width > 2 and any(map(pattern.is_names, before)):
            return first
        begins_with_word = not (is_number(rows[first][0]) or is_stamp(rows[first][0]))
        for n in [n for n in rows if n >= first][:61][:-1]:
            row = rows[n]
            if pattern.is_names(row) and not likeness[n] and row not in before:
                return _first_row(likeness, after=n)
            if not begins_with_word and any(map(is_number, row)):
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


def _first_row(by_line: Mapping[int, Likeness], after: int = 0) -> int:
    """The line of the first row, or of the bad rows that lead up to it: none may be skipped.

    A stray line of the heading may look like a bad row too, but most of its lines do not.
    """
    lines = [n for n in by_line if n > after]
    likeness = [by_line[n] for n in lines]
    if not (alike := np.flatnonzero(likeness).tolist()):
        raise NoDataError("no line is a row of numbers; try --delimiter or --skip-lines")
    k = likeness.index(max(likeness))
    while k and likeness[k - 1]:
        k -= 1
    return lines[k if 2 * alike.index(k) <= k else alike[0]]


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
