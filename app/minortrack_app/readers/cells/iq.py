"""A radio's recordings: SigMF, and bare I and Q values. Integers are scaled so full scale is 1."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.cells.arrays import NUMPY, ArrayTable, Slices, import_extra
from minortrack_app.readers.options import NoDataError, ReadError, ReadOptions
from minortrack_app.readers.table import Array, Table
from minortrack_client import wire

SIGMF_NAME = re.compile(r"\.sigmf(-meta|-data|-collection|\.gz|\.xz|\.zip)?$")


def open_raw(path: Path, options: ReadOptions) -> Table:
    """Samples with no header. Each holds I and then Q for one channel after another."""
    assert options.raw is not None
    kind, width, part = options.raw, options.raw_channels or 1, wire.IQ_PARTS[options.raw]
    row_bytes, full_scale = 2 * part.itemsize * width, 2 ** (8 * part.itemsize - 1)
    length, rest = divmod(path.stat().st_size, row_bytes)
    if not length:
        raise NoDataError("there is no data")

    def read(start: int, count: int) -> Array:
        data = np.fromfile(path, np.uint8, count * row_bytes, offset=start * row_bytes)
        return wire.decode_binary(data.tobytes(), width, kind) / (part.kind == "f" or full_scale)

    table = _table(f"raw {kind}", [_rows(length, width, read)])
    if rest:
        table.notes = {"cut off": f"the last {rest} byte(s) are no whole sample"}
    return table


def open_sigmf(path: Path, options: ReadOptions) -> Table:
    """One recording, or those of a collection side by side."""
    sigmf = import_extra("sigmf", "sigmf")
    opened = sigmf.fromfile(path, skip_checksum=True)
    is_collection = isinstance(opened, sigmf.SigMFCollection)
    files = [opened]
    if is_collection:
        files = [opened.get_SigMFFile(stream_index=i) for i in range(len(opened))]
    if len({file.sample_count for file in files}) > 1:
        raise ReadError("the recordings of this collection differ in length")
    if not files or not files[0].sample_count:
        raise NoDataError("there is no data; is the .sigmf-data file beside its .sigmf-meta?")
    parts = [_rows(file.sample_count, file.num_channels, file.read_samples) for file in files]
    table = _table(f"SigMF, {files[0].get_global_field('core:datatype')}", parts)
    table.sample_rate = files[0].get_global_field("core:sample_rate")
    carriers = {capture.get("core:frequency") for file in files for capture in file.get_captures()}
    if len(carriers := carriers - {None}) > 1:
        table.notes = {"retuned": f"between {len(carriers)} frequencies"}
    elif carriers:
        table.carrier = carriers.pop()
    return table


def _rows(length: int, width: int, read: Any) -> Slices:
    def rows(index: tuple[slice, ...]) -> Any:
        start, stop, _ = index[0].indices(length)
        return read(start, stop - start).reshape(-1, width)

    return Slices((length, width), rows)


def _table(kind: str, parts: list[Slices]) -> Table:
    shape = parts[0].shape[0], sum(part.shape[1] for part in parts)
    whole = Slices(shape, lambda index: np.hstack([part[index] for part in parts]))
    table = ArrayTable(NUMPY, {"": whole}, ReadOptions())
    table.format, table.place = kind, "sample"
    return table
