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
import pyarrow.csv as arrow

from minortrack_app.readers.cells.numbers import MISSING, find_notations, to_block
from minortrack_app.readers.layout.bounds import Layout
from minortrack_app.readers.layout.delimiter import DELIMITERS, WHITESPACE, Row, split
from minortrack_app.readers.layout.header import find_header
from minortrack_app.readers.options import NoDataError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock, TextSource
from minortrack_app.readers.table import Block, Table, each, strings


def open_text(source: TextSource, options: ReadOptions) -> Table:
    try:
        layout = Layout(source.head, options)
    except NoDataError:
        if source.extend_head():
            return open_text(source, options)
        raise
    parser = _Parser(layout, options)
    kind = f"text with {DELIMITERS.get(layout.delimiter, quoted(layout.delimiter))}"
    kind += " and decimal commas" * (parser.decimal == ",")
    blocks = source.parse(parser.parse)
    return Table(kind, parser.names, blocks, "line", source.live, start=layout.start)


class _Parser:
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._layout, self._options, self._delimiter = layout, options, layout.delimiter
        header, names = find_header(layout, options.header)
        self._titles = [("title or header line", n) for n in layout.above if n != header]
        some = layout.sample[:: 1 + len(layout.sample) * layout.pattern.width // 4000]
        sample = [[cell for row in some for cell in row[j : j + 1]] for j in range(len(names))]
        self._notations = notations = find_notations(sample, names, options.decimal)
        # Without a header, "ax:" before each number names its column.
        self.names = names if any(names) else [each.label[:-1].strip() for each in notations]
        marks = {j: notations[j].decimal for j in layout.pattern.numeric if not notations[j].units}
        self.decimal = max(".,", key=[notations[j].decimal for j in layout.pattern.numeric].count)
        self._is_plain = [marks.get(j) == self.decimal for j in range(layout.pattern.width)]

    def parse(self, chunk: TextBlock) -> Block:
        above = max(0, self._layout.first_line - chunk.first_line)
        data = chunk.data.split(b"\n", above)[-1]
        data = _squeeze(data) if self._delimiter == WHITESPACE and data else data
        rows = TextBlock(data, chunk.first_line + above, chunk.n_lines - above)
        block = self._parse_regular(rows) or self._parse_row_by_row(rows)
        block.skipped[:0] = self._titles if above else []
        return block

    def _parse_regular(self, chunk: TextBlock) -> Block | None:
        columns = read_csv(chunk.data, self._is_plain, self._delimiter, self.decimal)
        places = chunk.first_line + np.arange(chunk.n_lines)
        if columns and len(columns[0]) < len(places):  # Arrow passes over empty lines
            places = places[[*map(bool, chunk.lines)]]
        if not columns or len(columns[0]) != len(places):
            return None
        columns += [pa.nulls(len(places))] * (len(self.names) - len(columns))
        block = to_block(columns, places, self._options, self._notations)
        block.split_line = partial(_split_line, chunk, self._delimiter)
        # A word among numbers may be one that Arrow cut wrongly, as with a space before a quote.
        has_words = any(self._is_plain[j] and is_word.any() for j, is_word in block.words.items())
        if has_words and b'"' in chunk.data:
            return None
        # Only a row without numbers, or one that begins with no digit, can be a remark.
        numeric = self._layout.pattern.numeric
        is_odd = np.isnan(block.values[:, min(numeric, default=0)])
        is_odd[is_odd] = np.isnan(block.values[is_odd][:, numeric]).all(axis=1)
        if 0 in block.text and not _start_with_digits(labels := block.text[0].cast(pa.string())):
            is_odd |= each(labels, self._layout.may_lead_remark) > 0
        for row in np.flatnonzero(is_odd):
            place = int(places[row])
            if kind := self._layout.remark(block.split_line(place), place, self.names):
                block.skipped.append((kind, place))
            is_odd[row] = bool(kind)
        return block.take(~is_odd) if block.skipped else block

    def _parse_row_by_row(self, chunk: TextBlock) -> Block:
        rows, faults, skipped = {}, {}, []
        width, needed = len(self.names), max(self._layout.pattern.numeric, default=0) + 1
        for number, row in self._records(chunk):
            if kind := self._layout.remark(row, number, self.names):
                skipped.append((kind, number))
            elif len(row) < needed or any(row[width:]):
                shown, rows[number] = quoted(self._delimiter.join(row)), [""] * width
                faults[number] = f"has {len(row)} cells, not {self._layout.pattern.width}: {shown}"
            else:
                rows[number] = row + [""] * (width - len(row))
        columns = [strings([row[j] for row in rows.values()]) for j in range(width)]
        block = to_block(columns, np.array([*rows], int), self._options, self._notations)
        block.faults, block.skipped = faults, skipped
        return block

    def _records(self, chunk: TextBlock) -> Iterator[tuple[int, Row]]:
        """Rows with their line numbers. A quoted cell may span lines, but not swallow rows."""
        lines, i = chunk.lines, 0
        while i < len(lines):
            line, span = lines[i], 1
            if line.count('"') % 2:
                next(reader := csv.reader(lines[i : i + 50], delimiter=self._delimiter))
                inside = lines[i + 1 : i + reader.line_num]
                widths = [len(split(other, self._delimiter)) for other in inside[:-1]]
                if "".join(inside).count('"') % 2 and self._layout.pattern.width not in widths:
                    line, span = " ".join([line, *inside]), reader.line_num
            if line.strip(" \t\0\x1a"):
                yield chunk.first_line + i, split(line, self._delimiter)
            i += span


def read_csv(data: bytes, is_plain: list[bool], delimiter: str, decimal: str) -> list[Any]:
    """Arrow's columns, or none if a row has another width.

    Arrow is quickest when it is told where plain numbers come. If not, it finds where words are.
    """
    types = {str(j): "float64" if plain else "string" for j, plain in enumerate(is_plain)}
    reading = arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=[*types])
    parsing = arrow.ParseOptions(delimiter=delimiter)
    converting = arrow.ConvertOptions(check_utf8=False, decimal_point=decimal)
    texts = {name: kind for name, kind in types.items() if kind == "string"}
    for told, nulls in ((types, [""]), (texts, MISSING)):
        converting.column_types, converting.null_values = told, nulls
        with suppress(pa.ArrowInvalid):
            table = arrow.read_csv(pa.BufferReader(data), reading, parsing, converting)
            return [column.chunk(0) for column in table.combine_chunks().columns] if table else []
    return []


def _split_line(chunk: TextBlock, delimiter: str, number: int) -> Row:
    return split(chunk.lines[number - chunk.first_line], delimiter)


def _start_with_digits(cells: Any) -> bool:
    """Whether all of an Arrow array's strings do. Their first bytes tell, at almost no cost."""
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells)]
    return np.frombuffer(text or b" ", np.uint8).take(starts, mode="clip").tobytes().isdigit()


def _squeeze(data: bytes) -> bytes:
    """Lines of a whitespace table with one space between cells and none around them."""
    text = np.frombuffer(data.replace(b"\t", b" ").replace(b"\r", b" "), np.uint8)
    space = text == ord(" ")
    after_gap = np.concatenate([[True], (space | (text == ord("\n")))[:-1]])
    text = text.compress(~(space & after_gap))
    trailing = np.flatnonzero((text[:-1] == ord(" ")) & (text[1:] == ord("\n")))
    return (np.delete(text, trailing) if len(trailing) else text).tobytes()
