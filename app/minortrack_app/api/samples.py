"""Samples over HTTP: to learn, to score, or to encode."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from minortrack.samples import Array
from minortrack_app.api import schemas
from minortrack_app.api.access import authorize, read_only
from minortrack_app.api.errors import error_response
from minortrack_app.api.parameters import (
    FRAME_BODY,
    NAME_PATTERN,
    FormatQuery,
    FrameBody,
    FrameFormat,
    PushQuery,
    TheStream,
    push_arguments,
)
from minortrack_app.api.responses import JsonResponse, encode_reply
from minortrack_app.pipeline import cost, reports
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.cost import Cost
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.streams import limits
from minortrack_app.streams.ingest.batch import decode_for
from minortrack_app.streams.ingest.sender import Frame
from minortrack_app.streams.storage.replica import Replica
from minortrack_app.streams.stream import Stream
from minortrack_client.wire import ServiceError


class _PushRoute(APIRoute):
    """FastAPI takes longer to resolve a post's arguments than the stream does to learn it."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        explain = super().get_route_handler()

        async def handle(request: Request) -> Response:
            await authorize(request)
            try:
                arguments = await push_arguments(request)
            except ValidationError:
                return await explain(request)
            return await push_samples(*arguments)

        return handle


push_router = APIRouter(prefix="/{stream_id}", tags=["Samples"], route_class=_PushRoute)
router = APIRouter(prefix="/{stream_id}", tags=["Samples"])


@push_router.post("/samples", response_model=schemas.FrameReply, openapi_extra=FRAME_BODY)
async def push_samples(stream: TheStream, frame: FrameBody, options: PushQuery) -> Response:
    """One frame, as on the websocket at `…/ws`. It creates an unknown stream with defaults."""
    sender = options.sender()
    sender.inbox.put(frame)
    (reply,) = await stream.push(sender)
    if "error" in reply:
        return error_response(ServiceError.from_json(reply.pop("error")), **reply)
    return JsonResponse(await encode_reply(reply))


@router.get("/producers/{name}", response_model=schemas.ProducerMark)
@read_only
async def get_producer(
    stream: TheStream, name: Annotated[str, Path(pattern=NAME_PATTERN, examples=["sensor-7"])]
) -> Response:
    """Where a restarted producer should go on from."""

    def describe(replica: Replica) -> schemas.ProducerMark:
        mark = replica.state.producers.mark(name)
        return {
            "producer": name,
            "incarnation": replica.record.incarnation,
            "mark": None if mark < 0 else mark,
            "next_frame": mark + 1,
        }

    return JsonResponse(await stream.look(describe))


@router.post("/score", response_model=reports.Scores, openapi_extra=FRAME_BODY)
@read_only
async def score_samples(stream: TheStream, frame: FrameBody, options: FormatQuery) -> Response:
    """Score a frame without learning it."""
    return await answer_frame(stream, frame, options, reports.scores, cost.learning)


@router.post("/encode", response_model=reports.Codes, openapi_extra=FRAME_BODY)
@read_only
async def encode_samples(stream: TheStream, frame: FrameBody, options: FormatQuery) -> Response:
    """Sparse codes of a frame, and what they stand for in physical units."""
    await (await stream.current()).resources.wait_for_kernels()
    return await answer_frame(stream, frame, options, reports.codes, cost.encoding)


@router.post("/reconcile", response_model=reports.Reconciled, openapi_extra=FRAME_BODY)
@read_only
async def reconcile_samples(stream: TheStream, frame: FrameBody, options: FormatQuery) -> Response:
    """A run of samples, with its gaps filled and a faulty sensor's values replaced."""
    replica = await stream.current()
    await replica.resources.wait_for_kernels()
    rows, _ = await decode_for(options.sender(), frame, replica, missing="impute")
    work = cost.reconciling(replica.config, len(rows), int(np.isnan(rows).sum()))
    return await _answer_rows(replica, rows, reports.reconciled, work)


async def answer_frame(
    stream: Stream,
    frame: Frame,
    options: FrameFormat,
    report: Callable[[Pipeline, Array], Any],
    cost_of: Callable[[StreamConfig, int], Cost],
) -> Response:
    """Answer a question about a frame's rows, if its cost is within the limits."""
    replica = await stream.current()
    rows, _ = await decode_for(options.sender(), frame, replica)
    return await _answer_rows(replica, rows, report, cost_of(replica.config, len(rows)))


async def _answer_rows(
    replica: Replica, rows: Array, report: Callable[[Pipeline, Array], Any], work: Cost
) -> Response:
    limits.check_query(work, "send fewer samples at a time", replica.resources.settings)
    return await replica.query(
        lambda replica: JsonResponse(report(replica.state.pipeline, rows)), memory=work.memory
    )
