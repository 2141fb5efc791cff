"""What every format's reader gives: named columns, a block of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_VALUES = 1 << 18


@dataclass
class Block:
    """Consecutive rows of a file, with all of its columns."""

    values: Array
    """(rows, columns). NaN stands for a cell that is no number."""
    places: Array
    """Each row's line or row number in the file, from 1."""
    text: dict[int, Any] = field(default_factory=dict)
    """The columns that came as strings or timestamps, as Arrow arrays."""
    words: dict[int, Array] = field(default_factory=dict)
    """For each of those, a mask of the cells that are neither a number nor missing."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row could not be split into cells, by its place."""
    skipped: list[tuple[str, int]] = field(default_factory=list)
    """The kind and number of each line that is no row of data."""
    late: dict[str, int] = field(default_factory=dict)
    """Fields that the file's first records lack, with the place of each."""
    progress: float | None = None
    """The share of the file that has been read, where that is known."""
    times: Array | None = None
    """Seconds, where they come from no column."""
    split_line: Callable[[int], Sequence[str]] | None = None
    """The cells of the line with some number, for blocks that keep no strings of their numbers."""

    def cell(self, row: int | np.integer[Any], column: int) -> str:
        """What the file says in one cell."""
        if column in self.text:
            return str(self.text[column][row:][:1].cast(pa.string())[0].as_py() or "").strip()
        if self.split_line:
            return "".join(self.split_line(self.places[row])[column : column + 1])
        return f"{self.values[row, column]:.15g}"

    def take(self, rows: Array) -> "Block":
        """The rows with these indices, in this order."""
        text = {j: cells.take(from_numpy(rows)) for j, cells in self.text.items()}
        words = {j: is_word[rows] for j, is_word in self.words.items()}
        times = None if self.times is None else self.times[rows]
        values, places = self.values[rows], self.places[rows]
        return replace(self, values=values, places=places, text=text, words=words, times=times)

    def joined(self, columns: Sequence[int], separator: str = " ") -> Any:
        """Some columns as one Arrow array of strings."""
        parts = [
            self.text[j].cast(pa.string())
            if j in self.text and np.isnan(self.values[:, j]).any()
            else strings([f"{v:.15g}" * (v == v) for v in self.values[:, j].real.tolist()])
            for j in columns
        ]
        return pc.binary_join_element_wise(*parts, *strings([separator])) if parts[1:] else parts[0]


class Table(ABC):
    """An open file."""

    names: list[str]
    """One for each column; empty where the file gives none."""
    format: str
    place = "row"
    """What `Block.places` counts."""
    signals_only = False
    """Whether the format has no room for clocks, counters or codes for a missing value."""
    sample_rate: float | None = None
    carrier: float | None = None
    """The frequency that a radio was tuned to, in Hz."""
    start: datetime | None = None
    """When the first row was taken, if the file says so apart from its rows."""
    live = False
    """Whether rows are still arriving. The first block is then all that is known."""
    notes: Mapping[str, str] = {}
    """What the user should know about how it was read, by topic."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Read from the first row on. Only a live source cannot be read again."""


def block_rows(width: int) -> int:
    return max(16, BLOCK_VALUES // max(1, width))


# Arrow's own conversions from lists and to numpy import pandas, which would double a short run.
def strings(cells: Sequence[str]) -> Any:
    """An Arrow array of strings."""
    encoded = [cell.encode() for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(cells), *buffers)


def from_numpy(numbers: Array) -> Any:
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers.copy())])


def as_matrix(columns: Sequence[Any]) -> Array:
    """Arrow arrays of numbers side by side, as float64 with NaN for null."""
    columns = [c if c.type == pa.float64() else c.cast(pa.float64(), safe=False) for c in columns]
    batch = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    if not batch.num_rows:
        return np.empty((0, len(columns)))
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())


def floats(column: Any) -> Array:
    return as_matrix([column])[:, 0]


def distinct(column: Any) -> tuple[list[str], Array]:
    """The different cells of an Arrow array of strings, trimmed, and each row's index into them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    cells = [(cell or "").strip() for cell in encoded.dictionary.to_pylist()]
    return cells, np.from_dlpack(encoded.indices) if cells else np.zeros(0, int)
