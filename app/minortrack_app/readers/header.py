"""Which of the lines above a text table's data holds the names of its columns."""

import re
from collections.abc import Mapping, Sequence

from minortrack_app.readers.channels import is_time_name
from minortrack_app.readers.delimiter import WHITESPACE, is_comment, split
from minortrack_app.readers.numbers import MISSING, is_number
from minortrack_app.readers.options import ReadError, quoted
from minortrack_app.readers.rows import Row, RowShape, mostly

_UNITS = re.compile(r"[(\[].*|[^\d\s]{0,4}|\S{1,7}/\S{1,7}")


def find_header(
    above: Mapping[int, str], delimiter: str, sample: Sequence[Row], shape: RowShape, required: bool
) -> tuple[int | None, Row]:
    """The number of the line of names, if there is one, and a name for each column."""
    cells = {number: _cells(line, delimiter, sample[-1]) for number, line in above.items()}
    if delimiter == WHITESPACE and not required:  # any sentence has cells; few are names
        cells = {n: row for n, row in [*cells.items()][-4:] if not {"=", ":"}.intersection(row)}
    fitting = {n: names for n, row in cells.items() if (names := _fit(row, sample, shape))}
    if fitting:
        chosen = max(fitting, key=lambda number: (*_merit(fitting[number], shape), number))
        return chosen, fitting[chosen]
    if cells:
        last = max(cells)
        is_prose = (
            delimiter == WHITESPACE or is_comment(above[last]) or sum(map(bool, cells[last])) < 2
        )
        halves = delimiter == "," and all(row[-1].isdigit() for row in sample)
        if required or not is_prose or (halves and (len(cells[last]), shape.width) == (1, 2)):
            hint = "--decimal , if its commas are decimal marks, " if halves else ""
            raise ReadError(  # it can mean that the rows were split wrongly
                f"line {last} ({quoted(above[last])}) has {len(cells[last])} names, but the rows "
                f"below it have {shape.width} cells; use {hint}--no-header if it is no header, "
                "or --delimiter"
            )
    return None, [""] * shape.width


def _cells(line: str, delimiter: str, typical: Row) -> Row:
    line = re.sub(r"^\s*(#+|//|%+(?! \w+[,;\t])|~A\w*) *", "", line)
    names = split(line, delimiter)
    if delimiter != WHITESPACE:
        return names
    with_units = re.findall(r"\S+(?: ?[(\[][^)\]]*[)\]])?", line)
    aligned = re.split(r"\s{2,}|\t", line.strip())
    options = [names, with_units, aligned]
    if len(typical) > 2 and ":" in typical[1]:  # one name above a date and a time
        options += [[row[0], "", *row[1:]] for row in options if row and is_time_name(row[0])]
    return next(
        (row for row in options if len(row) == len(typical)),
        names if len(names) < len(typical) else [],
    )


def _fit(row: Row, sample: Sequence[Row], shape: RowShape) -> Row | None:
    """The row as a name for each column, if it can be that."""
    width, names = shape.width, list(row)
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) > width:  # columns for notes, which most rows leave off
        is_shifted = any(is_time_name(names[j]) for j in shape.numeric if j)
        return names if shape.is_names(names) and not is_shifted else None
    first = int(sample[0][0]) if re.fullmatch("[0-9]{1,9}", sample[0][0]) else 0
    is_numbered = [row[0] for row in sample[:3]] == [str(first + k) for k in range(3)]
    if len(names) == width - 1 > 1 and is_numbered and not is_time_name(names[0]):
        names = ["", *names] if sample[0][-1] else names  # R gives its row numbers no name
    if not any(any(row[len(names) :]) for row in sample):
        names += [""] * (width - len(names))
    named = sum(bool(names[j]) for j in shape.numeric if j < len(names))
    return names if len(names) == width and 2 * named > len(shape.numeric) else None


def _merit(names: Row, shape: RowShape) -> tuple[int, bool, bool, bool]:
    """Names differ from each other, are no numbers and no units, and often include a time."""
    words = {name for name in names[: shape.width] if name not in MISSING and not is_number(name)}
    clock = any(is_time_name(name) and len(name) > 3 for name in names)
    fits = len(names) == shape.width
    return len(words) + clock * shape.width // 2, clock, fits, not mostly(_UNITS.fullmatch, names)
