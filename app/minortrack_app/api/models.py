"""What a stream has learned, and how it has been doing."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from minortrack_app.api import schemas
from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import TheStream, body_of, json_content, nested_numbers
from minortrack_app.api.responses import JsonResponse, answer
from minortrack_app.pipeline import reports
from minortrack_app.streams.state.history import KEPT_RESULTS
from minortrack_app.streams.storage.replica import Replica
from minortrack_client import wire
from minortrack_client.wire import ServiceError

router = APIRouter(prefix="/{stream_id}", tags=["Models"])

_read = partial(answer, is_light=True)

_REFERENCE = json_content(
    {"type": "object", "properties": {"reference": nested_numbers(3)}, "required": ["reference"]},
    {"reference": [[1, -1, 0]]},
)


@router.get("/components", response_model=schemas.Components)
@read_only
async def get_components(stream: TheStream) -> Response:
    """The minor components, smallest eigenvalue first, and the relations that they stand for."""
    return await _read(stream, lambda replica: reports.components(replica.state.pipeline))


@router.get("/direction-cosines", response_model=schemas.Cosines)
@read_only
async def get_direction_cosines(stream: TheStream) -> Response:
    """How near the components are to the exact eigenvectors."""
    return await _read(stream, lambda replica: reports.direction_cosines(replica.state.pipeline))


@router.post(
    "/direction-cosines", response_model=schemas.Cosines, openapi_extra=body_of(_REFERENCE)
)
@read_only
async def compare_directions(stream: TheStream, request: Request) -> Response:
    """How near the components are to your own directions: one row for each component."""
    body = wire.parse_json(await request.body())
    if not isinstance(body, dict) or "reference" not in body:
        raise ServiceError("invalid_request", 'the body must be {"reference": [[…], …]}')

    def compare(replica: Replica) -> reports.Report:
        reference = wire.to_rows(body["reference"], replica.config.width, replica.config.is_complex)
        return reports.direction_cosines(replica.state.pipeline, reference)

    return await answer(stream, compare)


@router.get("/dictionary", response_model=schemas.Dictionary)
@read_only
async def get_dictionary(stream: TheStream) -> Response:
    return await _read(stream, lambda replica: reports.dictionary(replica.state.pipeline))


@router.get("/residuals", response_model=schemas.Residuals)
@read_only
async def get_residuals(
    stream: TheStream,
    limit: Annotated[int, Query(ge=1, description=f"The latest {KEPT_RESULTS} are kept.")] = 100,
) -> Response:
    return await _read(stream, lambda replica: replica.state.history.residuals(limit))


@router.get("/history", response_model=schemas.History)
@read_only
async def get_history(
    stream: TheStream,
    last: Annotated[int | None, Query(ge=1, le=2**53, description="In samples.")] = None,
    points: Annotated[int, Query(ge=1, le=KEPT_RESULTS)] = 500,
) -> Response:
    """Results over time. Each point is the largest value of a run, so that peaks are kept."""
    return await _read(stream, lambda replica: replica.state.history.thinned(last, points))


@router.get("/alarms", response_model=schemas.AlarmPage)
@read_only
async def list_alarms(
    stream: TheStream,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Annotated[int | None, Query(description="The previous page's `next`.")] = None,
    signal: Literal["alarm", "off_baseline"] | None = None,
) -> Response:
    """Alarm events, newest first."""

    def page(replica: Replica) -> reports.Report:
        replica.state.pipeline.require("monitor")
        return replica.state.alarms.page(limit, before, signal)

    return JsonResponse(await stream.look(page))


@router.post("/rebaseline", response_model=schemas.Description)
async def rebaseline(stream: TheStream) -> Response:
    """Accept a new normal: end the open events, and warm the monitor up again."""
    return JsonResponse((await stream.rebaseline()).describe())
