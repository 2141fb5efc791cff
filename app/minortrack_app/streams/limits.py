"""What a stream may cost under the server's settings."""

from dataclasses import dataclass

from minortrack_app.pipeline import cost
from minortrack_app.pipeline.config import StreamConfig
from minortrack_app.pipeline.estimators import resolve
from minortrack_app.settings import MB, Settings
from minortrack_client.wire import ServiceError

BATCH_SECONDS = 0.005
SMALL_BYTES = 4 * MB
"""Jobs that need less memory than this count as part of the server's base."""

_VECTOR_BYTES_PER_FRAME_BYTE = 8
_RESULT_BYTES = 64
_HISTORY_BYTES_PER_SERIES = 100_000
_EVENT_BYTES = 1500


@dataclass(frozen=True)
class Budget:
    seconds_per_sample: float
    bytes_per_sample: float
    memory: int
    """What the stream takes while it is loaded."""
    step_memory: int
    """What one learning step may take on top of that."""
    job_memory: int
    """What its largest job may take: a step, a checkpoint, loading or an import."""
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
    room = frame_bytes(settings)
    frame_samples = min(settings.max_frame_seconds / seconds, room / vector_bytes * config.hop)
    memory = cost.model_bytes(config) + 4 * _HISTORY_BYTES_PER_SERIES
    if config.monitor is not None:
        memory += 4 * _HISTORY_BYTES_PER_SERIES + settings.max_alarm_events * _EVENT_BYTES
    return Budget(
        seconds_per_sample=seconds,
        bytes_per_sample=vector_bytes / config.hop,
        memory=memory,
        step_memory=0,
        job_memory=0,
        frame_samples=max(1, int(frame_samples)),
        batch_samples=int(BATCH_SECONDS / seconds) + 1,
        is_small=cost.largest_width(config) <= 64 and cost.model_bytes(config) <= 2 * MB,
    )


def frame_bytes(settings: Settings) -> int:
    """The most memory that working on one frame may take."""
    return _VECTOR_BYTES_PER_FRAME_BYTE * settings.max_frame_mb * MB


def check_width(width: int, settings: Settings) -> None:
    _check("values in a vector", width, settings.max_dim, "max_dim")


def check_memory(budget: Budget, settings: Settings) -> None:
    megabytes = -(-(budget.memory + budget.job_memory) // MB)
    _check("MB of memory", megabytes, settings.max_memory_mb, "max_memory_mb")


def accept(config: StreamConfig, settings: Settings) -> StreamConfig:
    """A new stream's configuration with its defaults worked out, if it is within the limits."""
    check_width(config.width, settings)
    config = resolve(config)
    check_width(cost.largest_width(config), settings)
    if config.dictionary is not None:
        _check("atoms", config.dictionary["n_atoms"], settings.max_atoms, "max_atoms")
    check_memory(budget_for(config, settings), settings)
    seconds = round(cost.longest_step_seconds(config))
    _check(
        "seconds for one learning step", seconds, settings.max_frame_seconds, "max_frame_seconds"
    )
    return config


def _check(what: str, asked: int, limit: int, setting: str) -> None:
    if asked > limit:
        message = f"this stream needs {asked} {what}; the server's {setting} is {limit}"
        raise ServiceError("limit_exceeded", message)
