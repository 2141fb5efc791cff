"""CSV, TSV and whitespace tables, and so a workbook's sheets and LabVIEW's text.

Arrow parses a chunk of regular rows in one call. A chunk with anything else in it is split
row by row, which is slower, but can say what each odd line is.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from minortrack_app.readers.cells.numbers import MISSING, find_notations, to_block
from minortrack_app.readers.layout import DELIMITERS, WHITESPACE, Layout, Row, split
from minortrack_app.readers.options import NoDataError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock, TextSource
from minortrack_app.readers.table import Block, Table, distinct, strings


class DelimitedTable(Table):
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self._options, self.live = source, options, source.live
        while True:
            try:
                self._layout = layout = Layout(source.head, options)
                break
            except NoDataError:
                if not source.extend_head():
                    raise
        self._delimiter, self._width, self.names = layout.delimiter, layout.width, layout.names
        some = layout.sample[:: 1 + len(layout.sample) * self._width // 4000]
        sample = [[cell for row in some for cell in row[j : j + 1]] for j in range(len(self.names))]
        self._notations = find_notations(sample, self.names, options.decimal)
        if not any(self.names):  # "ax:" before each number names its column
            self.names = [notation.label[:-1].strip() for notation in self._notations]
        marks = {j: self._notations[j].decimal for j in layout.numeric}
        self._decimal = max(".,", key=[*marks.values()].count)
        self._plain = {  # the columns whose numbers Arrow reads as they are
            j for j, mark in marks.items() if mark == self._decimal and not self._notations[j].units
        }
        self.format = f"text with {DELIMITERS.get(self._delimiter, quoted(self._delimiter))}"
        self.format += " and decimal commas" * (self._decimal == ",")
        self.start = layout.start

    def blocks(self) -> Iterator[Block]:
        return self._source.parse(self._parse)

    def _parse(self, chunk: TextBlock) -> Block:
        above = max(0, self._layout.first_line - chunk.first_line)
        data = chunk.data.split(b"\n", above)[-1] if above else chunk.data
        data = _squeeze(data) if self._delimiter == WHITESPACE and data else data
        rows = TextBlock(data, chunk.first_line + above, chunk.n_lines - above)
        block = self._parse_regular(rows) or self._parse_row_by_row(rows)
        block.skipped[:0] = [("title or header line", n) for n in self._layout.titles if above]
        block.progress = chunk.progress
        return block

    def _read_csv(self, data: bytes) -> Any:
        """Arrow is quickest when it is told that numbers come. If not, it finds where words are."""
        types = {str(j): "float64" if j in self._plain else "string" for j in range(self._width)}
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=[*types]
        )
        parsing = pyarrow.csv.ParseOptions(delimiter=self._delimiter)
        texts = {name: kind for name, kind in types.items() if kind == "string"}
        for told, nulls in ((types, [""]), (texts, [*MISSING])):
            converting = pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=told, null_values=nulls, decimal_point=self._decimal
            )
            with suppress(pa.ArrowInvalid):
                return pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
        return None

    def _parse_regular(self, chunk: TextBlock) -> Block | None:
        if not (table := self._read_csv(chunk.data)):
            return None
        places = chunk.first_line + np.arange(chunk.n_lines)
        if table.num_rows < chunk.n_lines:  # Arrow passes over empty lines
            places = places[[*map(bool, chunk.lines)]]
        if len(places) != table.num_rows:
            return None
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        columns += [pa.nulls(len(places))] * (len(self.names) - self._width)
        block = to_block(columns, places, self._options, self._notations)
        block.split_line = partial(_split_line, chunk, self._delimiter)
        is_odd = np.isnan(block.values[:, min(self._layout.numeric, default=0)])
        is_odd[is_odd] = np.isnan(block.values[is_odd][:, [*self._layout.numeric]]).all(axis=1)
        if 0 in block.text and not _start_with_digits(labels := block.text[0].cast(pa.string())):
            cells, index = distinct(labels)
            is_odd |= np.array([*map(self._layout.may_lead_remark, cells)])[index]
        for row in np.flatnonzero(is_odd):
            if kind := self._layout.remark(block.split_line(places[row]), places[row]):
                block.skipped.append((kind, int(places[row])))
            is_odd[row] = bool(kind)
        block = block.take(np.flatnonzero(~is_odd)) if block.skipped else block
        # A word among numbers may be one that Arrow cut wrongly, as with a space before a quote.
        has_words = any(block.words[j].any() for j in self._plain & block.words.keys())
        return None if has_words and b'"' in chunk.data else block

    def _parse_row_by_row(self, chunk: TextBlock) -> Block:
        rows: list[Row] = []
        places, faults, skipped = [], {}, []
        width, needed = len(self.names), max(self._layout.numeric, default=0) + 1
        for number, row in self._records(chunk):
            if kind := self._layout.remark(row, number):
                skipped.append((kind, number))
                continue
            if len(row) < needed or any(row[width:]):
                shown = quoted(self._delimiter.join(row))
                faults[number] = f"has {len(row)} cells, not {self._width}: {shown}"
                row = []
            rows.append(row[:width] + [""] * (width - len(row)))
            places.append(number)
        columns = [strings([row[j] for row in rows]) for j in range(width)]
        block = to_block(columns, np.array(places, int), self._options, self._notations)
        block.faults, block.skipped = faults, skipped
        return block

    def _records(self, chunk: TextBlock) -> Iterator[tuple[int, Row]]:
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


def _split_line(chunk: TextBlock, delimiter: str, number: int) -> Row:
    return split(chunk.lines[number - chunk.first_line], delimiter)


def _start_with_digits(cells: Any) -> bool:
    """Whether all of an Arrow array's strings do. Their first bytes tell, at almost no cost."""
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells)]
    firsts = np.frombuffer(text or b" ", np.uint8).take(starts, mode="clip")
    return firsts.tobytes().isdigit()


def _squeeze(data: bytes) -> bytes:
    """Lines of a whitespace table with one space between cells and none around them."""
    text = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    space = text == ord(" ")
    after_gap = np.concatenate([[True], (space | (text == ord("\n")))[:-1]])
    text = text.compress(~(space & after_gap))
    trailing = np.flatnonzero((text[:-1] == ord(" ")) & (text[1:] == ord("\n")))
    return (np.delete(text, trailing) if len(trailing) else text).tobytes()
