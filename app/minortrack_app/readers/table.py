"""What every format's reader gives: named columns, a block of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BLOCK_VALUES = 1 << 18


@dataclass
class Block:
    """Consecutive rows of a file, with all of its columns."""

    values: Array
    """(rows, columns). NaN stands for a cell that is empty, missing or text."""
    places: Array
    """Each row's line or row number in the file, from 1."""
    text: dict[int, Any] = field(default_factory=dict)
    """For each column that holds text, an Arrow array of it, null in the other cells."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row could not be split into cells, by its index in the block."""
    skipped: list[tuple[str, int]] = field(default_factory=list)
    """The kind and number of each line that is no row of data."""
    late: dict[str, int] = field(default_factory=dict)
    """Fields that the file's first records lack, with the place of each."""
    progress: float | None = None
    """The share of the file that has been read, where that is known."""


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
    live = False
    """Whether rows are still arriving. The first block is then all that is known."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Read from the first row on. Only a live source cannot be read again."""


def is_valid(column: Any) -> Array:
    """Where an Arrow array is not null. (`to_numpy` imports pandas wherever that is installed.)"""
    return np.from_dlpack(column.is_valid().cast("uint8")).view(bool)


def extremes(columns: Array) -> tuple[Array, Array]:
    """The least and the greatest along the last axis, NaN aside."""
    return np.fmin.reduce(columns, axis=-1), np.fmax.reduce(columns, axis=-1)


def block_rows(width: int) -> int:
    return max(16, BLOCK_VALUES // max(1, width))


def numbered(values: Array, start: int, total: int) -> Block:
    """The block of rows from `start`, in a file of `total` rows that holds only numbers."""
    stop = start + len(values)
    return Block(values, np.arange(start + 1, stop + 1), progress=stop / total)
