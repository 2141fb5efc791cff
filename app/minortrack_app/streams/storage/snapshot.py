"""A stream's state as bytes: a checkpoint in the journal, or a snapshot in a user's hands."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic import BaseModel

from minortrack_app.pipeline.activity import Activity
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import EventLogState, Serial
from minortrack_app.pipeline.models import gather_states, scatter_states
from minortrack_app.settings import Settings
from minortrack_app.streams.state.history import Action
from minortrack_app.streams.state.recordings import TakeNotes
from minortrack_app.streams.state.stream_state import StreamState
from minortrack_app.streams.storage import container, upgrade
from minortrack_client.wire import ServiceError


class _Header(BaseModel):
    config: StreamConfig
    marks: dict[str, Serial]
    expired: list[str]
    events: EventLogState
    activity: Activity
    time: float | None
    angles_measured: tuple[Serial, float]
    actions: list[Action]
    recordings: list[TakeNotes]


def dump(state: StreamState, salvage: Mapping[str, bytes] | None = None) -> bytes:
    """`salvage` is stored data that could not be used. It is carried along, and never loaded."""
    header = {
        "config": state.config.model_dump(),
        "marks": dict(state.producers.marks.items()),
        "expired": list(state.producers.expired),
        "events": state.alarms.get_state(),
        "activity": vars(state.activity),
        "time": state.time,
        "angles_measured": state.history.measured,
        "actions": list(state.history.actions),
        "recordings": state.recorder.notes if state.recorder else [],
    }
    arrays = gather_states(_parts(state))
    for name, data in (salvage or {}).items():
        arrays[f"salvage/{name}"] = np.frombuffer(data, np.uint8)
    return container.pack(header, arrays)


def read_config(data: bytes) -> StreamConfig:
    """What a snapshot would need, before any memory is spent on it."""
    with _refusing_bad_data():
        fields, _, version = container.unpack(data)
        return StreamConfig.model_validate(upgrade.config(fields["config"], version))


def load(data: bytes, settings: Settings) -> StreamState:
    with _refusing_bad_data():
        fields, arrays, version = container.unpack(data)
        header = _Header.model_validate(upgrade.snapshot(fields, version))
        state = StreamState(header.config, settings)
        if state.recorder:
            state.recorder.notes = header.recordings
        scatter_states(_parts(state), arrays)
    state.producers.expired.update(dict.fromkeys(header.expired))
    state.producers.advance(header.marks)
    state.alarms.set_state(header.events)
    state.activity, state.time = header.activity, header.time
    state.history.measured = header.angles_measured
    state.history.actions.extend(header.actions)
    return state


def _parts(state: StreamState) -> dict[str, Any]:
    history = state.history
    parts: dict[str, Any] = {
        "models": state.pipeline,
        "results": history.results,
        "angles": history.angles,
    }
    parts |= {"repeats": state.repeats, "readings": state.readings, "bearings": history.bearings}
    parts["recorder"] = state.recorder  # It comes after the models, whose counts it reads.
    return {name: part for name, part in parts.items() if part is not None}


@contextmanager
def _refusing_bad_data() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ServiceError("invalid_snapshot", f"the saved state is unusable: {error}") from None
