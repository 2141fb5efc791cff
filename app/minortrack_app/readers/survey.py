"""What each column holds, gathered in one pass before any sample is used."""

import re
from collections import Counter, defaultdict

import numpy as np

from minortrack_app.readers.table import Array, Block, is_valid

_CODE = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-[1-9]0{2,}|-?3276[78]|65535|-999\.25|-?9\.9+e\+37")
"""Numbers that loggers write for a missing value."""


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
        self.least_step, self.greatest_step = self.low.copy(), self.low.copy()
        self.whole = np.ones(width, bool)
        self._codes: dict[float, Counter[int]] = defaultdict(Counter)
        self._usual_low, self._usual_high = self.low.copy(), self.low.copy()
        self._last = self.low.copy()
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
        self.numbers += columns.shape[1] - np.count_nonzero(np.isnan(columns), axis=1)
        for j, text in block.text.items():
            self.words[j] += len(text) - text.null_count
            if j not in self.first_word and text.null_count < len(text):
                self.first_word[j] = text[int(is_valid(text).argmax())].as_py()
            self._last_word[j] = text[-1].as_py() or ""
        low, high = _extremes(columns)
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        if not self._signals_only:
            self._last_place = int(block.places[-1])
            self._add_steps(columns)
            self._add_codes(columns, low, high)

    def _add_steps(self, columns: Array) -> None:
        """Follow the columns that have only ever risen or only fallen, or been whole."""
        steady = ~((self.least_step < 0) & (self.greatest_step > 0))
        with np.errstate(invalid="ignore", over="ignore"):
            least, greatest = _extremes(np.diff(columns[steady], prepend=self._last[steady, None]))
            self._sums += columns.sum(axis=1, where=~np.isnan(columns))
            self.whole[self.whole] = ~(columns[self.whole] % 1 > 0).any(axis=1)
        self.least_step[steady] = np.fmin(self.least_step[steady], least)
        self.greatest_step[steady] = np.fmax(self.greatest_step[steady], greatest)
        self._last = columns[:, -1].copy()

    def _add_codes(self, columns: Array, low: Array, high: Array) -> None:
        """Count extremes that look like codes, and keep the range of the other values."""
        for j, column in enumerate(columns):
            while codes := {v for v in (low[j], high[j]) if _CODE.fullmatch(f"{v:.10g}")}:
                for code in codes:
                    self._codes[float(code)][j] += int(np.count_nonzero(column == code))
                    column = np.where(column == code, np.nan, column)
                low[j], high[j] = _extremes(column)
        self._usual_low = np.fmin(self._usual_low, low)
        self._usual_high = np.fmax(self._usual_high, high)

    def missing_codes(self, channels: list[int]) -> dict[float, list[int]]:
        """Codes such as -9999, each with the channels whose other values stay clear of it.

        To count, a code must recur, and lie far outside a channel that otherwise varies.
        """
        found = {}
        low, high = self._usual_low, self._usual_high
        for code, counts in self._codes.items():
            clear = [j for j in channels if counts[j] and not low[j] <= code <= high[j]]
            gaps = {j: max(low[j] - code, code - high[j]) for j in clear}
            is_far = any(0 < 3 * (high[j] - low[j]) < gap for j, gap in gaps.items())
            if is_far and (sum(counts[j] for j in clear) > 1 or "999" in str(code)):
                found[code] = clear
        return found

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
        return bool(self.least_step[clock] < 0 and self.greatest_step[clock] <= 0)


def _extremes(columns: Array) -> tuple[Array, Array]:
    return np.fmin.reduce(columns, axis=-1), np.fmax.reduce(columns, axis=-1)
