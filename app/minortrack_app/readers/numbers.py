"""How a column writes its numbers, and the conversion of its cells."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from minortrack_app.readers.options import ReadError, quoted
from minortrack_app.readers.table import Array

MISSING = frozenset(
    spelling
    for word in (
        *("", "-", "--", "---", "?", ".", "NaN", "-NaN", "NA", "N/A", "Null", "None", "<NA>"),
        *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!", "#NV", "#WERT!"),
        *("-nan(ind)", "1.#QNAN", "-1.#QNAN", "-1.#IND"),
    )
    for spelling in (word, word.lower(), word.upper())
)
"""Cells that mean "no value" in any file."""

_SPACES = " \u00a0\u202f'’"
# What a serial terminal puts before a line: "10:00:01.123 -> ", "[10:00:01] " or a date and time.
_CLOCK = r"(?:[\d:.]+ -> |\[[^\]]*\d:\d\d[^\]]*\] *|[\d/.-]{8,}[ T]\d+:\d\d:[\d.]+ )?"
_DRESSED = re.compile(
    r"(?!\(.*\)$|.*:[\d.]+ (?:[AaPp]\.?[Mm]|[+-]0\d|\+1\d))"  # an accountant's minus; a time zone
    rf"{_CLOCK}(?P<label>[A-Za-z]\w*(?: [A-Za-z]+)* ?[:=]|[($€£])? *(?P<number>[-+−.,\d].*?) *"
    r"(?P<unit>[%°€);]|[°*]?[A-Za-zµΩ]{1,4}[²³]?(?:3?/[a-z]{1,3}(?:\^?[23²³])?)?)?"
)
_MILLISECONDS = re.compile(r".*:\d\d 0\d\d")  # a reading after a time is not padded with zeros
_INFINITY = r"[+-]?(?i:inf|infinity)"


def _thousands(decimal: str) -> str:
    return _SPACES + ("," if decimal == "." else ".")


def _spelling(decimal: str, grouped: bool = True) -> str:
    point = re.escape(decimal)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_thousands(decimal)}]\d{{3}})+)" if grouped else r"\d+"
    return rf"(?:[+\-−] *)?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eEdD][+\-−]?\d+)?"


_IS_PLAIN = re.compile(f"{_spelling('.', grouped=False)}|{_INFINITY}", re.ASCII).fullmatch
_WITH_POINT, _WITH_COMMA = (re.compile(_spelling(mark), re.ASCII).fullmatch for mark in ".,")


def is_bare_number(cell: str) -> bool:
    """Whether a trimmed cell is a number in some notation."""
    return bool(_IS_PLAIN(cell) or _readings(cell))


def is_number(cell: str) -> bool:
    """The same, with or without a label and a unit."""
    if is_bare_number(cell):
        return True
    parts = _DRESSED.fullmatch(cell)
    return bool(parts and _readings(parts["number"]))


@functools.lru_cache(maxsize=1 << 15)
def _readings(cell: str) -> str:
    """The decimal marks with which the cell is a number."""
    return "." * bool(_WITH_POINT(cell)) + "," * bool(_WITH_COMMA(cell))


@dataclass(frozen=True)
class Notation:
    """A decimal mark, whether thousands are marked, and what stands around each number."""

    decimal: str = "."
    grouped: bool = False
    dress: tuple[str, str] | None = None
    """The label and the unit, as in "T=21.5 °C". Either may be empty."""

    def parse(self, cells: Any, missing: Iterable[str]) -> tuple[Array, Any]:
        """Numbers from an Arrow array of strings, and the cells that are text (None if none)."""
        import pyarrow.compute as pc  # slow to import, and clean files do without it

        cells = pc.utf8_trim(cells, " \t\0\u00a0")
        absent = pc.is_in(cells, strings([*MISSING, *missing]))
        digits = cells
        if self.dress:
            label, unit = (rf"(?:\Q{part}\E)?" for part in self.dress)
            digits = pc.replace_substring_regex(cells, f"^{_CLOCK}{label} *(.*?) *{unit}$", r"\1")
        pattern = f"^(?:{_spelling(self.decimal, self.grouped)}|{_INFINITY})$"
        spelled = pc.and_not(pc.match_substring_regex(digits, pattern), absent)
        nothing = pa.nulls(len(cells), pa.string())
        text = pc.if_else(pc.or_(spelled, absent), nothing, cells)
        values = np.full(len(cells), np.nan)
        if spelled.true_count:
            digits = pc.if_else(spelled, digits, nothing)
            if self.grouped:
                digits = pc.replace_substring_regex(digits, f"[{_thousands(self.decimal)}]", "")
            digits = pc.ascii_lower(digits)
            for spelling, plain in (("−", "-"), (",", "."), ("d", "e"), (" ", "")):
                digits = pc.replace_substring(digits, spelling, plain)
            values = as_matrix([digits.cast(pa.float64())])[:, 0]
        return values, text if text.null_count < len(text) else None


def find_notations(
    columns: Sequence[Sequence[str]], names: Sequence[str], decimal: str | None
) -> list[Notation]:
    """Work out each column's notation from a sample of its cells.

    A column such as 1,234 2,345 cannot tell by itself, and follows the rest of the file.
    """
    bare = [_undress(cells) for cells in columns]
    votes = [Counter(r for r in map(_readings, cells) if len(r) == 1) for cells, _ in bare]
    own = [decimal or (vote.most_common(1)[0][0] if vote else None) for vote in votes]
    in_file: set[str] = set(filter(None, own))
    notations = []
    for (cells, dress), mark, name in zip(bare, own, names, strict=True):
        numbers = [cell for cell in cells if _readings(cell)]
        if mark is None and (unclear := _unclear(numbers, in_file)):
            raise ReadError(
                f"{quoted(unclear)} in column {quoted(name)} could have a decimal mark or a "
                "thousands mark; say which mark is the decimal one: --decimal , or --decimal ."
            )
        mark = mark or ("," if in_file == {","} else ".")
        used = "".join(cell.lstrip("+- ") for cell in numbers)
        grouped = bool(decimal) or any(thousands in used for thousands in _thousands(mark))
        notations.append(Notation(mark, grouped, dress))
    if any(notation.grouped for notation in notations):  # other columns may pass 999 later
        return [Notation(n.decimal, True, n.dress) for n in notations]
    return notations


def _unclear(numbers: Sequence[str], in_file: Set[str]) -> str | None:
    """In a column that shows no decimal mark, a cell that the rest of the file cannot settle."""
    marked = next((cell for cell in numbers if "," in cell or "." in cell), "")
    is_comma = "," in marked
    hundreds = any(len(cell) == 3 and cell.isdigit() for cell in numbers)
    looks_grouped = hundreds and len(marked) == 5  # 998 beside 1.002
    if len(in_file) == 1:
        return marked if looks_grouped and is_comma and "," in in_file else None
    return marked if in_file or is_comma or looks_grouped else None


def _undress(cells: Sequence[str]) -> tuple[Sequence[str], tuple[str, str] | None]:
    """The cells without their label and unit, if nearly all have the same."""
    filled = [cell for cell in cells if cell not in MISSING]
    if not filled or _readings(filled[-1]) or not is_number(filled[-1]):
        return filled, None
    if any(map(_MILLISECONDS.fullmatch, filled)):
        return filled, None
    parts = [found for cell in filled if (found := _DRESSED.fullmatch(cell))]
    dresses = Counter((found["label"] or "", found["unit"] or "") for found in parts)
    for dress, count in dresses.most_common(1):
        if count > 0.8 * len(filled):
            return [found["number"] for found in parts], dress
    return filled, None


def strings(cells: Sequence[str]) -> Any:
    """An Arrow array. `pa.array` would do, but it imports pandas wherever that is installed."""
    encoded = [cell.encode() for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(cells), *buffers)


def as_matrix(columns: Sequence[Any]) -> Array:
    """Arrow arrays of float64 side by side, with NaN for null."""
    batch = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    if not batch.num_rows:
        return np.empty((0, len(columns)))
    matrix: Array = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
    return matrix
