"""The server's limits, applied to the cost of a stream, a frame or a query before it is begun."""

import math
from dataclasses import dataclass

import numpy as np

from minortrack.samples import Array
from minortrack_app.pipeline import cost
from minortrack_app.pipeline.config import MAX_DISCOVERY_SAMPLES, StreamConfig
from minortrack_app.pipeline.cost import Cost
from minortrack_app.pipeline.estimators import resolve
from minortrack_app.settings import MB, Settings
from minortrack_app.streams.state import bearings
from minortrack_app.streams.state.recordings import recording_bytes
from minortrack_client.wire import ServiceError

SMALL_BYTES = 8 * MB
"""Jobs that need less memory than this count as part of the server's base."""

_WORK_BYTES_PER_FRAME_BYTE = 16
_SECONDS_PER_ALIGNED_VALUE = 1e-7
_FRAMES_PER_WARMUP = 10  # A warm-up ends only once, so that may take as long as several frames.
_HISTORY_BYTES = 400_000
_EVENT_BYTES = 2500
_SAVED_EVENT_BYTES = 600
_COPIES_TO_LOAD = 3  # The journal gives two checkpoints, and one is being joined or unpacked.


@dataclass(frozen=True)
class Budget:
    """What one stream costs, and what the server's limits come to for it."""

    sample: Cost
    gap_seconds: float
    step: Cost
    warmup: Cost
    law_seconds: float
    """What the first event adds, as it sets off the search for the baseline's laws."""
    memory: int
    """What the stream takes while it is loaded."""
    recordings: int
    """The part of that which is its events' recordings, on which no step works."""
    saved: int
    """The size of a checkpoint or a snapshot."""
    job_memory: int
    """What its largest job takes besides: a step, a checkpoint, or loading."""
    frame_seconds: int
    frame_samples: int
    """The most samples in one frame."""
    sure_samples: int
    """The most in a frame that is taken however many of its values are missing."""

    @property
    def is_small(self) -> bool:
        """Whether a step or a query takes about a millisecond, and a warm-up's end is brief."""
        is_quick = self.step.seconds <= 0.0012 and self.warmup.seconds <= 0.3
        return is_quick and self.memory - self.recordings <= SMALL_BYTES

    def seconds_for(self, rows: Array, n_finished: int | None = None) -> float:
        """The work on samples, or on readings that finish `n_finished` samples."""
        if n_finished is not None:
            worst: float = self.sample.seconds + rows.shape[1] * self.gap_seconds
            return rows.size * _SECONDS_PER_ALIGNED_VALUE + n_finished * worst
        n_gaps = int(np.count_nonzero(np.isnan(rows))) if self.gap_seconds else 0
        return len(rows) * self.sample.seconds + n_gaps * self.gap_seconds

    def check_frame(self, rows: Array) -> None:
        if len(rows) > self.sure_samples and (
            len(rows) > self.frame_samples or self.seconds_for(rows) > self.frame_seconds
        ):
            limit = f"this stream's max_frame_samples is {self.sure_samples}"
            raise ServiceError("too_large", f"the frame has {len(rows)} samples; {limit}")


def budget_for(config: StreamConfig, settings: Settings) -> Budget:
    """For a resolved configuration."""
    sample, warmup = cost.learning(config, 1), cost.warmup(config)
    seconds = settings.max_frame_seconds
    gap_seconds = cost.gap_seconds(config) if config.missing == "impute" else 0.0
    frame_samples = min(seconds / sample.seconds, frame_bytes(settings) / sample.memory)
    sure_samples = min(frame_samples, seconds / (sample.seconds + config.dim * gap_seconds))
    history, n_events = _HISTORY_BYTES, 0
    if config.monitor is not None:
        history, n_events = 2 * _HISTORY_BYTES, settings.max_alarm_events
    if config.array is not None:
        history += bearings.HISTORY_BYTES
    if config.discover:
        history += MAX_DISCOVERY_SAMPLES * (config.dim * 8 * (1 + config.is_complex) + 8)
    recordings = recording_bytes(config, settings.max_recordings)
    history += recordings
    saved = cost.saved_bytes(config) + history + n_events * _SAVED_EVENT_BYTES
    job_memory = max(_COPIES_TO_LOAD * saved, int(warmup.memory))
    return Budget(
        sample=sample,
        gap_seconds=gap_seconds,
        step=cost.step(config),
        warmup=warmup,
        law_seconds=0.0 if config.monitor is None else cost.law_search(config).seconds,
        memory=cost.model_bytes(config) + history + n_events * _EVENT_BYTES,
        recordings=recordings,
        saved=saved,
        job_memory=job_memory if job_memory > SMALL_BYTES else 0,
        frame_seconds=seconds,
        frame_samples=max(1, int(frame_samples)),
        sure_samples=max(1, int(sure_samples)),
    )


def frame_bytes(settings: Settings) -> int:
    """The most memory that the work on one frame or query may take."""
    return _WORK_BYTES_PER_FRAME_BYTE * settings.max_frame_mb * MB


def accept(config: StreamConfig, settings: Settings) -> StreamConfig:
    """A new stream's configuration with its defaults worked out, if it is within the limits."""
    if config.has_matrices:
        check_width(config.width, settings)
    config = resolve(config)
    check_width(cost.matrix_width(config), settings)
    if config.dictionary is not None:
        _check("atoms", config.dictionary["n_atoms"], settings, "max_atoms")
    budget = budget_for(config, settings)
    check_memory(budget.memory + budget.job_memory + budget.saved, settings)  # As in an import.
    step = budget.step.seconds + config.dim * budget.gap_seconds
    _check("seconds for one learning step", round(step), settings, "max_frame_seconds")
    share = round(budget.warmup.seconds / _FRAMES_PER_WARMUP)
    _check(f"x {_FRAMES_PER_WARMUP} seconds to end a warm-up", share, settings, "max_frame_seconds")
    return config


def check_width(width: int, settings: Settings) -> None:
    _check("values in a vector", width, settings, "max_dim")


def check_memory(size: int, settings: Settings) -> None:
    _check("MB of memory", math.ceil(size / MB), settings, "max_memory_mb")


def check_query(work: Cost, advice: str, settings: Settings) -> None:
    """A query may cost as much as a frame."""
    seconds, room = settings.max_frame_seconds, frame_bytes(settings)
    if work.seconds > seconds:
        excess = f"{work.seconds:.0f} seconds, and the server's max_frame_seconds is {seconds}"
    elif work.memory > room:
        excess = f"{work.memory / MB:.0f} MB, and the server's max_frame_mb allows {room // MB}"
    else:
        return
    raise ServiceError("too_large", f"this query would take about {excess}; {advice}")


def _check(what: str, asked: int, settings: Settings, setting: str) -> None:
    if asked > (limit := getattr(settings, setting)):
        message = f"this stream needs {asked} {what}; the server's {setting} is {limit}"
        raise ServiceError("limit_exceeded", message)
