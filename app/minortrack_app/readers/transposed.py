"""Text tables with one channel on each line. They are turned over in a temporary file."""

import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minortrack_app.readers.delimiter import find_delimiter, is_comment, split
from minortrack_app.readers.numbers import MISSING, find_notations, is_number, strings
from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.source import TextSource
from minortrack_app.readers.table import Block, Table, block_rows, numbered


@dataclass
class _Line:
    number: int
    name: str
    length: int
    offset: int
    text: Any


class TransposedTable(Table):
    format = "text with one channel on each line"
    place = "sample"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the table
        weakref.finalize(self, self._spool.close)
        delimiter = options.delimiter or find_delimiter(source.head.lines()[:50], options.decimal)
        lines = [
            self._store(number, split(line, delimiter), options)
            for chunk in source.chunks()
            for number, line in enumerate(chunk.lines(), chunk.first_line)
            if line.strip(delimiter + " \t") and not is_comment(line)
        ]
        numeric = [line for line in lines if line.offset >= 0]
        if not numeric:
            raise ReadError("no line holds a number")
        self._total = Counter(line.length for line in numeric).most_common(1)[0][0]
        first = next(line.number for line in numeric if line.length == self._total)
        for line in numeric:
            if line.length != self._total and (line.number > first or line.length > 2):
                raise ReadError(f"line {line.number} has {line.length} values, not {self._total}")
        self._lines = [line for line in lines if line.length == self._total]
        self._titles = [("text line", x.number) for x in lines if x.length != self._total]
        self.names = [line.name for line in self._lines]

    def _store(self, number: int, cells: list[str], options: ReadOptions) -> _Line:
        labelled = not is_number(cells[0]) and cells[0] not in (*MISSING, *options.missing)
        name = cells.pop(0) if options.header or (labelled and options.header is None) else ""
        sample = cells[:: 1 + len(cells) // 200]
        [notation] = find_notations([sample], [name or str(number)], options.decimal)
        values, text = notation.parse(strings(cells), options.missing)
        offset = -1 if np.isnan(values).all() else self._spool.tell()
        if offset >= 0:
            self._spool.write(values.tobytes())
        return _Line(number, name, len(cells), offset, text)

    def blocks(self) -> Iterator[Block]:
        step = block_rows(len(self.names))
        for start in range(0, self._total, step):
            count = min(step, self._total - start)
            block = numbered(np.full((len(self.names), count), np.nan).T, start, self._total)
            block.skipped = [] if start else self._titles
            for j, line in enumerate(self._lines):
                if line.offset >= 0:
                    self._spool.seek(line.offset + 8 * start)
                    block.values[:, j] = np.frombuffer(self._spool.read(8 * count))
                if line.text is not None:
                    block.text[j] = line.text.slice(start, count)
            yield block
