"""The `minortrack` command. To start fast, each command imports what it needs when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from minortrack_app.cli import analyze, bridges, demo, locate, manage, push, queries, serve
from minortrack_app.cli.command import command

app = typer.Typer(no_args_is_help=True, pretty_exceptions_show_locals=False)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Work on a file, without a server": [analyze.analyze, locate.locate],
    "Use a server": [push.push, queries.streams, queries.show, queries.watch],
    "Connect a server to other systems": [bridges.mqtt, bridges.notify],
    "Manage streams": [
        manage.export,
        manage.import_,
        manage.acknowledge,
        manage.rebaseline,
        manage.reset,
        manage.delete,
    ],
}

app.command(context_settings=serve.CONTEXT, rich_help_panel="Run a server")(serve.serve)
app.command(rich_help_panel="Run a server")(command(demo.demo))
for panel, functions in _PANELS.items():
    for function in functions:
        app.command(function.__name__.rstrip("_"), rich_help_panel=panel)(command(function))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"minortrack {version('minortrack')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the relations that hold between sensors, and raise an alarm when they break."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more only slow the start, and the work
    if sys.argv[1:2] != ["serve"]:  # collecting garbage is a sixth of a short command's time
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    app(prog_name="minortrack")
