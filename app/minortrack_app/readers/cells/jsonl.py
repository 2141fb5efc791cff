"""JSON Lines: on each line an object, an array of numbers, or one number."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from minortrack_app.readers.cells.records import Fields
from minortrack_app.readers.options import ReadError, ReadOptions, quoted
from minortrack_app.readers.source import Chunk, TextSource
from minortrack_app.readers.table import Array, Block, Table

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
    format = "JSON Lines"
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self.live = source, source.live
        self._dates: list[Any] = []
        records, places, faults = self._records(source.head)
        if 0 in faults and not (options.skip_bad_rows and len(faults) < len(places) / 2):
            raise ReadError(f"line {places[0]} {faults[0]}; each needs a whole record, and {_JQ}")
        self._fields = Fields([("", records)], options)
        self.names = self._fields.names
        if len(places) == 1 and any(key.startswith(("[1][", "[1].")) for key in self._fields.keys):
            raise ReadError(f"this is one JSON array; {_JQ}")

    def blocks(self) -> Iterator[Block]:
        return self._source.parse(self._parse)

    def _parse(self, chunk: Chunk) -> Block:
        records, places, faults = self._records(chunk)
        block = self._fields.block(records, places, chunk.progress)
        block.faults |= faults
        return block

    def _records(self, chunk: Chunk) -> tuple[Any, Array, dict[int, str]]:
        """The records as one Arrow array, their line numbers, and the lines that are no JSON."""
        data = chunk.data
        if b"[" in data and re.search(rb"\[\s*null", data):  # Arrow drops a list's leading nulls
            return _parse_line_by_line(chunk)
        if not data.startswith(b"{"):  # Arrow reads only objects
            data = b'{"":' + data[:-1].replace(b"\n", b'}\n{"":') + b"}"
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(explicit_schema=pa.schema(self._dates)),
            )
        except pa.ArrowInvalid:
            return _parse_line_by_line(chunk)
        if table.num_rows != chunk.n_lines or not table.num_columns:
            return _parse_line_by_line(chunk)
        if dates := [_dates_as_text(f) for f in table.schema if _dates_as_text(f) != f]:
            self._dates = list({field.name: field for field in self._dates + dates}.values())
            return self._records(chunk)
        records = table.combine_chunks().to_batches()[0].to_struct_array()
        return records, chunk.first_line + np.arange(chunk.n_lines), {}


def _dates_as_text(field: Any) -> Any:
    """Arrow's own reading of a date forgets whether it had a zone."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_dates_as_text, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _parse_line_by_line(chunk: Chunk) -> tuple[Any, Array, dict[int, str]]:
    """Keep values as text, so that a field may hold 1.5 on one line and "n/a" on the next."""
    decoder = json.JSONDecoder(
        parse_float=str,
        parse_int=str,
        parse_constant=str,
        object_hook=lambda row: {k: str(v) if isinstance(v, bool) else v for k, v in row.items()},
    )
    records: dict[int, Any] = {}
    faults = {}
    for number, line in enumerate(map(str.strip, chunk.lines), chunk.first_line):
        if line and not line.startswith(_COMMENT):
            try:
                records[number] = decoder.decode(line.removesuffix(","))
            except (ValueError, RecursionError) as error:
                faults[len(records)] = (
                    f"is not JSON ({getattr(error, 'msg', error)}): {quoted(line)}"
                )
                records[number] = None
    try:
        return pa.array(records.values()), np.array([*records], int), faults
    except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeError) as error:
        span = f"lines {min(records)} to {max(records)}"
        raise ReadError(f"the records on {span} differ in structure: {error}") from error
