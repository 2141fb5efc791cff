"""Parquet. A field of a field is called `pump.speed`, and an item of a list `accel[0]`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minortrack_app.readers.cells.numbers import is_number, to_block
from minortrack_app.readers.options import ReadOptions, quoted, reporting_damage
from minortrack_app.readers.table import Block, Table, block_rows, floats

Lengths = dict[str, int | None]
"""Each list's, by its name: None until a row shows it, and 0 for a list of labels."""


def open_parquet(path: Path, options: ReadOptions) -> Table:
    from pyarrow.parquet import ParquetFile

    file, names, lengths = ParquetFile(path, buffer_size=1 << 16, pre_buffer=False), [], Lengths()
    for batch in file.iter_batches(1024, use_threads=False):
        names = [name for name, _ in flat_columns("", batch.to_struct_array(), lengths, {})]
        if None not in lengths.values():
            break

    def blocks(done: int = 0) -> Iterator[Block]:
        with reporting_damage(), file:
            for batch in file.iter_batches(block_rows(len(names))):
                faults: dict[int, str] = {}
                columns = [c for _, c in flat_columns("", batch.to_struct_array(), lengths, faults)]
                block = to_block(columns, done + 1 + np.arange(len(batch)), options)
                block.faults = {done + 1 + row: fault for row, fault in faults.items()}
                done += len(batch)
                yield block

    return Table("Parquet", names, blocks(), length=file.metadata.num_rows)


def are_labels(items: Sequence[Any]) -> bool:
    """Whether a list holds words, and so is one cell of text and not a column for each item."""
    return all(isinstance(item, str) and not is_number(item) for item in items)


def flat_columns(
    name: str, column: Any, lengths: Lengths, faults: dict[int, str]
) -> Iterator[tuple[str, Any]]:
    """The columns in a nested one. A list of another length than is known for it is a fault."""
    column = getattr(column, "storage", column)  # of a tensor, which is a list
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        sizes = floats(pc.list_value_length(column))
        if lengths.setdefault(name) is None and (sizes > 0).any():
            items = column.flatten().drop_null()[:100].to_pylist()
            lengths[name] = 0 if items and are_labels(items) else int(mode(sizes[sizes > 0]))
    if pa.types.is_struct(column.type):
        for field, child in zip(column.type, column.flatten(), strict=True):
            path = f"{name}.{field.name}" if name else field.name
            yield from flat_columns(path, child, lengths, faults)
    elif length := lengths.get(name):
        for row in np.flatnonzero(abs(sizes - length) > 0).tolist():
            faults[row] = f"has {sizes[row]:.0f} values in {quoted(name)}, not {length}"
        even = pc.list_slice(column, 0, length, return_fixed_size_list=True) if faults else column
        for k in range(length):
            yield from flat_columns(f"{name}[{k}]", pc.list_element(even, k), lengths, faults)
    elif pa.types.is_duration(column.type):
        yield f"{name} ({column.type.unit})", column.view(pa.int64())
    else:
        yield name, column
