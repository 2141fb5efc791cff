"""Files of named arrays: NumPy's, MATLAB's, HDF5 and TDMS. Those that belong together are read."""

import math
import re
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from posixpath import basename, commonpath, dirname
from typing import Any, NamedTuple

import numpy as np

from minortrack_app.readers.channels.names import find_columns, is_time_name
from minortrack_app.readers.options import (
    ReadError,
    ReadOptions,
    import_extra,
    listed,
    quoted,
    reporting_damage,
)
from minortrack_app.readers.table import Array, Block, Table, block_rows, strings

_NUMPY = "NumPy array"
_NUMBERS = "biufc"
_RUN = re.compile(r"(?i)|(run|trial|test|shot|session|segment|experiment)[\W\d_]*")
"""The names of groups that are whole recordings, and no sensors."""


class Series(NamedTuple):
    """An array that is read a slice at a time, along the axis of its samples."""

    shape: tuple[int, ...]
    read: Callable[[tuple[slice, ...]], Any]
    axis: int = 0
    rate: float | None = None
    start: datetime | None = None

    @classmethod
    def of(cls, array: Any) -> "Series":
        return cls(array.shape, array.__getitem__)

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def rows(self, start: int = 0, stop: int | None = None) -> Array:
        with reporting_damage():
            piece = self.read((*[slice(None)] * self.axis, slice(start, stop)))
        rows = np.moveaxis(np.asarray(piece), self.axis, 0)
        return rows["real"] + 1j * rows["imag"] if rows.dtype.names == ("real", "imag") else rows


Named = dict[str, Series]


def open_numpy(path: Path, options: ReadOptions) -> Table:
    load = partial(np.load, path, mmap_mode="r", max_header_size=1 << 22)
    if isinstance(array := load(), np.ndarray):
        # It is mapped anew for each slice, or the pages that were read would stay in memory.
        return _table(_NUMPY, {"": Series(array.shape, lambda index: load()[index])}, options)
    with array:
        return _table(_NUMPY, {name: Series.of(array[name]) for name in array}, options)


def open_matlab(path: Path, options: ReadOptions) -> Table:
    from scipy.io import loadmat

    def flatten(name: str, value: Any, separator: str) -> Iterator[tuple[str, Series]]:
        if isinstance(value, dict):
            for key, child in value.items():
                yield from flatten(f"{name}{separator}{key}".lstrip("/"), child, separator)
        elif isinstance(value, list):  # an array of structs, such as a Simulink scope's signals
            for k, child in enumerate(value, 1):
                yield from flatten(f"{name}({k})", child, ".")
        elif isinstance(value, np.ndarray) and value.dtype.kind in _NUMBERS and name[:2] != "__":
            yield name, Series.of(value)

    variables = loadmat(path, appendmat=False, simplify_cells=True)
    return _table("MATLAB", dict(flatten("", variables, "/")), options)


def open_hdf5(path: Path, options: ReadOptions, is_matlab: bool = False) -> Table:
    h5py, arrays = import_extra("h5py", "hdf5"), {}

    def add(name: str, node: Any) -> None:
        is_text = node.attrs.get("MATLAB_class") in (b"char", b"cell")
        is_matlabs_own = is_text or name.startswith("#") or "MATLAB_object_decode" in node.attrs
        if getattr(node, "shape", None) and not is_matlabs_own:
            is_string = h5py.check_string_dtype(node.dtype)
            arrays[name] = Series.of(node.asstr(errors="replace") if is_string else node)

    h5py.File(path).visititems(add)
    return _table("MATLAB 7.3" if is_matlab else "HDF5", arrays, options, is_turned=is_matlab)


def open_tdms(path: Path, options: ReadOptions) -> Table:
    with ExitStack() as stack:
        file = stack.enter_context(import_extra("nptdms", "tdms").TdmsFile.open(path))
        channels = {f"{g.name}/{c.name}": c for g in file.groups() for c in g.channels()}
        longest = max(map(len, channels.values()), default=0)
        table = _table("TDMS", {n: _waveform(c, longest) for n, c in channels.items()}, options)
        weakref.finalize(table.blocks, stack.pop_all().close)
        return table


def _waveform(channel: Any, longest: int) -> Series:
    """A log that was cut short may lack the last values of some channels."""
    is_cut = 0.9 * longest < len(channel) < longest and channel.dtype.kind in "iuf"

    def read(index: tuple[slice, ...]) -> Any:
        values, count = channel[index[0]], len(range(longest)[index[0]])
        return np.append(values, np.full(count - len(values), np.nan)) if is_cut else values

    said, start = channel.properties, None
    if (first := said.get("wf_start_time")) and first > np.datetime64("1971"):  # 1904 is none
        offset = timedelta(seconds=said.get("wf_start_offset", 0))
        start = first.astype("M8[us]").item().replace(tzinfo=UTC) + offset
    rate = 1 / step if (step := said.get("wf_increment")) else None
    return Series((longest if is_cut else len(channel),), read, 0, rate, start)


def _table(kind: str, arrays: Named, options: ReadOptions, is_turned: bool = False) -> Table:
    """Arrays side by side. `is_turned` says that the format stores them transposed."""
    if not (series := dict(_orient(arrays, kind, is_turned != options.transpose))):
        shapes = (f"; {name or 'it'} has shape {a.shape}" for name, a in [*arrays.items()][:5])
        raise ReadError(f"it holds no array of (samples, channels){''.join(shapes)}")
    sensors = None if options.dataset else _group_per_sensor(series)
    used, chosen = sensors or _largest_set(series, options)
    first = [*_columns(chosen, 0, 1)]
    names = [name for some, _ in first for name in some]
    if len(first) == 1 and (dtype := first[0][1].dtype).kind not in _NUMBERS:
        raise ReadError(f"the array holds {dtype}, not numbers")
    is_matrix = len(first) == 1 and (len(names) > 1 or kind == _NUMPY)
    table = Table(kind, [""] * len(names) if is_matrix else names, _blocks(chosen, len(names)))
    table.length = next(iter(chosen.values())).length
    table.signals_only, table.start = is_matrix and kind == _NUMPY, series[used[0]].start
    if len(rates := {each.rate for each in chosen.values()} - {None}) == 1:
        table.sample_rate = rates.pop()
    if not options.dataset and (others := sorted(series.keys() - used)):
        table.notes = {"not read": f"{listed(others)} (see --dataset)"}
    return table


def _columns(series: Named, start: int, stop: int) -> Iterator[tuple[list[str], Array]]:
    """Some rows of each array, or of each of its fields, with the names of their columns."""
    for name, each in series.items():
        rows = each.rows(start, stop)
        for field in rows.dtype.names or [""]:
            piece = rows[field] if field else rows
            piece = piece.reshape(len(rows), width := math.prod(piece.shape[1:]))
            base = f"{name}.{field}" if field and len(series) > 1 else field or name
            yield [f"{base}[{k}]" if width > 1 else base for k in range(width)], piece


def _blocks(series: Named, width: int) -> Iterator[Block]:
    for start in range(0, next(iter(series.values())).length, step := block_rows(width)):
        parts, text = list[Array](), dict[int, Any]()
        for _, piece in _columns(series, start, start + step):
            if piece.dtype.kind not in _NUMBERS:
                cells = map(strings, piece.astype(str).T.tolist())
                text |= enumerate(cells, sum(part.shape[1] for part in parts))
            parts.append(piece if piece.dtype.kind in _NUMBERS else np.full(piece.shape, np.nan))
        values = np.hstack(parts, dtype=complex if any(map(np.iscomplexobj, parts)) else float)
        words = dict.fromkeys(text, np.ones(len(values), bool))
        yield Block(values, start + 1 + np.arange(len(values)), text, words)


def _is_clock(name: str) -> bool:
    return basename(name) == "t" or is_time_name(basename(name))


def _orient(arrays: Named, kind: str, is_turned: bool) -> Iterator[tuple[str, Series]]:
    """A matrix runs along the axis that is as long as a vector of times, or else along its rows."""
    clocks = {array.size for name, array in arrays.items() if _is_clock(name)}
    for name, array in arrays.items():
        long = [k for k, size in enumerate(array.shape) if size != 1]
        if len(long) == 1 and kind != _NUMPY:  # elsewhere a vector may be stored as a row
            yield name, array._replace(axis=long[0])
        elif len(long) <= 2 and array.shape and (long or len(arrays) == 1):
            usual, other = [0, len(array.shape) - 1][:: -1 if is_turned else 1]
            is_across = array.shape[other] in clocks and array.shape[usual] not in clocks
            yield name, array._replace(axis=other if is_across else usual)


def _clocks_of(names: list[str], series: Named) -> list[str]:
    """For each array that has one, the nearest vector of times of its length: beside or above."""
    clocks = {(dirname(name), series[name].length): name for name in series if _is_clock(name)}

    def nearest(group: str, length: int) -> str:
        return clocks.get((group, length)) or (group and nearest(dirname(group), length))

    return [clock for name in names if (clock := nearest(dirname(name), series[name].length))]


def _largest_set(series: Named, options: ReadOptions) -> tuple[list[str], Named]:
    """The arrays that were asked for, or the largest set of one length and group; and renamed."""
    names, sets = [*series], defaultdict(list)
    asked = [names[k] for k in find_columns(options.dataset, names, "--dataset")]
    for name in asked or names:
        sets[series[name].length, "" if asked else dirname(name)].append(name)
    sizes = {key: sum(series[name].size for name in members) for key, members in sets.items()}
    length, group = best = max(sets, key=sizes.__getitem__)
    has_rival = [*sizes.values()].count(sizes[best]) > 1
    has_two_matrices = sum(series[name].size > length for name in sets[best]) > 1
    if len(sets) > 1 if asked else has_rival or has_two_matrices:
        held = ", ".join(f"{quoted(name)} {series[name].shape}" for name in names[:20])
        raise ReadError(f"it holds {held}; name one, or several of one length, with --dataset")
    used = asked or sets[best] + _clocks_of(sets[best][:1], series)
    return used, {name.removeprefix(f"{group}/"): series[name] for name in used}


def _group_per_sensor(series: Named) -> tuple[list[str], Named] | None:
    """The vectors that are alone in their groups, if they are most of the file; and renamed.

    Sensors that keep different times become a long table, with a row for each reading.
    """
    signals = [n for n in series if not (_is_clock(n) or basename(n) in ("quality", "status"))]
    members = Counter(map(dirname, signals))
    lone = [n for n in signals if members[dirname(n)] == 1 and series[n].size == series[n].length]
    lone = [name for name in lone if not _RUN.fullmatch(basename(dirname(name)))]
    lengths = [series[name].length for name in lone]
    if len(lone) < 2 or 2 * sum(lengths) <= sum(series[name].size for name in signals):
        return None
    root, clocks = commonpath([dirname(dirname(name)) for name in lone]), _clocks_of(lone, series)
    sensors = {dirname(name).removeprefix(f"{root}/"): series[name] for name in lone}
    if len({*lengths}) == 1 >= len({(*series[clock].rows(0, 999).flat,) for clock in clocks}):
        return lone + clocks, sensors | ({"time": series[clocks[0]]} if clocks else {})
    times = [series[clock].rows().ravel() for clock in clocks]
    spans = sorted((each[0], each[-1]) for each in times if len(each))
    if len(clocks) < len(lone) or all(end <= start for (_, end), (start, _) in pairwise(spans)):
        return None  # one after another, they are runs
    values = np.concatenate([each.rows().ravel() for each in sensors.values()])
    columns = np.concatenate(times), np.repeat(np.array([*sensors], object), lengths), values
    return lone + clocks, dict(zip(("time", "tag", "value"), map(Series.of, columns), strict=True))
