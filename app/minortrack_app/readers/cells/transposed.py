"""A text with one channel on each line, perhaps led by its name. It is held in memory."""

from collections import Counter

import numpy as np

from minortrack_app.readers.cells.arrays import ArrayTable
from minortrack_app.readers.cells.numbers import MISSING, find_notations, is_number
from minortrack_app.readers.layout.delimiter import find_delimiter, is_comment, split
from minortrack_app.readers.options import (
    NoDataError,
    ReadError,
    ReadOptions,
    quoted,
)
from minortrack_app.readers.source import TextSource
from minortrack_app.readers.table import Table, strings


def open_transposed(source: TextSource, options: ReadOptions) -> Table:
    delimiter = options.delimiter or find_delimiter(source.head.lines[:50], options.decimal)
    lines = {}
    for chunk in source.chunks():
        for number, line in enumerate(chunk.lines, chunk.first_line):
            if is_comment(line) or len(cells := split(line, delimiter)) < 2:
                continue
            is_named = not is_number(cells[0]) and cells[0] not in (*MISSING, *options.missing)
            name = cells.pop(0) if options.header or (is_named and options.header is None) else ""
            [notation] = find_notations([cells[:: 1 + len(cells) // 200]], [name], options.decimal)
            values, is_word = notation.parse(strings(cells), options.missing)
            if np.isnan(values).all():
                continue
            if is_word.any():
                word = quoted(cells[is_word.argmax()])
                raise ReadError(f"line {number}: {word} is not a number; see --missing")
            lines[number] = name, values
    if not lines:
        raise NoDataError("no line holds a number")
    usual = Counter(len(values) for _, values in lines.values()).most_common(1)[0][0]
    for number, (_, values) in lines.items():
        if usual != len(values) > 2:  # shorter ones are settings
            raise ReadError(f"line {number} has {len(values)} values, not {usual}")
    kept = {str(number): values for number, (_, values) in lines.items() if len(values) == usual}
    table = ArrayTable("text with one channel on each line", kept, options)
    table.names, table.place = [lines[int(number)][0] for number in kept], "sample"
    return table
