"""JSON responses that take numpy arrays as they are."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

from minortrack_app.streams.operations import Operations
from minortrack_app.streams.replica import Replica
from minortrack_client import wire


class JsonResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return wire.dumps(content)


async def answer(stream: Operations, question: Callable[[Replica], Any]) -> Response:
    """The answer is written out in the stream's turn, while its arrays cannot change."""
    return await stream.query(lambda replica: JsonResponse(question(replica)))
