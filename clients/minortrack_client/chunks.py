"""Samples as they go over the wire: binary rows with or without their times, or JSON objects."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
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

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")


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
    """Unix seconds for each row: from `times`, or else from the dates that pandas holds for X."""
    if times is None and (times := _own_dates(X)) is None:
        return None
    if np.ma.is_masked(times):
        raise ServiceError("invalid_time", "some of the times are masked")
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


def _own_dates(X: Any) -> Any:
    """An index of dates, or the date that names one row. Mixed zones leave an index as objects."""
    if not hasattr(X, "axes") or not len(index := X.axes[0]):
        return None
    if index.dtype.kind == "M":
        return index
    if hasattr(index, "to_timestamp"):
        return index.to_timestamp()
    if isinstance(index[0], date) or _ISO_TIME.match(str(index[0])):
        with suppress(ServiceError):  # Labels that only begin like dates stay labels.
            return times_of(None, index, len(index))
    return [X.name] if X.ndim == 1 and isinstance(X.name, date) else None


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
