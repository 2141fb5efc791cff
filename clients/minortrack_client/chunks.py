"""Samples as they go over the wire: binary rows with or without their times, or JSON objects."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import ArrayLike

from minortrack_client import wire
from minortrack_client.samples import MISSING_TYPES
from minortrack_client.wire import ServiceError
from minortrack_client.wire.arrays import Array

Named = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Samples = ArrayLike | Named


class Chunk(NamedTuple):
    """Checked samples, ready to be part of a frame. Text is a whole frame."""

    data: memoryview | str
    n_rows: int
    is_timed: bool = False
    """Whether each binary row is led by its time."""

    def split(self, n_rows: int) -> tuple["Chunk", "Chunk"]:
        """Cut binary rows in two."""
        cut = len(self.data) // self.n_rows * n_rows
        head = Chunk(self.data[:cut], n_rows, self.is_timed)
        return head, Chunk(self.data[cut:], self.n_rows - n_rows, self.is_timed)

    def joins(self, other: "Chunk") -> bool:
        """Whether the two can be in one frame."""
        is_binary = not isinstance(self.data, str) and not isinstance(other.data, str)
        return is_binary and self.is_timed == other.is_timed


def as_objects(X: Any) -> Sequence[Mapping[str, Any]] | None:
    """A dict or a list of dicts as a list. Anything else gives None."""
    if type(X) is np.ndarray:
        return None
    if isinstance(X, Mapping):
        return [X]
    return X if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping) else None


def to_text(objects: Sequence[Mapping[str, Any]]) -> str:
    """A frame of objects. orjson would write infinity as null, which is a missing value."""
    return json.dumps(objects, default=_as_plain, separators=(",", ":"))


def as_json(objects: Sequence[Mapping[str, Any]]) -> Any:
    """That frame as the body of a request."""
    return orjson.Fragment(to_text(objects))


def times_of(X: Any, times: Any, n_rows: int) -> Array | None:
    """Unix seconds for each row: from `times`, or else from X's DatetimeIndex if it has one."""
    if times is None:
        if not hasattr(X, "axes") or X.axes[0].dtype.kind != "M":
            return None
        times = X.axes[0]
    if getattr(getattr(times, "dtype", None), "tz", None):  # pandas converts these to UTC.
        times = times.to_numpy(f"datetime64[{times.dtype.unit}]")
    values = np.ravel(times)
    if len(values) != n_rows:
        raise ServiceError("invalid_time", f"there are {len(values)} times for {n_rows} samples")
    if values.dtype.kind == "M":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    elif values.dtype.kind not in "iuf":
        plain = (item.isoformat() if isinstance(item, date) else item for item in values.tolist())
        values = np.array([wire.parse_time(item, row) for row, item in enumerate(plain)])
    return wire.check_times(values.astype(np.float64))


def _as_plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return None if type(value).__name__ in MISSING_TYPES else repr(value)
