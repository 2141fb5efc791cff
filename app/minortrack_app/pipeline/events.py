"""The monitor's episodes in a stream's terms: sample numbers and channel names."""

from typing import Any, Literal

import numpy as np
from typing_extensions import TypedDict

from minortrack.monitor import Event
from minortrack_app.pipeline.config import StreamConfig

_TOP_CHANNELS = 5


class ChannelShare(TypedDict):
    channel: str
    share: float


class AlarmEvent(TypedDict):
    id: int
    signal: Literal["alarm", "off_baseline"]
    start: int
    end: int | None
    start_time: float
    end_time: float | None
    peak: float
    peak_sample: int
    suspect: str
    reading: float | list[float] | None
    estimate: float | list[float] | None
    top_channels: list[ChannelShare]


def describe(event: Event, config: StreamConfig) -> dict[str, Any]:
    """An `AlarmEvent` without the id and the times, which only a server can give."""
    names = config.channel_names
    by_channel = event.contributions.reshape(config.window, config.dim).sum(axis=0)
    shares = by_channel / (by_channel.sum() or 1.0)
    return {
        "signal": event.signal,
        "start": config.last_sample_of(event.start),
        "end": None if event.end is None else config.last_sample_of(event.end),
        "peak": float(event.peak),
        "peak_sample": config.last_sample_of(event.peak_sample),
        "suspect": names[event.suspect % config.dim],
        "reading": _number(event.reading),
        "estimate": _number(event.estimate),
        "top_channels": [
            {"channel": names[channel], "share": float(shares[channel])}
            for channel in np.argsort(-shares, kind="stable")[:_TOP_CHANNELS]
        ],
    }


def _number(value: complex) -> float | list[float]:
    return [value.real, value.imag] if isinstance(value, complex) else float(value)
