"""Telling a text table's rows of data from its other lines."""

import re
from collections.abc import Callable, Sequence

from minortrack_app.readers.delimiter import is_comment
from minortrack_app.readers.numbers import MISSING, is_bare_number, is_number

Row = list[str]

_DIGIT = re.compile(r"(?i)\d|^[+-]?inf(inity)?$")
_STAMP_OR_NUMBER = re.compile(r"^\W*\d|\d[:/.-]\d|\d,? \d")
_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|std\D*|count|mittelwert"


class RowShape:
    """What the typical rows have in common."""

    def __init__(self, sample: Sequence[Row], missing: Sequence[str]) -> None:
        self._missing = MISSING.union(missing)
        self.width = len(sample[0])
        filled = [
            [cell for cell in cells if cell not in self._missing or is_number(cell)]
            for cells in zip(*sample, strict=True)
        ]
        bare = {j for j, cells in enumerate(filled) if mostly(is_bare_number, cells)}
        self.numeric = [j for j, c in enumerate(filled) if j in bare or mostly(is_number, c)]
        # Above bare numbers, "10 cm" is a name and "Rate: 100" a setting.
        self._tests = {j: is_bare_number if j in bare else is_number for j in self.numeric}
        self._starts_with_digits = mostly(_STAMP_OR_NUMBER.search, filled[0])
        self._stamp_marks = set(re.sub(r"[\w\s]", "", "".join(filled[0])))
        self.is_stamped = self._starts_with_digits and 0 not in self.numeric
        """Whether rows begin with a date, a time or the like."""
        words = f"{_TOTAL}|{_STATISTIC}" if self._starts_with_digits else _TOTAL
        self._summary = rf"(?i)^\W*(?:{words})\W*$"
        self._summary += rf"|^{_TOTAL}\b|^[A-Za-z][^\d/]*$" * self.is_stamped
        self.remark_pattern = f"{self._summary}|^(#|//|%)"
        """What the first cell of a line must match if the line has numbers and is no data."""

    def is_data(self, row: Row) -> bool:
        cells = [row[j] for j in self.numeric if j < len(row)]
        numbers = len(cells) - len(self._others(row))
        words = sum(cell not in self._missing for cell in cells) - numbers
        if not row or 2 * len(row) <= self.width:
            return False
        if self._starts_with_digits and row[0] not in self._missing and not _DIGIT.search(row[0]):
            return False
        if self.is_stamped and row[0][:1].isdigit() and self._stamp_marks.intersection(row[0]):
            return len(row) == self.width or numbers > 0
        if words > 1:
            return numbers > 2 * words
        return numbers > 0 or (not words and any(map(str.isalpha, cells)))

    def is_names(self, row: Row) -> bool:
        """Whether the row has a word above every column of numbers, most of them different."""
        words = [cell for cell in self._others(row) if cell not in self._missing]
        return 2 * len(set(words)) > len(words) == len(self.numeric)

    def _others(self, row: Row) -> Row:
        """What a row has in place of numbers."""
        return [row[j] for j, fits in self._tests.items() if j < len(row) and not fits(row[j])]

    def kind_of_remark(self, row: Row) -> str | None:
        """What a line among the data is, if it is none of it."""
        filled = [cell for cell in row if cell]
        if not filled:
            return "blank row"
        if re.match(r"[-+.]?\d", row[0]) or (row[0] and row[0] in self._missing):
            return None
        if is_comment(row[0]):
            return "comment line"
        stands_out = len(row) < self.width or (self._starts_with_digits and self.width > 1)
        if filled == row[:1] and stands_out:
            return "text line"
        has_numbers = any(map(is_number, filled))
        return "summary row" if has_numbers and re.match(self._summary, row[0]) else None


def mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)
