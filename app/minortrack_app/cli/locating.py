"""What `minortrack locate` asks of the library: directions in a whole recording, and over time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from minortrack import RunningCovariance
from minortrack.applications import DirectionFinder, Directions, SourceTracks, locate
from minortrack.applications.arrays.geometry import as_positions, steering, unit_vectors
from minortrack.applications.wideband.localization import choose_band
from minortrack.samples import Array

Blocks = Iterable[Array]

_LEAST_LIKENESS = 0.97  # of two waves that are about a seventh of a beam apart
_LAG = 12**-0.5  # the deviation of the times of a look's samples, in looks


class Locator(NamedTuple):
    whole: Callable[[Blocks], Directions]
    look: Callable[[Blocks, float], tuple[Array, Array | None, Array | None]]
    """The azimuths, elevations and powers in a short stretch, given the tracks' smear."""
    wavelengths: Array
    """The sensors' positions."""
    shortest_look: int
    usual_look: int
    """In samples, for a short recording."""
    ambiguity: str | None = None


def covariance_of(blocks: Blocks) -> RunningCovariance:
    """It is centred, as a receiver's own offset would look like a source."""
    covariance = RunningCovariance(memory=None, missing="impute")
    for rows in blocks:
        covariance.update(rows)
    return covariance


def for_radio(
    wavelengths: Array, n_sources: int | None, elevation: float | None, gains: Array | None
) -> Locator:
    finder = DirectionFinder(wavelengths, n_sources, elevation_deg=elevation, calibration=gains)
    return Locator(
        lambda blocks: finder.directions(covariance_of(blocks)),
        lambda blocks, smear: finder.sources(covariance_of(blocks), smear=smear),
        wavelengths * ([1, 1, 0][: wavelengths.shape[1]] if elevation is not None else 1),
        shortest_look=len(wavelengths) + 1,
        usual_look=20 * len(wavelengths),
        ambiguity=finder.geometry.ambiguity,
    )


def for_sound(
    metres: Array, n_sources: int, rate: float, band: tuple[float, float] | None, speed: float
) -> Locator:
    band = choose_band(band, metres / speed, rate)

    def whole(blocks: Blocks) -> Directions:
        return locate(blocks, rate, metres, n_sources, band=band, speed=speed)

    def look(blocks: Blocks, _: float) -> tuple[Array, Array | None, None]:
        return *whole(blocks)[:2], None

    period = 1 / band[1]
    shortest = round(500 * period * rate)  # a few of the transform's frames
    return Locator(whole, look, metres / speed / period, shortest, 4 * shortest)


def follow(locator: Locator, blocks: Blocks, look: int, rate: float | None) -> list[dict[str, Any]]:
    """Each source's bearings, from stretches of `look` samples. They are dated by their middles."""
    if look < locator.shortest_look:
        raise ValueError(
            f"--every comes to {look} samples; a bearing needs {locator.shortest_look}"
        )
    tracks, records = SourceTracks(locator.wavelengths), defaultdict(list)
    for number, pieces in groupby(_numbered(blocks, look), key=lambda piece: piece[0]):
        lengths: list[int] = []
        try:
            found = locator.look(_measured(pieces, lengths), tracks.smear(_LAG))
        except ValueError:  # Nothing was heard, or the last stretch is too short.
            found = np.empty(0), None, None
        for i, track in enumerate(tracks.update(*found).tolist()):
            values = (None if field is None else field[i] for field in found)
            records[track].append((number * look + sum(lengths) // 2, *values))
    return [_track(track, rows, rate) for track, rows in sorted(records.items())]


def have_moved(locator: Locator, tracks: list[dict[str, Any]]) -> bool:
    """Whether a source's wave over some quarter of its track is unlike that over the first."""
    points = as_positions(locator.wavelengths)
    for track in _lasting(tracks):
        elevation = 0.0 if track["elevation_deg"] is None else track["elevation_deg"]
        quarters = np.array_split(unit_vectors(track["azimuth_deg"], elevation), 4)
        places = np.array([np.median(quarter, axis=0) for quarter in quarters])
        if np.abs(steering(points, places - places[0]).mean(axis=1)).min() < _LEAST_LIKENESS:
            return True
    return False


def latest(locator: Locator, tracks: list[dict[str, Any]]) -> dict[str, Any]:
    """The last bearing of each track that lasted, as the fields of `Directions`."""
    lasting = sorted(_lasting(tracks), key=lambda track: track["azimuth_deg"][-1])
    last = {
        name: None if lasting[0][name] is None else np.array([t[name][-1] for t in lasting])
        for name in ("azimuth_deg", "elevation_deg", "power")
    }
    return dict.fromkeys(Directions._fields) | last | {"ambiguity": locator.ambiguity}


def _lasting(tracks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [track for track in tracks if len(track["sample"]) >= 8]


def _numbered(blocks: Blocks, look: int) -> Iterator[tuple[int, Array]]:
    """The rows in pieces, each with the number of the stretch that it lies in."""
    done = 0
    for rows in blocks:
        for piece in np.split(rows, range(look - done % look, len(rows), look)):
            yield done // look, piece
            done += len(piece)


def _measured(pieces: Iterable[tuple[int, Array]], lengths: list[int]) -> Iterator[Array]:
    for _, rows in pieces:
        lengths.append(len(rows))
        yield rows


def _track(number: int, rows: list[tuple[Any, ...]], rate: float | None) -> dict[str, Any]:
    names = "sample", "azimuth_deg", "elevation_deg", "power"
    columns = zip(names, zip(*rows, strict=True), strict=True)
    track = {name: None if values[0] is None else np.array(values) for name, values in columns}
    time = np.array([row[0] for row in rows]) / rate if rate else None
    return {"id": number, "time": time, **track}
