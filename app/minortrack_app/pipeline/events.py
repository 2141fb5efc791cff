"""The monitor's events in a stream's terms: sample numbers and channel names."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, cast

import numpy as np

from minortrack.monitor import Event
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.laws import BaselineLaws, BrokenLaw
from minortrack_app.pipeline.results import Result, as_json_number

Signal = Literal["alarm", "off_baseline", "sensor"]
Outcome = Literal["recovered", "persisted"]
Key = tuple[Signal, int, str | None]

_TOP_CHANNELS = 5


class ChannelShare(Result):
    channel: str
    share: float


class Episode(Result):
    """All of an event that follows from the samples alone."""

    signal: Signal
    start: int
    end: int | None
    outcome: Outcome | None
    peak: float
    peak_sample: int
    suspect: str
    suspects: list[str]
    reading: float | list[float] | None
    estimate: float | list[float] | None
    top_channels: list[ChannelShare]
    laws: list[BrokenLaw]


class AlarmEvent(Episode):
    """What a person is told about."""

    id: int
    start_time: float
    end_time: float | None
    acknowledged: float | None


class EventSpan(Result):
    """Where an event lies in its stream."""

    id: int
    signal: Signal
    start: int
    end: int | None


class EventBrief(Result):
    """Enough of an event to list it beside other streams'. It names at most five suspects."""

    id: int
    signal: Signal
    start_time: float
    outcome: Outcome | None
    peak: float
    suspects: list[str]
    reading: float | list[float] | None
    estimate: float | list[float] | None


def span_of(event: AlarmEvent) -> EventSpan:
    return cast(EventSpan, _part(event, EventSpan))


def brief_of(event: AlarmEvent) -> EventBrief:
    suspects = event["suspects"][:_TOP_CHANNELS]
    return cast(EventBrief, _part(event, EventBrief) | {"suspects": suspects})


def key_of(episode: Episode) -> Key:
    """What stays the same in every report of one event."""
    signal = episode["signal"]
    return signal, episode["start"], episode["suspect"] if signal == "sensor" else None


def is_pending(event: AlarmEvent) -> bool:
    """Whether it waits for an operator: it is open or it persisted, and is not acknowledged."""
    return event["outcome"] != "recovered" and event["acknowledged"] is None


def urgency(outcome: Outcome | None) -> int:
    """A key that ranks open events above persisted ones, and those above recovered ones."""
    return ("recovered", "persisted", None).index(outcome)


def importance(event: AlarmEvent) -> tuple[bool, float]:
    """A key that ranks pending events above the others, and then by strength."""
    return is_pending(event), event["peak"]


def is_told(event: Event, config: StreamConfig) -> bool:
    """A window holds a channel many times, and each copy freezes in turn. The newest tells it."""
    return event.signal != "sensor" or max(event.suspects) >= config.width - config.dim


def describe(
    events: Iterable[Event], config: StreamConfig, laws: BaselineLaws, skipped: int = 0
) -> list[Episode]:
    """A monitor's events, whose first `skipped` vectors came before the stream's own."""
    return [
        _episode(event, config, laws, skipped)
        for event in events
        if is_told(event, config)
        if event.end is None or event.end > skipped
    ]


def _episode(event: Event, config: StreamConfig, laws: BaselineLaws, skipped: int) -> Episode:
    def sample(vector: int) -> int:
        return int(config.last_sample_of(max(vector - skipped, 0)))

    names = config.channel_names
    by_channel = event.contributions.reshape(config.window, config.dim).sum(axis=0)
    shares = by_channel / (by_channel.sum() or 1.0)
    suspects = list(dict.fromkeys(names[feature % config.dim] for feature in event.suspects))
    return {
        "signal": event.signal,
        "start": sample(event.start),
        "end": None if event.end is None else sample(event.end),
        "outcome": event.outcome,
        "peak": float(event.peak),
        "peak_sample": sample(event.peak_sample),
        "suspect": suspects[0],
        "suspects": suspects,
        "reading": as_json_number(event.reading),
        "estimate": as_json_number(event.estimate),
        "top_channels": [
            {"channel": names[channel], "share": float(shares[channel])}
            for channel in np.argsort(-shares, kind="stable")[:_TOP_CHANNELS]
        ],
        "laws": laws.broken_by(event, names),
    }


def _part(event: Mapping[str, Any], shape: type[Result]) -> dict[str, Any]:
    return {name: event[name] for name in shape.__annotations__}
