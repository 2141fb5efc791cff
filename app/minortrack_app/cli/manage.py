"""`export`, `import`, `acknowledge`, `rebaseline`, `reset` and `delete`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from minortrack_app.cli.command import CommandError, Exit
from minortrack_app.cli.server_options import AsJson, Server, Stream
from minortrack_app.cli.terminal import counted, print_json, progress, say

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


def export(
    stream: Stream,
    server: Server,
    file: Annotated[
        Path | None, typer.Argument(help="Where to.", show_default="STREAM.minortrack")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Save a whole stream to a file."""
    file = file or Path(f"{stream}.minortrack")
    if file.exists() and not (force and file.is_file()):
        advice = "--force overwrites it" if file.is_file() else "name a file"
        raise CommandError(f"{file} exists; {advice}", Exit.BAD_FILE)
    with server.connect() as client, progress(f"Exporting {stream}"):
        client.export_snapshot(stream, file)
    size = file.stat().st_size
    result = {"id": stream, "file": str(file), "bytes": size}
    _done(f"Saved {stream} to {file} ({counted(size, 'byte')})", result, as_json)


def import_(
    file: Annotated[Path, typer.Argument(help="A file made by export.")],
    server: Server,
    stream: Annotated[
        str | None, typer.Option(help="The new stream's id.", show_default="the file's name")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a stream of that id.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Create a stream from an exported file."""
    stream = stream or file.stem
    with server.connect() as client, progress(f"Importing {file.name}"):
        result = client.import_snapshot(stream, file, replace=replace)
    _done(f"Imported {stream}, with {counted(result.n_samples, 'sample')}", result, as_json)


def acknowledge(
    stream: Stream,
    server: Server,
    event: Annotated[
        int | None, typer.Argument(help="Its number, as in `show`.", show_default="all", min=0)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Mark an event as seen, or all of a stream's events."""
    with server.connect() as client:
        result = client.acknowledge(stream, event)
    which = "every event" if event is None else f"event {event}"
    _done(f"Acknowledged {which} of {stream}", result, as_json)


def rebaseline(stream: Stream, server: Server, as_json: AsJson = False) -> None:
    """Accept a stream's present state as normal."""
    with server.connect() as client:
        _done(f"{stream} has a new baseline", client.rebaseline(stream), as_json)


def reset(stream: Stream, server: Server, yes: Yes = False, as_json: AsJson = False) -> None:
    """Make a stream forget its samples and models. Its settings stay."""
    with server.connect() as client:
        _confirm("Reset", client.describe(stream), yes)
        _done(f"Reset {stream}", client.reset(stream), as_json)


def delete(stream: Stream, server: Server, yes: Yes = False, as_json: AsJson = False) -> None:
    """Remove a stream and all its data."""
    with server.connect() as client:
        _confirm("Delete", client.describe(stream), yes)
        client.delete(stream)
    _done(f"Deleted {stream}", {"id": stream, "deleted": True}, as_json)


def _confirm(verb: str, stream: Any, yes: bool) -> None:
    """Ask a person at a terminal. A script has said what it wants."""
    if not yes and sys.stdin.isatty():
        question = f"{verb} {stream.id}, with {counted(stream.n_samples, 'sample')}?"
        typer.confirm(question, abort=True, err=True)


def _done(message: str, result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        say(message)
