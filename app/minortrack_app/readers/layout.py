"""Where the table lies in a text.

The last lines of the head show what a row looks like. The table begins with the first line that
looks so, and the line above it that names its columns best is the header.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from statistics import mode, multimode

from minortrack_app.readers.cells.numbers import MISSING, decimal_marks, is_number, is_stamp
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock

Row = list[str]

WHITESPACE = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", WHITESPACE: "spaces"}
"""In order of preference: a file that has one of the first seldom has it by chance."""

_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|std\D*|count|mittelwert"
_UNIT = re.compile(
    r"[(\[].*|\S{1,7}/\S{1,7}|[kMmµun]?([VAWNsgm]|Hz|Pa|bar)|°.|[-%]?"
    r"|(?i:volts?|amp(ere)?s?|watts?|sec(ond)?s?|deg ?\w*|rpm|utc)"
)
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

    def merit(delimiter: str) -> tuple[bool, int, int]:
        rows = [split(line, delimiter) for line in lines]
        rows = [row for row in rows if len(row) > 1 and any(map(is_number, row))]
        if 4 * len(rows) <= len(lines):
            return False, 0, 0
        stuck = mode(sum(map(_hides_number, row)) for row in reversed(rows))
        return True, -stuck, sum(map(is_number, rows[-1])) if stuck else 0

    best = max((delimiter for delimiter in DELIMITERS if delimiter != decimal), key=merit)
    in_one_column = next((d for d in "\t;" if d in "".join(lines) or decimal == ","), ",")
    return best if merit(best)[0] else in_one_column


def _hides_number(cell: str) -> bool:
    """Whether a cell is no number, but would give one if it were split further."""
    if not cell or is_number(cell):
        return False
    return any(map(is_number, re.split(r" *[\t;|,] *", cell))) or all(map(is_number, cell.split()))


class Layout:
    """The delimiter, the names, the columns of numbers, and the lines that are no data."""

    def __init__(self, head: TextBlock, options: ReadOptions) -> None:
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
        rows = {n: row for n, row in cells.items() if not self._is_set_aside(lines[n])}
        if not (last := [row for row in rows.values() if any(map(is_number, row))][-200:]):
            example = "".join(f" (one reads {quoted(line)})" for line in [*lines.values()][-1:])
            raise NoDataError(f"there is no data: no line holds a number in its own cell{example}")
        self._learn_rows(last)

        data = [n for n, row in rows.items() if self._is_data(row)]
        header = min(cells) if options.header else 0
        if options.header is None and data:
            header = self._names_among_data(rows, data[0])
        if not (data := [n for n in data if n > header]):
            raise NoDataError("no line is a row of numbers; try --delimiter or --skip-lines")
        self.first_line = data[0]
        self.sample: list[Row] = [
            rows[n] for n in data if len(rows[n]) == self.width
        ] or self.sample
        above = [n for n in cells if n < self.first_line]
        offered = above[: {None: len(above), True: 1, False: 0}[options.header]]
        offered = [n for n in offered if not self._labview or lines[n].startswith("X_Value")]
        header, self.names = self._find_header({n: lines[n] for n in offered}, bool(options.header))
        self.titles = [n for n in above if n != header]
        self.start = _labview_start([cells[n] for n in above]) if self._labview else None
        self._above = {tuple(cells[n]) for n in above}

    def _is_set_aside(self, line: str) -> bool:
        return bool(is_comment(line) or (self._labview and re.match("[A-Za-z*]", line)))

    def _learn_rows(self, last: Sequence[Row]) -> None:
        """Note what the last rows have in common. Further up, settings may outnumber them."""
        self.width = max(multimode(len(row) for row in last[-30:] for _ in row))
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
        self._is_dated = 0 not in self.numeric and _mostly(is_stamp, filled[0])
        self._has_labels = not (self._is_dated or 0 in self.numeric)
        words = _TOTAL if self._has_labels else f"{_TOTAL}|{_STATISTIC}"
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
        """Whether a row begins as the others do, and has its date or most of its numbers."""
        begins_so = row[0] in self._missing or re.search(r"(?i)\d|^[+-]?inf(inity)?$", row[0])
        if 2 * len(row) <= self.width or not (begins_so or self._has_labels):
            return False
        if self._is_dated and row[0][:1].isdigit() and is_stamp(row[0]) and len(row) == self.width:
            return True
        words = len(self._words(row))
        values = sum(bool(row[j].strip("-")) for j in self.numeric if j < len(row)) - words
        return values > (2 * words if words > 1 else 0)

    def _names_among_data(self, rows: dict[int, Row], first: int) -> int:
        """The line of a header that looks like data or lies below settings that do, or else 0."""
        row, below = rows[first], [n for n in rows if n > first][:60]
        if not below or any(self._is_names(rows[n]) for n in rows if n < first and self.width > 2):
            return 0
        counting = [str(k) for k in range(self.width)]  # what pandas calls unnamed columns
        is_pandas = self.width > 1 and row in (counting, ["", *counting[:-1]])
        if (is_pandas and not all(cell.lstrip("-").isdigit() for cell in rows[below[0]])) or (
            self._is_dated and first == min(rows) and not row[0]  # ",101,102" above the times
        ):
            return first
        names = (n for n in below[:-1] if self._is_names(rows[n]) and not self._is_data(rows[n]))
        found = 0 if is_number(row[0]) or (self._is_dated and is_stamp(row[0])) else next(names, 0)
        return 0 if any(rows[n] == rows.get(found) for n in rows if n < first) else found

    def _find_header(self, above: dict[int, str], required: bool) -> tuple[int, Row]:
        """The number of the line of names, or 0, and a name for each column."""
        offered = [*above]
        if self.delimiter == WHITESPACE and not required:  # any sentence has cells; few are names
            offered = [n for n in offered[-4:] if not {"=", ":"}.intersection(above[n].split())]
        fitting = {n: names for n in offered if (names := self._as_names(above[n]))}
        # Of two lines together, the lower may hold units, or the upper groups, which leave gaps.
        gaps = {n: not all(fitting[n][j] for j in self.numeric if j) for n in fitting}
        ranked = {*fitting}
        for n in (n for n in fitting if n - 1 in fitting and self.width > 1):
            if all(map(_UNIT.fullmatch, fitting[n])):
                ranked.discard(n)
            elif gaps[n - 1] and not gaps[n]:
                ranked.discard(n - 1)
        if ranked:
            best = max(ranked, key=lambda n: (*self._merit(fitting[n]), n))
            return best, fitting[best]
        for n in offered[-1:]:  # names that do not fit can mean that the rows were split wrongly
            count = sum(map(bool, split(above[n], self.delimiter)))
            is_prose = self.delimiter == WHITESPACE or is_comment(above[n]) or count < 2
            halves = self.delimiter == "," and all(row[-1].isdigit() for row in self.sample)
            if required or not is_prose or (halves and (count, self.width) == (1, 2)):
                hint = "--decimal , if its commas are decimal marks, " if halves else ""
                raise ReadError(
                    f"line {n} ({quoted(above[n])}) has {count} names, but the rows below it have "
                    f"{self.width} cells; use {hint}--delimiter, or --skip-lines {n} if it is no "
                    "header"
                )
        return 0, [""] * self.width

    def _as_names(self, line: str) -> Row | None:
        """The first reading of a line that has a name for most columns of numbers."""
        for names in self._readings(line):
            while len(names) > self.width and not names[-1]:
                names.pop()
            if len(names) > self.width and self.delimiter != WHITESPACE:  # rows leave notes off
                is_shifted = any(is_time_name(names[j]) for j in self.numeric if j)
                return names if self._is_names(names) and not is_shifted else None
            if not any(any(row[len(names) :]) for row in self.sample):
                names += [""] * (self.width - len(names))
            named = sum(bool(names[j]) for j in self.numeric if j < len(names))
            is_named = 2 * named > len(self.numeric) or (named and all(names[1:]))
            if len(names) == self.width and is_named:
                return names
        return None

    def _readings(self, line: str) -> Iterator[Row]:
        """The ways in which a line may hold names."""
        if self.delimiter == WHITESPACE or not line.startswith(f"#{self.delimiter}"):
            line = re.sub(r"^\s*(#+|//|%+(?! \w+[,;\t])|~A\w*) *", "", line)
        ways, first = [split(line, self.delimiter)], self.sample[0]
        if self.delimiter == WHITESPACE:
            ways += [re.findall(r"\S+(?: ?[(\[][^)\]]*[)\]])?", line)]  # with units
            ways += [re.split(r"\s{2,}|\t", line.strip())]
        yield from ways
        start = int(first[0]) if re.fullmatch("[0-9]{1,9}", first[0]) else 0
        is_numbered = [row[0] for row in self.sample[:3]] == [str(start + k) for k in range(3)]
        for names in (way for way in ways if len(way) == self.width - 1 > 1):
            if is_numbered and (is_stamp(first[1]) or not is_time_name(names[0])):
                yield ["", *names]  # R names no row numbers
            elif is_time_name(names[0]) and ":" in first[1]:
                yield [names[0], "", *names[1:]]  # one name above a date and a time

    def _merit(self, names: Row) -> tuple[int, bool, bool, bool]:
        """Names differ from each other, are no values, are long, and often include a time."""
        words = {
            n for n in names[: self.width] if not (n in MISSING or is_number(n) or is_stamp(n))
        }
        clock = any(is_time_name(name) and len(name) > 3 for name in names)
        is_brief = _mostly(re.compile(rf"{_UNIT.pattern}|\D{{,4}}").fullmatch, names)
        return len(words) + clock * self.width // 2, clock, len(names) == self.width, not is_brief

    def remark(self, row: Row, number: int) -> str | None:
        """What a line below the first row of data is, if it is no such row."""
        if not (filled := [cell for cell in row if cell]):
            return "blank row"
        if tuple(row) in self._above and not self._is_data(row):
            return "repeated header line"
        if re.match(r"[-+.]?\d", row[0]) or (row[0] and row[0] in self._missing):
            return None
        if self._is_set_aside(row[0]):
            return "title or header line" if self._labview else "comment line"
        if self._is_names(row) and 2 * len({*filled} & {*self.names}) > len(filled) > 1:
            raise ReadError(f"line {number} names other columns than before; split the file there")
        if filled == row[:1] and self.width > 1 and (len(row) < self.width or not self._has_labels):
            return "text line"
        return "summary row" if any(map(is_number, filled)) and self._is_summary(row[0]) else None

    def may_lead_remark(self, cell: str) -> bool:
        """Whether a row with this first cell may be a remark, even if it has numbers."""
        return self._is_set_aside(cell) or bool(self._is_summary(cell))


def _labview_start(settings: Sequence[Row]) -> datetime | None:
    """The date and time of the first segment, which follow those of the file."""
    said = {row[0]: row[1] for row in settings if len(row) > 1}
    try:
        return datetime.fromisoformat(f"{said['Date'].replace('/', '-')} {said['Time']}")
    except (KeyError, ValueError):
        return None


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
