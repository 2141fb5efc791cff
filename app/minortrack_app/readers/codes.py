"""Numbers that loggers write for a missing value, told from readings that only look so."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from minortrack_app.readers.table import Array, extremes

_NINES = r"-?9{3,}(\.9+)?|-99(\.9+)?|-999\.25|-[67]999"
_LIMITS = r"-127|-?3276[78]|65535|-?(9\.9\d*e\+3[67]|3\.40\d*e\+38|1e\+30)"
_ROUND = r"-[1-9]0{2,}"
_CODE = re.compile(f"{_NINES}|{_LIMITS}|{_ROUND}")


class Codes:
    """Counts each column's extremes that look like codes, and keeps the range of the rest."""

    def __init__(self, width: int) -> None:
        self._counts: dict[float, Counter[int]] = defaultdict(Counter)
        self._low, self._high = np.full(width, np.nan), np.full(width, np.nan)

    def add(self, columns: Array, low: Array, high: Array) -> None:
        for j, column in enumerate(columns):
            while codes := {v for v in (low[j], high[j]) if _CODE.fullmatch(f"{v:.10g}")}:
                for code in codes:
                    self._counts[float(code)][j] += int(np.count_nonzero(column == code))
                    column = np.where(column == code, np.nan, column)
                low[j], high[j] = extremes(column)
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)

    def find(self, channels: Sequence[int]) -> dict[float, list[int]]:
        """Each code, with the channels in which it stands for a missing value."""
        found = {code: [j for j in self._columns(code) if j in channels] for code in self._counts}
        return {code: columns for code, columns in found.items() if columns}

    def _columns(self, code: float) -> list[int]:
        counts, text = self._counts[code], f"{code:.10g}"
        recurs = counts.total() > 1
        if not (recurs or re.search("999|e", text)):
            return []
        if len(counts) == 1 and re.fullmatch(_ROUND, text):
            return []  # as likely a sensor at its rail, which is a finding
        gap, span = np.maximum(self._low - code, code - self._high), self._high - self._low
        is_plain = recurs and text.startswith("-99")  # hardly ever a reading
        far = (gap > span / 2) if is_plain else (gap > 3 * span) & (span > 0)
        if not far[list(counts)].any():
            return []
        return [j for j in counts if far[j] or code < 0 <= self._low[j]]
