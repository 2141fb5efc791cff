"""`minortrack locate`: the directions of the sources in an array's recording, of sound or radio."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from minortrack_app.cli.command import CommandError, Exit, check_target
from minortrack_app.cli.file_options import File, Reading
from minortrack_app.cli.file_summary import print_summary, summarize
from minortrack_app.cli.server_options import AsJson
from minortrack_app.cli.terminal import counted, heading, print_json, print_table, progress, say

if TYPE_CHECKING:
    from minortrack_app.cli.locating import Locator
    from minortrack_app.readers import Recording
    from minortrack_app.readers.table import Array

_SPEED_OF_SOUND, _SPEED_OF_LIGHT = 343.0, 299_792_458.0
_LOOKS = 100
_SHOWN_TRACKS = 10


def _radio_option(description: str, **more: Any) -> Any:
    return typer.Option(help=description, rich_help_panel="Complex recordings", **more)


@dataclass(frozen=True)
class Radio:
    frequency: Annotated[
        float | None, _radio_option("The carrier's, in Hz, for a file that does not say.")
    ] = None
    elevation: Annotated[
        float | None, _radio_option("Search azimuth alone, at this elevation in degrees.")
    ] = None
    reference: Annotated[
        tuple[Path, float] | None,
        _radio_option("Calibrate by a recording of one known source.", metavar="FILE AZIMUTH"),
    ] = None


def locate(
    file: File,
    positions: Annotated[
        Path, typer.Option(help="A table with a row for each sensor: x, y and maybe z, in metres.")
    ],
    reading: Reading,
    radio: Radio,
    sources: Annotated[
        int | None,
        typer.Option(help="How many to look for.", min=1, show_default="1; counted if complex"),
    ] = None,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(help="The frequencies of sound to use, in Hz.", metavar="LOW HIGH"),
    ] = None,
    speed: Annotated[
        float | None, typer.Option(help="In m/s.", show_default="343; light's if complex")
    ] = None,
    sample_rate: Annotated[
        float | None, typer.Option(help="In Hz, for a file that does not say.")
    ] = None,
    every: Annotated[
        float | None, typer.Option(help="Give bearings over time, one in this many seconds.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the bearings over time: .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the directions of sources of sound or radio waves."""
    from minortrack_app.readers import ReadError
    from minortrack_app.readers.positions import read_positions

    check_target("--plot", plot, file, ".png", ".svg", ".pdf")
    given = {"--speed": speed, "--sample-rate": sample_rate, "--every": every}
    for option, value in (given | {"--frequency": radio.frequency}).items():
        if value is not None and not 0 < value < 1e15:
            raise CommandError(f"{option} takes a number above 0")
    if plot:
        from minortrack_app.cli.plot import save_bearings
    sensors = read_positions(positions)
    reading = replace(reading, raw_channels=reading.raw_channels or len(sensors))
    with reading.open_whole(file) as recording:
        _check_channels(recording, file, len(sensors))
        rate = sample_rate or recording.sample_rate
        if not rate and (every or not recording.is_complex):
            raise CommandError(f"{file.name} does not say its sample rate: give --sample-rate")
        from minortrack_app.cli import locating

        try:
            if recording.is_complex:
                if band:
                    raise CommandError("--band is for sound, and this recording is complex")
                locator = _for_radio(recording, reading, radio, sensors, sources, speed)
            elif radio != Radio():
                raise CommandError(
                    "--frequency, --elevation and --reference are for complex recordings; "
                    "--iq reads columns as I and Q"
                )
            else:
                assert rate
                speed = speed or _SPEED_OF_SOUND
                locator = locating.for_sound(sensors, sources or 1, rate, band, speed)
            tracks = None
            if every or plot or recording.is_complex:
                usual = max(locator.usual_look, (recording.n_rows or 0) // _LOOKS)
                look = round(every * rate) if every and rate else usual
                tracks = locating.follow(locator, _blocks(recording, "Following"), look, rate)
            moving = bool(tracks and recording.is_complex and locating.have_moved(locator, tracks))
            if tracks and moving:  # Over the whole recording, such a source is only a smear.
                found = locating.latest(locator, tracks)
            else:
                found = locator.whole(_blocks(recording, "Locating"))._asdict()
        except ReadError:
            raise
        except ValueError as error:
            raise CommandError(str(error), Exit.REFUSED) from error
    result = {k: v for k, v in found.items() if not k.startswith(("grid", "spectrum"))}
    if plot:
        save_bearings(plot, file.name, tracks or [])
    if as_json:
        shown = {"moving": moving, "tracks": tracks, "positions": sensors}
        print_json(result | shown | {"input": summarize(recording)})
        return
    print_summary(file, recording)
    _print_sources(result, moving)
    if tracks:
        _print_tracks(tracks)
    if plot:
        heading(f"Wrote {plot}")


def _check_channels(recording: "Recording", file: Path, n_sensors: int) -> None:
    if n_sensors != (n := len(recording.channels)):
        sensors = counted(n_sensors, "antenna" if recording.is_complex else "microphone")
        is_paired = n == 2 * n_sensors and not recording.is_complex
        raise CommandError(
            f"there are positions for {sensors}, "
            f"and {file.name} has {counted(n, 'channel')}; "
            f"{'--iq pairs them as I and Q, and ' * is_paired}--columns picks channels",
            Exit.BAD_FILE,
        )


def _for_radio(
    recording: "Recording",
    reading: Reading,
    radio: Radio,
    sensors: "Array",
    n_sources: int | None,
    speed: float | None,
) -> "Locator":
    from minortrack.applications import calibrate_array
    from minortrack_app.cli import locating

    if not (frequency := radio.frequency or recording.carrier):
        raise CommandError("the file does not say one carrier frequency: give --frequency")
    wavelengths, gains = sensors * frequency / (speed or _SPEED_OF_LIGHT), None
    if radio.reference:
        path, azimuth = radio.reference
        with reading.open_whole(path) as reference:
            _check_channels(reference, path, len(sensors))
            heard = locating.covariance_of(_blocks(reference, "Calibrating"))
        gains = calibrate_array(heard, wavelengths, azimuth, radio.elevation or 0.0)
    return locating.for_radio(wavelengths, n_sources, radio.elevation, gains)


def _blocks(recording: "Recording", doing: str) -> "Iterator[Array]":
    with progress(doing) as advance:
        for batch in recording.batches():
            yield batch.rows
            advance(recording.tally.rows / (recording.n_rows or 1))


def _print_sources(found: dict[str, Any], moving: bool) -> None:
    count = counted(len(found["azimuth_deg"]), "source") + ", as last heard" * moving
    heading(f"{count}; azimuth runs counter-clockwise from +x")
    columns = {
        ">azimuth": (found["azimuth_deg"], "{:.1f}°"),
        ">elevation": (found["elevation_deg"], "{:.1f}°"),
        ">power": (found["power"], "{:.3g}"),
        ">share": (found["strength"] if found["power"] is None else None, "{:.0%}"),
    }
    shown = {k: map(form.format, v) for k, (v, form) in columns.items() if v is not None}
    if len(found["azimuth_deg"]):
        print_table([*shown], zip(*shown.values(), strict=True))
    if found["ambiguity"]:
        say(f"  {found['ambiguity']}", "dim")


def _print_tracks(tracks: list[dict[str, Any]]) -> None:
    longest = sorted(tracks, key=lambda track: -len(track["sample"]))[:_SHOWN_TRACKS]
    which = "; the longest" * (len(longest) < len(tracks))
    heading(f"{counted(len(tracks), 'track')} over time{which}")
    rows = []
    for track in sorted(longest, key=lambda track: track["id"]):
        is_timed, azimuth = track["time"] is not None, track["azimuth_deg"]
        when = [
            f"{track['time'][i]:.4g} s" if is_timed else f"{track['sample'][i]:,}" for i in (0, -1)
        ]
        ends = [f"{azimuth[i]:.1f}°" for i in (0, -1)]
        rows.append([str(track["id"]), str(len(azimuth)), *when, *ends])
    print_table([">track", ">bearings", ">from", ">to", ">first", ">last"], rows)
