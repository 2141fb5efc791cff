"""A stream's state as bytes: a checkpoint in the journal, or a snapshot in a user's hands."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeFloat

from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.events import AlarmEvent
from minortrack_app.pipeline.models import gather_states, scatter_states
from minortrack_app.settings import Settings
from minortrack_app.streams.state.activity import Activity
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import container
from minortrack_client.wire import ServiceError

Number = Annotated[int, Field(ge=0, le=2**62)]


class _Header(BaseModel):
    config: StreamConfig
    marks: dict[str, Number]
    expired: list[str]
    open_events: list[AlarmEvent]
    ended_events: list[AlarmEvent]
    stored_events: list[AlarmEvent]
    next_event: Number
    activity: tuple[NonNegativeFloat, float, float | None]
    angles_measured: tuple[Number, float]


def dump(state: StreamState, salvage: Mapping[str, bytes] | None = None) -> bytes:
    """`salvage` is stored data that could not be used. It is carried along, and never loaded."""
    alarms, activity = state.alarms, state.activity
    header = {
        "config": state.config.model_dump(),
        "marks": dict(state.producers.marks.items()),
        "expired": list(state.producers.expired),
        "open_events": list(alarms.open.values()),
        "ended_events": list(alarms.ended),
        "stored_events": list(alarms.stored),
        "next_event": alarms.next_id,
        "activity": (activity.faded_count, activity.since, activity.updated),
        "angles_measured": state.history.measured,
    }
    arrays = gather_states(_parts(state))
    for name, data in (salvage or {}).items():
        arrays[f"salvage/{name}"] = np.frombuffer(data, np.uint8)
    return container.pack(header, arrays)


def read_config(data: bytes) -> StreamConfig:
    """What a snapshot would need, before any memory is spent on it."""
    with _refusing_bad_data():
        return StreamConfig.model_validate(container.unpack(data)[0]["config"])


def load(data: bytes, settings: Settings) -> StreamState:
    with _refusing_bad_data():
        fields, arrays = container.unpack(data)
        header = _Header.model_validate(fields)
        state = StreamState(header.config, settings)
        scatter_states(_parts(state), arrays)
    state.producers.expired.update(dict.fromkeys(header.expired))
    state.producers.advance(header.marks)
    state.alarms.open = {event["signal"]: dict(event) for event in header.open_events}
    state.alarms.ended.extend(map(dict, header.ended_events))
    state.alarms.stored.extend(map(dict, header.stored_events))
    state.alarms.next_id = header.next_event
    state.activity = Activity(*header.activity)
    state.history.measured = header.angles_measured
    return state


def _parts(state: StreamState) -> dict[str, Any]:
    history = state.history
    return {"models": state.pipeline, "results": history.results, "angles": history.angles}


@contextmanager
def _refusing_bad_data() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ServiceError("invalid_snapshot", f"the saved state is unusable: {error}") from None
