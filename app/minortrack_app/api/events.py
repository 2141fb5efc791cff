"""A stream's events, and what an operator does about them."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import TheStream
from minortrack_app.api.recording_csv import to_csv
from minortrack_app.api.responses import JsonResponse
from minortrack_app.pipeline.event_log import EventLog, EventPage, Order
from minortrack_app.pipeline.events import AlarmEvent, Signal
from minortrack_app.pipeline.status import Description
from minortrack_app.streams.state.recordings import EventRecording
from minortrack_app.streams.storage.entry import Entry
from minortrack_app.streams.storage.replica import Replica
from minortrack_client.wire import ServiceError

router = APIRouter(prefix="/{stream_id}", tags=["Events"])

EventId = Annotated[int, Path(ge=0, examples=[0])]


class RecordedEvent(AlarmEvent):
    recording: EventRecording | None


@router.get("/alarms", response_model=EventPage)
@read_only
async def list_alarms(
    stream: TheStream,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    order: Order = "newest",
    before: Annotated[int | None, Query(description="The previous page's `next`.")] = None,
    after: Annotated[int | None, Query(ge=0, description="A `cursor`, or 0.")] = None,
    signal: Signal | None = None,
    pending: Annotated[bool, Query(description="Only those that wait for an operator.")] = False,
) -> Response:
    """Events; or with `after`, every change to them since that cursor, oldest first."""
    if after is not None and (before is not None or order != "newest"):
        raise ServiceError("invalid_request", "after cannot go with before or order")

    def page(replica: Replica) -> EventPage:
        if after is not None:
            return _log(replica).changes(limit, after, signal, pending)
        return _log(replica).page(limit, before, signal, order, pending)

    return JsonResponse(await stream.look(page))


@router.get("/alarms/{event}", response_model=RecordedEvent)
@read_only
async def get_alarm(stream: TheStream, event: EventId) -> Response:
    """One event, with the samples around its start and its peak if they are still kept."""
    return JsonResponse(await stream.look(lambda replica: _recorded(replica, event)))


@router.get(
    "/alarms/{event}/recording.csv",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
@read_only
async def export_recording(stream: TheStream, event: EventId) -> Response:
    found = await stream.look(lambda replica: _recorded(replica, event))
    if found["recording"] is None:
        raise ServiceError("not_found", f"the samples of event {event} are not kept")
    text = await asyncio.to_thread(to_csv, found["recording"], found["suspects"])
    headers = {"Content-Disposition": f'attachment; filename="{stream.id}-event-{event}.csv"'}
    return Response(text, headers=headers, media_type="text/csv")


@router.post("/alarms/{event}/acknowledge", response_model=AlarmEvent)
async def acknowledge_alarm(stream: TheStream, event: EventId) -> Response:
    """Mark an event as seen. Repeating the call is harmless."""
    await stream.change(lambda replica: _acknowledgement(replica, event))
    return JsonResponse(await stream.look(lambda replica: _log(replica)[event]))


@router.post("/alarms/acknowledge", response_model=Description)
async def acknowledge_alarms(stream: TheStream) -> Response:
    """Mark all of the stream's events as seen."""
    return JsonResponse((await stream.change(_acknowledgement)).describe())


@router.post("/rebaseline", response_model=Description)
async def rebaseline(stream: TheStream) -> Response:
    """Accept the present as normal. This ends the open events, and acknowledges all."""
    return JsonResponse((await stream.rebaseline()).describe())


def _acknowledgement(replica: Replica, event_id: int | None = None) -> Entry:
    replica.check_health()
    log = _log(replica)
    known_id = None if event_id is None else log[event_id]["id"]
    return Entry("acknowledge", replica.clock.now(), event_id=known_id)


def _recorded(replica: Replica, event_id: int) -> RecordedEvent:
    event, recorder = _log(replica)[event_id], replica.state.recorder
    return {**event, "recording": recorder.recording(event) if recorder else None}


def _log(replica: Replica) -> EventLog:
    replica.state.pipeline.require("monitor")
    return replica.state.alarms
