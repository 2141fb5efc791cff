"""JSON Lines: on each line an object, an array of numbers, or one number."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from minortrack_app.readers.nested import Fields
from minortrack_app.readers.options import ReadError, ReadOptions, quoted
from minortrack_app.readers.source import Chunk, TextSource
from minortrack_app.readers.table import Array, Block, Table

_COMMENT = ("//", "#", "```")


def is_json(head: Chunk) -> bool:
    """Whether text starts like JSON, and not like a title in brackets."""
    lines = (line.strip() for line in head.data[:65536].decode(errors="ignore").split("\n"))
    first = next((line for line in lines if line and not line.startswith(_COMMENT)), "")
    inside = first[1:].lstrip()
    if first.startswith("["):
        return bool(re.match(r'[-{["\d]|null|NaN|Infinity|$', inside)) and (
            first.endswith(("]", ",", "[")) or "]" not in first
        )
    return first.startswith("{") and inside[:1] in '"}'


class JsonLinesTable(Table):
    format = "JSON Lines"
    place = "line"

    def __init__(self, source: TextSource, options: ReadOptions) -> None:
        self._source, self._missing, self.live = source, options.missing, source.live
        records, places, faults = _parse(source.head)
        if 0 in faults and not (options.skip_bad_rows and len(faults) < len(places) / 2):
            raise ReadError(
                f"line {places[0]} {faults[0]}; JSON Lines has one whole record on each line "
                "(`jq -c '.[]' FILE` makes that of one big array)"
            )
        self._fields = Fields(records, options.decimal)
        self.names = self._fields.names
        if len(places) == 1 and any(key.startswith(("[1][", "[1].")) for key in self._fields.keys):
            raise ReadError("this is one JSON array; `jq -c '.[]' FILE` makes JSON Lines of it")

    def blocks(self) -> Iterator[Block]:
        for chunk in self._source.chunks():
            records, places, faults = _parse(chunk)
            if len(places):
                block = self._fields.block(records, places, self._missing)
                block.faults |= faults
                block.progress = chunk.progress
                yield block


def _parse(chunk: Chunk) -> tuple[Any, Array, dict[int, str]]:
    """The records as one Arrow array, their line numbers, and the lines that are no JSON."""
    data, count = chunk.data, chunk.data.count(b"\n")
    if not data.startswith(b"{"):  # Arrow reads only objects
        data = b'{"":' + data[:-1].replace(b"\n", b'}\n{"":') + b"}"
    try:
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        table = pyarrow.json.read_json(pa.BufferReader(data), options)
        if table.num_rows == count and table.num_columns:
            records = table.combine_chunks().to_batches()[0].to_struct_array()
            return records, chunk.first_line + np.arange(count), {}
    except pa.ArrowInvalid:
        pass
    return _parse_line_by_line(chunk)


def _parse_line_by_line(chunk: Chunk) -> tuple[Any, Array, dict[int, str]]:
    """Keep numbers as text, so that a field may hold 1.5 on one line and "n/a" on the next."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    records: list[Any] = []
    places, faults = [], {}
    for number, line in enumerate(map(str.strip, chunk.lines()), chunk.first_line):
        if line and not line.startswith(_COMMENT):
            places.append(number)
            try:
                record = decoder.decode(line.removesuffix(","))
            except (ValueError, RecursionError) as error:
                faults[len(records)] = (
                    f"is not JSON ({getattr(error, 'msg', error)}): {quoted(line)}"
                )
            records.append(None if len(records) in faults else record)
    try:
        return pa.array(records), np.array(places, int), faults
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        span = f"lines {places[0]} to {places[-1]}"
        raise ReadError(f"the records on {span} differ in structure: {error}") from error
