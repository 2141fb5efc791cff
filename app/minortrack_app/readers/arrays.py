"""NumPy's .npy files, and .npz files that hold one array."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from minortrack_app.readers.options import ReadError, ReadOptions
from minortrack_app.readers.table import Array, Block, Table, block_rows, numbered

LARGEST_NPZ = 1 << 28
"""An archive cannot be mapped, so its array is read whole."""


class ArrayTable(Table):
    format = "NumPy array"

    def __init__(self, path: Path, options: ReadOptions, archive: bool) -> None:
        self._path, self._transpose = path, options.transpose
        self._whole = _only_array(path) if archive else None
        array = self._rows()
        fields = array.dtype.names
        self._total = len(array)
        if array.ndim != 2 or (fields and array.shape[1] != 1):
            raise ReadError(
                f"the array has shape {array.shape}; reshape it to (samples, channels) first"
            )
        if not fields and array.dtype.kind not in "biufc":
            raise ReadError(f"the array holds {array.dtype}, not numbers")
        self.names = list(fields) if fields else [""] * array.shape[1]
        self.signals_only = not fields

    def blocks(self) -> Iterator[Block]:
        step = block_rows(len(self.names))
        for start in range(0, self._total, step):
            # Mapped anew each time: pages that were read would otherwise stay in memory.
            rows = self._rows()[start : start + step]
            if rows.dtype.names:
                yield self._from_fields(rows[:, 0], start)
            else:
                dtype = np.complex128 if rows.dtype.kind == "c" else np.float64
                yield numbered(np.array(rows, dtype), start, self._total)

    def _from_fields(self, records: Array, start: int) -> Block:
        from minortrack_app.readers.numbers import strings

        columns = [records[name] for name in self.names]
        numeric = [column.dtype.kind in "biufc" and column.ndim == 1 for column in columns]
        blank = np.full(len(records), np.nan)
        values = [column if ok else blank for column, ok in zip(columns, numeric, strict=True)]
        block = numbered(np.column_stack([*values, blank])[:, :-1], start, self._total)
        block.text = {j: strings([*map(str, c)]) for j, c in enumerate(columns) if not numeric[j]}
        return block

    def _rows(self) -> Array:
        try:
            array = np.load(self._path, mmap_mode="r") if self._whole is None else self._whole
        except (ValueError, EOFError) as error:
            raise ReadError(f"the array is damaged, or holds Python objects: {error}") from error
        array = array[:, np.newaxis] if array.ndim == 1 else array
        return array.T if self._transpose else array


def _only_array(path: Path) -> Array:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if any(member.filename.startswith(("xl/", "content.xml")) for member in members):
                raise ReadError("this is a spreadsheet workbook; save the sheet as CSV")
            if len(members) != 1 or not members[0].filename.endswith(".npy"):
                held = ", ".join(repr(member.filename) for member in members[:5])
                raise ReadError(f"this archive holds {held}; unzip it, and name one file")
            if members[0].file_size > LARGEST_NPZ:
                raise ReadError(
                    f"the array is over {LARGEST_NPZ >> 20} MB; unzip it to a .npy file"
                )
            with archive.open(members[0]) as member:
                array: Array = np.lib.format.read_array(member)
                return array
    except ReadError:
        raise
    except (zipfile.BadZipFile, ValueError) as error:
        raise ReadError(f"the archive is damaged, or holds Python objects: {error}") from error
