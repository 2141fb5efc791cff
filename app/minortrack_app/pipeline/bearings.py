"""A stream that knows its array looks for sources at fixed counts of samples, and follows them."""

from typing import Annotated, NamedTuple

import numpy as np

from minortrack import applications
from minortrack.applications.arrays.direction_finding import ArrayModel
from minortrack.samples import Array
from minortrack_app.pipeline.config import ArrayConfig, StreamConfig
from minortrack_app.pipeline.results import Integers, Result, Values, example
from minortrack_client.wire import ServiceError

_LOOKS_PER_MEMORY = 2
_MEMORY_IF_ENDLESS = 1000


class Look(NamedTuple):
    """The sources that were heard after one sample, in order of azimuth."""

    sample: int
    track: Array
    azimuth_deg: Array
    elevation_deg: Array | None
    power: Array


class TimedLook(Result):
    sample: Annotated[int, example(999)]
    time: Annotated[float, example(1798868400.2)]
    track: Annotated[Integers, example([0])]
    azimuth_deg: Annotated[Values, example([63.2])]
    elevation_deg: Values | None
    power: Annotated[Values, example([1.02])]


class Lookout:
    """The direction finder of a resolved `array`, and the tracks of what it has found."""

    def __init__(self, array: ArrayConfig) -> None:
        assert array.every is not None
        self.every = array.every
        self.finder = array.finder()
        self.tracks = applications.SourceTracks(array.positions)

    def look(self, tracker: ArrayModel, sample: int) -> Look:
        try:
            smear = self.tracks.smear(tracker.effective_samples_ / 2 / self.every)
            azimuth, elevation, power = self.finder.sources(tracker, smear=smear)
        except ValueError:  # Too few samples or too few live sensors hear nothing.
            azimuth = power = np.empty(0)
            elevation = azimuth if self.finder.geometry.has_elevation else None
        tracks = self.tracks.update(azimuth, elevation, power)
        return Look(sample, tracks, azimuth, elevation, power)


def resolve_array(config: StreamConfig, memory: float | None) -> ArrayConfig | None:
    """Check a stream's `array`, and work out how often it looks."""
    if config.array is None:
        return None
    try:
        config.array.finder()
    except ValueError as error:
        raise ServiceError("invalid_config", f"array: {error}") from None
    usual = max(config.dim, int((memory or _MEMORY_IF_ENDLESS) // _LOOKS_PER_MEMORY))
    return config.array.model_copy(update={"every": config.array.every or usual})
