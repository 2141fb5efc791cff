"""What each column holds, gathered in one pass before any sample is used."""

import re
from dataclasses import dataclass

import numpy as np

from minortrack_app.readers.codes import Codes
from minortrack_app.readers.table import Array, Block, extremes, is_valid


@dataclass(frozen=True)
class Steps:
    """How a column changes from one row to the next."""

    rises: int
    falls: int
    ones: int
    least: float
    greatest: float

    @property
    def is_ordered(self) -> bool:
        """Whether it runs one way, but for a few restarts."""
        return 20 * min(self.rises, self.falls) < max(self.rises, self.falls)

    @property
    def is_even(self) -> bool:
        return 0 < self.least <= self.greatest < 1.02 * self.least


class Survey:
    """Counts and extremes, with one entry for each column."""

    def __init__(self, width: int, signals_only: bool) -> None:
        self._signals_only = signals_only
        self.rows = 0
        self.is_complex = False
        self.numbers = np.zeros(width, int)
        self.words = np.zeros(width, int)
        self.first_word: dict[int, str] = {}
        self.low, self.high = np.full(width, np.nan), np.full(width, np.nan)
        self.whole = np.ones(width, bool)
        self.codes = Codes(width)
        self._rises, self._falls, self._ones = np.zeros((3, width), int)
        self._least, self._greatest, self._last = np.full((3, width), np.nan)
        self._last_place = 0
        self._last_word: dict[int, str] = {}
        self._sums = np.zeros(width)

    def add(self, block: Block) -> None:
        if not len(block.values):
            return
        self.rows += len(block.values)
        self.is_complex |= block.values.dtype.kind == "c"
        columns = np.ascontiguousarray(
            abs(block.values.T) if self.is_complex else block.values.T, float
        )
        known = ~np.isnan(columns)
        self.numbers += [np.count_nonzero(column) for column in known]
        for j, text in block.text.items():
            self.words[j] += len(text) - text.null_count
            if j not in self.first_word and text.null_count < len(text):
                self.first_word[j] = text[int(is_valid(text).argmax())].as_py()
            self._last_word[j] = text[-1].as_py() or ""
        low, high = extremes(columns)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        if not self._signals_only:
            with np.errstate(invalid="ignore", over="ignore"):
                self._add_steps(columns)
                self._sums += columns.sum(axis=1, where=known)
            whole = columns[self.whole]
            self.whole[self.whole] = ~(np.floor(whole) < whole).any(axis=1)
            self.codes.add(columns, low, high)
            self._last, self._last_place = columns[:, -1].copy(), int(block.places[-1])

    def _add_steps(self, columns: Array) -> None:
        """Follow the columns that may yet turn out to be ordered."""
        followed = np.minimum(self._rises, self._falls) < 100 + (self._rises + self._falls) / 10
        steps = np.diff(columns[followed], prepend=self._last[followed, None])
        self._rises[followed] += (steps > 0).sum(axis=1)
        self._falls[followed] += (steps < 0).sum(axis=1)
        self._ones[followed] += (steps == 1).sum(axis=1)
        least, greatest = extremes(steps)
        self._least[followed] = np.fmin(self._least[followed], least)
        self._greatest[followed] = np.fmax(self._greatest[followed], greatest)

    def steps(self, j: int) -> Steps:
        return Steps(
            self._rises[j], self._falls[j], self._ones[j], self._least[j], self._greatest[j]
        )

    def place_of_totals(self) -> int | None:
        """Where the last row is, if it holds the sums of the others."""
        summed = np.isfinite(self._last) & (self._last != 0)
        last, sums = self._last[summed], self._sums[summed]
        is_total = self.rows > 10 and len(last) > 1 and np.allclose(sums, 2 * last, 1e-4, 0)
        return self._last_place if is_total else None

    def falls(self, clock: int) -> bool:
        """Whether a column of times is known to run backwards."""
        first, last = self.first_word.get(clock, ""), self._last_word.get(clock, "")
        if all(re.match(r"\d{4}-\d\d-\d\d", stamp) for stamp in (first, last)):
            return last < first
        return bool(self._falls[clock] and not self._rises[clock])
