"""A stream's status: what is stored of it, and the condition that this means at a given time."""

from typing import Annotated, Any, Literal, cast, get_args

from pydantic import Field

from minortrack_app.pipeline.activity import Activity
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.event_log import EventLog
from minortrack_app.pipeline.events import EventBrief, brief_of
from minortrack_app.pipeline.models import Pipeline
from minortrack_app.pipeline.results import Counted, Result, example, sent_as

Condition = Literal[
    "quarantined", "alarm", "changed", "silent", "off_baseline", "warming_up", "normal", "tracking"
]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
"""The most pressing comes first."""

_LISTED_EVENTS = 3  # So a stream with many cannot push the others' out of a list.


class Warmup(Result):
    tracker_ready: bool
    dictionary_ready: bool | None
    monitor_remaining: Annotated[int | None, example(0)]


class Facts(Counted):
    """The part of a status that changes only with the stream's journal."""

    dim: Annotated[int, example(3)]
    dtype: Literal["real", "complex"]
    state: Literal["warming_up", "ready", "quarantined"]
    n_vectors: Annotated[int, example(1026)]
    n_imputed: int
    time: Annotated[
        float | None, Field(description="The latest sample's.", examples=[1798868400.0])
    ]
    warmup: Warmup
    alarm: bool | None
    off_baseline: bool | None
    sensor: bool | None
    changed: bool | None
    n_events: int
    n_pending: int
    n_unacknowledged: int
    cursor: int
    fault: Annotated[str | None, example(None)]


class Summary(Facts):
    """All that it takes to give the status of a stream that is not in memory."""

    activity: dict[str, Any]
    unacknowledged: list[EventBrief]


class Status(Facts):
    """A stream as it stands at a given time."""

    id: Annotated[str, example("pump")]
    incarnation: Annotated[str, example("3f9c0a41d27be586")]
    condition: Annotated[Condition, example("normal")]
    silent: bool
    rate: Annotated[float, Field(description="Samples a second.", examples=[10.0])]
    updated: Annotated[float | None, example(1798868400.2)]


class Description(Status):
    created: Annotated[float, example(1798868297.6)]
    config: Annotated[dict[str, Any], sent_as(StreamConfig)]
    max_frame_samples: Annotated[int, example(1525201)]


def summarize(
    pipeline: Pipeline, events: EventLog, activity: Activity, fault: str | None, time: float | None
) -> Summary:
    tracker, dictionary, monitor = pipeline.tracker, pipeline.dictionary, pipeline.monitor
    is_ready, signals = tracker.is_ready_, events.open_signals
    unacknowledged = events.unacknowledged
    return {
        "dim": pipeline.config.dim,
        "dtype": pipeline.config.dtype,
        "state": "ready" if is_ready else "warming_up",
        "n_samples": pipeline.n_samples,
        "n_vectors": pipeline.n_vectors,
        "n_imputed": pipeline.n_imputed,
        "time": time,
        "warmup": {
            "tracker_ready": is_ready,
            "dictionary_ready": None if dictionary is None else dictionary.is_ready_,
            "monitor_remaining": None if monitor is None else monitor.warmup_remaining_,
        },
        "alarm": None if monitor is None else "alarm" in signals,
        "off_baseline": None if monitor is None else monitor.is_off_baseline_,
        "sensor": None if monitor is None else "sensor" in signals,
        "changed": None if monitor is None else events.n_changed > 0,
        "n_events": events.next_id,
        "n_pending": events.n_pending,
        "n_unacknowledged": len(unacknowledged),
        "cursor": events.cursor,
        "fault": fault,
        "activity": vars(activity).copy(),
        "unacknowledged": [brief_of(events[id_]) for id_ in unacknowledged[:_LISTED_EVENTS]],
    }


def judge(stream_id: str, incarnation: str, summary: Summary, now: float) -> Status:
    """Only the time is needed besides, so a stream is judged alike in memory and out of it."""
    facts = dict(summary)
    activity = Activity(**summary["activity"])
    del facts["activity"], facts["unacknowledged"]
    is_silent, remaining = activity.is_silent(now), summary["warmup"]["monitor_remaining"]
    holds = {
        "quarantined": summary["fault"],
        "alarm": summary["alarm"] or summary["sensor"],
        "changed": summary["changed"],
        "silent": is_silent,
        "off_baseline": summary["off_baseline"],
        "warming_up": summary["state"] == "warming_up" or remaining,
        "normal": remaining is not None,
        "tracking": True,
    }
    return {
        "id": stream_id,
        "incarnation": incarnation,
        "condition": next(condition for condition in CONDITIONS if holds[condition]),
        **cast(Facts, facts),
        "state": "quarantined" if summary["fault"] else summary["state"],
        "silent": is_silent,
        "rate": activity.rate(now),
        "updated": activity.updated,
    }
