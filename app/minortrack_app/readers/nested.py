"""Arrow columns, flat or nested, as a block of numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from minortrack_app.readers.numbers import Notation, as_matrix, is_number, strings
from minortrack_app.readers.options import ReadError, quoted
from minortrack_app.readers.table import Array, Block, is_valid

_NUMERIC = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
_TEXT = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_dictionary,
    pa.types.is_timestamp,
    pa.types.is_boolean,
)
_LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


def to_block(
    columns: Sequence[Any], places: Array, notations: Sequence[Notation], missing: Sequence[str]
) -> Block:
    """Take numbers as they are, and read the rest as text that may spell a number."""
    numeric = {j for j, column in enumerate(columns) if any(t(column.type) for t in _NUMERIC)}
    blank = pa.nulls(len(places), pa.float64())
    numbers = [_as_floats(column) if j in numeric else blank for j, column in enumerate(columns)]
    block = Block(as_matrix(numbers), places)
    for j, column in enumerate(columns):
        if j not in numeric:
            block.values[:, j], text = notations[j].parse(_as_text(column), missing)
            if text is not None:
                block.text[j] = text
    return block


def _as_floats(column: Any) -> Any:
    return column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)


def _as_text(column: Any) -> Any:
    if any(test(column.type) for test in _TEXT):
        return column.cast(pa.string())
    return strings(["" if value is None else str(value) for value in column.to_pylist()])


class Fields:
    """The flat columns of a file's first records, into which later records must fit.

    A field of a field is called `pump.speed`, and an item of a list `accel[0]`.
    """

    def __init__(self, records: Any, decimal: str | None) -> None:
        self._lengths: dict[str, Any] = {}
        self.keys = [key for key, _ in self._flatten("", records, {})]
        self.names = ["" if key.strip("[]").isdigit() else key for key in self.keys]
        self._notations = [Notation(decimal or ".", grouped=bool(decimal))] * len(self.keys)
        if not self.keys:
            raise ReadError("there is no data")

    def block(self, records: Any, places: Array, missing: Sequence[str]) -> Block:
        faults: dict[int, str] = {}
        found = dict(self._flatten("", records, faults))
        columns = [found.pop(key, pa.nulls(len(places))) for key in self.keys]
        block = to_block(columns, places, self._notations, missing)
        block.faults = faults
        for key, column in found.items():
            rows = np.flatnonzero(is_valid(column)).tolist()
            if any(_overlap(key, known) for known in self.keys):
                faults.update(dict.fromkeys(rows, "is not nested as the first records are"))
            elif rows:
                block.late[key] = int(places[rows[0]])
        return block

    def _flatten(self, name: str, column: Any, faults: dict[int, str]) -> Iterator[tuple[str, Any]]:
        if pa.types.is_struct(column.type):
            for field, child in zip(column.type, column.flatten(), strict=True):
                yield from self._flatten(".".join(filter(None, [name, field.name])), child, faults)
        elif any(test(column.type) for test in _LISTS):
            yield from self._flatten_list(name, column, faults)
        else:
            yield name, column

    def _flatten_list(
        self, name: str, column: Any, faults: dict[int, str]
    ) -> Iterator[tuple[str, Any]]:
        import pyarrow.compute as pc

        lengths = as_matrix([pc.list_value_length(column).cast(pa.float64())])[:, 0]
        filled = lengths[lengths >= 0].astype(int)
        if name not in self._lengths:
            is_tags = pa.types.is_string(column.type.value_type) and not any(
                is_number(item or "") for item in column.flatten()[:20].to_pylist()
            )
            self._lengths[name] = 0 if is_tags or not len(filled) else np.bincount(filled).argmax()
        if not (length := int(self._lengths[name])):
            yield name, column
            return
        for row in np.flatnonzero(abs(lengths - length) > 0).tolist():
            field = f" in {quoted(name)}" * bool(name)
            faults[row] = f"has {lengths[row]:.0f} values{field}, not {length}"
        even = pc.list_slice(column, 0, length, return_fixed_size_list=True) if faults else column
        for k in range(length):
            yield from self._flatten(f"{name}[{k}]", pc.list_element(even, k), faults)


def _overlap(key: str, other: str) -> bool:
    """Whether one flat column would lie inside the other."""
    short, long = sorted([key, other], key=len)
    if not short or key.startswith("[") != other.startswith("["):
        return True
    return long.startswith((f"{short}[", f"{short}."))
