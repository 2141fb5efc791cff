"""`minortrack demo`."""

import contextlib
import math
import shutil
import sys
import time
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from minortrack_app.cli.command import CommandError, Exit, sigterm_interrupts
from minortrack_app.cli.server_options import Server
from minortrack_app.cli.terminal import progress, say
from minortrack_app.settings import Settings, StartupError


@dataclass(frozen=True)
class DemoServer(Server):
    """The server options without MINORTRACK_URL, which may name a server in production."""

    url: Annotated[
        str,
        typer.Option(help="Feed this server, and start none.", rich_help_panel="Server"),
    ] = ""


def demo(
    server: DemoServer,
    duration: Annotated[
        float | None,
        typer.Option(
            help="Seconds to stream for; inf is for ever. By default, until Ctrl-C on a "
            "terminal, and otherwise until all is shown.",
            min=0,
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(help="Where to serve; a free port if it is taken.", min=0, max=65535)
    ] = Settings.port,
) -> None:
    """Start a throwaway server, stream simulated sensors into it, and show what it finds."""
    from minortrack_app.demo.service import temporary_server

    if duration is not None and math.isnan(duration):
        raise CommandError("--duration must be a number of seconds, or inf")
    with (
        contextlib.suppress(KeyboardInterrupt),
        sigterm_interrupts(),
        contextlib.ExitStack() as stack,
    ):
        if not server.url:
            try:
                with progress("Starting the service"):
                    url = stack.enter_context(temporary_server(port, partial(say, stderr=True)))
            except StartupError as error:
                raise CommandError(str(error), Exit.REFUSED) from None
            server = DemoServer(url)
        _play(server, duration)


def _play(server: Server, duration: float | None) -> None:
    from minortrack_app.cli import demo_story
    from minortrack_app.demo.sensors import connected_sensors

    if duration is None:
        duration = math.inf if sys.stdout.isatty() else demo_story.SECONDS
    pace = min(1, duration / demo_story.SECONDS)  # a short run shows it all, faster
    program = "minortrack" if shutil.which("minortrack") else sys.argv[0]
    with server.connect() as client, connected_sensors(client, pace) as sensors:
        end = time.monotonic() + duration
        say(f"The dashboard is at {client.url}/", "bold")
        demo_story.tell(client, sensors)
        say()
        if duration <= demo_story.SECONDS:
            say(f"Now try a file of your own: {program} analyze FILE")
            return
        say(f"Still streaming, with a fault every half minute: watch at {client.url}/", "bold")
        say(f"Add a file of your own: {program} push FILE --url {client.url}")
        say("Ctrl-C stops.", "dim")
        while time.monotonic() < end:
            sensors.run(0.5)
