"""`minortrack serve`, whose options are the fields of `Settings`."""

import inspect
from typing import Any

import typer

from minortrack_app.settings import Settings, StartupError

CONTEXT = {"auto_envvar_prefix": "MINORTRACK"}


def serve(**options: Any) -> None:
    """Run the service."""
    from minortrack_app.server import run  # slow to import

    try:
        run(Settings(**options))
    except StartupError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


serve.__signature__ = inspect.signature(Settings)  # type: ignore[attr-defined]
serve.__annotations__ = Settings.__annotations__
