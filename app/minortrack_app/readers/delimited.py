"""CSV, TSV and whitespace tables.

Arrow parses a chunk of regular rows in one call. A chunk with anything else in it is split
row by row, which is slower, but can say what each odd line is.
"""

import csv
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from minortrack_app.readers import delimiter as delimiters
from minortrack_app.readers.delimiter import WHITESPACE, is_comment, split, squeeze, trim
from minortrack_app.readers.layout import Layout, NoDataError, Row, find_layout
from minortrack_app.readers.nested import to_block
from minortrack_app.readers.numbers import MISSING, Notation, find_notations, strings
from minortrack_app.readers.options import ReadOptions, quoted
from minortrack_app.readers.source import Chunk, TextSource
from minortrack_app.readers.table import Block, Table

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|std.*|count|mittelwert"


class DelimitedTable(Table):
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self._missing = source, options.missing
        layout, lines = self._survey_head(options)
        self.names, self.live = layout.names, source.live
        self._first_line = source.head.first_line + layout.start
        self._above = {tuple(self._split(line)) for line in lines[: layout.start]}
        self._shape = layout.shape
        self._width = self._shape.width
        spread = layout.sample[:: 1 + len(layout.sample) * self._width // 10_000]
        labels = [name or str(j + 1) for j, name in enumerate(self.names[: self._width])]
        self._notations = find_notations(list(zip(*spread, strict=True)), labels, options.decimal)
        self._notations += [Notation()] * (len(self.names) - self._width)
        marks = [self._notations[j].decimal for j in self._shape.numeric]
        self._decimal = max(".,", key=marks.count)
        self._plain = {j for j in self._shape.numeric if self._is_plain(j, spread)}
        words = f"{_TOTAL}|{_STATISTIC}" if self._shape.starts_with_digits else _TOTAL
        self._summary = rf"(?i)^\W*(?:{words})\W*$"
        self.format = f"text with {delimiters.NAMES.get(self._delimiter, quoted(self._delimiter))}"
        self.format += " and decimal commas" * (self._decimal == ",")
        self._titles = [
            ("title or header line", source.head.first_line + i)
            for i, line in enumerate(lines[: layout.start])
            if i != layout.header and any(self._split(line))
        ]

    def blocks(self) -> Iterator[Block]:
        titles = self._titles
        for chunk in self._source.chunks():
            above = max(0, self._first_line - chunk.first_line)
            data = chunk.data.split(b"\n", above)[-1]
            data = squeeze(data) if self._delimiter == WHITESPACE and data else data
            rows = Chunk(data, chunk.first_line + above)
            block = self._parse_regular(rows) or self._parse_row_by_row(rows)
            block.skipped[:0], block.progress, titles = titles, chunk.progress, []
            yield block

    def _survey_head(self, options: ReadOptions) -> tuple[Layout, list[str]]:
        while True:
            head = self._source.head
            lines = head.lines()
            lines = lines[: max(300, 100_000 * len(lines) // max(1, len(head.data)))][:2000]
            stated = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # Excel's hint
            self._delimiter = options.delimiter or (
                stated[1] if stated else delimiters.find_delimiter(lines, options.decimal)
            )
            lines[:1] = [""] if stated else lines[:1]
            try:
                return find_layout(lines, head.first_line, self._delimiter, options), lines
            except NoDataError:
                if not self._source.extend_head():
                    raise

    def _split(self, line: str) -> Row:
        return split(line, self._delimiter)

    def _is_plain(self, column: int, sample: list[Row]) -> bool:
        """Whether Arrow reads the column's numbers as they are."""
        cells = "".join(row[column] for row in sample if row[column] not in MISSING)
        notation = self._notations[column]
        return notation.decimal == self._decimal and set(cells) <= {
            *"0123456789+-eE",
            self._decimal,
        }

    def _parse_regular(self, chunk: Chunk) -> Block | None:
        keys = [str(j) for j in range(self._width)]
        types = {k: pa.float64() if j in self._plain else pa.string() for j, k in enumerate(keys)}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(chunk.data),
                pyarrow.csv.ReadOptions(
                    column_names=keys, use_threads=False, block_size=len(chunk.data) + 1
                ),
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
        no_numbers = np.isnan(block.values).all(axis=1).any()
        return None if no_numbers or self._has_remarks(block) else block

    def _has_remarks(self, block: Block) -> bool:
        if 0 not in block.text:
            return False
        import pyarrow.compute as pc

        pattern = f"{self._summary}|^(#|//|%)"
        return bool(pc.any(pc.match_substring_regex(block.text[0], pattern)).as_py())

    def _parse_row_by_row(self, chunk: Chunk) -> Block:
        rows: list[Row] = []
        places, faults, skipped = [], {}, []
        width, needed = len(self.names), max(self._shape.numeric, default=0) + 1
        for number, row in self._records(chunk):
            if kind := self._kind_of_remark(row):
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
                if not any(len(self._split(other)) == self._width for other in inside[:-1]) and (
                    "".join(inside).count('"') % 2
                ):
                    line, span = " ".join([line, *inside]), reader.line_num
            if trim(line):
                yield chunk.first_line + i, self._split(line)
            i += span

    def _kind_of_remark(self, row: Row) -> str | None:
        """What a line is, if it is no row of data."""
        filled = [cell for cell in row if cell]
        if not filled:
            return "blank row"
        if tuple(row) in self._above and not self._shape.is_data(row):
            return "repeated header line"
        if re.match(r"[-+.]?\d", row[0]):
            return None
        if is_comment(row[0]):
            return "comment line"
        if re.match(self._summary, row[0]):
            return "summary row"
        is_prose = filled == row[:1] and row[0] not in (*MISSING, *self._missing)
        stands_out = len(row) < self._width or (self._shape.starts_with_digits and self._width > 1)
        return "text line" if is_prose and stands_out else None
