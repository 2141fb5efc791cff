"""Files of arrays: NumPy's, MATLAB's, HDF5 and TDMS. Arrays of one length stand side by side."""

import importlib
import math
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from minortrack_app.readers.channels.names import find_columns, is_time_name
from minortrack_app.readers.options import (
    NoDataError,
    ReadError,
    ReadOptions,
    quoted,
    reporting_damage,
)
from minortrack_app.readers.table import Array, Block, Table, block_rows, strings

NUMPY = "NumPy array"


@dataclass
class Slices:
    """An array that is made a slice at a time."""

    shape: tuple[int, ...]
    read: Any

    def __getitem__(self, index: tuple[slice, ...]) -> Any:
        return self.read(index)


class ArrayTable(Table):
    """`arrays` need only a `shape` and slicing. If `is_turned`, they are stored transposed."""

    def __init__(
        self, kind: str, arrays: Mapping[str, Any], options: ReadOptions, is_turned: bool = False
    ) -> None:
        self.format, self._arrays = kind, {}
        self._clocks = {  # a matrix runs along its vector of times, which may lie a folder up
            name: math.prod(array.shape)
            for name, array in arrays.items()
            if (last := name.rpartition("/")[2]) == "t" or is_time_name(last)
        }
        for name, array in arrays.items():  # each is kept with the axis that its samples run along
            long = [k for k, size in enumerate(array.shape) if size != 1]
            if len(long) == 1 and kind != NUMPY:  # elsewhere a vector may be stored as a row
                self._arrays[name] = array, long[0]
            elif len(long) <= 2 and array.shape and (long or len(arrays) == 1):
                axis = -1 if is_turned != options.transpose else 0
                is_timed = [
                    size in self._clocks.values()
                    for size in (array.shape[axis], array.shape[~axis])
                ]
                self._arrays[name] = array, ~axis if is_timed == [False, True] else axis
        if not self._arrays:
            shapes = "".join(
                f"; {name or 'it'} has shape {a.shape}" for name, a in [*arrays.items()][:5]
            )
            raise ReadError(f"it holds no array of (samples, channels){shapes}")
        self._choose(options)
        first = list(self._columns(0, 1))
        self.names = [name for names, _ in first for name in names]
        if len(first) == 1 and (piece := first[0][1]).dtype.kind not in "biufc":
            raise ReadError(f"the array holds {piece.dtype}, not numbers")
        if len(first) == 1 and (len(self.names) > 1 or kind == NUMPY):
            self.names, self.signals_only = [""] * len(self.names), kind == NUMPY

    def _choose(self, options: ReadOptions) -> None:
        """Keep the arrays that were asked for, or the largest set of one length and folder."""
        names = list(self._arrays)
        asked = [names[k] for k in find_columns(options.dataset, names, "--dataset")]
        groups: dict[tuple[int, str], list[str]] = {}
        for name in asked or names:
            array, axis = self._arrays[name]
            folder = "" if asked else name.rpartition("/")[0]
            groups.setdefault((array.shape[axis], folder), []).append(name)
        sizes = {key: [math.prod(self._arrays[n][0].shape) for n in groups[key]] for key in groups}
        self._total, folder = best = max(groups, key=lambda key: sum(sizes[key]))
        has_rival = any(key != best and sum(sizes[key]) == sum(sizes[best]) for key in groups)
        if not self._total:
            raise NoDataError("there is no data")
        if len(groups) > 1 if asked else has_rival or sum(n > self._total for n in sizes[best]) > 1:
            held = ", ".join(f"{quoted(name)} {self._arrays[name][0].shape}" for name in names[:20])
            raise ReadError(f"it holds {held}; name one, or several of one length, with --dataset")
        above = (
            n for n in self._clocks if f"/{folder}/".startswith(f"/{n}".rpartition("/")[0] + "/")
        )
        clocks = [n for n in above if n in names and self._clocks[n] == self._total and not asked]
        self.chosen = [*dict.fromkeys(groups[best] + clocks)]
        if others := [name for name in names if name not in self.chosen and not asked]:
            self.notes = {"not read": f"{', '.join(map(quoted, others[:20]))} (see --dataset)"}
        self._arrays = {n.removeprefix(f"{folder}/"): self._arrays[n] for n in self.chosen}

    def _columns(self, start: int, stop: int) -> Iterator[tuple[list[str], Array]]:
        """Some rows of each array, or of each of its fields, with the names of their columns."""
        for name, (array, axis) in self._arrays.items():
            index = (*[slice(None)] * (axis % len(array.shape)), slice(start, stop))
            with reporting_damage():
                rows = np.moveaxis(np.asarray(array[index]), axis, 0)
            if rows.dtype.names == ("real", "imag"):  # as MATLAB writes complex numbers
                rows = rows["real"] + 1j * rows["imag"]
            for field in rows.dtype.names or [""]:
                piece = (rows[field] if field else rows).reshape(len(rows), -1)
                base = f"{name}.{field}" if field and len(self._arrays) > 1 else field or name
                width = piece.shape[1]
                yield [f"{base}[{k}]" if width > 1 else base for k in range(width)], piece

    def blocks(self) -> Iterator[Block]:
        for start in range(0, self._total, step := block_rows(len(self.names))):
            stop = min(start + step, self._total)
            parts: list[Array] = []
            text: dict[int, Any] = {}
            for _, piece in self._columns(start, stop):
                if piece.dtype.kind not in "biufc":
                    first = sum(part.shape[1] for part in parts)
                    cells = piece.astype(str).T.tolist()
                    text |= {j: strings(column) for j, column in enumerate(cells, first)}
                parts.append(piece if piece.dtype.kind in "biufc" else np.full(piece.shape, np.nan))
            is_complex = any(part.dtype.kind == "c" for part in parts)
            values = np.hstack(parts, dtype=complex if is_complex else float)
            words = dict.fromkeys(text, np.ones(len(values), bool))
            yield Block(
                values, np.arange(start, stop) + 1, text, words, progress=stop / self._total
            )


def open_numpy(path: Path, options: ReadOptions) -> Table:
    def load() -> Any:
        return np.load(path, mmap_mode="r", max_header_size=1 << 22)

    if isinstance(array := load(), np.ndarray):
        # It is mapped anew for each slice, or the pages that were read would stay in memory.
        return ArrayTable(NUMPY, {"": Slices(array.shape, lambda i: load()[i])}, options)
    with array:
        return ArrayTable(NUMPY, dict(array), options)


def open_matlab(path: Path, options: ReadOptions) -> Table:
    from scipy.io import loadmat

    def flatten(name: str, value: Any) -> Iterator[tuple[str, Array]]:
        if isinstance(value, dict):
            for key, child in value.items():
                yield from flatten(f"{name}/{key}".lstrip("/"), child)
        elif isinstance(value, list):  # an array of structs, such as a Simulink scope's signals
            for k, child in enumerate(value, 1):
                for key, array in flatten("", child):
                    yield f"{name}({k}).{key.replace('/', '.')}", array
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc" and name[:2] != "__":
            yield name, value

    variables = loadmat(path, appendmat=False, simplify_cells=True)
    return ArrayTable("MATLAB", dict(flatten("", variables)), options)


def open_hdf5(path: Path, options: ReadOptions, is_matlab: bool = False) -> Table:
    h5py = import_extra("h5py", "hdf5")
    file, arrays = h5py.File(path), {}

    def add(name: str, node: Any) -> None:
        is_text = node.attrs.get("MATLAB_class") in (b"char", b"cell")
        is_matlabs_own = is_text or name.startswith("#") or "MATLAB_object_decode" in node.attrs
        if getattr(node, "shape", None) and not is_matlabs_own:
            is_string = h5py.check_string_dtype(node.dtype)
            arrays[name] = node.asstr(errors="replace") if is_string else node

    file.visititems(add)
    return ArrayTable("MATLAB 7.3" if is_matlab else "HDF5", arrays, options, is_matlab)


def open_tdms(path: Path, options: ReadOptions) -> Table:
    file = import_extra("nptdms", "tdms").TdmsFile.open(path)
    channels = {f"{c.group_name}/{c.name}": c for group in file.groups() for c in group.channels()}
    longest = max(map(len, channels.values()), default=0)
    arrays = {name: _waveform(channel, longest) for name, channel in channels.items()}
    with ExitStack() as stack:
        stack.enter_context(file)
        table = ArrayTable("TDMS", arrays, options)
        weakref.finalize(table, stack.pop_all().close)
    used = [channels[name].properties for name in table.chosen]
    if len(steps := {said.get("wf_increment") for said in used} - {None, 0}) == 1:
        table.sample_rate = 1 / steps.pop()
    start = used[0].get("wf_start_time")
    if start is not None and start > np.datetime64("1971"):  # 1904 or 1970 stands for none
        offset = timedelta(seconds=used[0].get("wf_start_offset", 0))
        table.start = start.astype("M8[us]").item().replace(tzinfo=UTC) + offset
    return table


def _waveform(channel: Any, longest: int) -> Slices:
    """A log that was cut short may lack the last values of some channels."""
    if not (0.9 * longest < len(channel) < longest and channel.dtype.kind in "iuf"):
        return Slices((len(channel),), lambda index: channel[index[0]])

    def read(index: tuple[slice]) -> Array:
        values = channel[index[0]]
        return np.append(values, np.full(len(range(longest)[index[0]]) - len(values), np.nan))

    return Slices((longest,), read)


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ReadError(f"this format needs {module}: pip install 'minortrack[{extra}]'") from error
