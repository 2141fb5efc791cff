"""From a message's topic to its stream and its tag."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from minortrack_client import ServiceError
from minortrack_client.connection import checked_name

_PLACEHOLDER = re.compile(r"\{(\d+)\}")
_FILTER = re.compile(r"((\+|[^/+#]*)/)*(\+|#|[^/+#]*)")
_WILDCARDS = ("+", "#")


class Route(NamedTuple):
    """Where a topic's messages go. The tag is the channel of a payload that names none."""

    stream: str
    tag: str


class Topics:
    """The topics that a bridge takes.

    Parameters
    ----------
    filters : sequence of str
        MQTT topic filters.
    stream : str
        The stream's id, in which {1}, {2} and so on stand for what a filter's wildcards matched.

    Examples
    --------
    A tag is made of the levels that tell one topic of a stream from another.

    >>> Topics(["site/+/sensors/#"], "line-{1}").route("site/7/sensors/pump/speed")
    Route(stream='line-7', tag='pump.speed')
    >>> Topics(["site/tank/level", "site/pump/level"], "site").route("site/tank/level")
    Route(stream='site', tag='tank')
    """

    def __init__(self, filters: Sequence[str], stream: str) -> None:
        self.filters, self.stream = list(filters), stream
        self._levels = [text.split("/") for text in filters]
        self._numbers = {int(number) for number in _PLACEHOLDER.findall(stream)}
        for text, levels in zip(filters, self._levels, strict=True):
            if not text or not _FILTER.fullmatch(text):
                raise ValueError(f"{text!r} is no topic filter: + is a whole level, and # the last")
            if not self._numbers <= {*range(1, 1 + sum(map(levels.count, _WILDCARDS)))}:
                raise ValueError(f"{text!r} has too few wildcards for the stream {stream!r}")
        try:
            checked_name(_PLACEHOLDER.sub("x", stream))
        except ServiceError as error:
            raise ValueError(f"{error}; {{1}} stands for the topic's first wildcard") from None
        self.route = lru_cache(maxsize=100_000)(self._route)

    def _route(self, topic: str) -> Route:
        parts = topic.split("/")
        for levels in self._levels:
            rest = len(levels) - 1
            matched = [*parts[:rest], ".".join(parts[rest:])] if levels[-1] == "#" else parts
            if len(matched) == len(levels) and all(
                level in (part, *_WILDCARDS) for level, part in zip(levels, matched, strict=True)
            ):
                break
        else:
            raise ServiceError("invalid_request", "it is not among this bridge's topics")
        wild = [i for i, level in enumerate(levels) if level in _WILDCARDS]
        stream = _PLACEHOLDER.sub(lambda at: _id_part(matched[wild[int(at[1]) - 1]]), self.stream)
        in_stream = {wild[number - 1] for number in self._numbers}
        tag = ".".join(
            part
            for i, part in enumerate(matched)
            if part and i not in in_stream
            if i in wild or any(other[i : i + 1] != [part] for other in self._levels)
        )
        return Route(checked_name(stream), tag or parts[-1])


def _id_part(level: str) -> str:
    """A level in the characters of an id. A checksum keeps apart those that would look alike."""
    safe = re.sub(r"[^\w.:-]+", "-", level, flags=re.ASCII)
    return level if safe == level else f"{safe}-{zlib.crc32(level.encode()):08x}"
