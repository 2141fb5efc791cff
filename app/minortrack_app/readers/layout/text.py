"""Where the table lies in a text.

The last lines of the head show what a row looks like. The table begins with the first line that
looks so and has no names below it, and the best-fitting line above that holds its names.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from minortrack_app.readers.cells.numbers import MISSING, decimal_marks, is_number, is_stamp
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.layout.delimiter import (
    WHITESPACE,
    Row,
    find_delimiter,
    is_comment,
    split,
)
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import Chunk
from minortrack_app.readers.table import Array, Block, distinct

_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|std\D*|count|mittelwert"
_UNIT = re.compile(
    r"[(\[].*|\S{1,7}/\S{1,7}|[kMmµun]?([VAWNsgm]|Hz|Pa|bar)|°.|[-%]?"
    r"|(?i:volts?|amp(ere)?s?|watts?|sec(ond)?s?|deg ?\w*|rpm|utc)"
)


class Layout:
    """The delimiter, the names, the columns of numbers, and the lines that are no data."""

    def __init__(self, head: Chunk, options: ReadOptions) -> None:
        self._missing = MISSING.union(options.missing)
        numbered = enumerate(head.lines, head.first_line)
        count = min(2000, max(300, 50_000 * head.n_lines // max(1, len(head.data))))
        lines = dict(islice((pair for pair in numbered if pair[1].strip(",; \t")), count))
        top = lines.get(head.first_line, "")
        if stated := re.fullmatch(r'"?sep=(.)"?', top):  # a hint for Excel
            del lines[head.first_line]
        # LabVIEW's settings can look like names and like data, but only they begin with a word.
        self._labview = re.match(r"LabVIEW Measurement([\t,])?", top)
        told = options.delimiter or (stated and stated[1]) or (self._labview and self._labview[1])
        self.delimiter = told or find_delimiter([*lines.values()], options.decimal)
        cells = {n: row for n, line in lines.items() if any(row := split(line, self.delimiter))}
        rows = [[] if self._is_set_aside(lines[n]) else row for n, row in cells.items()]
        self._learn_rows(rows, [*lines.values()])

        candidates = range(bool(options.header), len(rows))
        start = next((i for i in candidates if self._is_data(rows[i])), None)
        if start is None:
            raise NoDataError(
                "no line looks like a row of numbers; try --delimiter or --skip-lines"
            )
        start = self._past_false_starts(rows, start) if options.header is None else start
        typical = [row for row in rows[start:] if len(row) == self.width and self._is_data(row)]
        self.sample: list[Row] = typical or self.sample
        *above, self.first_line = [*cells][: start + 1]
        offered = above[: {None: len(above), True: 1, False: 0}[options.header]]
        offered = [n for n in offered if not self._labview or lines[n].startswith("X_Value")]
        header, self.names = self._find_header({n: lines[n] for n in offered}, bool(options.header))
        self.titles = [number for number in above if number != header]
        self._above = {tuple(cells[number]) for number in above}

    def _is_set_aside(self, line: str) -> bool:
        return bool(is_comment(line) or (self._labview and re.match("[A-Za-z*]", line)))

    def _learn_rows(self, rows: Sequence[Row], lines: Sequence[str]) -> None:
        """Note what the last rows have in common. Further up, settings may outnumber them."""
        last = list(islice((row for row in reversed(rows) if any(map(is_number, row))), 200))[::-1]
        if not last:
            raise NoDataError(
                f"no line holds a number in a cell of its own (one reads {quoted(lines[-1])})"
                if lines
                else "there is no data"
            )
        widths = Counter(map(len, last[-30:]))
        self.width = max(widths, key=lambda width: widths[width] * width)
        self.sample = [row for row in last if len(row) == self.width][-max(5, 4000 // self.width) :]
        filled = [
            [c for c in cells if c not in self._missing or is_number(c)]
            for cells in zip(*self.sample, strict=True)
        ]
        # Above bare numbers, "10 cm" is a name and "Rate: 100" a setting.
        self.numeric: dict[int, Callable[[str], object]] = {
            j: decimal_marks if _mostly(decimal_marks, cells) else is_number
            for j, cells in enumerate(filled)
            if _mostly(is_number, cells)
        }
        self._starts_with_digits = _mostly(
            re.compile(r"^\W*\d|\d[:/.-]\d|\d,? \d").search, filled[0]
        )
        self._is_dated = self._starts_with_digits and 0 not in self.numeric
        self._date_marks = set(re.sub(r"[\w\s]", "", "".join(filled[0])))
        words = f"{_TOTAL}|{_STATISTIC}" if self._starts_with_digits else _TOTAL
        any_word = rf"|{_TOTAL}\b|[A-Za-z][^\d/]*$" * self._is_dated
        self._is_summary = re.compile(rf"(?i)\W*(?:{words})\W*${any_word}").match

    def _words(self, row: Row) -> Row:
        """What a row has in place of numbers."""
        others = [row[j] for j, fits in self.numeric.items() if j < len(row) and not fits(row[j])]
        return [cell for cell in others if cell not in self._missing]

    def _is_names(self, row: Row) -> bool:
        """Whether the row has a word above every column of numbers, most of them different."""
        return 2 * len(set(words := self._words(row))) > len(words) == len(self.numeric)

    def _is_data(self, row: Row) -> bool:
        if 2 * len(row) <= self.width:
            return False
        has_digits = re.search(r"(?i)\d|^[+-]?inf(inity)?$", row[0])
        if self._starts_with_digits and row[0] not in self._missing and not has_digits:
            return False
        numbers = sum(bool(fits(row[j])) for j, fits in self.numeric.items() if j < len(row))
        if self._is_dated and row[0][:1].isdigit() and self._date_marks.intersection(row[0]):
            return len(row) == self.width or numbers > 0
        if (words := len(self._words(row))) > 1:
            return numbers > 2 * words
        return numbers > 0 or (
            not words and any(row[j].isalpha() for j in self.numeric if j < len(row))
        )

    def _past_false_starts(self, rows: Sequence[Row], start: int) -> int:
        """Step over settings such as "Rate,100" above the names, and names that are numbers."""
        if any(map(self._is_names, rows[:start])) and self.width > 2:
            return start
        ahead = range(start + 1, min(start + 60, len(rows) - 1))
        for i in ahead:
            if rows[i - 1] and is_number(rows[i - 1][0]):
                break
            below = next((j for j in range(i + 1, len(rows))[:4] if self._is_data(rows[j])), None)
            is_new = rows[i] not in rows[:start] and len(rows[i]) >= self.width
            if below and is_new and self._is_names(rows[i]) and not self._is_data(rows[i]):
                return below
        if self._is_dated and not (start or rows[0][0]) and ahead:  # ",101,102" above the times
            return 1
        counting = [str(k) for k in range(self.width)]  # what pandas calls unnamed columns
        if rows[start] in (counting, ["", *counting[:-1]]) and ahead and self.width > 1:
            return start + (not all(cell.lstrip("-").isdigit() for cell in rows[start + 1]))
        return start

    def _find_header(self, above: dict[int, str], required: bool) -> tuple[int | None, Row]:
        """The number of the line of names, if there is one, and a name for each column."""
        cells = {number: self._split_names(line) for number, line in above.items()}
        if self.delimiter == WHITESPACE and not required:  # any sentence has cells; few are names
            cells = {n: row for n, row in [*cells.items()][-4:] if not {"=", ":"}.intersection(row)}
        fitting = {n: names for n, row in cells.items() if (names := self._fit(row))}
        for n in [n for n in fitting if n - 1 in fitting and all(map(_UNIT.fullmatch, cells[n]))]:
            if self.width > 1:  # the units of the names above
                del fitting[n]
        if fitting:
            chosen = max(fitting, key=lambda number: (*self._merit(fitting[number]), number))
            return chosen, fitting[chosen]
        if not cells:
            return None, [""] * self.width
        last, row = cells.popitem()
        is_prose = (
            self.delimiter == WHITESPACE or is_comment(above[last]) or sum(map(bool, row)) < 2
        )
        halves = self.delimiter == "," and all(typical[-1].isdigit() for typical in self.sample)
        if required or not is_prose or (halves and (len(row), self.width) == (1, 2)):
            hint = "--decimal , if its commas are decimal marks, " if halves else ""
            raise ReadError(  # it can mean that the rows were split wrongly
                f"line {last} ({quoted(above[last])}) has {len(row)} names, but the rows below it "
                f"have {self.width} cells; use {hint}--delimiter, or --skip-lines {last} if it is "
                "no header"
            )
        return None, [""] * self.width

    def _split_names(self, line: str) -> Row:
        if (
            (names := split(line, self.delimiter))[0] == "#"
            and len(names) == self.width
            and self.delimiter != WHITESPACE
        ):
            return names  # above the numbers of the rows
        line = re.sub(r"^\s*(#+|//|%+(?! \w+[,;\t])|~A\w*) *", "", line)
        names = split(line, self.delimiter)
        if self.delimiter != WHITESPACE:
            return names
        with_units = re.findall(r"\S+(?: ?[(\[][^)\]]*[)\]])?", line)
        ways = [names, with_units, re.split(r"\s{2,}|\t", line.strip())]
        if self.width > 2 and ":" in self.sample[-1][1]:  # one name above a date and a time
            ways += [[row[0], "", *row[1:]] for row in ways if row and is_time_name(row[0])]
        return next(
            (row for row in ways if len(row) == self.width), names * (len(names) < self.width)
        )

    def _fit(self, row: Row) -> Row | None:
        """The row as a name for each column, if it can be that."""
        width, names, first = self.width, list(row), self.sample[0]
        while len(names) > width and not names[-1]:
            names.pop()
        if len(names) > width:  # columns for notes, which most rows leave off
            is_shifted = any(is_time_name(names[j]) for j in self.numeric if j)
            return names if self._is_names(names) and not is_shifted else None
        start = int(first[0]) if re.fullmatch("[0-9]{1,9}", first[0]) else 0
        is_numbered = [row[0] for row in self.sample[:3]] == [str(start + k) for k in range(3)]
        if len(names) == width - 1 > 1 and is_numbered and first[-1]:  # R names no row numbers
            names = names if is_time_name(names[0]) and not is_stamp(first[1]) else ["", *names]
        if not any(any(row[len(names) :]) for row in self.sample):
            names += [""] * (width - len(names))
        named = sum(bool(names[j]) for j in self.numeric if j < len(names))
        is_named = 2 * named > len(self.numeric) or (named and all(names[1:]))
        return names if len(names) == width and is_named else None

    def _merit(self, names: Row) -> tuple[int, bool, bool, bool]:
        """Names differ from each other, are no values, are long, and often include a time."""
        words = {
            n for n in names[: self.width] if not (n in MISSING or is_number(n) or is_stamp(n))
        }
        clock = any(is_time_name(name) and len(name) > 3 for name in names)
        is_brief = _mostly(
            lambda name: _UNIT.fullmatch(name) or re.fullmatch(r"\D{,4}", name), names
        )
        return len(words) + clock * self.width // 2, clock, len(names) == self.width, not is_brief

    def remark(self, row: Row, number: int) -> str | None:
        """What a line below the first row of data is, if it is no such row."""
        filled = [cell for cell in row if cell]
        if not filled:
            return "blank row"
        if tuple(row) in self._above and not self._is_data(row):
            return "repeated header line"
        if re.match(r"[-+.]?\d", row[0]) or (row[0] and row[0] in self._missing):
            return None
        if self._is_set_aside(row[0]):
            return "title or header line" if self._labview else "comment line"
        if self._is_names(row) and 2 * len({*filled} & {*self.names}) > len(filled) > 1:
            raise ReadError(f"line {number} names other columns than before; split the file there")
        if filled == row[:1] and (
            len(row) < self.width or (self._starts_with_digits and self.width > 1)
        ):
            return "text line"
        return "summary row" if any(map(is_number, filled)) and self._is_summary(row[0]) else None

    def may_be_remarks(self, block: Block) -> Array:
        """A mask of the rows that `remark` has to see."""
        doubtful = np.ones(len(block.places), bool)
        for j in self.numeric:
            if not (doubtful := doubtful & np.isnan(block.values[:, j])).any():
                break
        if 0 in block.text and not _start_with_digits(block.text[0]):
            cells, index = distinct(block.text[0])
            is_odd = [bool(self._is_set_aside(cell) or self._is_summary(cell)) for cell in cells]
            doubtful |= np.array(is_odd)[index]
        return doubtful


def _start_with_digits(cells: Any) -> bool:
    """Whether all of an Arrow array's strings do. Their first bytes tell, at almost no cost."""
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells)]
    return (
        bool(text) and np.frombuffer(text, np.uint8).take(starts, mode="clip").tobytes().isdigit()
    )


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
