"""CSV, TSV and whitespace tables.

Arrow parses a chunk of regular rows in one call. A chunk with anything else in it is split
row by row, which is slower, but can say what each odd line is.
"""

import csv
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from minortrack_app.readers.delimiter import NAMES, WHITESPACE, split, squeeze, trim
from minortrack_app.readers.layout import Layout
from minortrack_app.readers.nested import to_block
from minortrack_app.readers.numbers import MISSING, Notation, find_notations, strings
from minortrack_app.readers.options import NoDataError, ReadOptions, quoted
from minortrack_app.readers.rows import Row
from minortrack_app.readers.source import Chunk, TextSource
from minortrack_app.readers.table import Block, Table, is_valid


class DelimitedTable(Table):
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self._missing, self.live = source, options.missing, source.live
        self._layout = layout = _find_layout(source, options)
        self._delimiter, self._shape, self.names = layout.delimiter, layout.shape, layout.names
        self._width = width = layout.shape.width
        sample = list(zip(*layout.sample[:: 1 + len(layout.sample) * width // 10_000], strict=True))
        labels = [name or str(j + 1) for j, name in enumerate(self.names[:width])]
        self._notations = find_notations(sample, labels, options.decimal)
        self._notations += [Notation()] * (len(self.names) - width)
        if not any(self.names):  # "ax:" before each number names its column
            self.names = [(n.dress or [""])[0][:-1].strip() for n in self._notations]
        marks = [self._notations[j].decimal for j in self._shape.numeric]
        self._decimal = max(".,", key=marks.count)
        plain = {*"0123456789+-eE", self._decimal}
        self._plain = {  # the columns whose numbers Arrow reads as they are
            j
            for j, mark in zip(self._shape.numeric, marks, strict=True)
            if mark == self._decimal and plain.issuperset("".join(set(sample[j]) - MISSING))
        }
        self.format = f"text with {NAMES.get(self._delimiter, quoted(self._delimiter))}"
        self.format += " and decimal commas" * (self._decimal == ",")

    def blocks(self) -> Iterator[Block]:
        titles = [("title or header line", number) for number in self._layout.titles]
        for chunk in self._source.chunks():
            above = max(0, self._layout.first_line - chunk.first_line)
            data = chunk.data.split(b"\n", above)[-1]
            data = squeeze(data) if self._delimiter == WHITESPACE and data else data
            rows = Chunk(data, chunk.first_line + above)
            block = self._parse_regular(rows) or self._parse_row_by_row(rows)
            block.skipped[:0], block.progress, titles = titles, chunk.progress, []
            yield block

    def _split(self, line: str) -> Row:
        return split(line, self._delimiter)

    def _parse_regular(self, chunk: Chunk) -> Block | None:
        keys = [str(j) for j in range(self._width)]
        types = {k: pa.float64() if j in self._plain else pa.string() for j, k in enumerate(keys)}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(chunk.data),
                pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 22),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    null_values=[*MISSING, *self._missing],
                    decimal_point=self._decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        ends = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == ord("\n"))
        places = chunk.first_line + np.flatnonzero(np.diff(ends, prepend=-1) > 1)
        if len(places) != table.num_rows or not table.num_rows:
            return None
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        columns += [pa.nulls(len(places))] * (len(self.names) - self._width)
        block = to_block(columns, places, self._notations, self._missing)
        return None if self._may_have_remarks(block) else block

    def _may_have_remarks(self, block: Block) -> bool:
        no_numbers = np.isnan(block.values).all(axis=1)
        if 0 not in block.text:
            return bool(no_numbers.any())
        import pyarrow.compute as pc

        if self._shape.is_stamped:
            no_numbers &= ~is_valid(block.text[0])
        found = pc.match_substring_regex(block.text[0], self._shape.remark_pattern)
        return bool(found.true_count or no_numbers.any())

    def _parse_row_by_row(self, chunk: Chunk) -> Block:
        rows: list[Row] = []
        places, faults, skipped = [], {}, []
        width, needed = len(self.names), max(self._shape.numeric, default=0) + 1
        for number, row in self._records(chunk):
            if kind := self._layout.kind_of_remark(row):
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
        self._plain -= set(block.text)  # text that came once will come again
        return block

    def _records(self, chunk: Chunk) -> Iterator[tuple[int, Row]]:
        """Rows with their line numbers. A quoted cell may span lines, but not swallow rows."""
        lines, i = chunk.lines(), 0
        while i < len(lines):
            line, span = lines[i], 1
            if line.count('"') % 2:
                reader = csv.reader(lines[i : i + 50], delimiter=self._delimiter)
                next(reader)
                inside = lines[i + 1 : i + reader.line_num]
                swallows = any(len(self._split(other)) == self._width for other in inside[:-1])
                if "".join(inside).count('"') % 2 and not swallows:
                    line, span = " ".join([line, *inside]), reader.line_num
            if trim(line):
                yield chunk.first_line + i, self._split(line)
            i += span


def _find_layout(source: TextSource, options: ReadOptions) -> Layout:
    while True:
        try:
            return Layout(source.head, options)
        except NoDataError:
            if not source.extend_head():
                raise
