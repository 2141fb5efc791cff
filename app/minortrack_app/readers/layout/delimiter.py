"""Splitting lines into cells, and finding the delimiter that does it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from minortrack_app.readers.cells.numbers import is_number

Row = list[str]

WHITESPACE = " "
NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", WHITESPACE: "spaces"}
"""In order of preference: a file that has one of the first seldom has it by chance."""

is_comment = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+!))").match

csv.field_size_limit(1 << 27)


def split(line: str, delimiter: str) -> Row:
    """The trimmed cells of one line."""
    if delimiter == WHITESPACE:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip().strip("\0\x1a") for cell in cells]


def find_delimiter(lines: Sequence[str], decimal: str | None = None) -> str:
    """The delimiter that gives rows of one width and leaves no number stuck to other text."""
    rows = [line for line in lines if re.search(r"\d", line) and not is_comment(line)]
    sample = [line[:2000] for line in rows[-40:]]
    whole = all(len(line) <= 2000 for line in rows[-40:])
    merits = {d: _merit(sample, d, whole) for d in NAMES if d != decimal}
    best = max(merits, key=merits.__getitem__)
    if merits[best][0]:
        return best
    return "\t" if decimal == "," else next((d for d in "\t;" if d in "".join(sample)), ",")


def _merit(lines: Sequence[str], delimiter: str, whole: bool) -> tuple[bool, int, int]:
    rows = [split(line, delimiter) for line in lines]
    rows = [row for row in rows if any(map(is_number, row[:40]))]
    if not rows:
        return False, 0, 0
    width, count = Counter(map(len, rows)).most_common(1)[0]
    typical = [row[:40] for row in rows if len(row) == width][-20:]
    cells = [cell for row in typical for cell in row]
    stuck = round(sum(map(_holds_number, cells)) / len(typical))
    regular = not whole or count >= 0.6 * len(rows)
    usable = width > 1 and len(rows) >= 0.25 * len(lines)
    numbers = sum(map(is_number, cells)) // len(typical)
    return usable, -2 * stuck - (not regular), numbers if stuck else 0


def _holds_number(cell: str) -> bool:
    """Whether a cell is no number, but would give one if it were split further."""
    if not cell or is_number(cell):
        return False
    parts = [part.strip() for part in re.split(r"[\t;|,]", cell)]
    return any(map(is_number, parts)) or all(map(is_number, cell.split()))


def squeeze(data: bytes) -> bytes:
    """Lines of a whitespace table with one space between cells and none around them."""
    text = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    space = text == ord(" ")
    after_gap = np.concatenate([[True], (space | (text == ord("\n")))[:-1]])
    text = text.compress(~(space & after_gap))
    trailing = np.flatnonzero((text[:-1] == ord(" ")) & (text[1:] == ord("\n")))
    return (np.delete(text, trailing) if len(trailing) else text).tobytes()
