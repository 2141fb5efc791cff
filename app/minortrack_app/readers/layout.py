"""The layout of a text table, as its first lines show it."""

import re
from collections import Counter
from collections.abc import Sequence

from minortrack_app.readers.delimiter import find_delimiter, is_comment, split
from minortrack_app.readers.header import find_header
from minortrack_app.readers.numbers import is_number
from minortrack_app.readers.options import NoDataError, ReadOptions, quoted
from minortrack_app.readers.rows import Row, RowShape
from minortrack_app.readers.source import Chunk


class Layout:
    def __init__(self, head: Chunk, options: ReadOptions) -> None:
        lines = head.lines()
        lines = lines[: max(300, 100_000 * len(lines) // max(1, len(head.data)))][:2000]
        stated = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # a hint for Excel
        if stated:
            lines[0] = ""
        self.delimiter = (
            options.delimiter
            or (stated[1] if stated else None)
            or find_delimiter(lines, options.decimal)
        )
        cells = [split(line, self.delimiter) for line in lines]
        rows = [[] if is_comment(line) else row for line, row in zip(lines, cells, strict=True)]
        sample = _rows_of_usual_width(rows, lines)
        self.shape = shape = RowShape(sample[-max(5, 4000 // len(sample[0])) :], options.missing)

        filled = [i for i, row in enumerate(cells) if any(row)]
        start = next((i for i in filled[bool(options.header) :] if shape.is_data(rows[i])), None)
        if start is None:
            raise NoDataError(
                "no line looks like a row of numbers; try --delimiter or --skip-lines"
            )
        if options.header is None:
            start = _past_false_starts(rows, start, shape)
        self.first_line = head.first_line + start
        typical = [row for row in rows[start:] if len(row) == shape.width and shape.is_data(row)]
        self.sample = typical or sample
        """Typical rows."""

        above = {head.first_line + i: lines[i] for i in filled if i < start}
        considered = {None: len(above), True: 1, False: 0}[options.header]
        header, self.names = find_header(
            dict([*above.items()][:considered]),
            self.delimiter,
            self.sample,
            shape,
            bool(options.header),
        )
        self.titles = [number for number in above if number != header]
        """The numbers of the other lines above the data."""
        self._above = {tuple(row) for row in cells[:start] if any(row)}

    def kind_of_remark(self, row: Row) -> str | None:
        """What a line below the first row of data is, if it is no such row."""
        if tuple(row) in self._above and not self.shape.is_data(row):
            return "repeated header line"
        return self.shape.kind_of_remark(row)


def _rows_of_usual_width(rows: Sequence[Row], lines: Sequence[str]) -> list[Row]:
    with_numbers = [row for row in rows if any(map(is_number, row))]
    if not with_numbers:
        last = next((line for line in reversed(lines) if line.strip()), None)
        raise NoDataError(
            f"no line holds a number in a cell of its own (one reads {quoted(last)})"
            if last
            else "there is no data"
        )
    widths = Counter(map(len, with_numbers[-30:]))  # the last, since settings may outnumber rows
    width = max(widths, key=lambda width: widths[width] * width)
    return [row for row in with_numbers if len(row) == width]


def _past_false_starts(rows: Sequence[Row], start: int, shape: RowShape) -> int:
    """Step over settings such as "Rate,100" above the names, and over names that are numbers."""
    if any(shape.is_names(row) for row in rows[:start]) and shape.width > 2:
        return start
    ahead = range(start + 1, min(start + 60, len(rows) - 1))
    for i in ahead:
        if rows[i - 1] and is_number(rows[i - 1][0]):
            break
        below = next((j for j in range(i + 1, len(rows))[:4] if shape.is_data(rows[j])), None)
        is_new = rows[i] not in rows[:start] and len(rows[i]) >= shape.width
        if below and is_new and shape.is_names(rows[i]) and not shape.is_data(rows[i]):
            return below
    if shape.is_stamped and not (start or rows[0][0]) and ahead:  # ",101,102" above the times
        return 1
    counting = [str(k) for k in range(shape.width)]  # what pandas calls unnamed columns
    if rows[start] in (counting, ["", *counting[:-1]]) and ahead and shape.width > 1:
        return start + (not all(cell.lstrip("-").isdigit() for cell in rows[start + 1]))
    return start
