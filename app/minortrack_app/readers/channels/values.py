"""What a cell stands for if it is no plain reading: a switch, a missing value, or a bad row."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from minortrack_app.readers.options import quoted
from minortrack_app.readers.table import Array, Block, each

MAX_MAGNITUDE = 1e100
"""The models' limit, repeated here because importing them takes a second."""

_STATES = {"on": 1.0, "off": 0.0, "true": 1.0, "false": 0.0}
_NINES = r"-?9{3,}(\.9+)?|-99(\.9+)?|-999\.25|-[67]999"
_LIMITS = r"-127|-?3276[78]|65535|-?(9\.9\d*e\+3[67]|3\.40\d*e\+38|1e\+30)"
_ROUND = r"-[1-9]0{2,}"
_CODE = re.compile(f"{_NINES}|{_LIMITS}|{_ROUND}")
"""What loggers write for a missing value, to the seven digits that float32 keeps."""


def as_numbers(blocks: Iterable[Block], width: int, missing: Sequence[str]) -> Iterator[Block]:
    """The blocks with on and off as 1 and 0, and NaN for the numbers that are called `missing`."""
    declared, unseen, switches = [], set(range(width)), set[int]()
    for text in missing:
        with suppress(ValueError), np.errstate(over="ignore"):
            number = float(text.replace(",", "."))
            is_rounded = not number.is_integer() or abs(number) > 1e15  # in a file of float32
            declared += [number, float(np.float32(number)) if is_rounded else number]
    for block in blocks:
        if declared:
            block.values[np.isin(block.values, declared)] = np.nan
        for j in [*unseen]:  # a column's first values tell, or "OFF" could pass for 0 °C
            is_word, numbers = block.words.get(j, np.zeros(0)), block.values[:, j]
            word = block.cell(is_word.argmax(), j) if is_word.any() else ""
            if word.lower() in _STATES and not (abs(numbers - 0.5) > 0.5).any():
                switches.add(j)
            if word or not np.isnan(numbers).all():
                unseen.remove(j)
        for j in switches & block.words.keys():
            states = each(block.text[j], lambda cell: _STATES.get(cell.lower()))
            block.values[:, j] = np.fmax(block.values[:, j], states)
            block.words[j] = block.words[j] & np.isnan(states)
        yield block


class Codes:
    """The numbers among the columns' extremes that may be a logger's code for a missing value."""

    def __init__(self, width: int) -> None:
        self._counts: dict[float, Counter[int]] = defaultdict(Counter)
        self._low, self._high = np.full((2, width), np.nan)  # of the other values

    def add(self, j: int, column: Array, low: float, high: float) -> bool:
        """Take some values of a column, with their extremes. True if a code may be among them."""
        given = column
        while codes := {value for value in (low, high) if _CODE.fullmatch(f"{value:.7g}")}:
            for code in codes:
                self._counts[float(code)][j] += int(np.count_nonzero(column == code))
                column = np.where(column == code, np.nan, column)
            low, high = np.fmin.reduce(column), np.fmax.reduce(column)
        self._low[j], self._high[j] = np.fmin(self._low[j], low), np.fmax(self._high[j], high)
        return column is not given

    def find(self, channels: Sequence[int]) -> dict[float, list[int]]:
        """Each code, with the channels in which it is too far from the readings to be one."""
        found = {}
        for code, counts in self._counts.items():
            text, recurs = f"{code:.7g}", counts.total() > 1
            with np.errstate(all="ignore"):  # a column may hold infinity
                gap, span = np.maximum(self._low - code, code - self._high), self._high - self._low
            is_plain = recurs and text.startswith("-99")  # hardly ever a reading
            is_far = (gap > span / 2) if is_plain else (gap > 3 * span) & (span > 0)
            # In one channel alone, a round number is as likely a sensor at its rail.
            is_round = re.fullmatch(_ROUND, text)
            is_likely = len(counts) > 1 if is_round else recurs or re.search("999|e", text)
            coded = [j for j in counts if j in channels and (is_far[j] or code < 0 <= self._low[j])]
            if is_likely and coded and is_far[[*counts]].any():
                found[code] = coded
        return found


def bad_cells(block: Block, columns: Sequence[int]) -> Array:
    """A mask of (rows, columns), of the cells that no model can take."""
    is_bad = abs(block.values) > MAX_MAGNITUDE
    is_bad[np.isin(block.places, [*block.faults])] = True
    return np.transpose([is_bad[:, j] | block.words.get(j, False) for j in columns])


def why_bad(block: Block, row: int, columns: Sequence[int], names: Sequence[str]) -> str:
    """The words that follow a bad row's line number."""
    if fault := block.faults.get(block.places[row]):
        return f" {fault}; mend it, or use --skip-bad-rows"
    bad = bad_cells(block, columns)
    j = columns[bad[row].argmax()]
    cell, value = block.cell(row, j), block.values[row, j]
    cures = ["--exclude to leave the column out"]
    if set(cell) <= set("0123456789+-., ") and set(cell) & set(".,"):
        cures.insert(0, "--decimal to say how numbers are written")
    elif not (np.isnan(value) and any(map(str.isdigit, cell))):  # or it may be a value
        others = (block.cell(i, columns[k]) for i, k in np.argwhere(bad)[:1000])
        words = dict.fromkeys([cell, *(c for c in others if re.fullmatch(r"\D+", c))])
        missing = " ".join(f"--missing {shlex.quote(word[:60])}" for word in [*words][:8])
        cures.insert(0, f"{missing} if that means no value")
    cures += ["--skip-bad-rows"] * bool(bad.any(axis=1).sum() < 3 + len(bad) / 10)
    problem = "not a number" if np.isnan(value) else f"beyond ±{MAX_MAGNITUDE:g}"
    name = quoted(names[j])
    return f", column {name}: {quoted(cell)} is {problem}; mend it, or use {', or '.join(cures)}"
