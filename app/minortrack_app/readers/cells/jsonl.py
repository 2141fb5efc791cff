"""JSON Lines: on each line an object or an array. The first records show how all are nested.

Arrow parses a chunk of records like those in one call. Any other is taken line by line.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from pydantic_core import from_json

from minortrack_app.readers.cells.delimited import read_csv
from minortrack_app.readers.cells.numbers import to_block
from minortrack_app.readers.cells.parquet import are_labels, flat_columns
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock, TextSource
from minortrack_app.readers.table import Block, Table, from_numpy, strings

Shape = Any
"""A dict of shapes, a list of shapes, or the Arrow type of a single column."""

_COMMENT = ("//", "#", "```")
_JQ = "`jq -c '.[]' FILE` makes JSON Lines of one big array"


def is_json(start: str) -> bool:
    """Whether text starts like JSON, and not like a title in brackets."""
    lines = map(str.strip, start.split("\n"))
    first = next((line for line in lines if line and not line.startswith(_COMMENT)), "")
    if re.match(r'\[\s*([-{["\d]|null|NaN|Infinity|true|false|$)', first):
        return first.endswith(("]", ",", "[")) or "]" not in first or first.startswith(("[[", "[{"))
    return bool(re.match(r'{\s*(["}]|$)', first))


def open_json(source: TextSource, options: ReadOptions) -> Table:
    head = _Records(source.head)
    first, faults, shape = head.places[0], head.faults, _shape_of(head.values)
    if first in faults and not (options.skip_bad_rows and 2 * len(faults) < len(head.places)):
        raise ReadError(f"line {first} {faults[first]}; each needs a whole record, and {_JQ}")
    if not any(keys := [key for key, _ in head.columns("", shape, [])]):
        raise NoDataError("there is no data")
    if len(head.places) == 1 and any(key.startswith(("[1][", "[1].")) for key in keys):
        raise ReadError(f"this is one JSON array; {_JQ}")

    def parse(chunk: TextBlock) -> Block:
        columns = _as_csv(chunk, shape) or _by_schema(chunk.data, shape, keys)
        if columns and len(columns[0]) == chunk.n_lines:
            return to_block(columns, chunk.first_line + np.arange(chunk.n_lines), options)
        records = _Records(chunk)
        columns = [_column(cells) for _, cells in records.columns("", shape, records.values)]
        block = to_block(columns, np.array(records.places, int), options)
        block.faults, block.late = records.faults, records.late
        return block

    names = ["" if re.fullmatch(r"\[\d+\]", key) else key for key in keys]
    return Table("JSON Lines", names, source.parse(parse), "line", source.live)


def _shape_of(values: Sequence[Any]) -> Shape:
    """Objects have every field that any has, and lists their commonest length."""
    kinds: list[Any] = [type(value) for value in values if value not in (None, [], {})]
    kind = mode(kinds or [float])
    values = [value for value in values if type(value) is kind and value]
    if kind is dict:
        fields = defaultdict(list)
        for key, child in (field for item in values for field in item.items()):
            fields[key].append(child)
        return {key: _shape_of(children) for key, children in fields.items()}
    if kind is list and not all(map(are_labels, values)):
        length = mode(map(len, values))
        return [*map(_shape_of, zip(*(v for v in values if len(v) == length), strict=True))]
    return {str: pa.string(), bool: pa.bool_(), list: pa.list_(pa.string())}.get(kind, pa.float64())


def _as_csv(chunk: TextBlock, shape: Shape) -> list[Any]:
    """Without its brackets, a flat array is a row of CSV, which is twice as quick to read."""
    if not isinstance(shape, list) or b"{" in chunk.data or b"\\" in chunk.data:
        return []
    rows = chunk.data.translate(None, b"[]")
    if len(chunk.data) - len(rows) != 2 * chunk.n_lines:
        return []
    rows = rows.replace(b', "', b',"') if b'"' in rows else rows
    return read_csv(rows, [kind == pa.float64() for kind in shape], ",", ".")


def _by_schema(data: bytes, shape: Shape, keys: list[str]) -> list[Any]:
    """Left to itself, Arrow forgets whether a date had a zone, and drops a list's leading nulls."""

    def typed(shape: Shape) -> Any:
        if isinstance(shape, dict):
            return pa.struct({key: typed(child) for key, child in shape.items()})
        return pa.list_(typed(shape[0])) if isinstance(shape, list) else shape

    if not isinstance(shape, dict):  # Arrow reads only objects
        shape, data = {"": shape}, b'{"":' + data[:-1].replace(b"\n", b'}\n{"":') + b"}"
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parsing = pyarrow.json.ParseOptions(pa.schema(typed(shape)), unexpected_field_behavior="error")
    found, faults = {}, dict[int, str]()
    with suppress(pa.ArrowInvalid):
        table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
        found = dict(flat_columns("", table.to_struct_array().combine_chunks(), {}, faults))
    return [*found.values()] if [*found] == keys and not faults else []


class _Records:
    """The values on some lines. `faults` and `late` are a block's, and grow with `columns`."""

    def __init__(self, chunk: TextBlock) -> None:
        self.values, self.places = list[Any](), list[int]()
        self.faults, self.late = dict[int, str](), dict[str, int]()
        for number, line in enumerate(map(str.strip, chunk.lines), chunk.first_line):
            if line and not line.startswith(_COMMENT):
                try:
                    value = from_json(line.removesuffix(","))
                except ValueError as error:
                    value, reason = None, str(error).partition(" at line")[0]
                    self.faults[number] = f"is not JSON ({reason}): {quoted(line)}"
                self.values.append(value)
                self.places.append(number)

    def columns(self, name: str, shape: Shape, values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        """The columns in some values, named as those in Parquet are."""
        if isinstance(shape, dict):
            objects, prefix = [*self._fitting(name, values, {})], f"{name}." if name else ""
            for key, child in shape.items():
                yield from self.columns(prefix + key, child, [item.get(key) for item in objects])
            for key in sorted(set().union(*objects) - shape.keys()):
                self.late[prefix + key] = self.places[[key in item for item in objects].index(True)]
        elif isinstance(shape, list):
            lists = [*self._fitting(name, values, [None] * len(shape))]
            for k, child in enumerate(shape):
                yield from self.columns(f"{name}[{k}]", child, [items[k] for items in lists])
        else:
            yield name, values

    def _fitting(self, name: str, values: Sequence[Any], blank: Any) -> Iterator[Any]:
        """The objects, or the lists, with `blank` for each that is absent or does not fit."""
        field = f" in {quoted(name)}" if name else ""
        for place, value in zip(self.places, values, strict=False):
            fits = type(value) is type(blank)
            if not fits and value not in (None, [], {}):
                self.faults[place] = "is not nested as the first records are"
            elif value and blank and not (fits := len(value) == len(blank)):
                self.faults[place] = f"has {len(value)} values{field}, not {len(blank)}"
            yield value if fits and value else blank


def _column(values: Sequence[Any]) -> Any:
    """A field may hold 1.5 on one line and "n/a" on the next, and is then read as text."""
    if {*map(type, values)} <= {float, int, type(None)}:
        return from_numpy(np.array(values, float))
    return strings(["" if value in (None, []) else str(value) for value in values])
