"""`minortrack locate`: the directions of the sounds in a microphone array's recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from minortrack_app.cli.command import CommandError, Exit
from minortrack_app.cli.file_options import Reading
from minortrack_app.cli.file_summary import print_summary, summarize
from minortrack_app.cli.server_options import AsJson
from minortrack_app.cli.terminal import counted, heading, print_json, print_table, progress, say

if TYPE_CHECKING:
    from collections.abc import Iterator

    from minortrack_app.readers.table import Array


def locate(
    file: Annotated[Path, typer.Argument(help="A WAV file with a channel for each microphone.")],
    positions: Annotated[
        Path,
        typer.Option(help="A table with a row for each microphone: x, y and maybe z, in metres."),
    ],
    sources: Annotated[int, typer.Option(help="How many to look for.", min=1)] = 1,
    band: Annotated[
        tuple[float, float] | None,
        typer.Option(help="The frequencies to use, in Hz.", metavar="LOW HIGH"),
    ] = None,
    speed: Annotated[float, typer.Option(help="Of sound, in m/s.")] = 343.0,
    columns: Annotated[
        list[str] | None, typer.Option(help="The channels to use, as in 2-5.", metavar="LIST")
    ] = None,
    sample_rate: Annotated[
        float | None, typer.Option(help="In Hz, for a file that does not say.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the directions of sound sources."""
    from minortrack_app.readers.positions import read_positions

    microphones = read_positions(positions)
    with Reading(columns=columns).open_whole(file) as recording, progress("Locating") as advance:
        if not (rate := sample_rate or recording.sample_rate):
            raise CommandError(f"{file.name} does not say its sample rate: give --sample-rate")
        if len(microphones) != len(recording.channels):
            raise CommandError(
                f"{positions.name} has {counted(len(microphones), 'microphone')}, and {file.name} "
                f"{counted(len(recording.channels), 'channel')}; --columns picks channels",
                Exit.BAD_FILE,
            )
        from minortrack.applications import locate as find_sources

        def blocks() -> "Iterator[Array]":
            for batch in recording.batches():
                yield batch.rows
                advance(recording.tally.rows / (recording.n_rows or 1))

        try:
            found = find_sources(blocks(), rate, microphones, sources, band=band, speed=speed)
        except ValueError as error:
            raise CommandError(str(error), Exit.REFUSED) from error
    result = {k: v for k, v in found._asdict().items() if not k.startswith(("grid", "spectrum"))}
    if as_json:
        print_json({**result, "positions": microphones, "input": summarize(recording)})
        return
    print_summary(file, recording)
    heading(f"{counted(len(found.azimuth_deg), 'source')}; azimuth runs counter-clockwise from +x")
    shown = {
        ">azimuth": [f"{angle:.1f}°" for angle in found.azimuth_deg],
        ">elevation": [
            f"{a:.1f}°" for a in ([] if found.elevation_deg is None else found.elevation_deg)
        ],
        ">votes": [f"{share:.0%}" for share in found.strength],
    }
    shown = {name: cells for name, cells in shown.items() if cells}
    print_table([*shown], zip(*shown.values(), strict=True))
    if found.ambiguity:
        say(f"  {found.ambiguity}", "dim")
