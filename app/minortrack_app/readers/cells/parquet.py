"""Parquet. A field of a field is called `pump.speed`, and an item of a list `accel[0]`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minortrack_app.readers.cells.numbers import to_block
from minortrack_app.readers.options import ReadOptions, quoted, reporting_damage
from minortrack_app.readers.table import Block, Table, block_rows, floats

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class ParquetTable(Table):
    format = "Parquet"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        from pyarrow.parquet import ParquetFile

        self._open = partial(ParquetFile, path, buffer_size=1 << 16, pre_buffer=False)
        self._options, self.names = options, []
        self._lengths: dict[str, int] = {}
        with self._open() as file:
            for batch in file.iter_batches(1024, use_threads=False):
                self.names = [
                    name for name, _ in flat_columns("", batch.to_struct_array(), self._lengths, {})
                ]
                if all(self._lengths.values()):  # a list shows its length only in a row with one
                    break

    def blocks(self) -> Iterator[Block]:
        done = 0
        with reporting_damage(), self._open() as file:
            for batch in file.iter_batches(block_rows(len(self.names))):
                faults: dict[int, str] = {}
                columns = [
                    cells
                    for _, cells in flat_columns("", batch.to_struct_array(), self._lengths, faults)
                ]
                places, done = done + 1 + np.arange(len(batch)), done + len(batch)
                block = to_block(columns, places, self._options)
                block.faults = {int(places[row]): fault for row, fault in faults.items()}
                block.progress = done / file.metadata.num_rows
                yield block


def flat_columns(
    name: str, column: Any, lengths: dict[str, int], faults: dict[int, str]
) -> Iterator[tuple[str, Any]]:
    """The columns in a nested one. A list of another length than is known for it is a fault."""
    column = getattr(column, "storage", column)  # of a tensor, which is a list
    if pa.types.is_struct(column.type):
        for field, child in zip(column.type, column.flatten(), strict=True):
            yield from flat_columns(
                ".".join(filter(None, [name, field.name])), child, lengths, faults
            )
    elif isinstance(column.type, _LISTS) and column.type.value_type != pa.string():
        sizes = floats(pc.list_value_length(column))
        length = lengths.get(name) or int(mode([*sizes[sizes > 0], 0]))
        lengths[name] = length
        for row in np.flatnonzero(abs(sizes - length) > 0).tolist():
            faults[row] = f"has {sizes[row]:.0f} values in {quoted(name)}, not {length}"
        even = pc.list_slice(column, 0, length, return_fixed_size_list=True) if faults else column
        for k in range(length):
            yield from flat_columns(f"{name}[{k}]", pc.list_element(even, k), lengths, faults)
    elif pa.types.is_duration(column.type):
        yield f"{name} ({column.type.unit})", column.view(pa.int64())
    else:
        yield name, column
