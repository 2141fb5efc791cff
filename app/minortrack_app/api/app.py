"""The FastAPI application."""

import asyncio
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client import CONTENT_TYPE_LATEST

from minortrack_app import dashboard, metrics
from minortrack_app.api import (
    applications,
    errors,
    events,
    fleet,
    models,
    push_socket,
    samples,
    schemas,
    streams,
    subscribe_socket,
)
from minortrack_app.api.access import Access, authorize, read_only
from minortrack_app.api.gate import Gate
from minortrack_app.api.parameters import Streams
from minortrack_app.settings import MB, Settings
from minortrack_app.streams.mailbox import Pools
from minortrack_app.streams.registry import Registry

VERSION = version("minortrack")

_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Failure, "description": "The request was refused."},
    "5XX": {"model": schemas.Failure, "description": "The server or the stream cannot serve it."},
}

router = APIRouter(tags=["Server"])


@router.get("/healthz")
@read_only
async def health() -> schemas.Health:
    """The port opens only once the usual kernels are loaded and streams restored."""
    return schemas.Health(status="ok", version=VERSION)


@router.get("/v1/access", responses=_FAILURES)
@read_only
async def get_access(request: Request) -> schemas.Permissions:
    """Whether the caller's token may change anything."""
    return schemas.Permissions(may_write=request.scope["may_write"])


@router.get("/metrics", response_class=Response, responses=_FAILURES)
@read_only
async def prometheus_metrics(streams: Streams) -> Response:
    text = await asyncio.to_thread(metrics.render, await streams.statuses(), streams.loaded())
    return Response(text, media_type=CONTENT_TYPE_LATEST)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the token that `Gate` checks, so that /docs can send one."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{}, {"token": []}]
        return schema


def create_app(registry: Registry, access: Access, settings: Settings) -> FastAPI:
    app = _App(
        title="minortrack",
        version=VERSION,
        summary="Online minor-subspace tracking.",
        description="Sensors push frames to the websocket `/v1/streams/{stream_id}/ws`; "
        "`/v1/streams/{stream_id}/subscribe` tells of results and alarms.",
        dependencies=[Depends(authorize)],
        servers=[{"url": "."}],  # A proxy may serve the API under a sub-path.
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.registry = registry
    app.state.pools = Pools(settings.max_buffer_mb * MB)
    app.state.producers = {}
    # Routes are tried in order, so the most frequent comes first.
    app.include_router(samples.push_router, prefix="/v1/streams", responses=_FAILURES)
    app.include_router(fleet.router, prefix="/v1", responses=_FAILURES)
    for module in (samples, push_socket, subscribe_socket, streams, models, events, applications):
        app.include_router(module.router, prefix="/v1/streams", responses=_FAILURES)
    app.include_router(router)
    dashboard.install(app)
    errors.install(app)
    app.add_middleware(Gate, access, settings, registry.memory)
    if access.origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
        )
    return app
