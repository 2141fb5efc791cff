"""Workbooks, and texts with a channel on each line. Both are read as a text table of tabs."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import multimode
from typing import Any

from minortrack_app.readers.cells.delimited import open_text
from minortrack_app.readers.cells.numbers import is_number, is_stamp
from minortrack_app.readers.layout.delimiter import find_delimiter, is_comment, split
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, listed, quoted
from minortrack_app.readers.source import TextSource
from minortrack_app.readers.table import Spool, Table, block_rows

_PIECE = 1024
"""So many cells of each line are in memory while a text is turned."""


def open_workbook(path: Path, options: ReadOptions) -> Table:
    """The sheet that was asked for, or the one with the most numbers."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = options.dataset or book.sheet_names
        if len(options.dataset) > 1 or not {*names} <= {*book.sheet_names}:
            raise ReadError(f"--dataset takes one of the sheets {listed(book.sheet_names)}")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda s: sum([*map(type, row)].count(float) for row in _rows(s)))
    rows = _rows(sheet)
    if options.transpose:
        rows = zip(*islice(rows, options.skip_lines, None), strict=True)
    kind = f"workbook, sheet {quoted(sheet.name)}"
    table = _as_table(kind, (map(_spelled, row) for row in rows), sheet.width, options)
    if others := [name for name in names if name != sheet.name]:
        table.notes = {"not read": f"{listed(others)} (see --dataset)"}
    return table


def _rows(sheet: Any) -> Iterable[Any]:
    return sheet.iter_rows() if sheet.height else ()


def _spelled(cell: Any) -> str:
    """A sheet's cell as text, in which a decimal point cannot be taken for a thousands mark."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text
    return " ".join(str(cell).split()).lstrip('"')


def open_transposed(source: TextSource, options: ReadOptions) -> Table:
    """The lines wait in a spool, in pieces, so that a stretch of all of them can be fetched."""
    delimiter = options.delimiter or find_delimiter(source.head.lines[:50], options.decimal)
    pieces, starts, lengths = Spool(), {}, {}
    for chunk in chain([source.head], source.rest()):
        for number, line in enumerate(chunk.lines, chunk.first_line):
            row = [] if is_comment(line) else split(line, delimiter)
            if len(row) > 1 and any(is_number(cell) or is_stamp(cell) for cell in row):
                starts[number], lengths[number] = len(pieces), len(row)
                for k in range(0, len(row), _PIECE):
                    pieces.append([cell.replace("\t", " ") for cell in row[k : k + _PIECE]])
    if not lengths:
        raise NoDataError("no line holds a number")
    usual = max(multimode(lengths.values()))
    for number, length in lengths.items():
        if length != usual and length > 2:  # shorter ones are settings
            raise ReadError(f"line {number} has {length} cells, not {usual}")
    firsts = [starts[number] for number in lengths if lengths[number] == usual]
    stretches = ([pieces[first + k] for first in firsts] for k in range(-(-usual // _PIECE)))
    rows = (row for stretch in stretches for row in zip(*stretch, strict=True))
    return _as_table("text with one channel on each line", rows, len(firsts), options)


def _as_table(kind: str, rows: Iterable[Iterable[str]], width: int, options: ReadOptions) -> Table:
    lines = ("\t".join(row) + "\n" for row in rows)
    text = iter(lambda: "".join(islice(lines, block_rows(width))).encode(), b"")
    skip_lines = 0 if options.transpose else options.skip_lines
    options = replace(options, delimiter="\t", encoding="utf-8", skip_lines=skip_lines)
    table = open_text(TextSource(text, options, False), options)
    return replace(table, format=kind, place="column" if options.transpose else "row")
