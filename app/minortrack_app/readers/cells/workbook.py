"""Excel's and OpenDocument's workbooks. A sheet is read as text, by the same rules."""

import csv
import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from minortrack_app.readers.cells.delimited import DelimitedTable
from minortrack_app.readers.cells.transposed import open_transposed
from minortrack_app.readers.options import (
    ReadError,
    ReadOptions,
    quoted,
)
from minortrack_app.readers.source import Pieces, TextSource
from minortrack_app.readers.table import Table, block_rows


def open_workbook(path: Path, options: ReadOptions) -> Table:
    """The sheet that was asked for, or the largest."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if len(options.dataset) > 1 or not {*options.dataset} <= {*names}:
            raise ReadError(f"--dataset takes one of the sheets {', '.join(map(quoted, names))}")
        sheets = (
            book.get_sheet_by_name(n, load_merged_cells=False) for n in options.dataset or names
        )
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)

    def read() -> Pieces:
        rows = iter(sheet.iter_rows() if sheet.height else ())
        while some := list(islice(rows, block_rows(sheet.width))):
            csv.writer(text := io.StringIO(), delimiter="\t").writerows(
                map(_spelled, row) for row in some
            )
            yield text.getvalue().encode(), None

    as_text = replace(options, delimiter="\t", encoding="utf-8")
    table = (open_transposed if options.transpose else DelimitedTable)(
        TextSource(read, as_text, False), as_text
    )
    table.format, table.place = f"workbook, sheet {quoted(sheet.name)}", "row"
    if not options.dataset and (others := [name for name in names if name != sheet.name]):
        table.notes = {"not read": f"{', '.join(map(quoted, others))} (see --dataset)"}
    return table


def _spelled(cell: Any) -> str:
    """A sheet's cell as text, in which a decimal point cannot be taken for a thousands mark."""
    if isinstance(cell, float):
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))
    return " ".join(str(cell).split())
