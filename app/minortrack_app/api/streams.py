"""Making, saving and removing streams."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import (
    BINARY,
    BINARY_CONTENT,
    SnapshotBody,
    StreamId,
    TheStream,
    body_of,
)
from minortrack_app.api.responses import JsonResponse
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.status import Description
from minortrack_app.streams.storage.replica import Replica

router = APIRouter(tags=["Streams"])


@router.put(
    "/{stream_id}",
    response_model=Description,
    responses={201: {"model": Description, "description": "Created"}},
)
async def create_stream(stream: TheStream, config: StreamConfig) -> Response:
    """Repeating the call is harmless. A different configuration is a 409."""
    replica, is_new = await stream.create(config)
    return JsonResponse(replica.describe(), 201 if is_new else 200)


@router.get("/{stream_id}", response_model=Description)
@read_only
async def get_stream(stream: TheStream) -> Response:
    return JsonResponse(await stream.look(Replica.describe))


@router.patch("/{stream_id}", response_model=Description)
async def configure_stream(
    stream: TheStream,
    patch: Annotated[dict[str, Any], Body(examples=[{"tracker": {"memory": 5000}}])],
) -> Response:
    """Change `channels`, `max_age`, `discover`, a `memory`, `false_alarm_rate` or `patience`.

    `{}` turns a monitor or a dictionary on, and null turns it off. Nothing else is forgotten.
    """
    return JsonResponse((await stream.configure(patch)).describe())


@router.delete("/{stream_id}", status_code=204)
async def delete_stream(stream: TheStream) -> None:
    await stream.delete()


@router.post("/{stream_id}/reset", response_model=Description)
async def reset_stream(stream: TheStream) -> Response:
    """Forget everything but the configuration and the producers' marks."""
    return JsonResponse((await stream.reset()).describe())


@router.get(
    "/{stream_id}/snapshot", response_class=Response, responses={200: {"content": BINARY_CONTENT}}
)
@read_only
async def export_snapshot(stream: TheStream, stream_id: StreamId) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{stream_id}.minortrack"'}
    return Response(await stream.export(), headers=headers, media_type=BINARY)


@router.put(
    "/{stream_id}/snapshot",
    status_code=201,
    response_model=Description,
    openapi_extra=body_of(BINARY_CONTENT),
)
async def import_snapshot(
    stream: TheStream, saved: SnapshotBody, replace: bool = False
) -> Response:
    replica = await stream.restore(saved, replace)
    return JsonResponse(replica.describe(), 201)
