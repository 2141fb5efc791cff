"""Workbooks, and texts with a channel on each line. Both are read as a text table of tabs."""

import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import Any

import numpy as np

from minortrack_app.readers.cells.delimited import DelimitedTable
from minortrack_app.readers.cells.numbers import is_number, is_stamp
from minortrack_app.readers.layout import find_delimiter, is_comment, split
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import Pieces, TextSource
from minortrack_app.readers.table import Table, block_rows


def open_workbook(path: Path, options: ReadOptions) -> Table:
    """The sheet that was asked for, or the one with the most numbers."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if len(options.dataset) > 1 or not {*options.dataset} <= {*names}:
            raise ReadError(f"--dataset takes one of the sheets {', '.join(map(quoted, names))}")
        sheets = (
            book.get_sheet_by_name(n, load_merged_cells=False) for n in options.dataset or names
        )
        sheet = max(sheets, key=lambda s: sum([*map(type, row)].count(float) for row in _rows(s)))

    def rows() -> Iterable[Iterable[bytes]]:
        cells = _rows(sheet)
        if options.transpose:
            cells = zip(*islice(cells, options.skip_lines, None), strict=True)
        return (map(_spelled, row) for row in cells)

    table = _as_table(rows, sheet.width, options)
    table.format = f"workbook, sheet {quoted(sheet.name)}"
    if not options.dataset and (others := [name for name in names if name != sheet.name]):
        table.notes = {"not read": f"{', '.join(map(quoted, others))} (see --dataset)"}
    return table


def _rows(sheet: Any) -> Iterable[Any]:
    return sheet.iter_rows() if sheet.height else ()


def _spelled(cell: Any) -> bytes:
    """A sheet's cell as text, in which a decimal point cannot be taken for a thousands mark."""
    if isinstance(cell, float):
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0")).encode()
    return " ".join(str(cell).split()).lstrip('"').encode()


def open_transposed(source: TextSource, options: ReadOptions) -> Table:
    """The lines wait in a temporary file, with cells of one size, so that any can be found."""
    delimiter = options.delimiter or find_delimiter(source.head.lines[:50], options.decimal)

    def rows() -> Iterator[tuple[bytes, ...]]:
        for start in range(0, usual, step := block_rows(len(lines))):
            parts, count = [], min(step, usual - start)
            for _, offset, kind in lines.values():
                spool.seek(offset + start * kind.itemsize)
                parts.append(np.frombuffer(spool.read(count * kind.itemsize), kind).tolist())
            yield from zip(*parts, strict=True)

    spool = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the table
    weakref.finalize(rows, spool.close)
    lines: dict[int, tuple[int, int, Any]] = {}
    for chunk in source.chunks():
        for number, line in enumerate(chunk.lines, chunk.first_line):
            row = [] if is_comment(line) else split(line, delimiter)
            if len(row) > 1 and any(is_number(cell) or is_stamp(cell) for cell in row):
                cells = np.array([cell.replace("\t", " ").encode() for cell in row])
                lines[number] = len(cells), spool.tell(), cells.dtype
                spool.write(cells.data)
    if not lines:
        raise NoDataError("no line holds a number")
    usual = max(multimode(length for length, _, _ in lines.values()))
    for number, (length, _, _) in [*lines.items()]:
        if length != usual and lines.pop(number)[0] > 2:  # shorter ones are settings
            raise ReadError(f"line {number} has {length} cells, not {usual}")
    table = _as_table(rows, len(lines), options)
    table.format = "text with one channel on each line"
    return table


def _as_table(rows: Callable[[], Iterable[Any]], width: int, options: ReadOptions) -> Table:
    def read() -> Pieces:
        lines = (b"\t".join(row) + b"\n" for row in rows())
        while piece := b"".join(islice(lines, block_rows(width))):
            yield piece, None

    as_text = replace(options, delimiter="\t", encoding="utf-8")
    as_text = replace(as_text, skip_lines=0) if options.transpose else as_text
    table = DelimitedTable(TextSource(read, as_text, False), as_text)
    table.place = "column" if options.transpose else "row"
    return table
