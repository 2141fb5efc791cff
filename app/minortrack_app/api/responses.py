"""JSON responses that take numpy arrays as they are."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from starlette.responses import Response

from minortrack_app.streams.ingest.sender import Reply
from minortrack_app.streams.storage.replica import Replica
from minortrack_app.streams.stream import Stream
from minortrack_client import wire

_VALUES_PER_PIECE = 2**14


class JsonResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return content if isinstance(content, bytes) else _to_json(content)


async def answer(
    stream: Stream, question: Callable[[Replica], Any], is_light: bool = False
) -> Response:
    """Run a `Replica.query`. The answer is encoded within it, while its arrays cannot change."""
    replica = await stream.current()
    return await replica.query(lambda replica: JsonResponse(question(replica)), is_light)


async def encode_reply(reply: Reply) -> bytes:
    if reply.get("count", 0) > _VALUES_PER_PIECE:
        return await asyncio.to_thread(_to_json, reply)
    return wire.dumps(reply)


def _to_json(content: Any) -> bytes:
    """The encoder holds the GIL, so it gets large arrays piece by piece."""
    if isinstance(content, dict) and any(map(_is_large, content.values())):
        return b"".join([*_pieces(content), b"}"])
    return wire.dumps(content)


def _pieces(content: dict[str, Any]) -> Iterator[bytes]:
    for index, (key, value) in enumerate(content.items()):
        yield (b"," if index else b"{") + wire.dumps(key) + b":"
        if _is_large(value):
            step = max(1, _VALUES_PER_PIECE * len(value) // value.size)
            for start in range(0, len(value), step):
                yield (b"," if start else b"[") + wire.dumps(value[start : start + step])[1:-1]
            yield b"]"
        else:
            yield wire.dumps(value)


def _is_large(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > _VALUES_PER_PIECE
