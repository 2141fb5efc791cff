"""JSON Lines: on each line an object, or an array of numbers."""

import re
from collections import ChainMap
from collections.abc import Iterator
from itertools import chain, islice
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from pydantic_core import from_json

from minortrack_app.readers.cells.numbers import is_number, to_block
from minortrack_app.readers.cells.parquet import flat_columns
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions, quoted
from minortrack_app.readers.source import TextBlock, TextSource
from minortrack_app.readers.table import Block, Table, from_numpy, strings

Record = dict[str, Any]
"""A field of a field is `pump.speed`, an item of a list `accel[0]`, and its length `accel[]`."""

_COMMENT = ("//", "#", "```")
_JQ = "`jq -c '.[]' FILE` makes JSON Lines of one big array"


def is_json(start: str) -> bool:
    """Whether text starts like JSON, and not like a title in brackets."""
    lines = map(str.strip, start.split("\n"))
    first = next((line for line in lines if line and not line.startswith(_COMMENT)), "")
    if re.match(r'\[\s*([-{["\d]|null|NaN|Infinity|true|false|$)', first):
        return first.endswith(("]", ",", "[")) or "]" not in first or first.startswith(("[[", "[{"))
    return bool(re.match(r'{\s*(["}]|$)', first))


class JsonLinesTable(Table):
    """The first records fix the columns, into which later ones must fit."""

    format = "JSON Lines"
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self._options, self.live = source, options, source.live
        records, faults = _records(source.head)
        first = min(records)
        if first in faults and not (options.skip_bad_rows and len(faults) < len(records) / 2):
            raise ReadError(f"line {first} {faults[first]}; each needs a whole record, and {_JQ}")
        keys = dict.fromkeys(chain(*records.values()))
        if len(records) == 1 and any(key.startswith(("[1][", "[1].")) for key in keys):
            raise ReadError(f"this is one JSON array; {_JQ}")
        self._lengths = {
            key: mode(record[key] for record in records.values() if key in record)
            for key in keys
            if key.endswith("[]")
        }
        keys = dict.fromkeys(chain(*(r for r in records.values() if not self._misfit(r))))
        self._parents = {parent for key in keys for parent in _parents(key)}
        self._keys = [key for key in keys if key not in self._lengths and key not in self._parents]
        self.names = ["" if re.fullmatch(r"\[\d+\]", key) else key for key in self._keys]
        if not self.names:
            raise NoDataError("there is no data")
        lines = (source.head.lines[n - source.head.first_line] for n in records if n not in faults)
        firsts = [from_json(line.strip().removesuffix(",")) for line in islice(lines, 200)]
        fields = ChainMap(*(value if isinstance(value, dict) else {"": value} for value in firsts))
        self._schema = pa.schema(_arrow_type(dict(fields)))

    def _misfit(self, record: Record) -> str | None:
        for key, length in self._lengths.items():
            if record.get(key, length) != length:
                field = f" in {quoted(key[:-2])}" * (key != "[]")
                return f"has {record[key]} values{field}, not {length}"
        return None

    def blocks(self) -> Iterator[Block]:
        return self._source.parse(self._parse)

    def _parse(self, chunk: TextBlock) -> Block:
        block = self._parse_regular(chunk) or self._parse_line_by_line(chunk)
        block.progress = chunk.progress
        return block

    def _parse_regular(self, chunk: TextBlock) -> Block | None:
        """Arrow reads records that are like the first ones in one call."""
        data = chunk.data
        if not data.startswith(b"{"):  # Arrow reads only objects
            data = b'{"":' + data[:-1].replace(b"\n", b'}\n{"":') + b"}"
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parsing = pyarrow.json.ParseOptions(self._schema, unexpected_field_behavior="error")
        try:
            table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
        except pa.ArrowInvalid:
            return None
        faults: dict[int, str] = {}
        found = dict(flat_columns("", table.to_struct_array().combine_chunks(), {}, faults))
        if faults or table.num_rows != chunk.n_lines or found.keys() != {*self._keys}:
            return None
        places = chunk.first_line + np.arange(chunk.n_lines)
        return to_block([found[key] for key in self._keys], places, self._options)

    def _parse_line_by_line(self, chunk: TextBlock) -> Block:
        records, faults = _records(chunk)
        columns = [_column(records, key) for key in self._keys]
        block = to_block(columns, np.array([*records], int), self._options)
        block.faults = faults | {n: why for n in records if (why := self._misfit(records[n]))}
        for key in sorted(set().union(*records.values()) - {*self._keys, *self._lengths}):
            lines = [
                n for n in records if records[n].get(key) is not None and n not in block.faults
            ]
            is_other_kind = key.startswith("[") != self._keys[0].startswith("[")
            if is_other_kind or key in self._parents or _parents(key) & {*self._keys}:
                block.faults |= dict.fromkeys(lines, "is not nested as the first records are")
            elif lines and not key.endswith("[]"):
                block.late[key] = lines[0]
        return block


def _records(chunk: TextBlock) -> tuple[dict[int, Record], dict[int, str]]:
    """Each line's record, and what is wrong with those that are no JSON, by the line's number."""
    records, faults = {}, {}
    for number, line in enumerate(map(str.strip, chunk.lines), chunk.first_line):
        if line and not line.startswith(_COMMENT):
            try:
                value = from_json(line.removesuffix(","))
            except ValueError as error:
                value, reason = {}, str(error).partition(" at line")[0]
                faults[number] = f"is not JSON ({reason}): {quoted(line)}"
            is_flat = line.rfind("{") == 0 and "[" not in line
            records[number] = value if is_flat else dict(_flatten("", value))
    return records, faults


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _flatten(f"{name}.{key}" if name else key, child)
    elif not isinstance(value, list):
        yield name, value
    elif all(isinstance(item, str) and not is_number(item) for item in value):  # tags, or nothing
        yield name, " ".join(value) or None
    else:
        yield f"{name}[]", len(value)
        for k, item in enumerate(value):
            yield from _flatten(f"{name}[{k}]", item)


def _arrow_type(value: Any) -> Any:
    """Left to itself, Arrow forgets whether a date had a zone, and drops a list's leading nulls."""
    if isinstance(value, dict):
        return pa.struct({key: _arrow_type(child) for key, child in value.items()})
    if isinstance(value, list):
        return pa.list_(_arrow_type(value[0]) if value else pa.string())
    return {str: pa.string(), bool: pa.bool_()}.get(type(value), pa.float64())


def _parents(key: str) -> set[str]:
    return {key[: found.start()] for found in re.finditer(r"^|[.[]", key)}


def _column(records: dict[int, Record], key: str) -> Any:
    """A field may hold 1.5 on one line and "n/a" on the next, and is then read as text."""
    values = [record.get(key) for record in records.values()]
    if {*map(type, values)} <= {float, int, type(None)}:
        return from_numpy(np.array(values, float))
    return strings(["" if value is None else str(value) for value in values])
