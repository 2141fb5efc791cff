"""Where a stream's sources have been."""

from collections.abc import Mapping
from typing import Annotated, cast

import numpy as np

from minortrack.samples import Array
from minortrack_app.pipeline.bearings import Look, Lookout, TimedLook
from minortrack_app.pipeline.results import Counted, Integers, Result, Values, example
from minortrack_app.streams.state.peaks import Ring

KEPT_BEARINGS = 10_000
_SAMPLE, _TIME, _TRACK, _AZIMUTH, _ELEVATION, _POWER = _FIELDS = range(6)
HISTORY_BYTES = 8 * len(_FIELDS) * KEPT_BEARINGS


class Track(Result):
    id: Annotated[int, example(0)]
    active: Annotated[bool, example(True)]
    sample: Annotated[Integers, example([499, 999])]
    time: Annotated[Values, example([1798868399.2, 1798868400.2])]
    azimuth_deg: Annotated[Values, example([62.9, 63.2])]
    elevation_deg: Values | None
    power: Annotated[Values, example([0.99, 1.02])]


class Bearings(Counted):
    ambiguity: str | None
    latest: TimedLook | None
    tracks: list[Track]


class BearingHistory:
    """A record for each source of each look, and the number and time of the latest look."""

    def __init__(self) -> None:
        self._records = Ring(len(_FIELDS), KEPT_BEARINGS)
        self._latest = np.array([-1.0, 0.0])

    def add(self, look: Look, time: float) -> None:
        self._latest[:] = look.sample, time
        elevation = 0.0 if look.elevation_deg is None else look.elevation_deg
        fields = look.sample, time, look.track, look.azimuth_deg, elevation, look.power
        self._records.extend(np.array(np.broadcast_arrays(*fields)))

    def report(
        self, lookout: Lookout, n_samples: int, start: int, end: int, points: int
    ) -> Bearings:
        """The tracks from sample `start` up to `end`, each in at most `points` of its bearings."""

        def angles(part: Array) -> dict[str, Array | None]:
            elevation = part[_ELEVATION] if lookout.finder.geometry.has_elevation else None
            return {
                "azimuth_deg": part[_AZIMUTH],
                "elevation_deg": elevation,
                "power": part[_POWER],
            }

        records, (sample, time) = self._records.latest(KEPT_BEARINGS), self._latest
        last = records[:, records[_SAMPLE] == sample]
        latest = {"sample": int(sample), "time": time, "track": last[_TRACK].astype(np.int64)}
        records = records[:, (start <= records[_SAMPLE]) & (records[_SAMPLE] < end)]
        records = records[:, np.argsort(records[_TRACK], stable=True)]
        ids, firsts = np.unique(records[_TRACK].astype(np.int64), return_index=True)
        tracks = []
        for id_, whole in zip(ids.tolist(), np.split(records, firsts, axis=1)[1:], strict=True):
            length = whole.shape[1]
            kept = np.linspace(length - 1, 0, min(points, length)).round().astype(int)[::-1]
            part = whole.take(kept, axis=1)
            when = {"sample": part[_SAMPLE].astype(np.int64), "time": part[_TIME]}
            tracks.append({"id": id_, "active": id_ in lookout.tracks.ids, **when, **angles(part)})
        report = {
            "n_samples": n_samples,
            "ambiguity": lookout.finder.geometry.ambiguity,
            "latest": latest | angles(np.ascontiguousarray(last)) if sample >= 0 else None,
            "tracks": tracks,
        }
        return cast(Bearings, report)

    def get_state(self) -> dict[str, Array]:
        return {"records": self._records.latest(KEPT_BEARINGS), "latest": self._latest.copy()}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """For a history that is still empty."""
        self._records.restore(state["records"], state["records"].shape[1])
        self._latest[:] = np.asarray_chkfinite(state["latest"])
