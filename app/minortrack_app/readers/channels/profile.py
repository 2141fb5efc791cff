"""What a table's columns hold, gathered while it is read, so that it is parsed only once."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np

from minortrack_app.readers.options import NoDataError, ReadOptions
from minortrack_app.readers.table import Array, Block, Table, distinct

HEAD_BYTES = 1 << 23
"""So much of a file, as numbers, is read before its first sample is used."""

_STATES = {"on": 1.0, "off": 0.0, "true": 1.0, "false": 0.0}
_NINES = r"-?9{3,}(\.9+)?|-99(\.9+)?|-999\.25|-[67]999"
_LIMITS = r"-127|-?3276[78]|65535|-?(9\.9\d*e\+3[67]|3\.40\d*e\+38|1e\+30)"
_ROUND = r"-[1-9]0{2,}"
_CODE = re.compile(f"{_NINES}|{_LIMITS}|{_ROUND}")
"""What loggers write for a missing value, to the seven digits that float32 keeps."""


class Profile:
    """Counts and extremes of the rows read so far, with one entry for each column."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self._options, width = table, options, len(table.names)
        self.rows, self.is_whole, self.has_faults, self.progress = 0, False, False, 0.0
        self.numbers, self.words = np.zeros((2, width), int)
        self.low, self.high, self._low_reading, self._high_reading = np.full((4, width), np.nan)
        self._codes: dict[float, Counter[int]] = defaultdict(Counter)
        self._head: list[Block] = []
        self._rest: Iterator[Block] | None = _read(table, options)
        for block in self._rest:
            self._head.append(block)
            self._add(block)
            if self.rows and (table.live or 8 * self.rows * width > HEAD_BYTES):
                break
        else:
            self.is_whole = True
        if not self.rows:
            raise NoDataError("there is no data")
        self._n_added = len(self._head)
        self._is_held = self.is_whole
        candidates = [block for block in self._head if len(block.places)][:2]
        self.sample = max(candidates, key=lambda block: len(block.places))
        """The first rows, by which the columns are judged."""

    def blocks(self) -> Iterator[Block]:
        """Every block, from the first on."""
        rest, self._rest = self._rest, None
        is_at_hand = self._is_held or rest is not None
        blocks = chain(self._head, rest or ()) if is_at_hand else _read(self.table, self._options)
        for k, block in enumerate(blocks):
            if k == self._n_added:
                self._add(block)
                self._n_added += 1
            yield block
        self.is_whole = True

    def read_to_end(self, on_progress: Callable[[float | None], None]) -> None:
        for block in () if self.is_whole or self.table.live else self.blocks():
            on_progress(block.progress)

    def _add(self, block: Block) -> None:
        self.has_faults |= bool(block.faults)
        if not len(block.places):
            return
        self.rows, self.progress = self.rows + len(block.places), block.progress or 0
        values = abs(block.values) if block.values.dtype.kind == "c" else block.values
        columns = np.ascontiguousarray(values.T)
        low, high = columns.min(axis=1), np.fmax.reduce(columns, axis=1)
        self.numbers += np.where(np.isnan(high), 0, len(values))
        for j in np.flatnonzero(np.isnan(low) & ~np.isnan(high)).tolist():
            self.numbers[j] -= np.count_nonzero(np.isnan(columns[j]))
            low[j] = np.fmin.reduce(columns[j])
        for j, is_word in block.words.items():
            self.words[j] += np.count_nonzero(is_word)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        for j, column in enumerate(() if self.table.signals_only else columns):
            while codes := {v for v in (low[j], high[j]) if _CODE.fullmatch(f"{v:.7g}")}:
                for code in codes:
                    self._codes[float(code)][j] += int(np.count_nonzero(column == code))
                    column = np.where(column == code, np.nan, column)
                low[j], high[j] = np.fmin.reduce(column), np.fmax.reduce(column)
        self._low_reading = np.fmin(self._low_reading, low)
        self._high_reading = np.fmax(self._high_reading, high)

    def missing_codes(self, channels: Sequence[int]) -> dict[float, list[int]]:
        """Each code, with the channels in which it is too far from the readings to be one."""
        found: dict[float, list[int]] = {}
        low, high = self._low_reading, self._high_reading
        for code, counts in () if self._options.missing else self._codes.items():
            text, recurs = f"{code:.7g}", counts.total() > 1
            # In one channel alone, a round number is as likely a sensor at its rail.
            if (
                len(counts) > 1
                if re.fullmatch(_ROUND, text)
                else recurs or re.search("999|e", text)
            ):
                with np.errstate(all="ignore"):  # a column may hold infinity
                    gap, span = np.maximum(low - code, code - high), high - low
                is_plain = recurs and text.startswith("-99")  # hardly ever a reading
                far = (gap > span / 2) if is_plain else (gap > 3 * span) & (span > 0)
                columns = [j for j in counts if j in channels and (far[j] or code < 0 <= low[j])]
                found |= {code: columns} if columns and far[list(counts)].any() else {}
        return found


def _read(table: Table, options: ReadOptions) -> Iterator[Block]:
    """The blocks, with on and off as 1 and 0, and without the numbers that --missing names."""
    declared = set()
    for text in options.missing:
        with suppress(ValueError), np.errstate(over="ignore"):
            number = float(text.replace(",", "."))
            is_rounded = not number.is_integer() or abs(number) > 1e15  # in a file of float32
            declared |= {number, float(np.float32(number)) if is_rounded else number}
    unseen = set(range(len(table.names)))
    switches: list[int] = []
    for block in table.blocks() if table.live else _without_totals(table.blocks()):
        for number in declared:
            block.values[block.values == number] = np.nan
        for j in [*unseen]:  # a column's first values tell, or "OFF" could pass for 0 °C
            is_word, numbers = block.words.get(j, np.zeros(0)), block.values[:, j]
            if is_word.any() and block.cell(is_word.argmax(), j).lower() in _STATES:
                switches += [] if (abs(numbers - 0.5) > 0.5).any() else [j]
            if is_word.any() or not np.isnan(numbers).all():
                unseen.remove(j)
        for j in block.words.keys() & switches:
            cells, index = distinct(block.text[j])
            states = np.array([_STATES.get(cell.lower(), np.nan) for cell in cells])[index]
            block.values[:, j] = np.fmax(block.values[:, j], states)
            block.words[j] = block.words[j] & np.isnan(states)
        yield block


def _without_totals(blocks: Iterable[Block]) -> Iterator[Block]:
    """Drop a last row that has no label, but holds the sums of the others."""
    sums: Array | float = 0.0
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        with np.errstate(invalid="ignore", over="ignore"):
            own = block.values.sum(axis=0)
            own[np.isnan(own)] = np.nansum(block.values[:, np.isnan(own)], axis=0)
            sums = sums + own
        if following is None and len(block.places) and block.places[-1] > 10:
            last = block.values[-1]
            summed = np.isfinite(last) & (last != 0)
            if summed.sum() > 1 and np.allclose(
                np.asarray(sums)[summed], 2 * last[summed], 1e-4, 0
            ):
                block.skipped.append(("summary row", int(block.places[-1])))
                block = block.take(np.arange(len(block.places) - 1))
        yield block
