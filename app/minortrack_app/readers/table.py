"""What every format's reader gives: named columns, a block of rows at a time."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_VALUES = 1 << 18
MEMORY_BYTES = 1 << 23
"""So much of a spool stays in memory."""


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
    times: Any = None
    """Each row's time in seconds, or NaN, once a clock has read them."""
    split_line: Callable[[int], Sequence[str]] | None = None
    """The cells of the line with some number, for blocks that keep no strings of their numbers."""

    def __len__(self) -> int:
        return len(self.places)

    def cell(self, row: int | np.integer[Any], column: int) -> str:
        """What the file says in one cell."""
        if column in self.text:
            return str(self.text[column][row:][:1].cast(pa.string())[0].as_py() or "").strip()
        if self.split_line:
            return "".join(self.split_line(self.places[row])[column : column + 1])
        return f"{self.values[row, column]:.15g}"

    def take(self, which: Array | slice) -> "Block":
        """The rows that a mask, a slice or some indices pick."""
        rows = np.arange(len(self))[which]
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
        if len(parts) == 1:
            return parts[0]
        return pc.binary_join_element_wise(*parts, *strings([separator]), null_handling="replace")


@dataclass
class Table:
    """An open file, which is read once."""

    format: str
    names: list[str]
    """One for each column; empty where the file gives none."""
    blocks: Iterator[Block]
    place: str = "row"
    """What `Block.places` counts."""
    live: bool = False
    """Whether rows are still arriving. The first block is then all that is known."""
    length: float = 0
    """About how many rows there are, or 0 if only reading them can tell."""
    signals_only: bool = False
    """Whether the format has no room for clocks, counters or codes for a missing value."""
    sample_rate: float | None = None
    carrier: float | None = None
    """The frequency that a radio was tuned to, in Hz."""
    start: datetime | None = None
    """When the first row was taken, if the file says so apart from its rows."""
    period: float | None = None
    """The seconds between rows that were made from single readings."""
    notes: dict[str, str] = field(default_factory=dict)
    """What the user should know about how it was read, by topic."""


class Spool(Sequence[Any]):
    """A list whose items wait in a temporary file, which has no name."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115 - closed below
        weakref.finalize(self, self._file.close)
        self._starts, self.size = list[int](), 0
        for item in items:
            self.append(item)

    def append(self, item: Any) -> None:
        self._starts.append(self._file.seek(self.size))
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        self.size = self._file.tell()

    def __getitem__(self, index: Any) -> Any:
        self._file.seek(self._starts[index])
        return pickle.load(self._file)

    def __len__(self) -> int:
        return len(self._starts)


def block_rows(width: int) -> int:
    return max(16, BLOCK_VALUES // max(1, width))


# Arrow's own conversions from lists and to numpy import pandas, which would double a short run.
def strings(cells: Sequence[str]) -> Any:
    """An Arrow array of strings."""
    encoded = [cell.encode() for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(cells), *map(pa.py_buffer, [offsets, b"".join(encoded)]))


def from_numpy(numbers: Array) -> Any:
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers.copy())])


def as_matrix(columns: Sequence[Any]) -> Array:
    """Arrow arrays of numbers side by side, as float64 with NaN for null."""
    if not len(columns[0]):
        return np.empty((0, len(columns)))
    columns = [c if c.type == pa.float64() else c.cast(pa.float64(), safe=False) for c in columns]
    batch = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())


def floats(column: Any) -> Array:
    return as_matrix([column])[:, 0]


def distinct(column: Any) -> tuple[list[str], Array]:
    """The different cells of an Arrow array of strings, trimmed, and each row's index into them."""
    encoded = column.dictionary_encode(null_encoding="encode")
    cells = [(cell or "").strip() for cell in encoded.dictionary.to_pylist()]
    return cells, np.from_dlpack(encoded.indices) if cells else np.zeros(0, int)


def each(column: Any, function: Callable[[str], Any]) -> Array:
    """A number for each string of an Arrow array. The function sees each different one once."""
    cells, index = distinct(column)
    return np.array([*map(function, cells)], float)[index]
