"""What a table's columns hold, gathered while it is read, so that it is parsed only once."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, compress, pairwise

import numpy as np

from minortrack_app.readers.channels.values import MAX_MAGNITUDE, Codes, as_numbers
from minortrack_app.readers.options import NoDataError, ReadOptions
from minortrack_app.readers.table import Array, Block, Spool, Table

HEAD_BYTES = 1 << 23
"""So much of a file, as numbers, is read before its first sample is used."""
MOST_KEPT = 1 << 31
"""Bytes. A file that takes more, or a quarter of the free space, is parsed again instead."""


class Profile:
    """Counts and extremes of the rows read so far, with an entry for each column.

    `sample` has the first rows, which show how each column runs.
    """

    def __init__(self, open_table: Callable[[], Table], options: ReadOptions) -> None:
        self._open, self._options, self.table = open_table, options, (table := open_table())
        self.rows, self.is_whole, self._has_faults, width = 0, False, False, len(table.names)
        self.numbers, self.words = np.zeros((2, width), int)
        self.low, self.high = np.full((2, width), np.nan)
        self.codes, self._rest, head = Codes(width), self._gather(), []
        for block in self._rest:
            head.append(block)
            if self.rows and (table.live or 8 * self.rows * width > HEAD_BYTES):
                break
        if not self.rows:
            raise NoDataError("there is no data")
        self.sample = max([*filter(len, head)][:2], key=len)  # the first may be mostly settings
        self._at_hand: Iterable[Block] | None = head if self.is_whole else chain(head, self._rest)
        # A named column that is still empty may be a sensor that starts late.
        if not table.length or any(compress(table.names, self.numbers + self.words == 0)):
            self.read_to_end()

    def blocks(self) -> Iterator[Block]:
        """Every block, from the first on. What was not kept is parsed again."""
        if (blocks := self._at_hand) is None:
            self.read_to_end()
            return self._read(self._open())
        self._at_hand = blocks if self.is_whole else None
        return iter(blocks)

    def read_to_end(self, on_progress: Callable[[float | None], None] = lambda share: None) -> None:
        """Make the counts hold for all of a file, and keep its blocks if there is room."""
        if self.is_whole or self.table.live:
            return
        room, spool = 0, Spool()
        with suppress(FileNotFoundError):  # no folder can be written to
            free = shutil.disk_usage(tempfile.gettempdir()).free
            room = min(MOST_KEPT, free // 4) if self._at_hand else 0
        for block in self._at_hand or self._rest:
            on_progress(self.rows / self.table.length if self.table.length else None)
            if spool.size < room:
                spool.append(block)
        self._at_hand = spool if spool.size < room else None

    def may_have_bad_rows(self, columns: list[int]) -> bool:
        is_huge = np.fmax(-self.low[columns], self.high[columns]) > MAX_MAGNITUDE
        return bool(self._has_faults or self.words[columns].any() or is_huge.any())

    def _gather(self) -> Iterator[Block]:
        yield from map(self._add, self._read(self.table))
        self.is_whole = True

    def _read(self, table: Table) -> Iterator[Block]:
        blocks = table.blocks if table.live else _without_totals(table.blocks)
        return as_numbers(blocks, len(table.names), self._options.missing)

    def _add(self, block: Block) -> Block:
        self._has_faults |= bool(block.faults)
        if not len(block):
            return block
        self.rows += len(block)
        values = abs(block.values) if block.values.dtype.kind == "c" else block.values
        seeks_codes = not (self.table.signals_only or self._options.missing)
        may_be_quoted = False
        for j, column in enumerate(np.ascontiguousarray(values.T)):
            low, high, gaps = column.min(), np.fmax.reduce(column), 0
            if np.isnan(low):
                low, gaps = np.fmin.reduce(column), int(np.isnan(column).sum())
            self.numbers[j] += len(column) - gaps
            self.words[j] += np.count_nonzero(block.words[j]) if j in block.words else 0
            self.low[j], self.high[j] = np.fmin(self.low[j], low), np.fmax(self.high[j], high)
            has_code = seeks_codes and self.codes.add(j, column, low, high)
            may_be_quoted |= j not in block.text and bool(gaps or has_code)
        if not may_be_quoted:
            block.split_line = None  # it holds the block's text, which would double the spool
        return block


def _without_totals(blocks: Iterable[Block]) -> Iterator[Block]:
    """Drop a last row that has no label, but holds the sums of the others."""
    sums: Array = np.zeros(1)
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        with np.errstate(invalid="ignore", over="ignore"):
            own = block.values.sum(axis=0)
            own[np.isnan(own)] = np.nansum(block.values[:, np.isnan(own)], axis=0)
            sums = sums + own
        if following is None and len(block) and block.places[-1] > 10:
            last = block.values[-1]
            summed = np.isfinite(last) & (last != 0)
            if summed.sum() > 1 and np.allclose(sums[summed], 2 * last[summed], 1e-4, 0):
                block.skipped.append(("summary row", int(block.places[-1])))
                block = block.take(slice(-1))
        yield block
