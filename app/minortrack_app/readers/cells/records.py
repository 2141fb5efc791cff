"""Arrow columns, flat or nested, as blocks of numbers; and Parquet, which holds just those."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from minortrack_app.readers.cells.numbers import Notation, holds_dates, is_number
from minortrack_app.readers.options import NoDataError, ReadOptions, quoted, reporting_damage
from minortrack_app.readers.table import Array, Block, Table, as_matrix, block_rows, strings

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
_LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


def to_block(
    columns: Sequence[Any], places: Array, notations: Sequence[Notation], missing: Sequence[str]
) -> Block:
    """Take numbers as they are, and read the rest as text that may spell a number."""
    text = {j: _as_text(c) for j, c in enumerate(columns) if not any(t(c.type) for t in _NUMERIC)}
    blank = pa.nulls(len(places), pa.float64())
    block = Block(
        as_matrix([blank if j in text else c for j, c in enumerate(columns)]), places, text
    )
    for j, cells in text.items():
        notation = notations[j] if cells.type == pa.string() else Notation(is_date=True)
        block.values[:, j], block.words[j] = notation.parse(cells, missing)
    return block


def _as_text(column: Any) -> Any:
    if column.type == pa.string() or pa.types.is_timestamp(column.type):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        return strings(["" if value is None else str(value) for value in column.to_pylist()])


class Fields:
    """The flat columns of a file's first records, into which later records must fit.

    A field of a field is called `pump.speed`, and an item of a list `accel[0]`.
    """

    def __init__(self, columns: Iterable[tuple[str, Any]], options: ReadOptions) -> None:
        self._lengths: dict[str, int] = {}
        flat = dict(pair for name, column in columns for pair in self._flatten(name, column, {}))
        if not flat:
            raise NoDataError("there is no data")
        self.keys, self._missing = list(flat), options.missing
        self.names = ["" if key.strip("[]").isdigit() else key for key in self.keys]
        firsts = (_as_text(c.drop_null()[:20]).cast("string").to_pylist() for c in flat.values())
        self._notations = [
            Notation(options.decimal or ".", bool(options.decimal), is_date=holds_dates(cells))
            for cells in firsts
        ]

    def block(self, records: Any, places: Array, progress: float | None) -> Block:
        faults: dict[int, str] = {}
        found = dict(self._flatten("", records, faults))
        columns = [found.pop(key, pa.nulls(len(places))) for key in self.keys]
        block = to_block(columns, places, self._notations, self._missing)
        block.faults, block.progress = faults, progress
        for key, column in found.items():
            rows = np.flatnonzero(as_matrix([column.is_valid()])).tolist()
            if any(_overlap(key, known) for known in self.keys):
                faults.update(dict.fromkeys(rows, "is not nested as the first records are"))
            elif rows:
                block.late[key] = int(places[rows[0]])
        return block

    def _flatten(self, name: str, column: Any, faults: dict[int, str]) -> Iterator[tuple[str, Any]]:
        column = getattr(column, "storage", column)  # of a tensor, which is a list
        if pa.types.is_struct(column.type):
            for field, child in zip(column.type, column.flatten(), strict=True):
                yield from self._flatten(".".join(filter(None, [name, field.name])), child, faults)
        elif any(test(column.type) for test in _LISTS):
            yield from self._flatten_list(name, column, faults)
        elif pa.types.is_duration(column.type):
            yield f"{name} ({column.type.unit})", column.view(pa.int64())
        else:
            yield name, column

    def _flatten_list(
        self, name: str, column: Any, faults: dict[int, str]
    ) -> Iterator[tuple[str, Any]]:
        import pyarrow.compute as pc

        lengths = as_matrix([pc.list_value_length(column)])[:, 0]
        if name not in self._lengths:
            items = column.flatten()[:20]
            is_tags = items.type == pa.string() and not any(is_number(str(item)) for item in items)
            usual = np.bincount(lengths[lengths > 0].astype(int), minlength=1).argmax()
            self._lengths[name] = 0 if is_tags else int(usual)
        if not (length := self._lengths[name]):
            yield name, column
            return
        for row in np.flatnonzero(abs(lengths - length) > 0).tolist():
            field = f" in {quoted(name)}" * bool(name)
            faults[row] = f"has {lengths[row]:.0f} values{field}, not {length}"
        even = pc.list_slice(column, 0, length, return_fixed_size_list=True) if faults else column
        for k in range(length):
            yield from self._flatten(f"{name}[{k}]", pc.list_element(even, k), faults)


def _overlap(key: str, other: str) -> bool:
    """Whether one flat column would lie inside the other."""
    short, long = sorted([key, other], key=len)
    is_inside = long.startswith((f"{short}[", f"{short}."))
    return is_inside or not short or key.startswith("[") != other.startswith("[")


class ParquetTable(Table):
    format = "Parquet"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        import pyarrow.parquet

        self._open = partial(
            pyarrow.parquet.ParquetFile, path, buffer_size=1 << 16, pre_buffer=False
        )
        firsts: dict[str, Any] = {}
        with self._open() as file:
            for batch in file.iter_batches(1024, use_threads=False):
                for name, column in zip(batch.schema.names, batch.columns, strict=True):
                    firsts[name] = firsts.get(name) or column.drop_null()
                # A list shows its length only in a row that has one.
                if all(len(first) or not first.type.num_fields for first in firsts.values()):
                    break
        self._fields = Fields(firsts.items(), options)
        self.names = self._fields.names

    def blocks(self) -> Iterator[Block]:
        done = 0
        with reporting_damage(), self._open() as file:
            for batch in file.iter_batches(block_rows(len(self.names))):
                places, done = done + 1 + np.arange(len(batch)), done + len(batch)
                yield self._fields.block(
                    batch.to_struct_array(), places, done / file.metadata.num_rows
                )
