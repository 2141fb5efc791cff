"""Splitting lines into cells, and finding the delimiter that does it."""

import csv
import re
from collections.abc import Sequence
from statistics import mode

from minortrack_app.readers.cells.numbers import (
    is_number,
)

Row = list[str]

WHITESPACE = " "
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", WHITESPACE: "spaces"}
"""In order of preference: a file that has one of the first seldom has it by chance."""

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
