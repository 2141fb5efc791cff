"""What a stream has learned, and how it has been doing."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import (
    FrameBody,
    TheStream,
    body_of,
    json_content,
    nested_numbers,
)
from minortrack_app.api.responses import answer
from minortrack_app.pipeline import reports
from minortrack_app.streams.state.history import KEPT_RESULTS, Residuals, ThinnedHistory
from minortrack_app.streams.storage.replica import Replica
from minortrack_client import wire
from minortrack_client.wire import ServiceError

router = APIRouter(prefix="/{stream_id}", tags=["Models"])

_read = partial(answer, is_light=True)

_REFERENCE = json_content(
    {"type": "object", "properties": {"reference": nested_numbers(3)}, "required": ["reference"]},
    {"reference": [[1, -1, 0]]},
)


@router.get("/components", response_model=reports.Components)
@read_only
async def get_components(stream: TheStream) -> Response:
    """The minor components, smallest eigenvalue first, and the relations that they stand for."""
    return await _read(stream, lambda replica: reports.components(replica.state.pipeline))


@router.get("/direction-cosines", response_model=reports.Cosines)
@read_only
async def get_direction_cosines(stream: TheStream) -> Response:
    """How near the components are to the exact eigenvectors."""
    return await _read(stream, lambda replica: reports.direction_cosines(replica.state.pipeline))


@router.post(
    "/direction-cosines", response_model=reports.Cosines, openapi_extra=body_of(_REFERENCE)
)
@read_only
async def compare_directions(stream: TheStream, text: FrameBody) -> Response:
    """How near the components are to your own directions: one row for each component."""

    def compare(replica: Replica) -> reports.Cosines:
        body = wire.parse_json(text.encode() if isinstance(text, str) else text)
        if not isinstance(body, dict) or "reference" not in body:
            raise ServiceError("invalid_request", 'the body must be {"reference": [[…], …]}')
        reference = wire.to_rows(body["reference"], replica.config.width, replica.config.is_complex)
        return reports.direction_cosines(replica.state.pipeline, reference)

    return await answer(stream, compare)


@router.get("/dictionary", response_model=reports.Dictionary)
@read_only
async def get_dictionary(stream: TheStream) -> Response:
    return await _read(stream, lambda replica: reports.dictionary(replica.state.pipeline))


@router.get("/residuals", response_model=Residuals)
@read_only
async def get_residuals(
    stream: TheStream,
    limit: Annotated[int, Query(ge=1, description=f"The latest {KEPT_RESULTS} are kept.")] = 100,
) -> Response:
    return await _read(stream, lambda replica: replica.state.history.residuals(limit))


@router.get("/history", response_model=ThinnedHistory)
@read_only
async def get_history(
    stream: TheStream,
    last: Annotated[int | None, Query(ge=1, le=2**53, description="In samples.")] = None,
    start: Annotated[int | None, Query(ge=0, le=2**53, description="The first sample.")] = None,
    end: Annotated[int, Query(ge=1, le=2**53, description="The first one left out.")] = 2**53,
    points: Annotated[int, Query(ge=1, le=KEPT_RESULTS)] = 500,
) -> Response:
    """Results over time. Each point is the largest value of a run, so that peaks are kept."""
    if start is not None and (last is not None or start >= end):
        raise ServiceError("invalid_request", "start must be below end, and cannot go with last")

    def history(replica: Replica) -> ThinnedHistory:
        stop = min(end, replica.state.pipeline.n_samples)
        return replica.state.history.thinned(stop - last if last else start or 0, stop, points)

    return await _read(stream, history)
