"""What a stream may cost under the server's settings."""

from dataclasses import dataclass

from minortrack_app.pipeline import cost
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.settings import MB, Settings
from minortrack_client.wire import ServiceError

_BATCH_SECONDS = 0.005
_VECTOR_BYTES_PER_FRAME_BYTE = 8
_RESULT_BYTES = 64
_HISTORY_BYTES_PER_SERIES = 100_000
_EVENT_BYTES = 1500


@dataclass(frozen=True)
class Budget:
    seconds_per_sample: float
    memory: int
    frame_samples: int
    """The most in one frame."""
    batch_samples: int
    """Frames are joined until they hold this many, so that a query never waits long."""
    is_small: bool
    """Even its occasional large steps, such as a decomposition, take only a millisecond or so."""


def budget_for(config: StreamConfig, settings: Settings) -> Budget:
    """For a resolved configuration."""
    seconds = cost.seconds_per_vector(config) / config.hop + config.dim * 1e-8
    vector_bytes = cost.largest_width(config) * cost.item_bytes(config) + _RESULT_BYTES
    room = _VECTOR_BYTES_PER_FRAME_BYTE * settings.max_frame_mb * MB
    frame_samples = min(settings.max_frame_seconds / seconds, room / vector_bytes * config.hop)
    memory = cost.model_bytes(config) + 4 * _HISTORY_BYTES_PER_SERIES
    if config.monitor is not None:
        memory += 4 * _HISTORY_BYTES_PER_SERIES + settings.max_alarm_events * _EVENT_BYTES
    return Budget(
        seconds_per_sample=seconds,
        memory=memory,
        frame_samples=max(1, int(frame_samples)),
        batch_samples=int(_BATCH_SECONDS / seconds) + 1,
        is_small=cost.largest_width(config) <= 64 and cost.model_bytes(config) <= 2 * MB,
    )


def check_width(width: int, settings: Settings) -> None:
    _check("values in a vector", width, settings.max_dim, "max_dim")


def check_config(config: StreamConfig, settings: Settings) -> None:
    """Refuse a new stream, of a resolved configuration, that is past a limit."""
    check_width(cost.largest_width(config), settings)
    if config.dictionary is not None:
        _check("atoms", config.dictionary["n_atoms"], settings.max_atoms, "max_atoms")
    megabytes = -(-budget_for(config, settings).memory // MB)
    _check("MB of memory", megabytes, settings.max_memory_mb, "max_memory_mb")
    seconds = round(cost.longest_step_seconds(config))
    _check(
        "seconds for one learning step", seconds, settings.max_frame_seconds, "max_frame_seconds"
    )


def _check(what: str, asked: int, limit: int, setting: str) -> None:
    if asked > limit:
        message = f"this stream needs {asked} {what}; the server's {setting} is {limit}"
        raise ServiceError("limit_exceeded", message)
