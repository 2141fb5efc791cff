"""What a table's rows look like, and how far another line resembles them."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, IntEnum
from statistics import multimode

from minortrack_app.readers.cells.numbers import (
    MISSING,
    decimal_marks,
    is_number,
    is_stamp,
    is_status,
)
from minortrack_app.readers.channels.names import is_time_name
from minortrack_app.readers.layout.delimiter import Row

Kind = Enum("Kind", "BLANK MISSING NUMBER LABELLED DATE WORD")
"""What a cell holds. A labelled number has a unit or a name with it, as in "12 mV" or "T=21.5"."""
Likeness = IntEnum("Likeness", "NO_ROW BAD_ROW ROW", start=0)

_LIKE_A_VALUE = re.compile(r"(?i)\d|^[<>]|^[+-]?inf(inity)?$")
_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|std\D*|count|mittelwert"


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
        begins_so = row[0] in self.missing or _LIKE_A_VALUE.search(row[0]) or is_status(row[0])
        names_time = self.kinds[0] in (Kind.DATE, Kind.NUMBER) and is_time_name(row[0])
        if names_time or not (begins_so or self.has_labels):
            return Likeness.NO_ROW
        if 2 * len(row) <= self.width:
            is_cut = self.kind(row[0]) == self.kinds[0] == Kind.DATE and any(map(is_number, row))
            return Likeness.BAD_ROW if is_cut else Likeness.NO_ROW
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
        is_overloaded = len({*words}) == 1 and self.kind(row[0]) == Kind.NUMBER  # "0.1,OL,OL"
        return Likeness.BAD_ROW if values and (flaws == 1 or is_overloaded) else Likeness.NO_ROW

    def is_names(self, row: Row) -> bool:
        """Whether a line has a word above every column of numbers, most of them different."""
        return 2 * len(set(words := self.words(row))) > len(words) == len(self.numeric)

    def is_summary(self, label: str) -> bool:
        """Among labels only a total stands out, among numbers "Max" too, among dates any word."""
        words = _TOTAL if self.has_labels else f"{_TOTAL}|{_STATISTIC}"
        any_word = rf"|{_TOTAL}\b|[A-Za-z][^\d/]*$" * (self.kinds[0] == Kind.DATE)
        return bool(re.match(rf"(?i)\W*(?:{words})\W*${any_word}", label))
