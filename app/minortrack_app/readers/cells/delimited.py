"""CSV, TSV and whitespace tables, and so a workbook's sheets and LabVIEW's text.

Arrow parses a chunk of regular rows in one call. A chunk with anything else in it is split
row by row, which is slower, but can say what each odd line is.
"""

import csv
import re
from collections.abc import Iterator, Set
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

from minortrack_app.readers.cells.numbers import MISSING, Notation, find_notations, is_status
from minortrack_app.readers.cells.records import to_block
from minortrack_app.readers.layout.delimiter import NAMES, WHITESPACE, Row, split, squeeze
from minortrack_app.readers.layout.text import Layout
from minortrack_app.readers.options import NoDataError, ReadOptions, quoted
from minortrack_app.readers.source import Chunk, TextSource
from minortrack_app.readers.table import Block, Table, strings


class DelimitedTable(Table):
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self._missing, self.live = source, options.missing, source.live
        while True:
            try:
                self._layout = layout = Layout(source.head, options)
                break
            except NoDataError:
                if not source.extend_head():
                    raise
        self._delimiter, self._width, self.names = layout.delimiter, layout.width, layout.names
        sample = list(
            zip(*layout.sample[:: 1 + len(layout.sample) * self._width // 4000], strict=True)
        )
        labels = [name or str(j + 1) for j, name in enumerate(self.names[: self._width])]
        self._notations = find_notations(sample, labels, options.decimal)
        self._notations += [Notation()] * (len(self.names) - self._width)
        if not any(self.names):  # "ax:" before each number names its column
            self.names = [notation.label[:-1].strip() for notation in self._notations]
        marks = {j: self._notations[j].decimal for j in layout.numeric}
        self._decimal = max(".,", key=[*marks.values()].count)
        self._nulls = frozenset([""])  # it grows as words come, since each one slows Arrow
        self._plain = {  # the columns whose numbers Arrow reads as they are
            j for j, mark in marks.items() if mark == self._decimal and not self._notations[j].units
        }
        self.format = f"text with {NAMES.get(self._delimiter, quoted(self._delimiter))}"
        self.format += " and decimal commas" * (self._decimal == ",")

    def blocks(self) -> Iterator[Block]:
        return self._source.parse(self._parse)

    def _parse(self, chunk: Chunk) -> Block:
        above = max(0, self._layout.first_line - chunk.first_line)
        data = chunk.data.split(b"\n", above)[-1] if above else chunk.data
        data = squeeze(data) if self._delimiter == WHITESPACE and data else data
        rows = Chunk(data, chunk.first_line + above, chunk.n_lines - above)
        block = self._parse_regular(rows, self._plain) or self._parse_row_by_row(rows)
        block.skipped[:0] = [("title or header line", n) for n in self._layout.titles if above]
        block.progress = chunk.progress
        return block

    def _parse_regular(self, chunk: Chunk, plain: Set[int]) -> Block | None:
        types = {str(j): "float64" if j in plain else "string" for j in range(self._width)}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(chunk.data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(chunk.data) + 1, column_names=[*types]
                ),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    null_values=[*(nulls := self._nulls)],
                    decimal_point=self._decimal,
                ),
            )
        except pa.ArrowInvalid as error:
            if not (cell := re.search("invalid value '(.*)'$", str(error))):
                return None
            is_missing = cell[1] in MISSING or cell[1] in self._missing or is_status(cell[1])
            if is_missing and cell[1] not in nulls and len(nulls) < 200:
                self._nulls = nulls | {cell[1]}
                return self._parse_regular(chunk, plain)
            return self._parse_regular(chunk, set()) if plain else None
        places = chunk.first_line + np.arange(chunk.n_lines)
        if table.num_rows < chunk.n_lines:  # Arrow passes over empty lines
            ends = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == ord("\n"))
            places = places[np.diff(ends, prepend=-1) > 1]
        if len(places) != table.num_rows or not table.num_rows:
            return None
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        columns += [pa.nulls(len(places))] * (len(self.names) - self._width)
        block = to_block(columns, places, self._notations, self._missing)
        block.split_line = partial(_split_line, chunk, self._delimiter)
        is_data = ~self._layout.may_be_remarks(block)
        for row in np.flatnonzero(~is_data):
            if kind := self._layout.remark(block.split_line(places[row]), places[row]):
                block.skipped.append((kind, int(places[row])))
            is_data[row] = not kind
        block = block.only(is_data) if block.skipped else block
        # A word among numbers may be one that Arrow cut wrongly, as with a space before a quote.
        return None if any(block.words[j].any() for j in self._plain - plain) else block

    def _parse_row_by_row(self, chunk: Chunk) -> Block:
        rows: list[Row] = []
        places, faults, skipped = [], {}, []
        width, needed = len(self.names), max(self._layout.numeric, default=0) + 1
        for number, row in self._records(chunk):
            if kind := self._layout.remark(row, number):
                skipped.append((kind, number))
                continue
            if len(row) < needed or any(row[width:]):
                shown = quoted(self._delimiter.join(row))
                faults[len(rows)] = f"has {len(row)} cells, not {self._width}: {shown}"
                row = []
            rows.append(row[:width] + [""] * (width - len(row)))
            places.append(number)
        columns = [strings([row[j] for row in rows]) for j in range(width)]
        block = to_block(columns, np.array(places, int), self._notations, self._missing)
        block.faults, block.skipped = faults, skipped
        return block

    def _records(self, chunk: Chunk) -> Iterator[tuple[int, Row]]:
        """Rows with their line numbers. A quoted cell may span lines, but not swallow rows."""
        lines, i = chunk.lines, 0
        while i < len(lines):
            line, span = lines[i], 1
            if line.count('"') % 2:
                reader = csv.reader(lines[i : i + 50], delimiter=self._delimiter)
                next(reader)
                inside = lines[i + 1 : i + reader.line_num]
                widths = [len(split(other, self._delimiter)) for other in inside[:-1]]
                if "".join(inside).count('"') % 2 and self._width not in widths:
                    line, span = " ".join([line, *inside]), reader.line_num
            if line.strip(" \t\0\x1a"):
                yield chunk.first_line + i, split(line, self._delimiter)
            i += span


def _split_line(chunk: Chunk, delimiter: str, number: int) -> Row:
    return split(chunk.lines[number - chunk.first_line], delimiter)
