"""Text frames of objects, whose keys name the channels."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from difflib import get_close_matches
from itertools import accumulate, chain
from typing import Any

import numpy as np

from minortrack_client.wire.arrays import Array
from minortrack_client.wire.errors import ServiceError
from minortrack_client.wire.frames import first_not_in, parse_json, to_numbers
from minortrack_client.wire.times import parse_time, unix_seconds

TIME = "time"
"""The key of an object's time. It is never a channel's."""

TIME_LIKE = frozenset({"timestamp", "Timestamp", "timeStamp", "time_stamp", "ts", "t", "Time"})
"""What senders often call it instead."""

MAX_OBJECTS = 100_000
"""In one frame, nested objects and lists included. Each costs far more than a bare number."""

_STARTS_WITH_OBJECT = re.compile(r"\s*+(\[\s*+)?\{")
_MAX_NAME = 256


def has_objects(frame: str) -> bool:
    """Whether a text frame is an object or a list of objects, rather than bare vectors."""
    return "{" in frame and _STARTS_WITH_OBJECT.match(frame) is not None


class Objects:
    """A parsed frame of objects.

    Parameters
    ----------
    frame : str
    first : int
        The number that errors give to its first row.

    Attributes
    ----------
    names : list of str
        Every key but `time`, in the order of first use. Nested keys are joined by dots.
    times : ndarray or None
        Unix seconds, with NaN for an object that gave no time. None if none did.

    Examples
    --------
    >>> objects = Objects('[{"time": 5, "flow": {"in": 1}}, {"level": 2, "flow.in": 3}]')
    >>> objects.names, objects.times
    (['flow.in', 'level'], array([ 5., nan]))
    >>> objects.rows(["level", "flow.in"])
    array([[nan,  1.],
           [ 2.,  3.]])
    """

    def __init__(self, frame: str, first: int = 0) -> None:
        self.first = first
        if (count := frame.count("{") + frame.count("[") - 1) > MAX_OBJECTS:
            message = f"the frame has {count} objects and lists; the most is {MAX_OBJECTS}"
            raise ServiceError("too_large", message)
        value = parse_json(frame.encode())
        objects = value if type(value) is list else [value]
        if (row := first_not_in({dict}, type, objects)) is not None:
            raise ServiceError(
                "wrong_shape", f"row {first + row} is not an object, though row 0 is"
            )
        times = [item.pop(TIME, None) for item in objects]
        self.times: Array | None = None
        if times.count(None) < len(times):
            self.times = np.array(
                [
                    np.nan if time is None else parse_time(time, i)
                    for i, time in enumerate(times, first)
                ]
            )
        if frame.count("{") > len(objects):
            objects = [flatten(item) for item in objects]
        self._sizes = list(map(len, objects))
        if 0 in self._sizes:
            raise ServiceError("empty_frame", f"row {first + self._sizes.index(0)} holds no values")
        self._keys = list(chain.from_iterable(objects))
        self._values = list(chain.from_iterable(map(dict.values, objects)))
        self.names: list[str] = list(dict.fromkeys(self._keys))

    def __len__(self) -> int:
        return len(self._sizes)

    def new_channels(self, known: Container[str]) -> list[str]:
        """The names that a stream would gain. A time among them would raise a lasting alarm."""
        names = [name for name in self.names if name not in known]
        for name in sorted(TIME_LIKE.intersection(names)):
            if unix_seconds(self._values[self._keys.index(name)]):
                advice = f"send it as {TIME!r}, in seconds, or create the stream with that channel"
                raise ServiceError("invalid_time", f"{name!r} looks like a time; {advice}")
        return names

    def rows(self, channels: Sequence[str], is_complex: bool = False) -> Array:
        """A row for each object, in the order of `channels`, with NaN for null or an absent key."""
        numbers = to_numbers(self._values, is_complex, self._place_of)
        column_of = dict(zip(channels, range(len(channels)), strict=True))
        try:
            columns = list(map(column_of.__getitem__, self._keys))
        except KeyError as error:
            raise self._unknown(error.args[0], channels) from None
        rows = np.full((len(self), len(channels)), np.nan, numbers.dtype)
        rows[np.arange(len(self)).repeat(self._sizes), columns] = numbers
        return rows

    def _place_of(self, item: int) -> str:
        row = bisect_right(list(accumulate(self._sizes)), item)
        return f"{self._keys[item]!r:.300} in row {self.first + row}"

    def _unknown(self, key: str, channels: Sequence[str]) -> ServiceError:
        message = f"{self._place_of(self._keys.index(key))} is not a channel of this stream"
        if nearest := get_close_matches(key[:300], channels[:100], n=1):
            message += f"; the nearest is {nearest[0]!r}"
        return ServiceError("unknown_channel", message)


def flatten(values: dict[str, Any]) -> dict[str, Any]:
    """An object without nesting.

    >>> flatten({"pump": {"speed": 1, "seal": {"wear": 2}}})
    {'pump.speed': 1, 'pump.seal.wear': 2}
    """
    flat = {}
    for name, value in _leaves(values, ""):
        if name in flat:
            raise ServiceError("wrong_shape", f"an object gives {name!r:.300} twice")
        flat[name] = value
    return flat


def _leaves(values: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """An object too deep for a channel's name stays a value, which is then refused."""
    for key, value in values.items():
        if isinstance(value, dict) and len(prefix) + len(str(key)) < _MAX_NAME:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
