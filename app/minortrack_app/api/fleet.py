"""All of a server's streams at once. These calls load none of them."""

import heapq
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from minortrack_app.api.access import read_only
from minortrack_app.api.parameters import Streams
from minortrack_app.api.responses import JsonResponse
from minortrack_app.pipeline.events import EventBrief, urgency
from minortrack_app.pipeline.results import Result, example
from minortrack_app.pipeline.status import CONDITIONS, Condition, Status

router = APIRouter()

Limit = Annotated[int, Query(ge=1, le=1000)]
Search = Annotated[str, Query(description="Part of a stream's id, in any case.")]


class StreamPage(Result):
    streams: list[Status]
    counts: Annotated[dict[Condition, int], example({"alarm": 1, "normal": 11})]
    next: Annotated[str | None, example(None)]


class StreamEvent(Result):
    stream: Annotated[str, example("pump")]
    event: EventBrief


class Unacknowledged(Result):
    events: list[StreamEvent]
    count: Annotated[int, example(1)]


@router.get("/streams", response_model=StreamPage, tags=["Streams"])
@read_only
async def list_streams(
    streams: Streams,
    limit: Limit = 100,
    after: Annotated[str, Query(description="The previous page's `next`.")] = "",
    search: Search = "",
    condition: Annotated[list[Condition] | None, Query(description="Any of these.")] = None,
    order: Annotated[Literal["id", "condition"], Query(description="Most pressing first.")] = "id",
) -> Response:
    """A page of streams, and how many of all streams are in each condition."""
    await streams.refresh()
    ranks = {name: f"{i}/" * (order == "condition") for i, name in enumerate(CONDITIONS)}
    counts, found, search = dict.fromkeys(CONDITIONS, 0), {}, search.lower()
    for status in await streams.statuses():
        counts[status["condition"]] += 1
        place = ranks[status["condition"]] + status["id"]
        is_named = place > after and search in status["id"].lower()
        if is_named and status["condition"] in (condition or CONDITIONS):
            found[place] = status
    places = sorted(found)
    last = places[limit - 1] if places[limit:] else None
    page = [found[place] for place in places[:limit]]
    return JsonResponse(StreamPage(streams=page, next=last, counts=counts))


@router.get("/unacknowledged", response_model=Unacknowledged, tags=["Events"])
@read_only
async def list_unacknowledged(
    streams: Streams, limit: Limit = 100, search: Search = ""
) -> Response:
    """Events that nobody has acknowledged, up to three of a stream, and the count of all.

    The open ones come first, then the persisted and the recovered, each with the newest first.
    """
    await streams.refresh()
    count, found, search = 0, [], search.lower()
    for status, events in await streams.unacknowledged():
        if search in status["id"].lower():
            count += status["n_unacknowledged"]
            found += [StreamEvent(stream=status["id"], event=event) for event in events]
    return JsonResponse(Unacknowledged(events=heapq.nlargest(limit, found, _urgency), count=count))


def _urgency(found: StreamEvent) -> tuple[int, float]:
    return urgency(found["event"]["outcome"]), found["event"]["start_time"]
