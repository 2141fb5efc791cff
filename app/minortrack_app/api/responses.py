"""JSON responses that take numpy arrays as they are."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

from minortrack_app.streams.operations import Operations
from minortrack_app.streams.storage.replica import Replica
from minortrack_client import wire


class JsonResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return wire.dumps(content)


async def answer(
    stream: Operations, question: Callable[[Replica], Any], is_light: bool = False
) -> Response:
    """The answer is written out within the query, while its arrays cannot change."""
    replica = await stream.current()
    return await replica.query(lambda replica: JsonResponse(question(replica)), is_light)
