"""What a stream has learned, and how it has been doing."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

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
from minortrack_app.streams.state.bearings import Bearings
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


@dataclass
class SampleRange:
    """The part of a stream's past that a query asks for, and in how much detail."""

    last: Annotated[int | None, Query(ge=1, le=2**53, description="In samples.")] = None
    start: Annotated[int | None, Query(ge=0, le=2**53, description="The first sample.")] = None
    end: Annotated[int, Query(ge=1, le=2**53, description="The first one left out.")] = 2**53
    points: Annotated[int, Query(ge=1, le=KEPT_RESULTS)] = 500

    def within(self, n_samples: int) -> tuple[int, int, int]:
        """The start, the end and the number of points."""
        if self.start is not None and (self.last is not None or self.start >= self.end):
            message = "start must be below end, and cannot go with last"
            raise ServiceError("invalid_request", message)
        end = min(self.end, n_samples)
        return end - self.last if self.last else self.start or 0, end, self.points


@router.get("/history", response_model=ThinnedHistory)
@read_only
async def get_history(stream: TheStream, asked: Annotated[SampleRange, Depends()]) -> Response:
    """Results over time. Each point is the largest value of a run, so that peaks are kept."""

    def history(replica: Replica) -> ThinnedHistory:
        state = replica.state
        start, end, points = asked.within(state.pipeline.n_samples)
        events = [] if state.config.monitor is None else state.alarms.spans(start, end)
        return state.history.thinned(start, end, points, events)

    return await _read(stream, history)


@router.get("/bearings", response_model=Bearings)
@read_only
async def get_bearings(stream: TheStream, asked: Annotated[SampleRange, Depends()]) -> Response:
    """The latest directions of the sources of a stream's `array`, and each one's track."""

    def bearings(replica: Replica) -> Bearings:
        pipeline, history = replica.state.pipeline, replica.state.history.bearings
        if pipeline.lookout is None or history is None:
            raise ServiceError("not_enabled", 'this stream has "array": null')
        n_samples = pipeline.n_samples
        return history.report(pipeline.lookout, n_samples, *asked.within(n_samples))

    return await answer(stream, bearings)
