"""Parquet files, a batch of rows at a time."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from minortrack_app.readers.nested import Fields
from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.table import Array, Block, Table, block_rows


class ParquetTable(Table):
    format = "Parquet"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._missing = path, options.missing
        with closing(self._records(rows=64)) as head:
            for records, _, _ in head:
                self._fields = Fields(records, options.decimal)
                break
            else:
                raise ReadError("there is no data")
        self.names = self._fields.names

    def blocks(self) -> Iterator[Block]:
        for records, places, progress in self._records(block_rows(len(self.names))):
            block = self._fields.block(records, places, self._missing)
            block.progress = progress
            yield block

    def _records(self, rows: int) -> Generator[tuple[Any, Array, float], None, None]:
        done = 0
        try:
            with pyarrow.parquet.ParquetFile(
                self._path, buffer_size=1 << 16, pre_buffer=False
            ) as file:
                for batch in file.iter_batches(rows, use_threads=False):
                    places = np.arange(done + 1, done + len(batch) + 1)
                    done += len(batch)
                    yield batch.to_struct_array(), places, done / file.metadata.num_rows
        except pa.ArrowException as error:
            raise ReadError(f"the Parquet file is damaged: {error}") from error
