"""From a frame to checked rows and their times, or to the configuration that it asks for."""

import re

from minortrack.samples import Array, SampleError, check_values
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.defaults import named_config
from minortrack_app.pipeline.reconfiguring import validated, widened
from minortrack_app.settings import Settings
from minortrack_app.streams import limits
from minortrack_app.streams.ingest.sender import Frame, Sender
from minortrack_client import wire
from minortrack_client.wire import ServiceError

_MOST_NAMED_VALUES = 2**24  # A short frame of objects can stand for many wide rows.
_COLUMN = re.compile(r"row (\d+), column (\d+)")


def decode_frame(
    sender: Sender, frame: Frame, config: StreamConfig, budget: limits.Budget
) -> tuple[Array, Array | None]:
    """A frame's rows, and their own times if it gives any. A row that has none gets NaN."""
    rows, times = _decode(sender, frame, config, budget.frame_samples)
    if config.period is None:
        budget.check_frame(rows)
    else:  # An absent reading is no gap to fill, so it costs nothing.
        wire.check_count(len(rows), budget.frame_samples)
    return rows, times


def _decode(
    sender: Sender, frame: Frame, config: StreamConfig, max_samples: int
) -> tuple[Array, Array | None]:
    dim, is_complex, times = config.dim, config.is_complex, None
    if (sender.dtype or not isinstance(frame, str)) and sender.is_complex != is_complex:
        message = f"?dtype= is {sender.dtype or 'float64'}, but this stream is {config.dtype}"
        raise ServiceError("wrong_dtype", message)
    if isinstance(frame, str) and wire.has_objects(frame):
        return _decode_objects(wire.Objects(frame), config, max_samples)
    if sender.dim not in (None, dim):
        raise ServiceError("wrong_width", f"?dim= is {sender.dim}; this stream has {dim}")
    if isinstance(frame, str):
        rows = wire.decode_text(frame, dim, is_complex, max_samples)
    elif sender.is_timed:
        rows, times = wire.decode_timed(frame, dim, sender.dtype or "float64")
    else:
        rows = wire.decode_binary(frame, dim, sender.dtype or "float64")
    try:
        check_values(rows, config.missing)
    except SampleError as error:
        raise ServiceError(error.code, str(error)) from None
    return rows, times


def first_config(sender: Sender, frame: Frame, settings: Settings) -> StreamConfig:
    """For the stream that a frame would create. Raises if that stream would refuse the frame."""
    if isinstance(frame, str) and wire.has_objects(frame):
        channels = wire.Objects(frame).new_channels(())
        limits.check_width(len(channels), settings)
        fields = named_config(channels, sender.is_complex) | {"discover": bool(sender.period)}
    else:
        dim = sender.dim or _width_of(sender, frame)
        limits.check_width(dim, settings)
        fields = {"dim": dim, "dtype": "complex" if sender.is_complex else "real"}
    config = validated(fields | {"period": sender.period, "max_age": sender.max_age})
    return _accepted(sender, frame, config, settings)


def wider_config(
    sender: Sender, frame: Frame, config: StreamConfig, settings: Settings
) -> StreamConfig:
    """With the channels that a frame of objects adds. Raises if it would still be refused."""
    assert isinstance(frame, str)
    new_channels = wire.Objects(frame).new_channels(set(config.channel_names))
    limits.check_width(config.dim + len(new_channels), settings)
    return _accepted(sender, frame, widened(config, new_channels), settings)


def _accepted(
    sender: Sender, frame: Frame, config: StreamConfig, settings: Settings
) -> StreamConfig:
    config = limits.accept(config, settings)
    decode_frame(sender, frame, config, limits.budget_for(config, settings))
    return config


def _width_of(sender: Sender, frame: Frame) -> int:
    # With ?timed=true, a sender may wrongly believe that a text row's first value is its time.
    if not isinstance(frame, str) or sender.is_timed:
        kind = "a timed" if sender.is_timed else "a binary"
        message = f"{kind} frame can create a stream only with ?dim=, the values in a sample"
        raise ServiceError("dim_required", message)
    return wire.first_width(frame, sender.is_complex)


def _decode_objects(
    objects: wire.Objects, config: StreamConfig, max_samples: int
) -> tuple[Array, Array | None]:
    names = config.channel_names
    if wire.TIME in names:
        message = f"this stream has a channel {wire.TIME!r}; it takes objects once that is renamed"
        raise ServiceError("wrong_shape", message)
    wire.check_count(len(objects), min(max_samples, _MOST_NAMED_VALUES // config.dim))
    rows = objects.rows(names, config.is_complex)
    try:
        check_values(rows, config.missing)
    except SampleError as error:
        message = _COLUMN.sub(lambda at: f"{names[int(at[2])]!r} in row {at[1]}", str(error))
        raise ServiceError(error.code, message) from None
    return rows, objects.times
