"""How a column writes its numbers, and the conversion of its cells."""

import functools
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from minortrack_app.readers.options import ReadError, ReadOptions, quoted
from minortrack_app.readers.table import Array, Block, as_matrix, distinct, floats, strings

_NO_VALUE = "|-|--|---|?|.|NaN|-NaN|NA|N/A|Null|None|<NA>|#N/A|#DIV/0!|#VALUE!|#NUM!|#REF!|#NULL!"
_NO_VALUE += "|#NV|#WERT!|-nan(ind)|1.#QNAN|-1.#QNAN|-1.#IND"
MISSING = frozenset(f"{_NO_VALUE}|{_NO_VALUE.lower()}|{_NO_VALUE.upper()}".split("|"))
"""Cells that mean "no value" in any file."""
is_status = re.compile(
    r"(?i)(?<![a-z])(bad|fail(ed|ure)?|err(or)?|timed? ?out|shut ?down|intf shut|off-?line|invalid"
    r"|no ?(good )?(data|result|sample|value|signal)|not? connect\w*|disconnected|out of \w+|ovf"
    r"|(over|under) ?(range|flow|load)|scan off|pt created|configure|unit down|comm\w* los\w+"
    r"|unknown|unavailable|undefined|uncertain|missing|not found)(?![a-z])"
).search
"""What historians and meters write in place of a value."""
is_stamp = re.compile(
    r"\d[:/.-]\d+[:/.-]\d|\d:\d\d|\d[ -][A-Z][A-Za-z]{2,8}[ -]\d|\d, \d{4}"
).search

# What a serial terminal puts before a line: "10:00:01.123 -> ", "[10:00:01] " or a date and time.
_PREFIX = r"(?:[\d:.]+ -> |\[[^\]]*\d:\d\d[^\]]*\] *|[\d/.-]{8,}[ T]\d+:\d\d:[\d.]+ )?"
_LABELLED = re.compile(
    r"(?!\(.*\)$|.*:[\d.]+ (?:[AaPp]\.?[Mm]|[+-]0\d|\+1\d))"  # an accountant's minus; a time zone
    rf"{_PREFIX}(?P<label>[A-Za-z]\w*(?: [A-Za-z]+)* ?[:=]|[($€£])? *(?P<number>[-+−–.,\d].*?) *"
    r"(?P<unit>[%°€);]|[°*]?(?:[A-Za-zµμΩ]{1,4}|(?<= )[A-Za-z]{5,12})[²³]?"
    r"(?:3?/[a-z]{1,4}(?:\^?[23²³])?)?)?"
)
_MILLISECONDS = re.compile(r".*:\d\d 0\d\d$")  # a reading after a time is not padded with zeros
_POWERS = {"p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9}
_SI = re.compile(
    f"([{''.join(_POWERS)}]?)((?:[VAWNJFHBgmslLΩ]|[WA]h|VA|var|Hz|Pa|bar|Ohm)(?:/.+)?)"
)
_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
_THOUSANDS = {".": ", \u00a0\u202f'’", ",": ". \u00a0\u202f'’"}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−–dD", ".--ee", others) for mark, others in _THOUSANDS.items()
}


@functools.cache
def _spelling(decimal: str, grouped: bool) -> re.Pattern[str]:
    whole = r"\d+" + rf"|[1-9]\d{{0,2}}(?:[{_THOUSANDS[decimal]}]\d{{3}})+" * grouped
    size = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"(?:[+\-−–] *)?{size}(?:[eEdD][+\-−]?\d+)?|{size}-|[+-]?(?ai:inf(inity)?)")


@functools.lru_cache(maxsize=1 << 15)
def decimal_marks(cell: str) -> str:
    """The decimal marks with which a trimmed cell is a bare number: none, one or both."""
    return "".join(mark for mark in ".," if _spelling(mark, True).fullmatch(cell))


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number, with or without a label and a unit."""
    parts = None if decimal_marks(cell) else _LABELLED.fullmatch(cell)
    return bool(decimal_marks(parts["number"] if parts else cell))


@dataclass(frozen=True)
class Notation:
    """A decimal mark, whether thousands are marked, and what stands around each number."""

    decimal: str = "."
    grouped: bool = False
    label: str = ""
    """As in "T=21.5"."""
    units: Mapping[str, float] = field(default_factory=dict)
    """What may follow a number, with the factor of each. Empty if the numbers are bare."""

    def parse(self, column: Any, missing: Collection[str]) -> tuple[Array, Array]:
        """Numbers from an Arrow array of text, and a mask of the cells that are words."""
        values, is_word = np.full(len(column), np.nan), np.ones(len(column), bool)
        some = (str(column[i]) for i in range(0, len(column), 1 + len(column) // 4))
        if column.type != pa.string() or all(is_stamp(c) and self._number(c) is None for c in some):
            return values, is_word  # dates, which only the clock reads
        # Arrow reads the bare numbers, and each different cell among the rest is looked at once.
        bare = pc.match_substring_regex(column, rf"^-?\d+([{self.decimal}]\d+)?([eE][-+]?\d+)?$")
        is_word = floats(bare) != 1
        values[~is_word] = floats(pc.replace_substring(column.filter(bare), ",", "."))
        cells, index = distinct(pc.filter(column, pc.invert(bare), "emit_null"))
        numbers = [math.nan if c in MISSING or c in missing else self._number(c) for c in cells]
        values[is_word] = np.array(numbers, float)[index]
        is_word[is_word] = np.array([number is None for number in numbers], bool)[index]
        return values, is_word

    def _number(self, cell: str) -> float | None:
        digits, factor = cell, 1.0
        parts = _LABELLED.fullmatch(cell) if self.units else None
        if parts and parts["label"] in (None, self.label) and (parts["unit"] or "") in self.units:
            digits, factor = parts["number"], self.units[parts["unit"] or ""]
        if not _spelling(self.decimal, self.grouped).fullmatch(digits):
            return math.nan if is_status(cell) else None
        sign = -1 if digits.endswith("-") else 1
        return sign * factor * float(digits.rstrip("-").translate(_TO_PYTHON[self.decimal]))


def to_block(
    columns: Sequence[Any], places: Array, options: ReadOptions, notations: Sequence[Notation] = ()
) -> Block:
    """Take Arrow's numbers as they are, and read the rest as text that may spell a number."""
    text = {j: _as_text(c) for j, c in enumerate(columns) if not any(t(c.type) for t in _NUMERIC)}
    blank = pa.nulls(len(places), pa.float64())
    values = as_matrix([blank if j in text else column for j, column in enumerate(columns)])
    block = Block(values, places, text)
    plain = Notation(options.decimal or ".", bool(options.decimal))
    for j, cells in text.items():
        notation = notations[j] if notations else plain
        values[:, j], block.words[j] = notation.parse(cells, options.missing)
    return block


def _as_text(column: Any) -> Any:
    try:
        return column if pa.types.is_timestamp(column.type) else column.cast(pa.string())
    except pa.ArrowException:  # a list of words, or bytes
        return strings([str(value or "") for value in column.to_pylist()])


def find_notations(
    columns: Sequence[Sequence[str]], names: Sequence[str], decimal: str | None
) -> list[Notation]:
    """Work out each column's notation from a sample of its cells.

    A column such as 1,234 2,345 cannot tell by itself, and follows the rest of the file.
    """
    bare = [_find_label_and_unit(cells) for cells in columns]
    votes = [Counter(m for m in map(decimal_marks, cells) if len(m) == 1) for cells, _ in bare]
    own = [decimal or (vote.most_common(1)[0][0] if vote else None) for vote in votes]
    in_file: set[str] = set(filter(None, own))
    notations, grouped = [], bool(decimal)
    for j, ((cells, notation), mark) in enumerate(zip(bare, own, strict=True)):
        numbers = [cell for cell in cells if decimal_marks(cell)]
        if mark is None and (unclear := _unclear(numbers, in_file)):
            raise ReadError(
                f"{quoted(unclear)} in column {quoted(names[j] or str(j + 1))} could have a "
                "decimal or a thousands mark; name the decimal one: --decimal , or --decimal ."
            )
        mark = mark or ("," if in_file == {","} else ".")
        grouped |= any(set(cell.lstrip("+- ")) & set(_THOUSANDS[mark]) for cell in numbers)
        notations.append(replace(notation, decimal=mark))
    return [replace(notation, grouped=grouped) for notation in notations]  # any may pass 999 later


def _unclear(numbers: Sequence[str], in_file: Set[str]) -> str | None:
    """In a column that shows no decimal mark, a cell that the rest of the file cannot settle."""
    marked = next((cell for cell in numbers if "," in cell or "." in cell), "")
    is_comma = "," in marked
    hundreds = any(len(cell) == 3 and cell.isdigit() for cell in numbers)
    looks_grouped = hundreds and len(marked) == 5  # 998 beside 1.002
    if len(in_file) == 1:
        return marked if looks_grouped and is_comma and "," in in_file else None
    return marked if in_file or is_comma or looks_grouped else None


def _find_label_and_unit(cells: Sequence[str]) -> tuple[Sequence[str], Notation]:
    """The bare numbers, if nearly all have one label and one unit, SI prefixes aside."""
    filled = [c for c in cells if decimal_marks(c) or not (c in MISSING or is_status(c))]
    typical = max(filled[-3:], key=is_number, default="0")
    if decimal_marks(typical) or not is_number(typical) or any(map(_MILLISECONDS.match, filled)):
        return filled, Notation()
    parts = [found for cell in filled if (found := _LABELLED.fullmatch(cell))]
    units = [_prefix_and_unit(found["unit"] or "") for found in parts]
    kinds = Counter((p["label"] or "", unit) for p, (_, unit) in zip(parts, units, strict=True))
    [((label, unit), count)] = kinds.most_common(1)
    if count <= 0.8 * len(filled):
        return filled, Notation()
    used = {prefix for prefix, base in units if base == unit}
    power = _POWERS[used.pop()] if len(used) == 1 else 0
    prefixes = _POWERS if _SI.fullmatch(unit) else [""]
    factors = {prefix + unit: 10.0 ** (_POWERS[prefix] - power) for prefix in prefixes}
    return [found["number"] for found in parts], Notation(label=label, units=factors | {"": 1})


def _prefix_and_unit(unit: str) -> tuple[str, str]:
    return (found[1], found[2]) if (found := _SI.fullmatch(unit)) else ("", unit)
